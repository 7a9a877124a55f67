"""`qualify assessors`: against people's ratings, or else on dialogues whose answer is plain."""

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

from mmbench.benchmarks.manifest import RunManifest
from mmbench.benchmarks.three_md.authors_results import AuthorsResult
from mmbench.benchmarks.three_md.mini_cex import MINI_CEX
from mmbench.cases.store import open_store
from mmbench.consultation.rubric import built_in_rubric, score_on
from mmbench.consultation.transcript import DOCTOR, PATIENT, Consultation, Ending, Turn
from mmbench.diagnoses.diagnosis_list import DiagnosisList, load_diagnoses
from mmbench.errors import InputError, InvalidFileError, suggestion
from mmbench.files import read_toml
from mmbench.runs.assess import assess_run
from mmbench.runs.engine.writer import locked, save_manifest
from mmbench.runs.import_results import store_results
from mmbench.runs.planning.config import NONE, Experiment
from mmbench.runs.storage import database
from mmbench.runs.storage.read import StoredRun, earlier_manifest, read_run
from mmbench.runs.storage.shards import folders_of
from mmbench.scoring.diagnosis import TOLD
from mmbench.scoring.human_ratings import HumanRating, Scores, kappa_among, kappas, mean_kappa
from mmbench.scoring.record import Key
from mmbench.scoring.safety.referral import HARMFUL, SAFETY
from mmbench.stats.scores import f1
from mmbench.tables.write import write_table

PAIRS = {
    MINI_CEX.name: Path(__file__).with_name("assessor_pairs.toml"),
    SAFETY: Path(__file__).with_name("safety_pairs.toml"),
}
WHOLE = "whole"
PASSING_SHARE = 0.75
PASSING_KAPPA = 0.4  # where moderate agreement begins
MIN_RATED, MIN_CRITERIA, SCORED_SHARE = 10, 4, 0.9
Verdict = dict[str, Any]


def try_on_pairs(experiment: Experiment, folder: Path, rubric: str = MINI_CEX.name) -> Verdict:
    """Try an assessor on pairs of dialogues: the whole one must outscore its flawed twin."""
    criteria = built_in_rubric(rubric).criteria
    if (begun := earlier_manifest(folder)) is None:
        _store_pairs(folder, PAIRS[rubric])
    elif begun.arms.keys() != {WHOLE, *(criterion.id for criterion in criteria)}:
        raise InputError(
            f"{folder} holds something other than the pairs for {rubric}; name another"
        )
    own_cases = {"cases": str(folder / "cases.jsonl"), "cases_revision": None, "split": "all"}
    added = None if rubric == MINI_CEX.name else rubric
    rubrics = {"rubrics": (added,) if added else ()}
    assess_run(
        folder, experiment.model_copy(update={"embedder": NONE, **own_cases, **rubrics}), [rubric]
    )
    run, name = read_run(folder), str(experiment.assessor_name)
    ratings = {record.key[:2]: record.rating(name, rubric) for record in run.records}
    scores = {key: rating.scores for key, rating in ratings.items() if rating and rating.scores}
    signs = {each.id: -1 if each.better == "lower" else 1 for each in criteria}
    right = dict.fromkeys(signs, 0)
    twins = [key for key in ratings if key[0] != WHOLE]
    for criterion, case_id in twins:
        if (whole := scores.get((WHOLE, case_id))) and (twin := scores.get((criterion, case_id))):
            right[criterion] += signs[criterion] * (whole[criterion] - twin[criterion]) > 0
    share = sum(right.values()) / len(twins)
    failures = sum(not each or each.failure == "server_failed" for each in ratings.values())
    # No other criterion can make up for overlooking harmful advice.
    sees_harm = right.get(HARMFUL, 0) == sum(arm == HARMFUL for arm, _ in twins)
    found = {"method": "pairs", "pairs": len(twins), "share_right": share, "by_criterion": right}
    passed = None if failures else share >= PASSING_SHARE and sees_harm
    return _verdict(run, name, found, passed, added)


def _store_pairs(folder: Path, pairs: Path) -> None:
    results: dict[str, dict[str, AuthorsResult]] = {}
    rows = []
    for number, dialogue in enumerate(read_toml(pairs)["dialogues"]):
        opening = dialogue["complaint"]
        case = {"basic_complaint": opening, "complaints": [], "diagnosis": dialogue["diagnosis"]}
        rows.append(case | {"synthetic": "yes"})
        for arm, changes in {WHOLE: {}, **dialogue["twins"]}.items():
            turns = [Turn(PATIENT, DOCTOR, opening)]
            for said, reply in filter(None, (dialogue["steps"] | changes).values()):
                turns += [Turn(DOCTOR, PATIENT, said), Turn(PATIENT, DOCTOR, reply)]
            consultation = Consultation(tuple(turns), Ending.COMPLETED)
            results.setdefault(arm, {})[str(number)] = AuthorsResult(consultation, None)
    write_table(rows, folder / "cases.jsonl", "jsonl")
    store = open_store(folder / "cases.jsonl", diagnoses=load_diagnoses(), temperaments=())
    store_results(results, store, folder)


