"""An experiment: all the settings of a run, from a file and from flags."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from mmbench.agents.matching import DEFAULT_RERANKER, DEFAULT_THRESHOLD
from mmbench.benchmarks.manifest import Collaboration
from mmbench.errors import InputError, suggestion
from mmbench.files import Settings, read_toml, validate
from mmbench.models.settings import REFERENCE, SPEC_FORMS, ModelSettings, NamedModel
from mmbench.runs.planning.sharding import parse_shard
from mmbench.settings_paths import FromFolder, Rule, by_name, rewritten

NONE = "none"
BY_ASSESSOR = "assessor"
PATH_KEYS = (
    "abbreviations",
    "cues",
    "diagnoses",
    "icd_table",
    "personas",
    "photo_root",
    "prompts",
    "references",
)
MODEL_KEYS = (
    *("assessor", "contradictions", "doctor", "embedder"),
    *("examiner", "moderator", "patient", "reranker"),
)


class ReferenceSettings(ModelSettings):
    """The reference doctor, as `reference` or `reference:STORE`. No other role can name it."""

    @field_validator("model")
    @classmethod
    def _check_form(cls, spec: str) -> str:
        return spec


class ArmSettings(Settings):
    doctor: str | None = None
    doctors: tuple[str, ...] = ()
    moderator: str | None = None
    collaboration: Collaboration = "solo"
    open_ended: bool = False
    name: str | None = None
    variant: str | None = None
    cues: Path | None = None
    cue_probabilities: bool | None = None
    shuffle_cues: bool = False
    references: Path | None = None


class Experiment(Settings):
    benchmark: str = "3mdbench"

    cases: str = "hf:univanxx/3mdbench"
    cases_revision: str | None = None
    split: str | None = None
    limit: PositiveInt | None = None
    photo_root: Path | None = None
    diagnoses: Path | None = None
    abbreviations: Path | None = None

    doctors: tuple[str, ...] = ()
    variants: tuple[str, ...] = ()
    collaborations: tuple[Collaboration, ...] = ()
    moderator: str | None = None
    open_ended: bool = False
    icd_table: Path | None = None
    arms: tuple[ArmSettings, ...] = ()
    cues: Path | None = None
    cue_probabilities: bool = False
    allow_overlap: bool = False
    references: Path | None = None

    patient: str | None = None
    examiner: str | None = None
    temperament: str = "case"
    personas: Path | None = None
    embedder: str = "hf:sentence-transformers/all-MiniLM-L6-v2"
    embedder_prefix: str = ""
    contradictions: str = NONE
    reranker: str = DEFAULT_RERANKER
    scripted_threshold: float = Field(default=DEFAULT_THRESHOLD, ge=-1, le=1)
    assessor: str | None = None

    prompts: Path | None = None
    end_marker: str = Field(default="[END]", min_length=2)
    max_utterances: int | None = Field(default=None, ge=2, le=1000)
    repeats: int = Field(default=1, ge=1, le=1000)
    seed: int = 0

    concurrency: int | None = Field(default=None, ge=1, le=1024)
    max_cost: PositiveFloat | None = None
    shard: str | None = None
    ray: str | None = Field(default=None, min_length=1)
    workers: int | None = Field(default=None, ge=1, le=1024)

    models: dict[str, ModelSettings] = {}

    @field_validator("doctors", "variants", "collaborations", mode="before")
    @classmethod
    def _allow_one_bare(cls, given: object) -> object:
        return specs_of(given)

    @field_validator("moderator", "patient", "examiner", "assessor", mode="before")
    @classmethod
    def _allow_class(cls, given: object) -> object:
        return _spec(given)

    @field_validator("cases", mode="before")
    @classmethod
    def _allow_path(cls, given: object) -> object:
        return str(given) if isinstance(given, Path) else given

    @model_validator(mode="after")
    def _check_workers(self) -> Self:
        if self.workers and not self.ray:
            raise ValueError("'workers' are Ray's; name its cluster with --ray ADDRESS")
        return self

    @property
    def shard_numbers(self) -> tuple[int, int] | None:
        """(I, N)"""
        return None if self.shard is None else parse_shard(self.shard)

    @property
    def assessor_name(self) -> str | None:
        if self.assessor is None or self.assessor == NONE:
            return None
        return self.model(self.assessor).name

    @property
    def matches_by_embedding(self) -> bool:
        """Whether the scripted patient uses the embedder, as it does if only that was set up."""
        named = self.model_fields_set - ({"embedder"} if self.embedder == NONE else set())
        return "reranker" not in named and bool(named & {"embedder", "scripted_threshold"})

    def model(self, reference: str, *, may_be_reference: bool = False) -> NamedModel:
        """Resolve `[NAME=]MODEL`, where MODEL is a key of `models` or a spec."""
        name, equals, rest = reference.partition("=")
        if not equals or ":" in name:
            name, rest = "", reference
        name, rest = name.strip(), rest.strip()
        if rest in self.models:
            return NamedModel(name or rest, self.models[rest])
        if rest.partition(":")[0] == REFERENCE:
            if not may_be_reference:
                raise InputError("the reference doctor can only be the doctor, and works alone")
            return NamedModel(name or REFERENCE, ReferenceSettings(model=rest))
        if ":" not in rest:
            hint = suggestion(rest, self.models)
            raise InputError(f"'{rest}' names no model{hint or f'; write {SPEC_FORMS}'}")
        settings = validate(ModelSettings, {"model": rest}, "the model")
        short = settings.target.rstrip("/").rpartition(":" if settings.backend == "py" else "/")[2]
        return NamedModel(name or short, settings)


def specs_of(given: object) -> list[Any]:
    """One model, several, or several by their names, each as `[NAME=]MODEL`."""
    if isinstance(given, Mapping):
        return [f"{name}={_spec(each)}" for name, each in given.items()]
    return [_spec(each) for each in (given if isinstance(given, list | tuple) else [given])]


def _spec(given: object) -> object:
    """A class of the user's own, as the `py:` spec that finds it again."""
    if isinstance(given, type):
        module, name = given.__module__, given.__qualname__
        if not hasattr(sys.modules.get(module), name):
            raise InputError(f"define {given.__name__} at the top of a module, script or notebook")
        if getattr(sys.modules[module], name) is not given:
            raise InputError(f"{module}.{name} has been defined anew; pass the new class")
        return f"py:{module}:{name}"
    if hasattr(given, "reply") or hasattr(given, "generate"):
        raise InputError(
            "give the class itself, or name the variable that holds this object, "
            'as in "py:__main__:my_doctor"'
        )
    return given


