"""The report's figures. Names come from users and models, so none is read as TeX."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from mmbench.analysis.measure_kinds import Summary, described_in
from mmbench.report.tables.measures import key_of
from mmbench.report.tables.results import from_list
from mmbench.scoring.diagnosis import FILED, TOLD

# Okabe and Ito's colours, which the colour-blind can tell apart; markers differ too.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
MARKERS = "osD^vPX*"
STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "mmbench",
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
UNDATED: dict[str, dict[str, None]] = {
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
    "png": {},
}
MAX_CONFUSED = 10
ELSEWHERE = "(any other)"


@dataclass(frozen=True)
class Chart:
    key: str
    section: str
    title: str
    figure: Figure

    def image(self, format: str) -> bytes:
        file = io.BytesIO()
        with matplotlib.rc_context(STYLE):
            self.figure.savefig(file, format=format, dpi=200, metadata=UNDATED[format])
        return file.getvalue()


def charts_of(summary: Summary) -> list[Chart]:
    with matplotlib.rc_context(STYLE):
        arms = summary["arms"]
        charts = [*_by_arm(arms), *_charts(arms), *map(_trend, summary["trends"])]
        for chart in charts if summary["synthetic"] else ():
            chart.figure.supxlabel("Synthetic cases", color="grey", size="small")
    return charts


def _by_arm(arms: Sequence[Summary]) -> Iterator[Chart]:
    """The headline of each arm, where there are several to set side by side."""
    listed = {arm["name"]: arm for arm in arms if from_list(arm)}
    series = {
        kind: found
        for kind in (TOLD, FILED)
        if (found := _points(listed, kind, "f1_weighted", 100))
    }
    if len(listed) > 1 and series:
        title = "Weighted F1 by arm, with 95% intervals"
        yield Chart("f1-by-arm", "Results", title, dots(series, "Weighted F1, %"))
    for key, about, axis, scale, having in _headlines(arms):
        named = {arm["name"]: arm for arm in having}
        if len(found := _points(named, having[0]["headline"], about["lead"], scale)) > 1:
            title = f"{about['title']} by arm, with 95% intervals"
            figure = dots({about["title"]: found}, axis)
            yield Chart(f"{key}-by-arm", "Results", title, figure)


def _charts(arms: Sequence[Summary]) -> Iterator[Chart]:
    for group, section in {"temperament": "Temperaments", "category": "Categories"}.items():
        plots = [
            ("f1", "Weighted F1, %", None, "f1_weighted", 100),
            ("utterances", "Utterances", "utterances", "mean", 1),
            ("competence", "Overall competence, 0 to 2", "mini_cex", "4.1", 1),
        ]
        for key, axis, measure, score, scale in plots:
            series = {
                arm["name"]: found
                for arm in arms
                if (measure or from_list(arm))
                and (found := _points(arm[f"by_{group}"], measure or arm["headline"], score, scale))
            }
            if series:
                title = f"{axis.partition(',')[0]} by {group}, with 95% intervals"
                if measure == "mini_cex" and not all(
                    a["judge_passed"] for a in arms if a.get(measure)
                ):
                    axis += " (the judge is not qualified)"
                if measure is None:
                    kinds = dict.fromkeys(a["headline"] for a in arms if a["name"] in series)
                    axis += f" ({', or else '.join(sorted(kinds, reverse=True))})"
                yield Chart(f"{key}-by-{group}", section, title, dots(series, axis))
        yield from _headlines_by(arms, group, section)
    for number, arm in enumerate(arms, 1):
        if arm["confusion"]:
            title = f"{arm['name']}: answers to the commonest diagnoses"
            yield Chart(f"confusion-{number}", "Confusion", title, _confusion(arm["confusion"]))


def _headlines(arms: Sequence[Summary]) -> Iterator[tuple[str, Summary, str, int, list[Summary]]]:
    """Each headline that describes itself: its key, description, axis, scale and arms."""
    for name, about, having in described_in(arms):
        label = about["labels"][about["lead"]]
        percent = label["unit"] == "percent"
        if led := [arm for arm in having if arm["headline"] == name]:
            axis = label["title"] + ", %" * percent
            yield key_of(about["title"]), about, axis, 100 if percent else 1, led


def _headlines_by(arms: Sequence[Summary], group: str, section: str) -> Iterator[Chart]:
    for key, about, axis, scale, having in _headlines(arms):
        series = {
            arm["name"]: found
            for arm in having
            if (found := _points(arm[f"by_{group}"], arm["headline"], about["lead"], scale))
        }
        if series:
            title = f"{about['title']} by {group}, with 95% intervals"
            yield Chart(f"{key}-by-{group}", section, title, dots(series, axis))


def _trend(trend: Summary) -> Chart:
    figure = Figure(figsize=(6.5, 4), layout="constrained")
    axes = figure.subplots()
    handles = [
        axes.scatter(
            100 * x, 100 * y, c=COLOURS[n % len(COLOURS)], marker=MARKERS[n % len(MARKERS)]
        )
        for n, (x, y) in enumerate(trend["points"].values())
    ]
    if trend["slope"] is not None:
        xs = np.sort([x for x, _ in trend["points"].values()])
        axes.plot(100 * xs, 100 * (trend["intercept"] + trend["slope"] * xs), color="grey")
    axes.set(xlabel=f"{trend['axes'][0]}, %", ylabel=f"{trend['axes'][1]}, %")
    names = list(trend["points"])
    figure.legend(handles, names, loc="outside upper center", ncols=2, frameon=False)
    return Chart(f"{trend['measure']}-over-arms", "Over arms", trend["title"], figure)


def _points(groups: Summary, measure: str, score: str, scale: int) -> dict[str, Any]:
    """Each group's value, and the ends of its interval."""
    points = {}
    for name, figures in groups.items():
        if (found := figures.get(measure)) and (value := found[score]) is not None:
            points[name] = scale * np.array([value, *(found["intervals"][score] or (value, value))])
    return points


