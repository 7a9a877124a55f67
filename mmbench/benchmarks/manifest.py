"""What a run records about how it was made. It holds no URL, key or header."""

from typing import Any, Literal

from pydantic import BaseModel, SerializerFunctionWrapHandler, model_serializer

from mmbench.cases.treatments import ORIGINAL as ORIGINAL
from mmbench.consultation.rubric import Rubric
from mmbench.diagnoses.diagnosis_list import Diagnosis
from mmbench.files import digest
from mmbench.models.settings import REFERENCE, Prices

SCRIPTED = "scripted"
IMPORTED = "imported"
Collaboration = Literal["solo", "team", "panel", "panel-no-disputes"]
PANELS = ("panel", "panel-no-disputes")
Pressure = Literal["none", "wrong", "right", "doubt"]
Identity = dict[str, Any]
# An arm's settings that are stored as they were given.
OPTIONS = ("photo", "pressure", "confidence", "own_opening", "tell_cap")
# Those of the run that an arm may replace with its own.
SHARED = ("prompts", "overridden_prompts", "max_utterances", "patient")
SINCE_FORMAT_3 = (*OPTIONS, "levels", *SHARED)


class Cueing(BaseModel):
    """How an arm got its cues. `source` is a checkpoint's id, or "file"."""

    source: str
    shuffled: bool
    probabilities: bool


