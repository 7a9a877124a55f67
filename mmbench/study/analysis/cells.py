"""Cells and notes for the tables of the analysis."""

from collections.abc import Sequence

from mmbench.report.tables.table import Number
from mmbench.study.analysis.input import Stats


def figure(value: float | None, interval: Sequence[float] | None = None) -> Number:
    # Unrounded, float noise could show one difference as 0.17 in one table and 0.18 in the next.
    return Number(value and round(value, 9), interval, "score")


def p_text(p: float, significant: bool = False) -> str:
    return ("<0.0001" if p < 0.0001 else f"{p:.4f}") + " *" * significant


def verdict(test: Stats) -> str:
    return p_text(test["p"], test["significant"])


def unit_note(result: Stats, statistic: str) -> str:
    return f"Unit: {result['units'][statistic]}."
