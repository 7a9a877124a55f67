"""Criteria and scales as data, and the ratings that models and people give on them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import Field

from mmbench.files import Settings, read_toml, validated


class Criterion(Settings):
    id: str
    title: str
    question: str
    scale: dict[int, str] = Field(min_length=2)


class Rubric(Settings):
    name: str
    title: str
    criteria: tuple[Criterion, ...] = Field(min_length=1)


@dataclass(frozen=True)
class Rating:
    """Scores by criterion id, or the diagnoses read off the dialogue, or why there are none."""

    scores: Mapping[str, int] = field(default_factory=dict)
    diagnoses: tuple[str, ...] = ()
    failure: Literal["unusable_reply", "server_failed", "filtered"] | None = None
    detail: str = ""

    @property
    def final(self) -> bool:
        """Whether a resumed run leaves this rating as it is."""
        return self.failure in {None, "filtered"}


@cache
def built_in_rubric(name: str) -> Rubric:
    path = Path(__file__).with_name("rubrics") / f"{name}.toml"
    return validated(Rubric, read_toml(path), path)
