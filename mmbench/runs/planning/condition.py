"""What may differ between the arms of one run."""

from pathlib import Path

from mmbench.benchmarks.manifest import ORIGINAL, Collaboration, Pressure
from mmbench.files import Settings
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


class ArmSettings(Condition):
    """One `[[arms]]` table of an experiment file."""

    doctor: str | None = setting(None, "The model to test.", holds="model")
    doctors: tuple[str, ...] = setting((), "A panel's members.", holds="models")
    moderator: str | None = setting(None, "A panel's moderator.", holds="model")
    name: str | None = None
