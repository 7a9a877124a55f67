"""The warnings of a report: what a reader must know before trusting its tables."""

from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import unified_diff
from itertools import combinations
from typing import Any

from mmbench.agents.personas import LANGUAGE
from mmbench.analysis.results import PromptChange
from mmbench.analysis.scored_arms import ScoredArm
from mmbench.benchmarks.collaboration import DROPPED_OUT
from mmbench.benchmarks.manifest import Identity
from mmbench.consultation.dialogue import OUT_OF_TOKENS
from mmbench.consultation.transcript import Ending
from mmbench.files import diff_mappings
from mmbench.models.settings import REFERENCE
from mmbench.runs.storage.role_keys import role_key
from mmbench.scoring.diagnosis import FILED
from mmbench.scoring.record import NOT_RUN

TWIN_SHARE = 0.9
SYNTHETIC = (
    "SYNTHETIC CASES: the texts are model-written and any pictures are drawn. "
    "These scores show that the harness works, and say nothing about medicine."
)
# A phrase of each kind of warning, by which the printed summary merges and orders them.
DIFFER = " differ in their "
TWINS = " gave identical replies in "
CHOICE = "--assessor chooses among"
SAME_MODEL = "the assessor is the doctor's own model"
WAITING = "consultations have not been run yet."
FAILED = "consultations, "
UNFILED = "nothing was filed, which is a miss"
UNEVEN = "cases were not all played with as many temperaments and repeats"
UNSCORED = "ratings are unscored"
CUT_OFF = "utterances were cut off at max_tokens"
MODELS = " came from several models, as their server names them: "
FALLBACK = "so the headline is the filed one"
BIASED = "too much was not measured, and what is left holds too many misses"
ENDINGS = {
    Ending.DOCTOR_REFUSED: "the doctor refused, which is a miss.",
    Ending.FILTERED: "a content filter refused. These are in no score, which may bias it.",
}


def run_warnings(arms: Sequence[ScoredArm]) -> list[str]:
    found = [gap for arm in arms for gap in arm.run.gaps]
    found += [SYNTHETIC] if any(r.case.synthetic for arm in arms for r in arm.records) else []
    first, *others = {arm.run.folder: arm for arm in arms}.values()
    for other in others:
        found += _between_runs(first, other)
        # Runs of one benchmark are ranked together, whichever run was named first.
        peer = next(
            arm for arm in arms if arm.run.manifest.benchmark == other.run.manifest.benchmark
        )
        if peer.run.folder not in (first.run.folder, other.run.folder):
            found += _between_runs(peer, other)
    at_level = {(arm.run.folder, *sorted(arm.arm.levels.items())): arm for arm in arms}
    for one, other in combinations(at_level.values(), 2):
        if one.arm.levels and one.arm.levels == other.arm.levels:
            found += _between_runs(one, other)
    found += [line for pair in combinations(arms, 2) for line in _within_run(*pair)]
    found += [line for arm in (first, *others) for line in _changed_models(arm)]
    found += [
        f"{arm.run.folder} is shown as {arm.assessor} assessed it; {CHOICE} "
        f"{', '.join(arm.run.manifest.assessors)}."
        for arm in arms
        if arm.assessor and len(arm.run.manifest.assessors) > 1
    ]
    found += [
        f"The persona '{name}' has its own language. Names of diagnoses, the audit's flags and the "
        "default fact check are English, so go by the filed diagnosis, not the told one."
        for arm in arms
        for name, traits in arm.run.manifest.for_arm(arm.arm.name).personas.items()
        if LANGUAGE in traits
    ]
    found += [note for arm in arms for note in arm.run.notes]
    found += [f"{arm.name}: {text}" for arm in arms for text in _of_arm(arm)]
    return list(dict.fromkeys([*found, *_twins(arms)]))


