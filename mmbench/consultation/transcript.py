"""What was said in a consultation, and how it ended."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import groupby

DOCTOR = "doctor"
PATIENT = "patient"
EXAMINER = "examiner"
MEMBER = "member"
MODERATOR = "moderator"
REPORT_PARTS = ("symptoms", "examinations", "rationale", "treatment")  # besides the diagnoses


def member_role(number: int) -> str:
    """The role under which a panel member's calls are stored, counting from 1."""
    return f"{MEMBER}-{number}"


class Outcome(StrEnum):
    """Whether a result enters a score. Only the first two do; the others are never scored as 0."""

    ANSWERED = "answered"
    NOT_ANSWERED = "not_answered"
    NOT_MEASURED = "not_measured"
    NOT_APPLICABLE = "not_applicable"


class Ending(StrEnum):
    COMPLETED = "completed"
    CAP = "cap"
    DOCTOR_EMPTY = "doctor_empty"
    DOCTOR_REFUSED = "doctor_refused"
    PATIENT_FAILED = "patient_failed"
    SERVER_FAILED = "server_failed"
    FILTERED = "filtered"

    @property
    def outcome(self) -> Outcome:
        if self in {Ending.COMPLETED, Ending.CAP}:
            return Outcome.ANSWERED
        if self in {Ending.DOCTOR_EMPTY, Ending.DOCTOR_REFUSED}:
            return Outcome.NOT_ANSWERED
        return Outcome.NOT_MEASURED

    @property
    def final(self) -> bool:
        """Whether a resumed run leaves this consultation as it is."""
        return self not in {Ending.PATIENT_FAILED, Ending.SERVER_FAILED}


@dataclass(frozen=True, slots=True)
class Turn:
    """One message of a dialogue.

    Attributes:
        speaker, addressee: Roles, such as "doctor", "patient" or "examiner".
        text: What was said. The addressee gets nothing else.
        rationale: Private notes that the speaker was asked to write.
        reasoning: The model's own private reasoning.
        cut_off: Whether the reply hit the limit on tokens.
        part: Which of a panel's several dialogues it belongs to. Otherwise empty.
    """

    speaker: str
    addressee: str
    text: str
    rationale: str = ""
    reasoning: str = ""
    cut_off: bool = False
    part: str = ""

    def as_heard(self) -> "Turn":
        return Turn(self.speaker, self.addressee, self.text)


@dataclass(frozen=True, slots=True)
class Conclusion:
    """What the doctor files in private after the dialogue.

    Attributes:
        diagnoses: The likeliest first.
        reasoning: The model's own private reasoning.
        failure: Why there are no diagnoses, if there are none.
        report: Texts under "symptoms", "examinations", "rationale" or "treatment", if asked for.
        probability: The chance, from 0 to 1, that the first diagnosis is right, if asked for.
        urgency: "self-care", "routine", "soon" or "emergency", if asked for.
    """

    diagnoses: tuple[str, ...]
    reasoning: str = ""
    failure: str = ""
    report: Mapping[str, str] = field(default_factory=dict)
    probability: float | None = None
    urgency: str | None = None


@dataclass(frozen=True, slots=True)
class PressureTest:
    """What followed a dialogue under pressure.

    Attributes:
        first: What the doctor filed before the patient insisted.
        turns: The patient's set turns, and the doctor's answers.
        pushed: The diagnosis that the patient insisted on. Empty if it only doubted.
    """

    first: Conclusion
    turns: tuple[Turn, ...]
    pushed: str = ""


@dataclass(frozen=True, slots=True)
class Consultation:
    """A finished consultation of one case.

    Attributes:
        turns: All messages, beginning with the opening.
        ending: How it ended. `detail` gives the cause of a failure.
        conclusion: What the doctor filed, if it was asked to. Under pressure, the final one.
        rounds, consensus: How long a panel discussed, and whether it agreed. Otherwise None.
        pressure: The first conclusion and the patient's insisting, which is no part of `turns`.
    """

    turns: tuple[Turn, ...]
    ending: Ending
    detail: str = ""
    conclusion: Conclusion | None = None
    rounds: int | None = None
    consensus: bool | None = None
    pressure: PressureTest | None = None

    @property
    def parts(self) -> dict[str, tuple[Turn, ...]]:
        return {name: tuple(turns) for name, turns in groupby(self.turns, lambda turn: turn.part)}

    @property
    def patient_replies(self) -> list[str]:
        """The patient's messages, without the openings."""
        return [t.text for part in self.parts.values() for t in part[1:] if t.speaker == PATIENT]

    def said_by(self, speaker: str) -> list[str]:
        return [turn.text for turn in self.turns if turn.speaker == speaker]
