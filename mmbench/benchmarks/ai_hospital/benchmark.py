"""AI Hospital (Fan et al. 2024, arXiv:2402.09742)."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from mmbench.agents.assessor import Assessor
from mmbench.agents.doctor import FINDINGS, DoctorTask
from mmbench.agents.examiner.agent import Examiner, orders_in
from mmbench.benchmarks import record_cases
from mmbench.benchmarks.ai_hospital import scores
from mmbench.benchmarks.ai_hospital.answer_file import score_answers
from mmbench.benchmarks.ai_hospital.grades import GRADES
from mmbench.benchmarks.ai_hospital.scores import AGENTS, FAILURES
from mmbench.benchmarks.base import Measures
from mmbench.benchmarks.collaboration import Calls, calls_of, collaboration_measures
from mmbench.benchmarks.context import ConsultationContext, Variant
from mmbench.benchmarks.manifest import PANELS, Arm, RunManifest
from mmbench.benchmarks.paper_differences import collaboration_differences
from mmbench.benchmarks.record_cases import RecordBenchmark, figures_of, record_of, results_of
from mmbench.benchmarks.records import Records
from mmbench.benchmarks.single_doctor import ConsultationSpec
from mmbench.cases.case import Case
from mmbench.consultation.roles import Complaints, Intake, Participant
from mmbench.consultation.rubric import Rating
from mmbench.consultation.transcript import (
    DOCTOR,
    EXAMINER,
    PATIENT,
    REPORT_PARTS,
    Consultation,
    Ending,
)
from mmbench.diagnoses.icd.link import ICD_10

MAX_DIAGNOSES = 10
# With no list of names to look for, a diagnosis is known by how it is told.
_VERDICT = re.compile(
    r"\b(?:you have|diagnos\w+|(?:this|it)(?: is|'s)|(?:looks|sounds) like|suggests?|likely"
    r"|probably|consistent with|suspect)\b|诊断|考虑|可能是|患有|得了",
    re.IGNORECASE,
)


class AIHospital(RecordBenchmark):
    """A dialogue with a patient and an examiner, then a report that the assessor grades."""

    title = "AI Hospital"
    variants = {
        "dialogue": Variant(photo=False, examiner=True),
        "one-step": Variant(photo=False, dialogue=False),
    }
    max_utterances = 20  # ten turns of the patient, each with the doctor's after it
    prompts = Path(__file__).with_name("prompts")
    rubrics = (GRADES, FAILURES, AGENTS)
    score_options = ("icd_table",)

    async def play(self, case: Case, arm: Arm, context: ConsultationContext) -> Consultation:
        record = record_of(case)
        intake = Intake(case.basic_complaint, (), language=record.language)
        doctor_task = DoctorTask("doctor_hospital", MAX_DIAGNOSES, ranked=False, parts=REPORT_PARTS)
        if not self.variants[arm.variant].dialogue:
            parts = tuple(part for part in REPORT_PARTS if part not in FINDINGS)
            doctor_task = replace(
                doctor_task, prompt="doctor_one_step", parts=parts, dialogue=False
            )
            facts = (case.basic_complaint, *case.additional_complaints, *results_of(case))
            return await context.run(ConsultationSpec(intake, doctor_task, "\n".join(facts), cap=1))

        def others() -> dict[str, Participant]:
            complaints = Complaints(
                case.basic_complaint, case.additional_complaints, record.profile
            )
            orders = partial(orders_in, examinations=record.examinations)
            examiner = Examiner(
                context.examiner, context.prompts, record.examinations, record.language
            )
            return {
                PATIENT: context.patient_participant(complaints, "patient_record", orders=orders),
                EXAMINER: Participant(examiner.reply, DOCTOR, Ending.PATIENT_FAILED),
            }

        spec = ConsultationSpec(
            intake,
            doctor_task,
            case.basic_complaint,
            context.max_utterances,
            others,
            _VERDICT.search,
        )
        return await context.run(spec)

    def call_bounds(self, arm: Arm, cap: int) -> Calls:
        if not self.variants[arm.variant].dialogue:
            return super().call_bounds(arm, cap)
        replies = (cap - 1) // 2
        solo = {DOCTOR: (2, cap // 2 + 1), PATIENT: (min(1, replies), replies)}
        return calls_of(arm, solo | {EXAMINER: (0, 2 * replies)}, cap // 2)

    def code_system(self, arm: Arm) -> str | None:
        return ICD_10

    def assessor_tasks(self, arm: Arm) -> Sequence[str]:
        checked = self.variants[arm.variant].dialogue and not arm.panel
        return (GRADES.name, AGENTS.name) if checked else (GRADES.name,)

    async def assess(
        self, task: str, case: Case, arm: Arm, consultation: Consultation, assessor: Assessor
    ) -> Rating:
        if task == AGENTS.name:
            return await record_cases.check_agents(AGENTS, case, consultation, assessor)
        record, filed = record_of(case), consultation.conclusion
        dialogue = self.variants[arm.variant].dialogue
        criteria = [each for each in GRADES.criteria if dialogue or each.id not in FINDINGS]
        if filed is None or filed.failure:
            return Rating({each.id: min(each.scale) for each in criteria})
        graded = partial(
            assessor.score,
            "assessor_report",
            history=(case.basic_complaint, *case.additional_complaints),
            results=results_of(case),
            truths=case.diagnoses,
            rationale=record.rationale,
            treatment=record.treatment,
            diagnoses=filed.diagnoses,
            report=filed.report,
        )
        grades = await graded(criteria)
        if grades.scores.get("diagnosis") != 1 or not dialogue:
            return grades
        kind = await graded(FAILURES.criteria)
        # A resume repeats only the failed call. An unusable answer leaves the failure unsorted.
        return kind if kind.failure == "server_failed" else Rating({**grades.scores, **kind.scores})

    def measures(self, records: Records, arm: Arm) -> Measures:
        dialogue = self.variants[arm.variant].dialogue
        found = scores.measures(records, records.assessor, dialogue=dialogue, panel=arm.panel)
        return {**found, **collaboration_measures(records, arm)}

    def paper_differences(self, manifest: RunManifest, assessor: str | None) -> list[str]:
        lines = [
            f"The paper has 506 records, in Chinese, and this run {manifest.source.cases:,}.",
            *self.common_differences(manifest),
            *collaboration_differences(manifest, {"solo", *PANELS}),
        ]
        if manifest.examiner:
            lines += [
                "The opening is the record's chief complaint, not put in the patient's voice.",
                f"The examiner is {manifest.examiner['model']}, and gives results word for word.",
            ]
        model = manifest.assessors[assessor]["model"] if assessor else None
        return [
            *lines,
            f"The chief physician is {model}; the paper's is GPT-4, and people checked its agents."
            if model
            else "There is no assessor, so the report is not graded.",
            "The doctor lists its diagnoses by name, so no model extracts them for linking.",
        ]

    def score_file(self, path: Path, **options: Path) -> dict[str, Any]:
        return figures_of(score_answers(path, options.get("icd_table")))