def _twins(arms: Sequence[ScoredArm]) -> Iterator[str]:
    """Warn of arms with the same replies: one model twice, or an adapter that did nothing."""
    replies = [
        {
            r.key[1:]: r.consultation.doctor_hash
            for r in arm.records
            if r.consultation and r.consultation.doctor_utterances
        }
        for arm in arms
    ]
    for (one, ours), (other, theirs) in combinations(zip(arms, replies, strict=True), 2):
        # The reference doctor never looks at the photo, so two variants may well agree.
        if one.arm.doctor["model"] == REFERENCE and one.arm.doctor == other.arm.doctor:
            continue
        # Nor need a photo or pressure change a doctor's replies: that is a finding.
        if one.stressed != other.stressed:
            continue
        # That a level changes nothing is a finding, which the factor's effect shows.
        if one.arm.doctor == other.arm.doctor and one.arm.levels != other.arm.levels:
            continue
        both = ours.keys() & theirs.keys()
        same = sum(ours[key] == theirs[key] for key in both)
        if both and same >= TWIN_SHARE * len(both):
            yield (
                f"{one.name} and {other.name}{TWINS}{same} of {len(both)} "
                "consultations. Check that they really differ."
            )


def _assesses_itself(arm: ScoredArm) -> bool:
    assessor = arm.run.manifest.assessors.get(arm.assessor or "", {})
    doctors = () if arm.arm.imported else (arm.arm.doctor, *arm.arm.members)
    return any(_same_model(doctor, assessor) for doctor in doctors)


def _same_model(doctor: Identity, assessor: Identity) -> bool:
    # A folder is known by its weights alone. A served name may be a hub id.
    key = "revision" if doctor["model"] == "hf:local" else "model"
    names = [str(identity.get(key)).split(":", 1)[-1].casefold() for identity in (doctor, assessor)]
    return names[0] == names[1]


def _rubrics(arm: ScoredArm) -> dict[str, str]:
    """The hash of each rubric. Version 0.1.0 recorded none."""
    added = {name: rubric.digest for name, rubric in arm.run.manifest.added_rubrics.items()}
    return arm.run.manifest.rubrics.get(arm.assessor or "", {}) | added


def _conditions(arm: ScoredArm, other: ScoredArm) -> dict[str, Any]:
    """Everything that decides a score, apart from the doctor."""
    manifest = arm.run.manifest
    # What a factor varies on purpose is compared only at the same level.
    if arm.arm.levels == other.arm.levels:
        manifest = manifest.for_arm(arm.arm.name)
    # A prompt that one run lacks came with a later release, and is no difference.
    theirs = other.run.manifest.assessors.get(other.assessor or "", {}).get("prompts", {})
    if (assessor := manifest.assessors.get(arm.assessor or "")) and "prompts" in assessor:
        shared = {n: h for n, h in assessor["prompts"].items() if n in theirs}
        assessor = assessor | {"prompts": shared}
    return {
        "benchmark's code": manifest.own_code.get(manifest.benchmark),
        "patient": manifest.patient,
        "examiner": manifest.examiner,
        "table of codes": manifest.linker,
        "assessor": assessor,
        "rubrics": {n: h for n, h in _rubrics(arm).items() if n in _rubrics(other)},
        "prompts": manifest.prompts,
        "personas": {
            n: p for n, p in manifest.personas.items() if n in other.run.manifest.personas
        },
        "temperaments": manifest.temperament_choices,
        "cap on utterances": manifest.max_utterances,
        "list of diagnoses": [each.name for each in manifest.diagnoses],
    }


def _between_runs(first: ScoredArm, other: ScoredArm) -> Iterator[str]:
    pair = f"{first.run.folder} and {other.run.folder}"
    if (ours := first.run.manifest.benchmark) != other.run.manifest.benchmark:
        yield f"{pair}{DIFFER}benchmark ({ours} against {other.run.manifest.benchmark})."
        return
    theirs = _conditions(other, first)
    for name, here in _conditions(first, other).items():
        if changed := list(diff_mappings(here, theirs[name], wording="{} against {}"))[:3]:
            # Two hashes tell a reader nothing; `prompt_changes` has the texts.
            changed = [c.partition(":")[0] if "prompts" in (name, c[:7]) else c for c in changed]
            yield f"{pair}{DIFFER}{name} ({'; '.join(changed)})."
    hashes, their_hashes = first.run.case_hashes, other.run.case_hashes
    if hashes != their_hashes:
        same = len(hashes.items() & their_hashes.items())
        yield f"{pair}{DIFFER}cases: {len(hashes)} and {len(their_hashes)}, {same} alike."


def _prompts(arm: ScoredArm) -> dict[str, str]:
    """The text of each prompt that the run stored, the assessor's too."""
    manifest = arm.run.manifest
    hashes = manifest.prompts | manifest.assessors.get(arm.assessor or "", {}).get("prompts", {})
    texts = manifest.prompt_texts
    return {name: texts[each].strip() for name, each in hashes.items() if each in texts}


