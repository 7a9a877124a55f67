"""Drawing scenarios so that diagnoses and temperaments come up equally often."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from mmbench.errors import InputError
from mmbench.files import digest

MAX_DRAWN = 2000


class Candidate(NamedTuple):
    case: str
    diagnosis: Hashable
    temperament: str


def balanced(candidates: Sequence[Candidate], count: int, seed: int) -> list[Candidate]:
    """Draw `count` candidates: unused cases first, then the rarest diagnosis and temperament."""
    waiting = sorted(candidates, key=lambda each: digest([seed, each.case, each.temperament]))
    cases, diagnoses, temperaments, both = (Counter[Hashable]() for _ in range(4))
    drawn = []
    for _ in range(min(count, len(waiting))):
        best = min(
            waiting,
            key=lambda each: (
                cases[each.case],
                diagnoses[each.diagnosis] + temperaments[each.temperament],
                diagnoses[each.diagnosis],
                both[each[1:]],
            ),
        )
        waiting.remove(best)
        drawn.append(best)
        cases[best.case] += 1
        diagnoses[best.diagnosis] += 1
        temperaments[best.temperament] += 1
        both[best[1:]] += 1
    return drawn


def checked_size(size: int | None, available: int, what: str) -> int:
    """The number to draw, by default all that are available. Refuses one out of range."""
    size = available if size is None else size
    if not 1 <= size <= min(available, MAX_DRAWN):
        raise InputError(
            f"there are {available:,} {what} to draw from, and a study takes at most "
            f"{MAX_DRAWN:,}; choose a --size from 1 to {min(available, MAX_DRAWN):,}"
        )
    return size
