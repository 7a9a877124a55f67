"""Binning a numeric column of the cases, and putting groups in their natural order."""

import math
import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise

import numpy as np

from mmbench.errors import InputError
from mmbench.tables.parse_values import number

MAX_BINS = 4
CASES_PER_BIN = 15
_LOWEST = "under "


def parse_edges(text: str) -> list[float]:
    """The edges in "40,60"."""
    edges = [number(part) for part in text.split(",")]
    known = [edge for edge in edges if edge is not None]
    if known != edges or known != sorted(set(known)):
        raise InputError(f"the edges '{text}' must be rising numbers, as in --by age:40,60")
    return known


def even_edges(values: Sequence[float]) -> list[float]:
    """Round edges that give bins of about the same size, large enough to be tested."""
    bins = min(max(len(values) // CASES_PER_BIN, 2), MAX_BINS)
    low, high = np.quantile(values, [0.25, 0.75])
    spread = high - low or max(values) - min(values)
    step = 10.0 ** math.floor(math.log10(spread or 1)) / 2
    if all(value.is_integer() for value in values):
        step = max(step, 1)
    cuts = np.quantile(values, np.arange(1, bins) / bins)
    edges = {float(f"{round(cut / step) * step:.12g}") for cut in cuts}
    inside = sorted(edge for edge in edges if min(values) < edge <= max(values))
    return inside or sorted(set(values))[1:2] or [values[0]]


def bin_names(values: Collection[float], edges: Sequence[float]) -> dict[float, str]:
    """The name of each value's bin. An edge belongs to the bin above it."""
    whole = all(each.is_integer() for each in (*values, *edges))
    names = [
        f"{_LOWEST}{edges[0]:.12g}",
        *(
            f"{low:.12g} to " + (f"{high - 1:.12g}" if whole else f"under {high:.12g}")
            for low, high in pairwise(edges)
        ),
        f"{edges[-1]:.12g} or more",
    ]
    return {value: names[bisect_right(edges, value)] for value in values}


def in_order(groups: Iterable[str]) -> list[str]:
    """The distinct names: those that start with a number by its value, then the others."""

    def place(name: str) -> tuple[float, bool, str]:
        found = re.match(rf"({_LOWEST})?(-?\d+(?:\.\d+)?)", name)
        return (float(found[2]), not found[1], name) if found else (math.inf, True, name)

    return sorted(set(groups), key=place)
