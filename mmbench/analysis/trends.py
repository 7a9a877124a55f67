"""Lines through the arms' means, for the measures that ask for one."""

from collections.abc import Iterator, Sequence
from typing import Any

from mmbench.analysis.measure_kinds import Summary, described_in
from mmbench.stats.intervals import estimate
from mmbench.stats.regression import line

MIN_ARMS = 3


def trends(arms: Sequence[Summary]) -> Iterator[dict[str, Any]]:
    for name, about, having in described_in(arms):
        if not (axes := about["trend"]):
            continue
        points = {a["name"]: [a[name][axis] for axis in axes] for a in having if a[name]["cases"]}
        if len(points) >= MIN_ARMS:
            fit = line(*zip(*points.values(), strict=True))
            yield {
                "measure": name,
                "title": about["title"],
                "axes": [about["labels"][axis]["title"] for axis in axes],
                "points": points,
                **{key: estimate(score).value for key, score in fit.items()},
            }
