"""DynamiCare (Shang et al. 2025, arXiv:2507.02616)."""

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
from mmbench.benchmarks.dynamicare import scores
from mmbench.benchmarks.manifest import Arm, RunManifest
from mmbench.benchmarks.paper_differences import collaboration_differences
from mmbench.cases.case import Case
from mmbench.consultation.roles import Intake
from mmbench.consultation.rubric import Rating, built_in_rubric
from mmbench.consultation.transcript import Consultation
from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.diagnoses.icd.link import ICD_9
from mmbench.scoring.measure import Measure
from mmbench.scoring.record import Record

TITLE = "DynamiCare"
RECORDS = True
STARTER = record_cases.STARTER
VARIANTS = {"dialogue": Variant(photo=False)}
DEFAULT_VARIANT = "dialogue"
MAX_UTTERANCES = 21  # the opening, and ten questions with their answers
SAMPLING = record_cases.SAMPLING
MAX_DIAGNOSES = 10
REPLIES = built_in_rubric("patient-replies")


def case_fault(case: Case, variant: str) -> str | None:
    return record_cases.diagnosis_fault(case)


async def play(case: Case, arm: Arm, context: ConsultationContext) -> Consultation:
    intake = Intake(case.basic_complaint, (), language=record_cases.chart_of(case).language)
    doctor_task = DoctorTask("doctor_interview", MAX_DIAGNOSES, end_marker=context.end_marker)
    # There is no examiner: the patient answers from the whole record.
    facts = (*case.additional_complaints, *record_cases.results_of(case))
    return await run_consultation(
        record_cases.interview(case, intake, doctor_task, context, facts), arm, context
    )


def calls(arm: Arm, cap: int) -> Calls:
    return calls_of(arm, record_cases.interview_calls(cap), cap // 2)


def linked(arm: Arm) -> str | None:
    return ICD_9


def tasks(arm: Arm) -> Sequence[str]:
    return () if arm.panel else (REPLIES.name,)


async def assess(
    task: str, case: Case, arm: Arm, consultation: Consultation, assessor: Assessor
) -> Rating:
    return await record_cases.check_agents(REPLIES, case, consultation, assessor)


def measures(
    played: Sequence[Record], arm: Arm, assessor: str | None, diagnoses: DiagnosisList
) -> Mapping[str, Measure | None]:
    found = scores.measures(played, assessor, rate_patient=not arm.panel, panel=arm.panel)
    return {**found, **collaboration_measures(played, arm)}


def differences(manifest: RunManifest, assessor: str | None) -> list[str]:
    lines = [
        f"The paper has 500 cases, from MIMIC-Patient, and this run {manifest.source.cases:,}.",
        *record_cases.common_differences(manifest, MAX_UTTERANCES),
        *collaboration_differences(manifest, {"solo", "team"}),
        "The opening is the case's complaint; the authors build it from the admission diagnosis.",
        "Names become ICD-9 codes through mmbench's offline linker.",
    ]
    return lines + ["A model rates the patient's replies; in the paper, people do."] * bool(
        assessor
    )
