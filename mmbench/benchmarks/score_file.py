"""What the benchmarks' readers of answer files share."""

from collections.abc import Mapping
from typing import Any

from mmbench.scoring.measure import Measure

BLANKS = {"", "-", "none", "null", "nan", "na", "n/a", "#n/a"}


def figures_of(measures: Mapping[str, Measure]) -> dict[str, Any]:
    """The first measure's figures at the top level, and any other's under its name."""
    (_, first), *others = measures.items()
    return {
        **first.summary(),
        **{name: measure.summary() for name, measure in others},
        "measures": {name: measure.description for name, measure in measures.items()},
    }
