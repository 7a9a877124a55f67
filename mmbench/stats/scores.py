"""Scores as functions of totals, so that one jackknife serves them all.

Each observation gives a row of counts. A score is computed from the sum of the rows, and leaving
a case out is a subtraction.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Score:
    """`value_of` maps totals, on the last axis, to the score: NaN where it is undefined."""

    rows: Floats
    value_of: Callable[[Floats], Floats]
    lowest: float = 0.0
    highest: float = 1.0

    @property
    def value(self) -> float:
        return float(self.value_of(self.rows.sum(axis=0)))

    def among(self, chosen: NDArray[np.bool_] | NDArray[np.intp]) -> "Score":
        return replace(self, rows=self.rows[chosen])

    def by_case(self, cases: ArrayLike) -> "Score":
        """One row for each distinct case, in sorted order: the mean of its observations."""
        _, index, sizes = np.unique(cases, return_inverse=True, return_counts=True)
        totals = np.zeros((len(sizes), self.rows.shape[1]))
        np.add.at(totals, index, self.rows)
        return replace(self, rows=totals / sizes[:, None])


# Subtracting fractions leaves dust where a total should be zero.
DUST = 1e-9


def ratio(numerator: Floats, denominator: Floats, otherwise: float = np.nan) -> Floats:
    result = np.full(np.shape(numerator), otherwise)
    np.divide(numerator, denominator, out=result, where=denominator > DUST)
    return result


def mean(values: ArrayLike, lowest: float = 0.0, highest: float = 1.0) -> Score:
    column = np.asarray(values, dtype=np.float64)
    return Score(np.column_stack([column, np.ones_like(column)]), _mean_of, lowest, highest)


def f1(truths: Sequence[str], predictions: Sequence[Sequence[str]], *, weighted: bool) -> Score:
    """Each prediction is paired with its observation's truth, so one with none counts for nothing.

    The average runs over the classes that have support.
    """
    classes = {name: index for index, name in enumerate(sorted(set(truths)))}
    rows = np.zeros((len(truths), 3, len(classes)))
    for (hits, support, predicted), truth, names in zip(rows, truths, predictions, strict=True):
        support[classes[truth]] = len(names)
        hits[classes[truth]] = names.count(truth)
        for name in names:
            if name in classes:
                predicted[classes[name]] += 1
    flat = rows.reshape(len(truths), 3 * len(classes))
    return Score(flat, _weighted_f1_of if weighted else _macro_f1_of)


def _mean_of(totals: Floats) -> Floats:
    return ratio(totals[..., 0], totals[..., 1])


def _class_f1(totals: Floats) -> tuple[Floats, Floats]:
    hits, support, predicted = np.split(totals, 3, axis=-1)
    return ratio(2 * hits, support + predicted, 0.0), support


def _weighted_f1_of(totals: Floats) -> Floats:
    scores, support = _class_f1(totals)
    return ratio((scores * support).sum(axis=-1), support.sum(axis=-1))


def _macro_f1_of(totals: Floats) -> Floats:
    scores, support = _class_f1(totals)
    present = (support > DUST).astype(np.float64)
    return ratio((scores * present).sum(axis=-1), present.sum(axis=-1))
