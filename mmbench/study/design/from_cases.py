"""Studies drawn from a case store: 3MDBench's human baseline, and rating its complaints."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from mmbench.benchmarks.manifest import IMPORTED, Arm, RunManifest, Source
from mmbench.benchmarks.three_md.benchmark import ThreeMDBench
from mmbench.cases.case import Case
from mmbench.cases.store import CaseStore
from mmbench.consultation.rubric import Rating
from mmbench.consultation.transcript import DOCTOR, PATIENT, Consultation, Ending, Turn
from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.errors import InvalidFileError
from mmbench.runs.import_results import Imported, store_imported
from mmbench.runs.storage.database import FILE_NAME
from mmbench.scoring.diagnosis import TOLD
from mmbench.scoring.record import Key
from mmbench.study.blinded_item import DIAGNOSIS, BlindedItem
from mmbench.study.design.create import DrawnResponse, Scenario
from mmbench.study.design.rubrics import complaints_item
from mmbench.study.design.sampling import Candidate, balanced, checked_size
from mmbench.study.store import Origin, Study

log = logging.getLogger("mmbench")

CONDITIONS = ("image-basic", "image-all")
PROMPT = "Your diagnosis: one from the list."
READER = "typed"  # the assessor's name in a baseline's run, where raters type the diagnosis


def draw_cases(store: CaseStore, size: int | None, seed: int) -> list[Case]:
    cases = {case.id: case for case in store.cases}
    candidates = [Candidate(case.id, case.diagnoses, "") for case in store.cases]
    drawn = balanced(candidates, checked_size(size, len(cases), "cases"), seed)
    return [cases[each.case] for each in drawn]


def complaint_scenario(case: Case) -> Scenario:
    origin = Origin(item=case.id, system="complaints")
    return [DrawnResponse(origin, complaints_item(case), case.photos)]


def baseline_scenarios(cases: Sequence[Case], diagnoses: DiagnosisList) -> list[Scenario]:
    """Each case under each condition, sorted by diagnosis so that conditions alternate in it."""
    problems = [
        f"case {case.id} {problem}"
        for case in cases
        if (problem := ThreeMDBench().check_case(case, CONDITIONS[0]))
    ]
    if problems:
        raise InvalidFileError("the store, for a baseline,", problems)

    def response(case: Case, condition: str) -> DrawnResponse:
        more = case.additional_complaints if ThreeMDBench.variants[condition].all_complaints else ()
        item = BlindedItem(
            turns=(("Patient", "\n".join([case.basic_complaint, *more])),),
            prompt=PROMPT,
            suggestions=diagnoses.names,
        )
        return DrawnResponse(Origin(item=case.id, system=condition), item, case.photos)

    ordered = sorted(cases, key=lambda case: case.diagnoses)
    return [[response(case, condition) for condition in CONDITIONS] for case in ordered]


def sees_condition(rater: int, case: int, condition: int) -> bool:
    return (rater + case) % len(CONDITIONS) == condition


def manifest_of(store: CaseStore, diagnoses: DiagnosisList, cases: int, seed: int) -> RunManifest:
    """The manifest of the run that a baseline's answers become. `write_run` adds the arms."""
    return RunManifest(
        mmbench_version=version("mmbench"),
        benchmark="3mdbench",
        seed=seed,
        max_utterances=ThreeMDBench.max_utterances,
        end_marker="[END]",
        source=Source(
            store=store.source,
            revision=store.revision,
            split=store.split,
            cases=cases,
            rich_columns=store.rich,
        ),
        diagnoses=list(diagnoses.entries),
        arms={},
        assessors={READER: {"model": IMPORTED}},
    )


def write_run(study: Study) -> Path:
    """Write a baseline's answers so far as a run, with an arm for each group and condition."""
    manifest, out = RunManifest.model_validate(study.design.source), study.folder / "run"
    answers = list(_answers(study, DiagnosisList(manifest.diagnoses)))
    for name in sorted({answer.key.arm for answer in answers}):
        variant, doctor = name.rpartition("/")[2], {"model": f"{IMPORTED}:{name}"}
        manifest.arms[name] = Arm(name=name, variant=variant, doctor=doctor)
    out.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=study.folder) as draft:
        store_imported(Path(draft), manifest, study.case_rows(), answers)
        Path(draft, FILE_NAME).replace(out / FILE_NAME)
    return out


def _answers(study: Study, diagnoses: DiagnosisList) -> Iterator[Imported]:
    """The answers as consultations. A group's raters of the same case count as its repeats."""
    origins, seen = study.origins(), Counter[tuple[str, str]]()
    for rater in study.raters:
        group = "simulated " * study.design.simulated + (rater.group or "clinicians")
        for work in study.work(rater.name):
            origin = origins[work.code]
            place = f"{group}/{origin.system}", origin.item
            key = Key(*place, "", seen[place])
            seen[place] += 1
            if not work.done:
                yield Imported(key, None, (), {})
                continue
            typed = str(work.answers[DIAGNOSIS])
            if diagnoses.match(typed) is None:
                log.warning(
                    f"{rater.name}, response {work.position}: {typed[:40]!r} is not one diagnosis "
                    "of the list, and is scored as typed. If it is a slip, have it corrected."
                )
            turns = Turn(PATIENT, DOCTOR, work.blinded.turns[0][1]), Turn(DOCTOR, PATIENT, typed)
            consultation = Consultation(turns, Ending.COMPLETED)
            yield Imported(key, consultation, (), {TOLD: Rating(diagnoses=(typed,))})
