"""DynamiCare (Shang et al. 2025, arXiv:2507.02616)."""

from pathlib import Path
from typing import Any

from mmbench.agents.assessor import Assessor
from mmbench.agents.doctor import DoctorTask
from mmbench.benchmarks import record_cases
from mmbench.benchmarks.base import Measures
from mmbench.benchmarks.collaboration import collaboration_measures
from mmbench.benchmarks.context import ConsultationContext
from mmbench.benchmarks.dynamicare import scores
from mmbench.benchmarks.dynamicare.answer_file import score_answers
from mmbench.benchmarks.manifest import Arm, RunManifest
from mmbench.benchmarks.paper_differences import collaboration_differences
from mmbench.benchmarks.record_cases import RecordBenchmark, figures_of
from mmbench.benchmarks.records import Records
from mmbench.cases.case import Case
from mmbench.consultation.roles import Intake
from mmbench.consultation.rubric import Rating, built_in_rubric
from mmbench.consultation.transcript import Consultation
from mmbench.diagnoses.icd.link import ICD_9
from mmbench.scoring.diagnosis import FILED
from mmbench.scoring.dialogue import dialogue_measures

MAX_DIAGNOSES = 10
REPLIES = built_in_rubric("patient-replies")


class DynamiCare(RecordBenchmark):
    """An interview that ends in a ranked list of diagnoses, scored by ICD-9 category."""

    title = "DynamiCare"
    rubrics = (REPLIES,)

    async def play(self, case: Case, arm: Arm, context: ConsultationContext) -> Consultation:
        intake = Intake(case.basic_complaint, (), language=record_cases.record_of(case).language)
        doctor_task = DoctorTask("doctor_interview", MAX_DIAGNOSES, end_marker=context.end_marker)
        # There is no examiner: the patient answers from the whole record.
        facts = (*case.additional_complaints, *record_cases.results_of(case))
        return await context.run(record_cases.interview(case, intake, doctor_task, context, facts))

    def code_system(self, arm: Arm) -> str | None:
        return ICD_9

    async def assess(
        self, task: str, case: Case, arm: Arm, consultation: Consultation, assessor: Assessor
    ) -> Rating:
        return await record_cases.check_agents(REPLIES, case, consultation, assessor)

    def measures(self, records: Records, arm: Arm) -> Measures:
        return {
            FILED: scores.filed(records),
            **dialogue_measures(records, dialogue=True, panel=arm.panel),
            "replies": None if arm.panel else records.rubric_measure(REPLIES),
            **collaboration_measures(records, arm),
        }

    def paper_differences(self, manifest: RunManifest, assessor: str | None) -> list[str]:
        rated = (
            ["A model rates the patient's replies; in the paper, people do."] if assessor else []
        )
        return [
            f"The paper has 500 cases, from MIMIC-Patient, and this run {manifest.source.cases:,}.",
            *self.common_differences(manifest),
            *collaboration_differences(manifest, {"solo", "team"}),
            "The opening is the case's complaint; "
            "the authors build it from the admission diagnosis.",
            "Names become ICD-9 codes through mmbench's offline linker.",
            *rated,
        ]

    def score_file(self, path: Path, **options: Path) -> dict[str, Any]:
        return figures_of(score_answers(path))