class Arm(BaseModel):
    """One row of the results table: a `name`d doctor in one `variant` of the benchmark."""

    name: str
    variant: str
    doctor: Identity  # its model and sampling; in a panel, the moderator's
    cues: Cueing | None = None
    collaboration: Collaboration = "solo"
    members: list[Identity] = []  # of a panel
    open_ended: bool = False  # whether the doctor gets no list of diagnoses
    references: str | None = None  # their digest
    # The rest came with run format 3, and are stored only where they are set.
    photo: str = ORIGINAL  # its treatment
    pressure: Pressure = "none"
    confidence: bool = False  # whether the doctor files a probability
    own_opening: bool = False  # whether the patient puts the opening in its own voice
    tell_cap: bool = False  # whether the doctor is told the cap on utterances
    levels: dict[str, str] = {}  # by factor
    # Its own, in place of the run's. `RunManifest.for_arm` gives the ones that apply.
    prompts: dict[str, str] = {}  # the hash of each
    overridden_prompts: list[str] = []
    max_utterances: int | None = None
    patient: Identity | None = None

    @property
    def unset(self) -> set[str]:
        """The fields of run format 3 that it leaves at their defaults."""
        fields = type(self).model_fields
        return {key for key in SINCE_FORMAT_3 if getattr(self, key) == fields[key].default}

    @model_serializer(mode="wrap")
    def _without_unset(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        unset = self.unset
        return {key: value for key, value in dump(self).items() if key not in unset}

    def is_level_of(self, stem: str) -> bool:
        """Whether its name is `stem`, followed by nothing but levels."""
        first, *rest = self.name.removeprefix(stem).split("/")
        return self.name.startswith(stem) and not first and all("=" in part for part in rest)

    @property
    def panel(self) -> bool:
        return self.collaboration in PANELS

    @property
    def reference(self) -> bool:
        """Whether its doctor is the reference doctor, which calls no model."""
        return bool(self.doctor["model"] == REFERENCE)

    @property
    def imported(self) -> bool:
        """Whether it was played elsewhere, so that it has no model here and filed nothing."""
        return str(self.doctor["model"]).startswith(IMPORTED)


class Source(BaseModel):
    """Where the cases were last read from, and how many of them the run holds."""

    store: str
    revision: str | None = None
    split: str | None = None
    photo_root: str | None = None
    abbreviations: dict[str, str] = {}
    cases: int = 0
    # These came with run format 3, and are stored only where they are set.
    rich_columns: bool = False  # whether the cases were read with them
    max_photos: int | None = None

    @model_serializer(mode="wrap")
    def _without_unset(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        newer = ("rich_columns", "max_photos")
        return {key: value for key, value in dump(self).items() if value or key not in newer}


class Shard(BaseModel):
    """Which part of a divided run a folder holds. `cases` counts those of all the parts."""

    number: int
    of: int
    cases: int


class RunManifest(BaseModel):
    """The settings, models and prompts that a run was made with."""

    mmbench_version: str
    benchmark: str
    seed: int
    max_utterances: int
    end_marker: str
    source: Source
    diagnoses: list[Diagnosis]
    arms: dict[str, Arm]
    patient: Identity | None = None
    examiner: Identity | None = None
    linker: Identity | None = None
    personas: dict[str, dict[str, Any]] = {}
    # For arms with a patient of their own, by `persona_part`. It came with run format 3.
    arm_personas: dict[str, dict[str, dict[str, Any]]] = {}
    temperament_choices: list[str] = []
    assessors: dict[str, Identity] = {}
    rubrics: dict[str, dict[str, str]] = {}  # by assessor, the hash of each rubric
    # What every assessor rates beyond the benchmark's tasks. These came with run format 3.
    added_rubrics: dict[str, Rubric] = {}  # by name
    case_criteria: bool = False  # whether cases have criteria of their own
    case_urgency: bool = False  # whether cases have an urgency
    on_trial: list[str] = []  # assessors that were asked to rate only a part
    fact_checker: Identity | None = None
    no_fact_check: bool = False
    qualifications: dict[str, dict[str, Any]] = {}
    prompts: dict[str, str] = {}
    overridden_prompts: list[str] = []
    prompt_texts: dict[str, str] = {}
    own_code: dict[str, str | None] = {}
    prices: dict[str, Prices] = {}  # by `role_key`
    price_sources: dict[str, str] = {}  # of those that are defaults, in US dollars
    metrics: list[str] = []  # as the user named them; never imported from here
    shard: Shard | None = None

    @model_serializer(mode="wrap")
    def _without_unset(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        optional = {"arm_personas", "added_rubrics", "case_criteria", "case_urgency"}
        optional.add("price_sources")
        return {key: value for key, value in dump(self).items() if value or key not in optional}

    def for_arm(self, name: str) -> "RunManifest":
        """The run as if it held this arm alone, with that arm's prompts, cap and patient."""
        arm = self.arms[name]
        own: dict[str, Any] = {"arms": {name: arm}}
        own["max_utterances"] = arm.max_utterances or self.max_utterances
        if arm.prompts:
            own |= {"prompts": arm.prompts, "overridden_prompts": arm.overridden_prompts}
        if arm.patient:
            part = persona_part(arm.patient["model"] == SCRIPTED)
            own |= {"patient": arm.patient, "personas": self.arm_personas.get(part, {})}
        return self.model_copy(update=own)

    @property
    def patients(self) -> list[Identity]:
        """The run's patient and each arm's own, once each."""
        every = [self.patient, *(arm.patient for arm in self.arms.values())]
        return [each for n, each in enumerate(every) if each and each not in every[:n]]

    @property
    def full_assessors(self) -> list[str]:
        return [name for name in self.assessors if name not in self.on_trial]

    def verdict_key(self, assessor: str, rubric: str | None = None) -> str:
        """The key of a verdict in `qualifications`: on Mini-CEX, or else on this `rubric`."""
        identity = self.assessors[assessor]
        if rubric is None:
            return digest(identity)
        return digest([identity, rubric, self.rubrics.get(assessor, {}).get(rubric)])

    def judge_passed(self, assessor: str, rubric: str | None = None) -> bool | None:
        """Whether the assessor qualified. None if it was never tried with these prompts."""
        verdict = self.qualifications.get(self.verdict_key(assessor, rubric))
        return verdict["passed"] if verdict else None

    @property
    def scripted(self) -> bool:
        """Whether it has patients, and all of them are scripted."""
        return {patient["model"] for patient in self.patients} == {SCRIPTED}


def persona_part(scripted: bool) -> str:
    """The part of a persona that a patient follows."""
    return "script" if scripted else "traits"
