"""What may differ between the arms of one run."""

from pathlib import Path
from typing import get_args

from pydantic import ValidationInfo, field_validator

from mmbench.benchmarks.manifest import ORIGINAL, Collaboration, Pressure
from mmbench.errors import suggestion
from mmbench.files import Settings
from mmbench.models.naming import spec_of
from mmbench.settings_fields import setting


class Condition(Settings):
    """An arm's settings besides its doctor. One that is not given takes the experiment's value."""

    variant: str | None = None
    collaboration: Collaboration = "solo"
    open_ended: bool = False
    cues: Path | None = setting(None, "A CNN's guesses.", holds="data")
    cue_probabilities: bool | None = None
    shuffle_cues: bool = False
    references: Path | None = None
    prompts: Path | None = None
    max_utterances: int | None = setting(None, "The cap on a dialogue.", ge=2, le=1000)
    patient: str | None = setting(None, "Who plays the patient.", holds="model")
    photo: str = ORIGINAL
    pressure: Pressure = "none"
    confidence: bool = False
    own_opening: bool = False
    tell_cap: bool = False

    @field_validator("collaboration", "pressure", mode="before")
    @classmethod
    def _check_choice(cls, given: object, info: ValidationInfo) -> object:
        return check_choice(given, info)

    @field_validator("patient", mode="before")
    @classmethod
    def _allow_class(cls, given: object) -> object:
        return spec_of(given)

    @property
    def given(self) -> set[str]:
        """The keys of a condition that it sets."""
        return self.model_fields_set & Condition.model_fields.keys()


def check_choice(given: object, info: ValidationInfo) -> object:
    """Refuse a word that the setting does not offer, with the likeliest spelling."""
    choices = get_args(Condition.model_fields[str(info.field_name)].annotation)
    if isinstance(given, str) and given not in choices:
        raise ValueError(f"unknown {info.field_name} '{given}'{suggestion(given, choices)}")
    return given


class ArmSettings(Condition):
    """One `[[arms]]` table of an experiment file."""

    doctor: str | None = setting(None, "The model to test.", holds="model")
    doctors: tuple[str, ...] = setting((), "A panel's members.", holds="models")
    moderator: str | None = setting(None, "A panel's moderator.", holds="model")
    name: str | None = None
    levels: dict[str, str] = setting({}, "The level that it stands for, by factor.")
