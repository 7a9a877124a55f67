"""MediQ (Li et al. 2024, arXiv:2406.00922)."""

from pathlib import Path
from typing import Any

from mmbench.agents.doctor import DoctorTask
from mmbench.benchmarks import record_cases
from mmbench.benchmarks.base import NO_RECORD, Measures
from mmbench.benchmarks.collaboration import collaboration_measures
from mmbench.benchmarks.context import ConsultationContext, Variant
from mmbench.benchmarks.manifest import Arm, RunManifest
from mmbench.benchmarks.mediq import scores
from mmbench.benchmarks.mediq.answer_file import score_answers
from mmbench.benchmarks.paper_differences import collaboration_differences
from mmbench.benchmarks.record_cases import RecordBenchmark, figures_of
from mmbench.benchmarks.records import Records
from mmbench.benchmarks.single_doctor import ConsultationSpec
from mmbench.cases.case import Case
from mmbench.consultation.roles import Intake
from mmbench.consultation.transcript import Consultation
from mmbench.scoring.diagnosis import FILED
from mmbench.scoring.dialogue import dialogue_measures


class MediQ(RecordBenchmark):
    """An interview that ends in the answer to a multiple-choice question."""

    title = "MediQ"
    variants = {
        "no-question": Variant(photo=False, dialogue=False),
        "dialogue": Variant(photo=False),
        "full-information": Variant(photo=False, dialogue=False, all_complaints=True),
    }

    def check_case(self, case: Case, variant: str) -> str | None:
        if case.record is None:
            return NO_RECORD
        if not case.record.options:
            return f"has no question with options, which {self.title} needs"
        return None

    async def play(self, case: Case, arm: Arm, context: ConsultationContext) -> Consultation:
        record, variant = record_cases.record_of(case), self.variants[arm.variant]
        intake = Intake(
            case.basic_complaint, record.choices, question=record.question, language=record.language
        )
        if variant.dialogue:
            doctor_task = DoctorTask(
                "doctor_interview", max_diagnoses=1, end_marker=context.end_marker
            )
            spec = record_cases.interview(
                case, intake, doctor_task, context, case.additional_complaints
            )
            return await context.run(spec)
        whole = record.context or (case.basic_complaint, *case.additional_complaints)
        opening = "\n".join(whole) if variant.all_complaints else case.basic_complaint
        doctor_task = DoctorTask("doctor_one_step", max_diagnoses=1, dialogue=False)
        return await context.run(ConsultationSpec(intake, doctor_task, opening, cap=1))

    def measures(self, records: Records, arm: Arm) -> Measures:
        dialogue = self.variants[arm.variant].dialogue
        return {
            FILED: scores.filed(records),
            **dialogue_measures(records, dialogue=dialogue, panel=arm.panel),
            **collaboration_measures(records, arm),
        }

    def paper_differences(self, manifest: RunManifest, assessor: str | None) -> list[str]:
        return [
            f"Its number of cases is {manifest.source.cases:,}.",
            *self.common_differences(manifest),
            *collaboration_differences(manifest, {"solo"}),
            "The doctor decides by itself when to stop asking, with no estimate of its confidence.",
        ]

    def score_file(self, path: Path, **options: Path) -> dict[str, Any]:
        return figures_of(score_answers(path))