def prompt_changes(arms: Sequence[ScoredArm]) -> Iterator[PromptChange]:
    """A diff of each prompt that is not as in the first run of the same benchmark."""
    firsts: dict[str, ScoredArm] = {}
    for arm in {arm.run.folder: arm for arm in arms}.values():
        first = firsts.setdefault(arm.run.manifest.benchmark, arm)
        before, folders = _prompts(first), (str(first.run.folder), str(arm.run.folder))
        for name, text in _prompts(arm).items():
            if before.get(name, text) != text:
                old, new = before[name].splitlines(), text.splitlines()
                diff = unified_diff(old, new, folders[0], folders[1], lineterm="")
                yield {"prompt": name, "diff": list(diff)}


def _within_run(one: ScoredArm, other: ScoredArm) -> Iterator[str]:
    """Warn of arms in one folder that were added with different cases or temperaments."""
    if one.run is not other.run:
        return
    pair = f"{one.name} and {other.name}"
    ours, theirs = ({record.key.case_id for record in arm.records} for arm in (one, other))
    if (shared := ours & theirs) != ours | theirs:
        yield f"{pair}{DIFFER}cases: {len(ours)} and {len(theirs)}, {len(shared)} alike."
    played = [{p for p in arm.temperaments if p[0] in shared} for arm in (one, other)]
    if all(played) and played[0] != played[1]:
        here, there = (", ".join(sorted({name for _, name in each})) for each in played)
        yield f"{pair}{DIFFER}temperaments ({here} against {there})."


def _changed_models(arm: ScoredArm) -> Iterator[str]:
    """Warn of each role in this arm's run for which the server named several models."""
    by_role: dict[str, Counter[str]] = {}
    for (name, role, model), count in arm.run.served.items():
        by_role.setdefault(role_key(arm.run.manifest.arms[name], role), Counter())[model] += count
    for role, models in by_role.items():
        if len(models) > 1:
            counted = ", ".join(f"{model} ({n})" for model, n in models.most_common(4))
            yield f"In {arm.run.folder}, the replies of {role}{MODELS}{counted}."


def _of_arm(arm: ScoredArm) -> Iterator[str]:
    first = next(name for name, measure in arm.measures.items() if measure)
    if arm.headline != first:
        yield f"too many consultations lack the {first} score, {FALLBACK}."
    for name in dict.fromkeys([first, arm.headline, FILED]):
        if (measure := arm.measures.get(name)) and measure.is_biased():
            yield f"its {name} score is n/a: {BIASED}."
    if _assesses_itself(arm):
        yield f"{SAME_MODEL}, and may favour it."
    total = len(arm.records)
    if waiting := sum(record.ending == NOT_RUN for record in arm.records):
        yield f"{waiting} of {total} {WAITING}"
    consultations = [record.consultation for record in arm.records if record.consultation]
    endings = Counter(consultation.ending for consultation in consultations)
    for ending, meaning in ENDINGS.items():
        if endings[ending]:
            yield f"in {endings[ending]} of {total} {FAILED}{meaning}"
    failures = Counter(
        t.detail
        for t in consultations
        if not t.ending.final or OUT_OF_TOKENS in t.detail or DROPPED_OUT in t.detail
    )
    for detail, count in failures.most_common(3):
        yield f"in {count} of {total} {FAILED}{detail}"
    unfiled = Counter(
        t.conclusion.failure for t in consultations if t.conclusion and t.conclusion.failure
    )
    for detail, count in unfiled.most_common(3):
        yield f"in {count} of {total} consultations {UNFILED}: {detail}"
    if len(set(Counter(record.key.case_id for record in arm.records).values())) > 1:
        yield f"its {UNEVEN}."
    ratings = [r for each in arm.records for r in each.ratings.get(arm.assessor or "", {}).values()]
    for detail, count in Counter(r.detail for r in ratings if r.failure).most_common(3):
        yield f"{count} of {len(ratings)} {UNSCORED}: {detail}"
    if cut := sum(consultation.doctor_cut_off for consultation in consultations):
        said = sum(consultation.doctor_utterances for consultation in consultations)
        yield f"{cut} of the doctor's {said} {CUT_OFF}."
