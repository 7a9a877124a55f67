"""What each participant is handed, and what it must do. None of it holds the truth."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from PIL import Image

from mmbench.cases.cues import Cue
from mmbench.consultation.transcript import Conclusion, Ending, Turn


@dataclass(frozen=True)
class Intake:
    """All that a doctor knows before the talk. With no allowed answers, any name will do."""

    basic_complaint: str
    allowed_answers: tuple[str, ...]
    photo: Image.Image | None = None
    cues: tuple[Cue, ...] = ()
    question: str = ""  # of multiple choice, whose options are the allowed answers
    language: str = "en"
    max_replies: int | None = None  # the most that the doctor gets to say, where that is known


@dataclass(frozen=True)
class Complaints:
    """All that a patient knows."""

    basic: str
    additional: tuple[str, ...]
    profile: str = ""


@dataclass(frozen=True)
class Utterance:
    """What a participant says next. Without an addressee, it goes to the usual one."""

    text: str
    rationale: str = ""
    reasoning: str = ""
    cut_off: bool = False
    leaves: bool = False
    addressee: str | None = None

    @staticmethod
    def of(said: "Utterance | str") -> "Utterance":
        return Utterance(said) if isinstance(said, str) else said


@runtime_checkable
class Doctor(Protocol):
    """One object serves many consultations at once, so it keeps no state about any."""

    async def reply(self, intake: Intake, turns: Sequence[Turn]) -> Utterance | str: ...

    async def conclude(self, intake: Intake, turns: Sequence[Turn]) -> Conclusion: ...


class Patient(Protocol):
    async def reply(self, turns: Sequence[Turn]) -> Utterance: ...


@dataclass(frozen=True)
class Participant:
    """A seat in a dialogue: who speaks there, to whom, and what its silence means."""

    speak: Callable[[Sequence[Turn]], Awaitable[Utterance]]
    addressee: str
    if_silent: Ending


class ConsultationAbortedError(Exception):
    """A participant cannot go on, which ends its consultation and no other."""

    def __init__(self, ending: Ending, detail: str) -> None:
        super().__init__(detail)
        self.ending = ending
        self.detail = detail
