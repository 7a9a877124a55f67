"""The analysis of ratings as one self-contained HTML page, with its figures."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from mmbench.files import atomic_write, read_text
from mmbench.report.figures import COLOURS, STYLE, Chart, dots
from mmbench.report.html import LONG_TABLE, pages
from mmbench.study.analysis.input import Stats
from mmbench.study.analysis.tables import (
    COMPOSITE,
    CRITERIA,
    RELIABILITY,
    WORDS,
    critical_title,
    iccs_of,
    ranked,
    sections_of,
    title_of,
    titled,
)
from mmbench.tables.write import without_controls

Series = dict[str, dict[str, list[float]]]  # a point with its interval, by series and row


def write_analysis(result: Stats, path: Path) -> None:
    charts = charts_of(result)
    sections = {
        heading: ([t for t in tables if t.rows], [c for c in charts if c.section == heading])
        for heading, tables in sections_of(result).items()
    }
    filled = {heading: parts for heading, parts in sections.items() if any(parts)}
    template = pages.from_string(read_text(Path(__file__).with_name("templates") / "analysis.html"))
    page = template.render(result=result, sections=filled, long_table=LONG_TABLE)
    with atomic_write(path) as draft:
        draft.write_text(without_controls(page), encoding="utf-8")


def charts_of(result: Stats) -> list[Chart]:
    with matplotlib.rc_context(STYLE):
        charts = list(_charts(result))
        for chart in charts if result["simulated"] else ():
            chart.figure.supxlabel("SIMULATED ratings", color=COLOURS[1], weight="bold")
    return charts


def _point(value: float, interval: list[float] | None = None) -> list[float]:
    return [value, *(interval or (value, value))]


def _charts(result: Stats) -> Iterator[Chart]:
    if result["composite"]:
        title = "Composite: median, quartiles, range and mean (diamond)"
        yield Chart("composite", COMPOSITE, title, _boxes(ranked(result["composite"])))
    differences: Series = defaultdict(dict)
    for name, title in {"tukey": "Tukey's HSD", "blocked_pairs": "Blocked by scenario"}.items():
        for test in result[name]:
            pair = f"{test['first']} - {test['second']}"
            differences[title][pair] = _point(test["difference"], test["interval"])
    if differences:
        figure = dots(differences, "Difference in composite")
        figure.axes[0].axvline(0, color="grey", linewidth=1)
        yield Chart("differences", COMPOSITE, "Differences, with joint 95% intervals", figure)
    if result["by_criterion"]:
        yield from _by_criterion(result)
    for name, test in result["word_counts"].items():
        unit = name.removesuffix("_words")
        figure = Figure(figsize=(6.5, 3.5), layout="constrained")
        axes = figure.subplots()
        axes.scatter(test["words"], test["composites"], s=14, color=COLOURS[0], alpha=0.6)
        axes.set(xlabel=f"Words in the {unit}", ylabel="Mean composite")
        yield Chart(name, WORDS, f"Composite by length of the {unit}", figure)
    iccs: Series = defaultdict(dict)
    for kind, title in {"icc2_1": "ICC(2,1)", "icc2_k": "ICC(2,k)"}.items():
        for name, icc in iccs_of(result).items():
            if icc[kind]:
                iccs[title][name] = _point(icc[kind]["value"], icc[kind]["interval"])
    if iccs:
        title = "Intraclass correlation, with 95% intervals"
        yield Chart("icc", RELIABILITY, title, dots(iccs, "ICC"))


def _by_criterion(result: Stats) -> Iterator[Chart]:
    means: Series = defaultdict(dict)
    for name, by in result["by_criterion"].items():
        for system, found in by.items():
            label = title_of(result, name, with_best=True).replace(" (best: ", "\n(best: ")
            means[system][label] = _point(found["mean"])
    figure = dots(means, "Mean score (higher is better)")
    yield Chart("criteria", CRITERIA, "Mean score by criterion", figure)
    shares: Series = defaultdict(dict)
    for name, by in titled(result, "prevalence").items():
        for system, count in by.items():
            shares[system][name] = _point(100 * count["events"] / count["n"])
    if len({point[0] for by in shares.values() for point in by.values()}) > 1:
        title = critical_title(result)
        yield Chart("prevalence", CRITERIA, title, dots(shares, "Share of ratings, %"))


def _boxes(described: Stats) -> Figure:
    figure = Figure(figsize=(6.5, 1.4 + 0.5 * len(described)), layout="constrained")
    axes = figure.subplots()
    for place, found in enumerate(described.values()):
        lower, upper = found["quartiles"]
        axes.hlines(place, *found["range"], color="grey", zorder=0)
        axes.barh(place, upper - lower, 0.5, lower, color=COLOURS[5])
        axes.vlines(found["median"], place - 0.25, place + 0.25, color="black")
        axes.plot(found["mean"], place, "D", color=COLOURS[1])
    axes.use_sticky_edges = False
    axes.set_yticks(range(len(described)), list(described))
    axes.set(xlabel="Composite (higher is better)", ylim=(len(described) - 0.5, -0.5))
    return figure
