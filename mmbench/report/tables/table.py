"""A table and its cells, apart from how they are shown."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mmbench.scoring.measure_info import Unit

MISSING = "n/a"
UNKNOWN = "unknown"
APPROXIMATE = "~ means that there are too few cases for an exact interval."
_NUMERIC = re.compile(rf"{MISSING}|<?\d\.\d+( \*)?")  # n/a, or a p-value
ASSESSOR_STATUS = {True: "qualified", False: "FAILED", None: "UNTRIED"}


@dataclass(frozen=True)
class Number:
    """A cell with a number and its interval. `approximate` marks the interval with ~."""

    value: float | None
    interval: Sequence[float] | None = None
    unit: Unit = "percent"
    approximate: bool = False
    half_width: float | None = None

    def shown(self, value: float) -> str:
        if self.unit == "percent":
            return f"{100 * value:.1f}"
        if self.unit == "money":  # three digits at least, or a small cost would read as none
            return f"{value:,.{max(2, 2 - math.floor(math.log10(value))) if value > 0 else 2}f}"
        return f"{value:.2f}" if self.unit == "score" else f"{value:.1f}"

    @property
    def main(self) -> str:
        if self.value is None:
            return UNKNOWN if self.unit == "money" else MISSING
        return self.shown(self.value)

    @property
    def range(self) -> str:
        if self.interval is None:
            return ""
        bracket = "" if self.half_width is None else f"±{self.shown(self.half_width)} "
        return f"{bracket}{'~' * self.approximate}[{', '.join(map(self.shown, self.interval))}]"

    def __str__(self) -> str:
        return f"{self.main} {self.range}".strip()


class Link(str):
    """A cell's text, which the page links to `href`."""

    href = ""


Cell = str | int | Number


@dataclass(frozen=True)
class Table:
    """A table. `key` names its files in `--assets`. One without rows is not shown.

    `verdict` says in words what it shows, and opens its section of the page.
    """

    key: str
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    verdict: str = ""

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds numbers, with which an n/a is aligned."""
        return [
            all(not isinstance(cell, str) or _NUMERIC.fullmatch(cell) for cell in column)
            for column in zip(*self.rows, strict=True)
        ]


def score_cell(measure: Mapping[str, Any] | None, name: str, unit: Unit = "percent") -> Number:
    """The cell for one score of a measure's summary."""
    if measure is None:
        return Number(None)
    approximate = name == "f1_macro" and measure.get("macro_interval_approximate", False)
    half_width = measure.get("half_widths", {}).get(name)
    return Number(measure[name], measure["intervals"][name], unit, approximate, half_width)


def counts(counted: Mapping[str, int], most: int = 12) -> str:
    listed = [f"{name} {count}" for name, count in list(counted.items())[:most]]
    if len(counted) > most:
        listed.append(f"and {len(counted) - most} more")
    return ", ".join(listed) or "none"
