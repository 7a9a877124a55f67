"""MediQ (Li et al. 2024, arXiv:2406.00922)."""

from collections.abc import Mapping, Sequence

from mmbench.agents.assessor import Assessor
from mmbench.agents.conclusion import DoctorTask
from mmbench.benchmarks import record_cases
from mmbench.benchmarks.base import ConsultationContext, Variant
from mmbench.benchmarks.collaboration import (
    Calls,
    calls_of,
    collaboration_measures,
    run_consultation,
)
from mmbench.benchmarks.manifest import Arm, RunManifest
from mmbench.benchmarks.mediq import scores
from mmbench.benchmarks.paper_differences import collaboration_differences
from mmbench.benchmarks.single_doctor import ConsultationSpec
from mmbench.cases.case import Case
from mmbench.consultation.roles import Intake
from mmbench.consultation.rubric import Rating
from mmbench.consultation.transcript import DOCTOR, Consultation
from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.scoring.measure import Measure
from mmbench.scoring.record import Record

TITLE = "MediQ"
RECORDS = True
STARTER = record_cases.STARTER
VARIANTS = {
    "no-question": Variant(photo=False, dialogue=False),
    "dialogue": Variant(photo=False),
    "full-information": Variant(photo=False, dialogue=False, all_complaints=True),
}
DEFAULT_VARIANT = "dialogue"
MAX_UTTERANCES = 21  # the opening, and ten questions with their answers
SAMPLING = record_cases.SAMPLING


def case_fault(case: Case, variant: str) -> str | None:
    if case.record is None:
        return record_cases.NO_RECORD
    return None if case.record.options else f"has no question with options, which {TITLE} needs"


async def play(case: Case, arm: Arm, context: ConsultationContext) -> Consultation:
    chart, variant = record_cases.chart_of(case), VARIANTS[arm.variant]
    intake = Intake(
        case.basic_complaint, chart.choices, question=chart.question, language=chart.language
    )
    if variant.dialogue:
        doctor_task = DoctorTask("doctor_interview", most=1, end_marker=context.end_marker)
        spec = record_cases.interview(
            case, intake, doctor_task, context, case.additional_complaints
        )
        return await run_consultation(spec, arm, context)
    whole = chart.context or (case.basic_complaint, *case.additional_complaints)
    opening = "\n".join(whole) if variant.all_complaints else case.basic_complaint
    doctor_task = DoctorTask("doctor_one_step", most=1, dialogue=False)
    return await run_consultation(
        ConsultationSpec(intake, doctor_task, opening, cap=1), arm, context
    )


def calls(arm: Arm, cap: int) -> Calls:
    if not VARIANTS[arm.variant].dialogue:
        return calls_of(arm, {DOCTOR: (1, 1)}, turns=0)
    return calls_of(arm, record_cases.interview_calls(cap), cap // 2)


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
    found = scores.measures(played, dialogue=VARIANTS[arm.variant].dialogue, panel=arm.panel)
    return {**found, **collaboration_measures(played, arm)}


def differences(manifest: RunManifest, assessor: str | None) -> list[str]:
    return [
        f"Its number of cases is {manifest.source.cases:,}.",
        *record_cases.common_differences(manifest, MAX_UTTERANCES),
        *collaboration_differences(manifest, {"solo"}),
        "The doctor decides by itself when to stop asking, with no estimate of its confidence.",
    ]
