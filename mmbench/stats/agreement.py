"""Agreement between raters, and ranks among candidates."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata


def cohen_kappa(first: Sequence[Hashable], second: Sequence[Hashable]) -> float | None:
    """None where chance alone would agree always, as when both give one score throughout."""
    count, theirs = len(first), Counter(second)
    by_chance = sum(times * theirs[score] for score, times in Counter(first).items())
    if by_chance == count * count:
        return None
    agreed = sum(one == other for one, other in zip(first, second, strict=True))
    return (agreed * count - by_chance) / (count * count - by_chance)


def mean_ranks(scores: ArrayLike) -> list[float]:
    """A row for each measure and a column for each candidate. The highest score ranks first."""
    return [float(rank) for rank in rankdata(-np.asarray(scores, float), axis=1).mean(axis=0)]
