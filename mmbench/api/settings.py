"""The keywords of the public functions, and how they are read."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict

from mmbench.errors import InputError, suggestion
from mmbench.runs.planning.config import Experiment, load_experiment

PathLike = str | Path
Paths = PathLike | Sequence[PathLike]
Names = str | Sequence[str]
# A spec such as "openai:gpt-4o", a name under `models`, or a class of the user's own.
ModelLike = str | type
Models = ModelLike | Sequence[ModelLike] | Mapping[str, ModelLike]


def optional_path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)


def several(given: Paths) -> list[str]:
    return [str(given)] if isinstance(given, str | Path) else list(map(str, given))


def paths(given: Paths) -> list[Path]:
    return list(map(Path, several(given)))


def experiment_of(file: PathLike | None, settings: Mapping[str, Any], kind: type) -> Experiment:
    """A keyword that the function would pass over is refused, lest a `limit` seem to hold."""
    for name in settings.keys() - kind.__annotations__.keys():
        raise InputError(f"'{name}' is no setting here{suggestion(name, kind.__annotations__)}")
    return load_experiment(optional_path(file), **settings)


class StoreOptions(TypedDict, total=False):
    split: str | None
    diagnoses: PathLike | None
    personas: PathLike | None
    photo_root: PathLike | None


class StudySettings(StoreOptions, total=False):
    cases: PathLike


class CaseOptions(StoreOptions, total=False):
    abbreviations: PathLike | None


class JudgeSettings(TypedDict, total=False):
    """The keys of an experiment file that bear on rating a stored run."""

    cases: PathLike
    cases_revision: str
    split: str | None
    photo_root: PathLike | None
    personas: PathLike | None
    prompts: PathLike
    models: Mapping[str, Mapping[str, Any]]

    concurrency: int
    max_cost: float
    ray: str
    workers: int


class AssessSettings(JudgeSettings, total=False):
    assessor: ModelLike
    icd_table: PathLike
    embedder: str
    embedder_prefix: str
    contradictions: str


class DialogueSettings(AssessSettings, total=False):
    benchmark: str
    limit: int
    diagnoses: PathLike
    abbreviations: PathLike

    doctors: Models
    variants: Names
    collaborations: Names
    moderator: ModelLike
    open_ended: bool
    arms: Sequence[Mapping[str, Any]]
    cues: PathLike
    cue_probabilities: bool
    allow_overlap: bool
    references: PathLike

    examiner: ModelLike
    temperament: str
    end_marker: str
    max_utterances: int
    repeats: int
    seed: int


class RunSettings(DialogueSettings, total=False):
    """All the keys of an experiment file."""

    patient: ModelLike
    reranker: str
    scripted_threshold: float
    shard: str


class BuildOptions(TypedDict, total=False):
    """The keys of a build's settings file."""

    diagnoses: PathLike
    labels: Mapping[str, str]
    photo_root: PathLike

    min_side: int
    min_sharpness: float
    exclude: Paths
    exclude_split: str
    exclude_patients: Literal["auto", "always", "never"]
    min_per_class: int
    prevalences: PathLike | Mapping[str, float]

    validation: float
    test: float
    keep_splits: bool
    group_column: str
    temperaments: Sequence[str]
    seed: int

    watermark_model: str | Mapping[str, Any]
    complaint_model: str | Mapping[str, Any]
    basic_complaint: Literal["site", "diagnosis"]
    site_complaints: Mapping[str, str]
    prompts: PathLike
    concurrency: int


class RecipeOptions(TypedDict, total=False):
    """The keys of a recipe."""

    network: str
    pretrained: bool
    weights: PathLike

    image_size: int
    eval_size: int
    smallest_crop: float
    mirror_average: bool

    epochs: int
    batch_size: int
    learning_rate: float
    warmup: float
    weight_decay: float
    label_smoothing: float
    drop_path: float
    balance: float
    probe_first: bool
    head_penalty: float
    freeze_norm_statistics: bool
    seed: int

    mixed_precision: Literal["auto", "no", "bf16", "fp16"]
    gradient_checkpointing: bool
    workers: int
