"""How the analysis of ratings writes its figures in a table."""

from collections.abc import Sequence

from mmbench.analysis.measure_kinds import Summary
from mmbench.report.tables.table import Number


def figure(value: float | None, interval: Sequence[float] | None = None) -> Number:
    # Or dust would show one difference as 0.17 in one table and 0.18 in the next.
    return Number(value and round(value, 9), interval, "score")


def p_text(p: float, significant: bool = False) -> str:
    return ("<0.0001" if p < 0.0001 else f"{p:.4f}") + " *" * significant


def verdict(test: Summary) -> str:
    return p_text(test["p"], test["significant"])


def unit_note(result: Summary, statistic: str) -> str:
    return f"Unit: {result['units'][statistic]}."