def dots(series: Mapping[str, Mapping[str, Any]], axis: str) -> Figure:
    groups = list(dict.fromkeys(group for points in series.values() for group in points))
    rows = len(groups) * (len(series) + 1) + (len(series) + 1) // 2
    figure = Figure(figsize=(6.5, 0.9 + 0.17 * rows), layout="constrained")
    axes = figure.subplots()
    handles: list[Any] = []
    for number, points in enumerate(series.values()):
        value, low, high = np.array(list(points.values())).T
        offset = (number - (len(series) - 1) / 2) / (len(series) + 1)
        handles.append(
            axes.errorbar(
                value,
                [groups.index(group) + offset for group in points],
                xerr=np.maximum([value - low, high - value], 0),
                fmt=MARKERS[number % len(MARKERS)],
                color=COLOURS[number % len(COLOURS)],
                markersize=5,
            )
        )
    axes.set_yticks(range(len(groups)), groups)
    axes.set(xlabel=axis, ylim=(len(groups) - 0.5, -0.5))
    axes.set_yticks(np.arange(len(groups) - 1) + 0.5, minor=True)
    axes.tick_params(axis="y", which="both", length=0)
    axes.grid(axis="x", color="#e5e8ee")
    axes.grid(axis="y", which="minor", color="#c8ced8")
    figure.legend(handles, list(series), loc="outside upper center", ncols=2, frameon=False)
    return figure


def _confusion(counts: Mapping[str, Mapping[str, int]]) -> Figure:
    truths = sorted(counts, key=lambda truth: (-sum(counts[truth].values()), truth))[:MAX_CONFUSED]
    table = np.array([[counts[truth].get(answer, 0) for answer in truths] for truth in truths])
    totals = np.array([sum(counts[truth].values()) for truth in truths])
    table = np.column_stack([table, totals - table.sum(axis=1)])
    shares = table / totals[:, None]
    figure = Figure(figsize=(6.5, 2 + 0.3 * len(truths)), layout="constrained")
    axes = figure.subplots()
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(table):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(
            column + 0.5, row + 0.5, table[row, column], ha="center", va="center", color=colour
        )
    axes.set_xticks(np.arange(len(truths) + 1) + 0.5, [*truths, ELSEWHERE], rotation=40, ha="right")
    axes.set_yticks(np.arange(len(truths)) + 0.5, truths)
    axes.set(xlabel="Answer", ylabel="Truth", ylim=(len(truths), 0))
    return figure
