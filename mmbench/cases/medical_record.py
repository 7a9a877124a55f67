"""What a medical record or an exam question holds beyond complaints and diagnoses."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Language = Literal["en", "zh"]


@dataclass(frozen=True)
class Examination:
    """One test, or one part of the physical examination, that can be asked for by itself."""

    name: str
    result: str


@dataclass(frozen=True)
class MedicalRecord:
    """The examinations, reference report and question of a record case."""

    language: Language = "en"
    profile: str = ""  # how the patient lives and speaks
    examinations: tuple[Examination, ...] = ()

    # The reference report is these, with the case's complaints, examinations and diagnoses.
    rationale: str = ""
    treatment: str = ""
    codes: tuple[str, ...] = ()  # the true diagnoses in ICD-9-CM, without dots

    # Multiple choice. `context` is the whole vignette, and `answer` a key of `options`.
    question: str = ""
    options: Mapping[str, str] = field(default_factory=dict)
    answer: str = ""
    context: tuple[str, ...] = ()

    sections: Mapping[str, str] = field(default_factory=dict)  # a scenario has these alone

    @property
    def choices(self) -> tuple[str, ...]:
        """The options as a doctor sees and files them."""
        return tuple(f"{letter}. {text}" for letter, text in self.options.items())