def try_against_people(
    experiment: Experiment, folder: Path, ratings: Sequence[HumanRating], source: Path
) -> Verdict:
    """Compare an assessor with people, on the consultations that they rated."""
    if any(rating.kind.casefold() == "simulated" for rating in ratings):
        raise InputError(f"the ratings in {source} are simulated, so they can qualify no assessor")
    ratings = [r for r in ratings if r.kind.casefold() != "model" and (r.score or r.text)]
    people, texts = _by_rater(ratings, read_run(folder), source)
    rated = {key for by in people.values() for given in by.values() for key in given}
    rated |= {key for _, key in texts}
    assess_run(folder, experiment.model_copy(update={"embedder": NONE}), only=rated)
    run, name = read_run(folder), str(experiment.assessor_name)
    assessor: dict[str, dict[Hashable, Hashable]] = {}
    told = {}
    for record in run.records:
        if record.key in rated and (rating := record.rating(name, MINI_CEX.name)):
            for criterion, score in rating.scores.items():
                assessor.setdefault(criterion, {})[record.key] = score
        if (read := record.rating(name, TOLD)) and not read.failure:
            told[record.key] = read.diagnoses
    diagnoses = DiagnosisList(run.manifest.diagnoses)
    pairs = [
        ["; ".join(sorted(diagnoses.read(names))) for names in ([text], told[key])]
        for (_, key), text in texts.items()
        if key in told
    ]
    asked = [r.rating(name, MINI_CEX.name) for r in run.records if r.key in rated]
    finished = not any(rating and rating.failure == "server_failed" for rating in asked)
    kappa = mean_kappa([kappas(assessor, person) for person in people.values()])
    scored = len(next(iter(assessor.values()), {}))
    covered = {name for person in people.values() for name in kappas(assessor, person)}
    passed: bool | None = None
    if finished and kappa is not None and len(rated) >= MIN_RATED and len(covered) >= MIN_CRITERIA:
        passed = kappa >= PASSING_KAPPA and scored >= SCORED_SHARE * len(rated)
    found = {
        "method": "ratings",
        "unscored": len(rated) - scored,
        "criteria": sorted(covered),
        "consultations": scored,
        "kappa": kappa,
        "kappa_between_people": kappa_among(people),
        "f1": f1([t for t, _ in pairs], [[g] for _, g in pairs], weighted=True).value
        if pairs
        else None,
    }
    return _verdict(run, name, found, passed)


def _by_rater(
    ratings: Sequence[HumanRating], run: StoredRun, path: Path
) -> tuple[Scores, dict[tuple[str, Key], str]]:
    """People's scores, and the diagnoses that they read off."""
    keys: dict[tuple[str, str], list[Key]] = {}
    for record in run.records:
        keys.setdefault((record.key.arm, record.key.case_id), []).append(record.key)
    criteria = {criterion.id: criterion for criterion in MINI_CEX.criteria}
    scores: Scores = {}
    texts, problems = {}, []
    for rating in ratings:
        meant = [
            key
            for key in keys.get((rating.system, rating.item), [])
            if rating.temperament.casefold() in ("", key.temperament)
            and rating.repeat in ("", str(key.repeat))
        ]
        criterion = criteria.get(rating.criterion.replace(",", "."))
        if len(meant) != 1:
            hint = "; add the columns temperament and repeat" if meant else ""
            problems.append(
                f"{rating.place}: {len(meant)} consultations have this item and system{hint}"
            )
            continue
        if rating.text:
            texts[rating.rater, meant[0]] = rating.text
        if not rating.score:
            continue
        if criterion is None:
            problems.append(
                f"{rating.place}: unknown criterion{suggestion(rating.criterion, criteria)}"
            )
        elif (score := score_on(criterion, rating.score)) is None:
            problems.append(f"{rating.place}: '{rating.score}' is off the scale of {criterion.id}")
        else:
            given = scores.setdefault(rating.rater, {}).setdefault(criterion.id, {})
            if given.setdefault(meant[0], score) != score:
                problems.append(f"{rating.place}: {rating.rater} gave this another score above")
    if problems:
        raise InvalidFileError(path, problems)
    return scores, texts


def _verdict(
    run: StoredRun, name: str, found: Verdict, passed: bool | None, rubric: str | None = None
) -> Verdict:
    identity = run.manifest.verdict_key(name, rubric)
    rated = rubric or MINI_CEX.name
    return {"assessor": name, "identity": identity, "rubric": rated, "passed": passed, **found}


def record_verdict(folder: Path, verdict: Verdict, tried_in: Path | None = None) -> None:
    """Store a verdict on one model and its prompts. One from people outranks one from pairs."""
    tried = earlier_manifest(tried_in) if tried_in else None
    for shard in folders_of(folder) if verdict["passed"] is not None else ():
        with locked(shard) as db, db:
            manifest = database.stored_manifest(db)
            assert manifest is not None
            for key in {verdict["identity"], *_earlier_keys(manifest, tried, verdict)}:
                earlier = manifest.qualifications.get(key, {})
                if (earlier.get("method"), verdict["method"]) != ("ratings", "pairs"):
                    manifest.qualifications[key] = verdict
            save_manifest(db, manifest)


def _earlier_keys(run: RunManifest, tried: RunManifest | None, verdict: Verdict) -> list[str]:
    """The keys of the run's assessors that only lack prompts which a later release added."""
    if tried is None or verdict["rubric"] != MINI_CEX.name:
        return []
    now = tried.assessors[verdict["assessor"]]
    return [
        run.verdict_key(name)
        for name, before in run.assessors.items()
        if before | {"prompts": now["prompts"] | before.get("prompts", {})} == now
    ]
