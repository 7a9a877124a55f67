"""What the benchmarks on record cases have in common."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mmbench.agents.assessor import Assessor
from mmbench.agents.doctor import DoctorTask
from mmbench.benchmarks.base import NO_RECORD, SCENARIO, Benchmark
from mmbench.benchmarks.collaboration import Calls, calls_of
from mmbench.benchmarks.context import ConsultationContext, Variant
from mmbench.benchmarks.manifest import Arm, RunManifest
from mmbench.benchmarks.paper_differences import (
    cap_differences,
    doctor_differences,
    prompt_differences,
)
from mmbench.benchmarks.single_doctor import ConsultationSpec
from mmbench.cases.case import Case
from mmbench.cases.medical_record import MedicalRecord
from mmbench.consultation.roles import Complaints, Intake
from mmbench.consultation.rubric import Rating, Rubric
from mmbench.consultation.transcript import DOCTOR, PATIENT, Consultation
from mmbench.models.types import Sampling
from mmbench.scoring.measure import Measure

BLANKS = {"", "-", "none", "null", "nan", "na", "n/a", "#n/a"}  # in a file of answers
_ASKS_FOR_DIAGNOSIS = re.compile(
    r"\b(?:is|describes) (?:the|this patient.s) (?:most likely )?(?:underlying )?diagnosis\b", re.I
)


class RecordBenchmark(Benchmark):
    """A benchmark on medical records, by default an interview that aims at a diagnosis."""

    plays_records = True
    starter = "starter-records"
    variants = {"dialogue": Variant(photo=False)}
    max_utterances = 21  # the opening, and ten questions with their answers
    sampling = {
        "doctor": Sampling(1536, temperature=0.0),  # room for a whole report
        "patient": Sampling(256, temperature=0.6, top_p=0.9),  # or one that fails would do so again
        "examiner": Sampling(256, temperature=0.0),
        "assessor": Sampling(512, temperature=0.0),
    }

    def check_case(self, case: Case, variant: str) -> str | None:
        if case.record is None:
            return NO_RECORD
        if case.sections:
            return SCENARIO
        question = case.record.question
        if question and not _ASKS_FOR_DIAGNOSIS.search(question) and not case.record.examinations:
            return "asks for something other than a diagnosis; use --benchmark mediq"
        return None

    def call_bounds(self, arm: Arm, cap: int) -> Calls:
        if not self.variants[arm.variant].dialogue:
            return calls_of(arm, {DOCTOR: (1, 1)}, turns=0)
        return calls_of(arm, {DOCTOR: (2, cap // 2 + 1), PATIENT: (0, (cap - 1) // 2)}, cap // 2)

    def common_differences(self, manifest: RunManifest) -> Iterator[str]:
        yield from prompt_differences(manifest)
        if manifest.patients:
            yield f"The patient is {' or '.join(each['model'] for each in manifest.patients)}."
        yield from cap_differences(manifest, self.max_utterances)
        if set(manifest.temperament_choices) - {"case"}:
            yield "The patients have 3MDBench's temperaments, which the paper's do not."
        yield from doctor_differences(manifest, self.sampling)


def record_of(case: Case) -> MedicalRecord:
    assert case.record is not None
    return case.record


def results_of(case: Case) -> tuple[str, ...]:
    return tuple(f"{each.name}: {each.result}" for each in record_of(case).examinations)


def interview(
    case: Case,
    intake: Intake,
    doctor_task: DoctorTask,
    context: ConsultationContext,
    facts: Sequence[str],
) -> ConsultationSpec:
    """Describe a consultation that the doctor ends, with a patient who answers from `facts`."""
    complaints = Complaints(case.basic_complaint, tuple(facts), record_of(case).profile)
    return ConsultationSpec(
        intake,
        doctor_task,
        case.basic_complaint,
        context.max_utterances,
        lambda: {
            PATIENT: context.patient_participant(complaints, "patient_record", may_leave=False)
        },
    )


async def check_agents(
    rubric: Rubric, case: Case, consultation: Consultation, assessor: Assessor
) -> Rating:
    filed = consultation.conclusion
    asked = [
        criterion
        for criterion in rubric.asked_of(consultation.turns)
        if criterion.id != "consistency" or (filed and filed.report)
    ]
    if not asked:
        return Rating()
    return await assessor.score(
        "assessor_agents",
        asked,
        history=(case.basic_complaint, *case.additional_complaints),
        profile=record_of(case).profile,
        results=results_of(case),
        turns=[turn.as_heard() for turn in consultation.turns],
        report=filed.report if filed else {},
    )


def figures_of(measures: Mapping[str, Measure]) -> dict[str, Any]:
    """The first measure's figures at the top level, and any other's under its name."""
    (_, first), *others = measures.items()
    return {
        **first.summary(),
        **{name: measure.summary() for name, measure in others},
        "measures": {name: measure.description for name, measure in measures.items()},
    }
