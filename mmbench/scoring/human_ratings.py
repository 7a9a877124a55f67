"""A long table of people's ratings, and agreement among raters of any kind."""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from mmbench.errors import InvalidFileError
from mmbench.stats.agreement import cohen_kappa
from mmbench.tables.parse_values import keyword, whole
from mmbench.tables.read import read_table

_OTHER_NAMES = {
    "item": ("case_id",),
    "system": ("arm", "model"),
    "criterion": ("question",),
    "score": ("answer",),
}
REQUIRED = ("item", "system", "rater", "criterion", "score")

# By rater, then criterion, then what was rated.
Scores = dict[str, dict[str, dict[Hashable, Hashable]]]


class HumanRating(NamedTuple):
    """One row. `text` is a diagnosis that the rater read off the dialogue."""

    place: str
    item: str
    system: str
    rater: str
    criterion: str
    score: str
    text: str
    temperament: str
    repeat: str
    group: str = ""
    kind: str = ""  # of rater: a person if empty, or else "model" or "simulated"
    seconds: str = ""  # that the rater spent on the whole response
    scenario_words: str = ""
    response_words: str = ""
    synthetic: str = ""  # "yes" where the study's cases are


COLUMNS = {name: _OTHER_NAMES.get(name, ()) for name in HumanRating._fields if name != "place"}


def rater_key(name: str) -> str:
    """A rater's name in a standard form, so that two spellings are one rater."""
    return keyword(name).replace(". ", " ")


def read_ratings(path: Path) -> list[HumanRating]:
    ratings = [
        HumanRating(row.place, *map(row.text, COLUMNS))
        for row in read_table(path, COLUMNS, REQUIRED)
    ]
    ratings = [m._replace(rater=rater_key(m.rater), repeat=whole(m.repeat)) for m in ratings]
    problems = [
        f"{rating.place}: the {name} is empty"
        for rating in ratings
        for name in ("item", "system", "rater")
        if not getattr(rating, name)
    ]
    problems += _items_spelled_twice(ratings)
    if problems or not ratings:
        raise InvalidFileError(path, problems or ["it holds no rating"])
    return ratings


def _items_spelled_twice(ratings: Sequence[HumanRating]) -> Iterator[str]:
    """Report ids such as 7 and 007, which may be one item or two."""
    first: dict[str, tuple[str, str]] = {}
    for item, place in {normalize("NFKC", m.item): m.place for m in reversed(ratings)}.items():
        key = re.sub(r"^0*(\d+?)(?:[.,]0+)?$", r"\1", keyword(item))
        other, other_place = first.setdefault(key, (item, place))
        if other != item:
            yield (
                f"{place}: the item '{item[:40]}' is written '{other[:40]}' in {other_place}. "
                "Write them alike, or rename one if they are two"
            )


def kappas(
    first: Mapping[str, Mapping[Hashable, Hashable]],
    second: Mapping[str, Mapping[Hashable, Hashable]],
) -> dict[str, float]:
    """Two raters' kappa on each criterion where it is defined, over what both rated."""
    found = {}
    for criterion, ours in first.items():
        theirs = second.get(criterion, {})
        both = [key for key in ours if key in theirs]
        kappa = cohen_kappa([ours[key] for key in both], [theirs[key] for key in both])
        if kappa is not None and len(both) > 1:
            found[criterion] = kappa
    return found


def mean_kappa(pairs: list[dict[str, float]]) -> float | None:
    """Over criteria, then over pairs of raters."""
    means = [sum(each.values()) / len(each) for each in pairs if each]
    return sum(means) / len(means) if means else None


def kappa_among(scores: Scores) -> float | None:
    return mean_kappa([kappas(*pair) for pair in combinations(scores.values(), 2)])
