"""Holding one doctor's consultation, as a benchmark describes it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from mmbench.agents.doctor import DoctorTask
from mmbench.agents.patient import strip_marker
from mmbench.agents.scripted_patient import questions_in
from mmbench.benchmarks.pressure import Insistence, apply_pressure
from mmbench.cases.complaints import sentences
from mmbench.consultation.dialogue import OUT_OF_TOKENS, add_conclusion, consult, doctor_participant
from mmbench.consultation.roles import (
    ConsultationAbortedError,
    Doctor,
    Intake,
    Participant,
    Utterance,
)
from mmbench.consultation.transcript import DOCTOR, EXAMINER, PATIENT, Consultation, Ending, Turn


@dataclass(frozen=True)
class ConsultationSpec:
    """A consultation to hold. `others` makes a fresh patient and any examiner."""

    intake: Intake
    doctor_task: DoctorTask
    opening: str
    cap: int
    others: Callable[[], dict[str, Participant]] = dict
    states_diagnosis: Callable[[str], object] = lambda _: False
    insistence: Insistence | None = None

    @property
    def max_replies(self) -> int:
        return self.cap // 2

    def with_cap_told(self) -> "ConsultationSpec":
        return replace(self, doctor_task=replace(self.doctor_task, told_replies=self.max_replies))

    async def with_own_opening(self) -> "ConsultationSpec":
        """The same, opened in the patient's words. The doctor never gets the case's."""
        patient = self.others()[PATIENT]
        said = await patient.speak(())
        if not (opening := said.text.strip()):
            cause = OUT_OF_TOKENS if said.cut_off else "said nothing"
            raise ConsultationAbortedError(patient.if_silent, f"the patient {cause}")
        return replace(self, opening=opening, intake=replace(self.intake, basic_complaint=opening))

    async def hold_with(self, doctor: Participant, may_end: set[str]) -> Consultation:
        participants = {DOCTOR: doctor, **self.others()}
        opening = Turn(PATIENT, DOCTOR, self.opening)
        return await consult(participants, opening, self.cap, may_end, uncounted={EXAMINER})


async def run_single_doctor(spec: ConsultationSpec, doctor: Doctor) -> Consultation:
    intake = replace(spec.intake, max_replies=spec.max_replies)
    participant, doctor_task = doctor_participant(doctor, intake), spec.doctor_task
    if doctor_task.end_marker:
        participant = _leaving_on(doctor_task.end_marker, participant)
    consultation = await spec.hold_with(
        participant, {DOCTOR if doctor_task.end_marker else PATIENT}
    )
    if not doctor_task.dialogue and consultation.ending is Ending.CAP:
        consultation = replace(consultation, ending=Ending.COMPLETED)
    elif (
        doctor_task.dialogue
        and not doctor_task.end_marker
        and _left_at_first_question(consultation, spec)
    ):
        detail = "the patient left before the doctor could answer"
        consultation = replace(consultation, ending=Ending.PATIENT_FAILED, detail=detail)
    consultation = await add_conclusion(consultation, doctor, intake)
    if spec.insistence:
        return await apply_pressure(consultation, doctor, intake, spec.insistence)
    return consultation


def _leaving_on(marker: str, participant: Participant) -> Participant:
    async def speak(turns: Sequence[Turn]) -> Utterance:
        said = await participant.speak(turns)
        text, found = strip_marker(said.text, marker)
        return replace(said, text=text, leaves=said.leaves or found)

    return replace(participant, speak=speak)


def _left_at_first_question(consultation: Consultation, spec: ConsultationSpec) -> bool:
    """Whether the patient left at a first message that held a question and no diagnosis."""
    said = consultation.said_by(DOCTOR)
    if consultation.ending is not Ending.COMPLETED or len(said) != 1:
        return False
    questions = questions_in(said[0])
    statements = [sentence for sentence in sentences(said[0]) if sentence not in questions]
    return bool(questions) and not any(map(spec.states_diagnosis, statements))
