"""What each participant is given and must implement. None of it holds the true diagnosis."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from PIL import Image

from mmbench.cases.cues import Cue
from mmbench.consultation.transcript import Conclusion, Ending, Turn


@dataclass(frozen=True)
class Intake:
    """All that a doctor knows before the consultation.

    Attributes:
        basic_complaint: What the patient first says.
        allowed_answers: The diagnoses to choose from. If empty, any name is allowed.
        photo: The patient's first photo, if the variant shows any. `photos` gives them all.
        cues: A CNN's guesses, the likeliest first.
        question: A multiple-choice question, whose options are the allowed answers.
        language: "en" or "zh".
        max_replies: The most replies that the doctor gets, where that is known.
        asks_probability: Whether the conclusion is to hold a probability.
        more_photos: The photos after the first.
        asks_urgency: Whether the conclusion is to hold an urgency.
    """

    basic_complaint: str
    allowed_answers: tuple[str, ...]
    photo: Image.Image | None = None
    cues: tuple[Cue, ...] = ()
    question: str = ""
    language: str = "en"
    max_replies: int | None = None
    asks_probability: bool = False
    more_photos: tuple[Image.Image, ...] = ()
    asks_urgency: bool = False

    @property
    def photos(self) -> tuple[Image.Image, ...]:
        """All the photos that the variant shows, `photo` first."""
        return () if self.photo is None else (self.photo, *self.more_photos)


@dataclass(frozen=True)
class Complaints:
    """All that a patient knows."""

    basic: str
    additional: tuple[str, ...]
    profile: str = ""


@dataclass(frozen=True)
class Utterance:
    """What a participant says next.

    Attributes:
        text, rationale, reasoning, cut_off: As in `Turn`.
        leaves: Ends the consultation, if this participant may end it.
        addressee: Who hears it. By default the usual one: for a doctor, the patient.
    """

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
    """The interface of a doctor. `turns` are what it has said and heard so far.

    `reply` gives its next utterance. `conclude` files its diagnoses in private, after the dialogue.
    One object serves many consultations at once, so it must keep no state about any.
    """

    async def reply(self, intake: Intake, turns: Sequence[Turn]) -> Utterance | str: ...

    async def conclude(self, intake: Intake, turns: Sequence[Turn]) -> Conclusion: ...


class Patient(Protocol):
    async def reply(self, turns: Sequence[Turn]) -> Utterance: ...


@dataclass(frozen=True)
class Participant:
    """One side of a dialogue: how it speaks, to whom, and the ending if it says nothing."""

    speak: Callable[[Sequence[Turn]], Awaitable[Utterance]]
    addressee: str
    if_silent: Ending


class ConsultationAbortedError(Exception):
    """Raised when a participant cannot go on. It ends only that consultation."""

    def __init__(self, ending: Ending, detail: str) -> None:
        super().__init__(detail)
        self.ending = ending
        self.detail = detail
