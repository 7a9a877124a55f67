"""Cronbach's alpha and the intraclass correlations, from a table without gaps."""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike

from mmbench.stats.intervals import UPPER_TAIL, Estimate
from mmbench.stats.scores import EPSILON
from mmbench.stats.undefined import require


@dataclass(frozen=True)
class MeanSquares:
    """The two-way analysis of variance of `n` rows by `k` columns, with one value a cell."""

    n: int
    k: int
    rows: float
    columns: float
    error: float

    @property
    def error_dof(self) -> int:
        return (self.n - 1) * (self.k - 1)


def mean_squares(table: ArrayLike) -> MeanSquares:
    values = np.asarray(table, dtype=float)
    require(values.ndim == 2 and min(values.shape) > 1, "it needs two rows and two columns")
    n, k = values.shape
    values = values - values.mean()
    rows, columns = values.mean(axis=1, keepdims=True), values.mean(axis=0)
    squares = (
        k * (rows**2).sum() / (n - 1),
        n * (columns**2).sum() / (k - 1),
        ((values - rows - columns) ** 2).sum() / ((n - 1) * (k - 1)),
    )
    return MeanSquares(n, k, *(float(each) if each > EPSILON**2 else 0.0 for each in squares))


def cronbach_alpha(table: ArrayLike) -> Estimate:
    """Cronbach's alpha with Feldt's interval. The table has a column for each criterion."""
    squares = mean_squares(table)
    require(squares.rows, "the sum of the scores does not vary")
    noise = squares.error / squares.rows
    if not noise:
        return Estimate(1.0)
    tails = [UPPER_TAIL, 1 - UPPER_TAIL]
    low, high = 1 - noise * scipy.stats.f.ppf(tails, squares.n - 1, squares.error_dof)
    return Estimate(1 - noise, (float(low), float(high)))


def icc_single(table: ArrayLike) -> Estimate:
    """Shrout and Fleiss's ICC(2,1): a row for each thing rated, a column for each rater."""
    squares = mean_squares(table)
    n, k, rows, raters, error = squares.n, squares.k, squares.rows, squares.columns, squares.error
    require(rows, "every response has the same mean score")
    value = (rows - error) / (rows + (k - 1) * error + k * (raters - error) / n)
    of_raters, of_error = k * value * raters, (n * (1 + (k - 1) * value) - k * value) * error
    spread = of_raters**2 / (k - 1) + of_error**2 / squares.error_dof
    if not spread:
        return Estimate(value)
    dof = (of_raters + of_error) ** 2 / spread  # Satterthwaite's
    noise = k * raters + (k * n - k - n) * error
    with np.errstate(all="ignore"):
        bounds = rows / scipy.stats.f.ppf([UPPER_TAIL, 1 - UPPER_TAIL], n - 1, dof)
        low, high = n * (bounds - error) / (noise + n * bounds)
    # The approximation breaks down as its degrees of freedom near zero.
    return Estimate(value, (float(low), float(high)) if low <= value <= high else None)


def icc_average(table: ArrayLike) -> Estimate:
    """ICC(2,k): Spearman and Brown's step up from one rater to the mean of all."""
    single, k = icc_single(table), int(np.shape(table)[1])
    pole = EPSILON - 1 / (k - 1)

    def stepped_up(value: float) -> float:
        return k * value / (1 + (k - 1) * value)

    assert single.value is not None
    require(single.value > pole, "the raters disagree so much that its formula has no meaning")
    if single.interval is None or single.interval[0] <= pole:
        return Estimate(stepped_up(single.value))
    low, high = map(stepped_up, single.interval)
    return Estimate(stepped_up(single.value), (low, high))


def reliability_band(icc: float) -> str:
    icc = round(icc, 9)
    if icc < 0.75:
        return "low" if icc < 0.5 else "moderate"
    return "good" if icc <= 0.9 else "excellent"
