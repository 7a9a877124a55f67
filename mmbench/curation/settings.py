"""The settings of a build, from a file and from flags."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import NonNegativeFloat, NonNegativeInt, field_validator, model_validator

from mmbench.files import Settings, read_toml, validate
from mmbench.models.settings import ModelSettings
from mmbench.settings_fields import setting
from mmbench.settings_paths import FromFolder, rewritten


class BuildSettings(Settings):
    """The keys of a build's settings file."""

    diagnoses: Path | None = setting(None, "Your own list of diagnoses.", "--diagnoses FILE")
    labels: dict[str, str] = setting({}, "Labels of the source, and the diagnoses that they mean.")
    photo_root: Path | None = setting(None, "The folder that holds the photos.", "--photo-root DIR")

    min_side: NonNegativeInt = setting(112, "Drop smaller photos.", "--min-side PIXELS")
    min_sharpness: NonNegativeFloat = setting(0.4, "0 accepts any blur.", "--min-sharpness X")
    exclude: tuple[str, ...] = setting(
        (), "Drop its patients, and near-copies of its photos.", "--exclude STORE", holds="store"
    )
    exclude_split: str = setting("all", "Exclude only this split of it.", "--exclude-split NAME")
    exclude_patients: Literal["auto", "always", "never"] = setting(
        "auto",
        "Whether its patient ids mean the source's patients.",
        "--exclude-patients auto|always|never",
    )

    min_per_class: NonNegativeInt = setting(64, "Photos a diagnosis needs.", "--min-per-class N")
    prevalences: dict[str, NonNegativeFloat] | Path | None = setting(
        None, "A table of diagnosis and share.", "--prevalences FILE"
    )

    validation: float = setting(0.15, "The validation split.", "--validation SHARE", ge=0, le=1)
    test: float = setting(0.25, "The test split.", "--test SHARE", ge=0, le=1)
    keep_splits: bool = setting(False, "Use the source's own splits.", "--keep-splits")
    group_column: str | None = setting(None, "What names the patient.", "--group-column COLUMN")
    temperaments: tuple[str, ...] = setting(
        ("choleric", "melancholic", "phlegmatic", "sanguine"), "Those to assign.", min_length=1
    )
    seed: int = setting(0, "For every random choice. [default: 0]", "--seed N")

    watermark_model: ModelSettings | None = setting(
        None, "Finds watermarks.", "--watermark-model MODEL", holds="model"
    )
    complaint_model: ModelSettings | None = setting(
        None, "Writes missing complaints.", "--complaint-model MODEL", holds="model"
    )
    basic_complaint: Literal["site", "diagnosis"] = setting(
        "site", "One for each body site, or for each diagnosis.", "--basic-complaint site|diagnosis"
    )
    site_complaints: dict[str, str] = setting({}, "The basic complaint of each category.")
    prompts: Path | None = setting(None, "Templates that replace the built-in ones.")
    concurrency: int = setting(8, "Model calls at once.", ge=1, le=1024)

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
    """Read a build's settings. Flags that are not None win over the file."""
    given = rewritten(read_toml(path), FromFolder(path.parent).rules(BuildSettings)) if path else {}
    given |= {key: value for key, value in flags.items() if value is not None}
    return validate(BuildSettings, given, path or "the settings")
