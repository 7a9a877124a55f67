"""The three kinds of study: of runs, of a store's complaints, and of the raters' own diagnoses."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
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
    order: StudyRequest,
    folders: Sequence[Path],
    settings: Experiment,
    rubric: str | Path | None,
    arms: Sequence[str],
    mask: Sequence[str],
) -> Study:
    runs = read_runs(folders)
    chosen = rubric_named(rubric, runs[0].setup.benchmark)
    photos: dict[str, Photo] = {}
    for run in runs:
        if run.setup.benchmark == "3mdbench":
            photos |= photos_of(run, settings)
    scenarios = draw(runs, chosen, photos, arms=arms, size=order.size, seed=order.seed, mask=mask)
    design = order.design(chosen, (record.case for run in runs for record in run.records))
    return create_study(order.folder, design, scenarios, order.raters)


def of_complaints(order: StudyRequest, store: CaseStore) -> Study:
    cases = from_cases.drawn_cases(store, order.size, order.seed)
    design = order.design(rubric_named(COMPLAINTS, ""), cases)
    return create_study(order.folder, design, from_cases.complaint_scenarios(cases), order.raters)


def of_diagnoses(order: StudyRequest, store: CaseStore, diagnoses: DiagnosisList) -> Study:
    cases = from_cases.drawn_cases(store, order.size, order.seed)
    design = order.design(None, cases)
    design.source = from_cases.setup_of(store, diagnoses, len(cases), order.seed).model_dump()
    scenarios, rows = from_cases.baseline_scenarios(cases, diagnoses), list(map(case_row, cases))
    raters = sorted(order.raters, key=lambda r: r.group)  # conditions alternate within a group
    return create_study(order.folder, design, scenarios, raters, rows, from_cases.one_condition)
