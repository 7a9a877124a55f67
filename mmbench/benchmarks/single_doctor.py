"""One doctor's consultation, from what a benchmark says of the visit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from mmbench.agents.conclusion import Duty
from mmbench.agents.patient import strip_marker
from mmbench.agents.scripted_patient import questions_in
from mmbench.cases.complaints import sentences
from mmbench.consultation.dialogue import concluded, consult, doctor_seat
from mmbench.consultation.roles import Doctor, Intake, Participant, Utterance
from mmbench.consultation.transcript import DOCTOR, EXAMINER, PATIENT, Consultation, Ending, Turn


@dataclass(frozen=True)
class Visit:
    """`others` gives a fresh patient, and any examiner. Without them, the cap ends the talk."""

    intake: Intake
    duty: Duty
    opening: str
    cap: int
    others: Callable[[], dict[str, Participant]] = dict
    states_diagnosis: Callable[[str], object] = lambda _: False

    async def talk_with(self, doctor: Participant, may_end: set[str]) -> Consultation:
        seats = {DOCTOR: doctor, **self.others()}
        opening = Turn(PATIENT, DOCTOR, self.opening)
        return await consult(seats, opening, self.cap, may_end, uncounted={EXAMINER})


async def attend(visit: Visit, doctor: Doctor) -> Consultation:
    intake = replace(visit.intake, max_replies=visit.cap // 2)
    seat, duty = doctor_seat(doctor, intake), visit.duty
    if duty.end_marker:
        seat = _leaving_on(duty.end_marker, seat)
    talk = await visit.talk_with(seat, {DOCTOR if duty.end_marker else PATIENT})
    if not duty.dialogue and talk.ending is Ending.CAP:
        talk = replace(talk, ending=Ending.COMPLETED)
    elif duty.dialogue and not duty.end_marker and _left_at_first_question(talk, visit):
        detail = "the patient left before the doctor could answer"
        talk = replace(talk, ending=Ending.PATIENT_FAILED, detail=detail)
    return await concluded(talk, doctor, intake)


def _leaving_on(marker: str, seat: Participant) -> Participant:
    async def speak(turns: Sequence[Turn]) -> Utterance:
        said = await seat.speak(turns)
        text, found = strip_marker(said.text, marker)
        return replace(said, text=text, leaves=said.leaves or found)

    return replace(seat, speak=speak)


def _left_at_first_question(talk: Consultation, visit: Visit) -> bool:
    """A doctor who answered at once is still scored: leaving those out would bias the rest."""
    said = talk.said_by(DOCTOR)
    if talk.ending is not Ending.COMPLETED or len(said) != 1:
        return False
    questions = questions_in(said[0])
    statements = [sentence for sentence in sentences(said[0]) if sentence not in questions]
    return bool(questions) and not any(map(visit.states_diagnosis, statements))
