"""Straight lines through the arms' means, for the measures that ask for one."""

from collections.abc import Iterator, Sequence

from mmbench.analysis.results import ArmSummary, Trend, infos_of, measures_in, value_in
from mmbench.stats.intervals import estimate
from mmbench.stats.regression import line

MIN_ARMS = 3


def trends(arms: Sequence[ArmSummary]) -> Iterator[Trend]:
    asking = {n: about for arm in arms for n, about in infos_of(arm).items() if about.trend}
    for name, about in asking.items():
        axes, points = about.trend or (), {}
        for arm in arms:
            values = [value_in(measures_in(arm).get(name, {}), axis) for axis in axes]
            if None not in values:
                points[arm["name"]] = [value for value in values if value is not None]
        if len(points) >= MIN_ARMS:
            fit = line(*zip(*points.values(), strict=True))
            slope, intercept, r = (estimate(fit[key]).value for key in ("slope", "intercept", "r"))
            titles = [about.labels[axis].title for axis in axes]
            yield Trend(
                measure=name,
                title=about.title,
                axes=titles,
                points=points,
                slope=slope,
                intercept=intercept,
                r=r,
            )
