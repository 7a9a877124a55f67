"""Choosing a subset of cases that keeps each diagnosis's share."""

from collections.abc import Iterable
from heapq import heappop, heappush

from mmbench.cases.case import Case
from mmbench.errors import InputError
from mmbench.files import digest


def pick(cases: Iterable[Case], limit: int | None, seed: int) -> list[Case]:
    """The first `limit` cases of an order in which each diagnosis stays within one of its share.

    This is Balinski and Young's quota method: of the diagnoses still below their share, the next
    place goes to the one that would first fall a whole case behind.
    """
    if limit is not None and limit < 1:
        raise InputError(f"the limit must be 1 or more, not {limit}")
    shuffled = sorted(cases, key=lambda case: digest([seed, case.id]))
    by_diagnosis: dict[frozenset[str], list[Case]] = {}
    for case in shuffled:
        by_diagnosis.setdefault(frozenset(case.diagnoses), []).append(case)
    groups, total = list(by_diagnosis.values()), len(shuffled)
    taken = [0] * len(groups)
    order = []
    # Groups below their share wait in `due`; the others, under the place at which they will be.
    due: list[tuple[float, int]] = []
    below_from = {1: list(range(len(groups)))}
    for place in range(1, min(limit or total, total) + 1):
        for n in below_from.pop(place, ()):
            heappush(due, ((taken[n] + 1) / len(groups[n]), n))
        _, n = heappop(due)
        order.append(groups[n][taken[n]])
        taken[n] += 1
        below_from.setdefault(max(place, taken[n] * total // len(groups[n])) + 1, []).append(n)
    return order
