"""Criteria and scales as data, and the ratings that models and people give on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import Field

from mmbench.consultation.transcript import DOCTOR, Turn
from mmbench.files import Settings, digest, read_toml, validate
from mmbench.tables import parse_values

BUILT_IN = Path(__file__).with_name("rubrics")


class Criterion(Settings):
    """With `each`, it is asked of every reply of that speaker, whose place fills in {number}."""

    id: str
    title: str
    question: str
    scale: dict[int, str] = Field(min_length=2)
    each: Literal["patient", "examiner"] | None = None

    def about(self, number: int) -> "Criterion":
        question = self.question.replace("{number}", str(number))
        one = {"id": f"{self.id}@{number}", "question": question, "each": None}
        return self.model_copy(update=one)

    def scores_in(self, scores: Mapping[str, int]) -> list[int]:
        """Its one score in a rating, or one for each reply."""
        return [score for key, score in scores.items() if key.partition("@")[0] == self.id]


def score_on(criterion: Criterion, given: object) -> int | None:
    """A score comes as its number, its word, or both as in "4 - good". None unless one fits."""
    if type(given) is int:
        return given if given in criterion.scale else None
    if given is None:  # which is not the word "none" of some scales
        return None
    text, number = parse_values.keyword(str(given)), parse_values.number(str(given))

    def fits(score: int, word: str) -> bool:
        both = (f"{score}({word})", *(f"{score}{mark}{word}" for mark in "-:=.)"))
        return (
            number == score
            or text == word
            or text.replace(" ", "") in (each.replace(" ", "") for each in both)
        )

    fitting = [
        s for s, word in criterion.scale.items() if text and fits(s, parse_values.keyword(word))
    ]
    return fitting[0] if len(fitting) == 1 else None


class Rubric(Settings):
    name: str
    title: str
    criteria: tuple[Criterion, ...] = Field(min_length=1)

    def asked_of(self, turns: Sequence[Turn]) -> tuple[Criterion, ...]:
        """The questions about this dialogue. One about its third message has an id like `id@3`."""
        asked = []
        for criterion in self.criteria:
            if criterion.each is None:
                asked.append(criterion)
            for number, turn in enumerate(turns[1:], 2):
                if turn.speaker == criterion.each and turn.addressee == DOCTOR:
                    asked.append(criterion.about(number))
        return tuple(asked)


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
    path = BUILT_IN / f"{name}.toml"
    return validate(Rubric, read_toml(path), path)


def rubric_hashes() -> dict[str, str]:
    """For each built-in rubric, by its name, a hash of what a rater is asked."""
    rubrics = (built_in_rubric(path.stem) for path in sorted(BUILT_IN.glob("*.toml")))
    return {
        each.name: digest(each.model_dump(exclude_defaults=True)["criteria"]) for each in rubrics
    }