def load_experiment(path: Path | None = None, **overrides: Any) -> Experiment:
    """Overrides that are not None win over the file. Doctors given so replace its arms too."""
    given = _anchored(read_toml(path), path.parent) if path else {}
    overrides = {key: value for key, value in overrides.items() if value is not None}
    # Checked alone first, so that the file is not blamed for them. Its `ray` may go with `workers`.
    validate(Experiment, _without(overrides, "workers"), "the settings")
    if "doctors" in overrides:
        given.pop("arms", None)
    for key in ("cues", "references"):
        if key in overrides and isinstance(given.get("arms"), list):
            given["arms"] = [_without(arm, key) for arm in given["arms"]]
    return validate(Experiment, given | overrides, path or "the settings")


def _without(table: Any, key: str) -> Any:
    return {k: v for k, v in table.items() if k != key} if isinstance(table, dict) else table


def _anchored(given: dict[str, Any], folder: Path) -> Any:
    models = given.get("models")
    here = FromFolder(folder, models if isinstance(models, dict) else ())
    rules: dict[str, Rule] = {
        **dict.fromkeys(PATH_KEYS, here.path),
        **dict.fromkeys(MODEL_KEYS, here.model),
        **dict.fromkeys(("doctors", "models"), lambda named: by_name(named, here.model)),
        "cases": here.store,
    }
    return rewritten(given, rules | {"arms": lambda arm: rewritten(arm, rules)})
