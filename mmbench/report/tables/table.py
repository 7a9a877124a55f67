"""A table of figures, apart from how it is shown."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mmbench.scoring.measure_info import Unit

MISSING = "n/a"
UNKNOWN = "unknown"
JUDGE = {True: "qualified", False: "FAILED", None: "UNTRIED"}


@dataclass(frozen=True)
class Number:
    """A score from 0 to 1 is shown in percent. `approximate` marks an interval with ~."""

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


Cell = str | int | Number


@dataclass(frozen=True)
class Table:
    key: str
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""


def figure(
    measure: Mapping[str, Any] | None,
    name: str,
    unit: Unit = "percent",
) -> Number:
    """One score out of a measure's summary."""
    if measure is None:
        return Number(None)
    approximate = name == "f1_macro" and measure["macro_interval_approximate"]
    half_width = measure.get("half_widths", {}).get(name)
    return Number(measure[name], measure["intervals"][name], unit, approximate, half_width)


def counts(counted: Mapping[str, int], most: int = 12) -> str:
    listed = [f"{name} {count}" for name, count in list(counted.items())[:most]]
    if len(counted) > most:
        listed.append(f"and {len(counted) - most} more")
    return ", ".join(listed) or "none"
