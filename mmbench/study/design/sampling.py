"""Drawing scenarios so that diagnoses and temperaments come up equally often."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmbench.errors import InputError
from mmbench.files import digest

MAX_DRAWN = 2000
SIMULATED_PICKS, CELLS_AT_ONCE = 40_000, 50_000

Codes = NDArray[np.int32]


class Candidate(NamedTuple):
    case: str
    diagnosis: Hashable
    temperament: str


def balanced(candidates: Sequence[Candidate], count: int, seed: int) -> list[Candidate]:
    """Draw `count` candidates: unused cases first, then the rarest diagnosis and temperament."""
    waiting = sorted(candidates, key=lambda each: digest([seed, each.case, each.temperament]))
    picks = _picks(_codes(waiting), np.arange(len(waiting))[None], count)
    return [waiting[index] for index in picks[0]]


def inclusion_probabilities(candidates: Sequence[Candidate], count: int) -> NDArray[np.float64]:
    """Each candidate's chance of being among the `count` that `balanced` draws, over all seeds.

    No formula gives it, so the draw is repeated in random orders. Candidates that the draw cannot
    tell apart have the same chance, and their counts are pooled.
    """
    size, codes, random = len(candidates), _codes(candidates), np.random.default_rng(0)
    if count >= size:
        return np.ones(size)
    at_once = min(max(CELLS_AT_ONCE // size, 1), math.ceil(SIMULATED_PICKS / count))
    batches, times = math.ceil(SIMULATED_PICKS / count / at_once), np.zeros(size)
    for _ in range(batches):
        orders = random.permuted(np.tile(np.arange(size), (at_once, 1)), axis=1)
        times += np.bincount(_picks(codes, orders, count).ravel(), minlength=size)
    kinds = _numbered(_kinds(candidates))
    return (np.bincount(kinds, times) / np.bincount(kinds))[kinds] / (batches * at_once)


def _kinds(candidates: Sequence[Candidate]) -> list[Hashable]:
    """What decides a chance: the temperament, those of the case, and those of its diagnosis."""
    of_case, of_diagnosis = defaultdict(set), defaultdict(list)
    for each in candidates:
        of_case[each.case].add(each.temperament)
    for each in candidates:
        of_diagnosis[each.diagnosis].append(frozenset(of_case[each.case]))
    make_up = {name: frozenset(Counter(sets).items()) for name, sets in of_diagnosis.items()}
    return [(c.temperament, frozenset(of_case[c.case]), make_up[c.diagnosis]) for c in candidates]


def _numbered(values: Iterable[Hashable]) -> Codes:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(each, len(numbers)) for each in values], dtype=np.int32)


def _codes(candidates: Sequence[Candidate]) -> list[Codes]:
    """As numbers: the cases, diagnoses, temperaments, and pairs of the last two."""
    parts = (0, 1, 2, slice(1, 3))
    return [_numbered(each[part] for each in candidates) for part in parts]


def _picks(codes: Sequence[Codes], orders: NDArray[np.intp], count: int) -> NDArray[np.intp]:
    """A draw for each row of `orders`, in which the earlier of two equal candidates goes first."""
    count, rows = min(count, orders.shape[1]), np.arange(len(orders))
    # A penalty's four digits count the drawn candidates that share: the case; the diagnosis plus
    # the temperament; the diagnosis; both.
    base = 2 * count + 1
    steps = (base**3, base**2 + base, base**2, 1)
    ordered, penalties = [each[orders] for each in codes], np.zeros(orders.shape, dtype=np.int64)
    picks = np.empty((len(orders), count), dtype=np.intp)
    for place in range(count):
        best = penalties.argmin(axis=1)
        picks[:, place] = orders[rows, best]
        penalties[rows, best] += base**4
        for each, step in zip(ordered, steps, strict=True):
            penalties += step * (each == each[rows, best, None])
    return picks


def checked_size(size: int | None, available: int, what: str) -> int:
    """The number to draw, by default all that are available. Refuses one out of range."""
    size = available if size is None else size
    if not 1 <= size <= min(available, MAX_DRAWN):
        raise InputError(
            f"there are {available:,} {what} to draw from, and a study takes at most "
            f"{MAX_DRAWN:,}; choose a --size from 1 to {min(available, MAX_DRAWN):,}"
        )
    return size
