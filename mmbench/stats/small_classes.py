"""How far F1 on a few cases a class may lie from the population's F1.

The jackknife cannot tell: leaving out a class's only case removes the class. Nor can one case show
whether a doctor is right half the time on each diagnosis, or always on half of them. So the bias
is allowed for rather than removed. The factors are set by simulation, and `perf/coverage.py`
checks them.
"""

from dataclasses import dataclass

import numpy as np

from mmbench.stats.scores import EPSILON, Score, class_weights

ENOUGH_CASES = 14  # a class, on average; from there on the jackknife's own estimate of bias holds
FULL_RUN = 500  # cases
FALSE_PREDICTIONS = 1.5


@dataclass(frozen=True)
class ClassBias:
    """Two biases of opposite sign, which both shrink as one over the cases of a class.

    Chance in a class's hits divides the odds of F1 by up to `odds`. With one case a class and no
    false prediction, F1 is the recall r, and the population's 2r / (1 + r) has twice the odds.
    Chance in its false predictions adds about `excess`, since F1 is convex in their number.
    """

    value: float
    odds: float
    excess: float

    @property
    def net(self) -> float:
        """The population's F1 minus this one, if all classes are equally hard."""
        return self._raised(self.value) - self.value - self.excess

    def widen(self, low: float, high: float) -> tuple[float, float]:
        # Little of the excess is certain: false predictions may all fall on one class.
        return low + min(self.net, 0.0), max(high, self._raised(high) - self.excess / 3)

    def _raised(self, share: float) -> float:
        share = min(share, 1.0)
        return share * self.odds / (1 - share + share * self.odds)


def class_bias(score: Score) -> ClassBias | None:
    """The bias of an F1 on small classes, else None. `score` must hold one row a case."""
    if not score.is_f1:
        return None
    hits, support, _ = np.split(score.rows, 3, axis=1)
    sizes = np.count_nonzero(support, axis=0)
    # The cases that the paper's F1 skips, for want of an answer, do not make a full run a pilot.
    cases = max(sizes.sum(), len(support) if len(support) >= FULL_RUN else 0)
    if cases >= ENOUGH_CASES * np.count_nonzero(sizes):
        return None
    value, smallness = score.value, float(class_weights(score) @ (1 / np.maximum(sizes, 1)))
    if value < EPSILON:
        return ClassBias(value, 2.0, 0.0)  # near zero, F1 is twice the recall at any size
    # A case's several consultations average out part of the chance in its hit.
    answered = support.any(axis=1)
    right = hits[answered].sum(axis=1) / support[answered].sum(axis=1)
    most = right.mean() * (1 - right.mean())
    chance = float(right.var() / most) if most > EPSILON else 1.0
    none_false = float(score.value_of(np.hstack([hits, support, hits]).sum(axis=0)))
    excess = FALSE_PREDICTIONS * smallness * (none_false - value)
    return ClassBias(value, 1 + smallness * chance, excess)
