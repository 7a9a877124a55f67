"""MediQ (Li et al. 2024, arXiv:2406.00922)."""

from collections.abc import Mapping, Sequence

from mmbench.agents.assessor import Assessor
from mmbench.agents.conclusion import Duty
from mmbench.benchmarks import record_cases as records
from mmbench.benchmarks.base import Scene, Variant
from mmbench.benchmarks.collaboration import Calls, calls_of, staffed, staffing_measures
from mmbench.benchmarks.manifest import Arm, Setup
from mmbench.benchmarks.mediq import scores as choices
from mmbench.benchmarks.paper_differences import staffing_differences
from mmbench.benchmarks.single_doctor import Visit
from mmbench.cases.case import Case
from mmbench.consultation.roles import Intake
from mmbench.consultation.rubric import Rating
from mmbench.consultation.transcript import DOCTOR, Consultation
from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.scoring.measure import Measure
from mmbench.scoring.record import Record

TITLE = "MediQ"
RECORDS = True
STARTER = records.STARTER
VARIANTS = {
    "no-question": Variant(photo=False, dialogue=False),
    "dialogue": Variant(photo=False),
    "full-information": Variant(photo=False, dialogue=False, all_complaints=True),
}
DEFAULT_VARIANT = "dialogue"
MAX_UTTERANCES = 21  # the opening, and ten questions with their answers
SAMPLING = records.SAMPLING


def case_fault(case: Case, variant: str) -> str | None:
    if case.chart is None:
        return records.NO_RECORD
    return None if case.chart.options else f"has no question with options, which {TITLE} needs"


async def play(case: Case, arm: Arm, scene: Scene) -> Consultation:
    chart, variant = records.chart_of(case), VARIANTS[arm.variant]
    intake = Intake(
        case.basic_complaint, chart.choices, question=chart.question, language=chart.language
    )
    if variant.dialogue:
        duty = Duty("doctor_interview", most=1, end_marker=scene.end_marker)
        visit = records.interview(case, intake, duty, scene, case.additional_complaints)
        return await staffed(visit, arm, scene)
    whole = chart.context or (case.basic_complaint, *case.additional_complaints)
    opening = "\n".join(whole) if variant.all_complaints else case.basic_complaint
    duty = Duty("doctor_one_step", most=1, dialogue=False)
    return await staffed(Visit(intake, duty, opening, cap=1), arm, scene)


def calls(arm: Arm, cap: int) -> Calls:
    if not VARIANTS[arm.variant].dialogue:
        return calls_of(arm, {DOCTOR: (1, 1)}, turns=0)
    return calls_of(arm, records.interview_calls(cap), cap // 2)


def linked(arm: Arm) -> str | None:
    return None


def tasks(arm: Arm) -> Sequence[str]:
    return ()


async def assess(
    task: str, case: Case, arm: Arm, consultation: Consultation, assessor: Assessor
) -> Rating:
    raise ValueError(f"{TITLE} has no task '{task}'")


def measures(
    played: Sequence[Record], arm: Arm, assessor: str | None, diagnoses: DiagnosisList
) -> Mapping[str, Measure | None]:
    found = choices.measures(played, dialogue=VARIANTS[arm.variant].dialogue, panel=arm.panel)
    return {**found, **staffing_measures(played, arm)}


def differences(setup: Setup, assessor: str | None) -> list[str]:
    return [
        f"Its number of cases is {setup.source.cases:,}.",
        *records.common_differences(setup, MAX_UTTERANCES),
        *staffing_differences(setup, {"solo"}),
        "The doctor decides by itself when to stop asking, with no estimate of its confidence.",
    ]
