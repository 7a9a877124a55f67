"""The three kinds of study: rating runs, rating a store's complaints, and diagnosing cases."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mmbench.cases.case import Case
from mmbench.cases.photos import Photo
from mmbench.cases.store import CaseStore
from mmbench.consultation.rubric import Rubric
from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.runs.planning.config import Experiment
from mmbench.runs.reload_photos import photos_of
from mmbench.runs.save_plan import case_row
from mmbench.runs.storage.read import read_runs
from mmbench.study.design import from_cases
from mmbench.study.design.create import create_study
from mmbench.study.design.from_runs import draw
from mmbench.study.design.rubrics import COMPLAINTS, rubric_named
from mmbench.study.store import Design, Rater, Study


@dataclass(frozen=True)
class StudyRequest:
    """What the user chooses for a study of any kind."""

    folder: Path
    raters: Sequence[Rater]
    size: int | None
    seed: int
    simulated: bool

    def design(self, rubric: Rubric | None, cases: Iterable[Case]) -> Design:
        return Design(
            title=rubric.title if rubric else "Diagnosis from a photo and complaints",
            rubric=rubric,
            seed=self.seed,
            simulated=self.simulated,
            synthetic=any(case.synthetic for case in cases),
        )


def of_runs(
    request: StudyRequest,
    folders: Sequence[Path],
    settings: Experiment,
    rubric: str | Path | None,
    arms: Sequence[str],
    mask: Sequence[str],
) -> Study:
    runs = [replace(run, named_benchmark=settings.benchmark) for run in read_runs(folders)]
    chosen = rubric_named(rubric, runs)
    photos: dict[str, Sequence[Photo]] = {}
    for run in runs:
        if not run.benchmark.plays_records:
            photos |= photos_of(run, settings)
    scenarios = draw(runs, chosen, photos, arms, request.size, request.seed, mask)
    design = request.design(chosen, (record.case for run in runs for record in run.records))
    return create_study(request.folder, design, scenarios, request.raters)


def of_complaints(request: StudyRequest, store: CaseStore) -> Study:
    cases = from_cases.draw_cases(store, request.size, request.seed)
    design = request.design(rubric_named(COMPLAINTS), cases)
    scenarios = [from_cases.complaint_scenario(case) for case in cases]
    return create_study(request.folder, design, scenarios, request.raters)


def of_diagnoses(request: StudyRequest, store: CaseStore, diagnoses: DiagnosisList) -> Study:
    cases = from_cases.draw_cases(store, request.size, request.seed)
    design = request.design(None, cases)
    design.source = from_cases.manifest_of(store, diagnoses, len(cases), request.seed).model_dump()
    scenarios, rows = from_cases.baseline_scenarios(cases, diagnoses), list(map(case_row, cases))
    raters = sorted(request.raters, key=lambda r: r.group)  # conditions alternate within a group
    return create_study(request.folder, design, scenarios, raters, rows, from_cases.sees_condition)
