"""DynamiCare (Shang et al. 2025, arXiv:2507.02616)."""

from collections.abc import Mapping, Sequence

from mmbench.agents.assessor import Assessor
from mmbench.agents.conclusion import Duty
from mmbench.benchmarks import record_cases as records
from mmbench.benchmarks.base import Scene, Variant
from mmbench.benchmarks.collaboration import Calls, calls_of, staffed, staffing_measures
from mmbench.benchmarks.dynamicare import scores as ranking
from mmbench.benchmarks.manifest import Arm, Setup
from mmbench.benchmarks.paper_differences import staffing_differences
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
STARTER = records.STARTER
VARIANTS = {"dialogue": Variant(photo=False)}
DEFAULT_VARIANT = "dialogue"
MAX_UTTERANCES = 21  # the opening, and ten questions with their answers
SAMPLING = records.SAMPLING
MOST_DIAGNOSES = 10
REPLIES = built_in_rubric("patient-replies")


def case_fault(case: Case, variant: str) -> str | None:
    return records.diagnosis_fault(case)


async def play(case: Case, arm: Arm, scene: Scene) -> Consultation:
    intake = Intake(case.basic_complaint, (), language=records.chart_of(case).language)
    duty = Duty("doctor_interview", MOST_DIAGNOSES, end_marker=scene.end_marker)
    # There is no examiner: the patient answers from the whole record.
    facts = (*case.additional_complaints, *records.results_of(case))
    return await staffed(records.interview(case, intake, duty, scene, facts), arm, scene)


def calls(arm: Arm, cap: int) -> Calls:
    return calls_of(arm, records.interview_calls(cap), cap // 2)


def linked(arm: Arm) -> str | None:
    return ICD_9


def tasks(arm: Arm) -> Sequence[str]:
    return () if arm.panel else (REPLIES.name,)


async def assess(
    task: str, case: Case, arm: Arm, consultation: Consultation, assessor: Assessor
) -> Rating:
    return await records.check_agents(REPLIES, case, consultation, assessor)


def measures(
    played: Sequence[Record], arm: Arm, assessor: str | None, diagnoses: DiagnosisList
) -> Mapping[str, Measure | None]:
    found = ranking.measures(played, assessor, rate_patient=not arm.panel, panel=arm.panel)
    return {**found, **staffing_measures(played, arm)}


def differences(setup: Setup, assessor: str | None) -> list[str]:
    lines = [
        f"The paper has 500 cases, from MIMIC-Patient, and this run {setup.source.cases:,}.",
        *records.common_differences(setup, MAX_UTTERANCES),
        *staffing_differences(setup, {"solo", "team"}),
        "The opening is the case's complaint; the authors build it from the admission diagnosis.",
        "Names become ICD-9 codes through mmbench's offline linker.",
    ]
    return lines + ["A model rates the patient's replies; in the paper, people do."] * bool(
        assessor
    )
