"""The settings of a build, from a file and from flags."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, field_validator, model_validator

from mmbench.files import Settings, read_toml, validate
from mmbench.models.settings import ModelSettings
from mmbench.settings_paths import FromFolder, Rule, rewritten


class BuildSettings(Settings):
    diagnoses: Path | None = None
    labels: dict[str, str] = {}  # the source's labels that are no synonyms, and what they mean
    photo_root: Path | None = None

    min_side: NonNegativeInt = 112
    min_sharpness: NonNegativeFloat = 0.4
    exclude: tuple[str, ...] = ()
    exclude_split: str = "all"
    exclude_patients: Literal["auto", "always", "never"] = "auto"

    min_per_class: NonNegativeInt = 64
    prevalences: dict[str, NonNegativeFloat] | Path | None = None

    validation: float = Field(default=0.15, ge=0, le=1)
    test: float = Field(default=0.25, ge=0, le=1)
    keep_splits: bool = False
    group_column: str | None = None
    temperaments: tuple[str, ...] = Field(
        default=("choleric", "melancholic", "phlegmatic", "sanguine"), min_length=1
    )
    seed: int = 0

    watermark_model: ModelSettings | None = None
    complaint_model: ModelSettings | None = None
    basic_complaint: Literal["site", "diagnosis"] = "site"
    site_complaints: dict[str, str] = {}
    prompts: Path | None = None
    concurrency: int = Field(default=8, ge=1, le=1024)

    @field_validator("exclude", mode="before")
    @classmethod
    def _allow_one_and_paths(cls, given: object) -> object:
        stores = given if isinstance(given, list | tuple) else [given]
        return [str(store) if isinstance(store, Path) else store for store in stores]

    @field_validator("watermark_model", "complaint_model", mode="before")
    @classmethod
    def _allow_spec(cls, given: object) -> object:
        return {"model": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.shares["train"] < 0:
            raise ValueError("the shares of validation and test add up to more than 1")
        if self.basic_complaint == "diagnosis" and not self.complaint_model:
            raise ValueError("a basic complaint for each diagnosis needs a complaint_model")
        return self

    @property
    def shares(self) -> dict[str, float]:
        train = round(1 - self.validation - self.test, 9)
        return {"train": train, "validation": self.validation, "test": self.test}


def load_settings(path: Path | None, flags: dict[str, Any]) -> BuildSettings:
    """Flags that are not None win over the file."""
    given = _anchored(read_toml(path), path.parent) if path else {}
    given |= {key: value for key, value in flags.items() if value is not None}
    return validate(BuildSettings, given, path or "the settings")


def _anchored(given: dict[str, Any], folder: Path) -> Any:
    here = FromFolder(folder)
    rules: dict[str, Rule] = {
        **dict.fromkeys(("diagnoses", "photo_root", "prevalences", "prompts"), here.path),
        **dict.fromkeys(("watermark_model", "complaint_model"), here.model),
        "exclude": here.store,
    }
    return rewritten(given, rules)
