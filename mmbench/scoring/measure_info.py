"""How a measure describes itself, so that a report can show and test one it has never seen."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Unit = Literal["percent", "score", "count", "money"]


@dataclass(frozen=True)
class Label:
    """A score that is not `compared` describes one arm, and is not tested against another's."""

    title: str
    unit: Unit = "percent"
    compared: bool = True


@dataclass(frozen=True)
class MeasureInfo:
    """`lead` is the score that stands for the measure, and `tallies` titles its plain counts.

    `judged` scores are an assessor's opinion. `trend` names an x and a y to fit a line to,
    with a point for each arm.
    """

    title: str
    labels: Mapping[str, Label]
    lead: str
    note: str = ""
    tallies: Mapping[str, str] = field(default_factory=dict)
    judged: bool = False
    trend: tuple[str, str] | None = None
