"""The report's figures. Names come from users and models, so none is read as TeX."""

import io
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from mmbench.analysis.results import ArmSummary, GroupSummary, Report, Trend, infos_of, measures_in
from mmbench.report.confusions import Confusions
from mmbench.report.tables.measures import Row, by_title, key_of
from mmbench.report.tables.results import arm_rows
from mmbench.report.tables.table import score_cell
from mmbench.report.text.terminal import shortened
from mmbench.scoring.calibration import CALIBRATION
from mmbench.scoring.measure_info import MeasureInfo
from mmbench.tables.write import without_controls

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
MAX_CONFUSED = 40  # more diagnoses than this cannot be read at the width of a page
ELSEWHERE = "(any other)"
LABEL_WIDTH, LEGEND_WIDTH = 30, 64  # characters in a line
LINE_HEIGHT = 0.17  # inches
Points = Mapping[str, Sequence[float]]  # by group: a value, and the two ends of its interval


@dataclass(frozen=True)
class Chart:
    """A figure with its title, its section of the page, and the `key` that names its files."""

    key: str
    section: str
    title: str
    figure: Figure

    def image(self, format: str) -> bytes:
        file = io.BytesIO()
        with matplotlib.rc_context(STYLE):
            self.figure.savefig(file, format=format, dpi=200, metadata=UNDATED[format])
        return file.getvalue()


def charts_of(summary: Report, confusions: bool = True) -> list[Chart]:
    """The figures. Those of `confusions` are slow to draw, and the page has tables for them."""
    arms, rows = summary["arms"], arm_rows(summary["arms"])
    with matplotlib.rc_context(STYLE):
        charts = [
            *_by_arm(rows),
            *_by_group(rows, "temperament", "Temperaments", lambda arm: arm["by_temperament"]),
            *_by_group(rows, "category", "Categories", lambda arm: arm["by_category"]),
            *_calibration(arms),
            *map(_trend, summary["trends"]),
        ]
        for number, arm in enumerate(arms if confusions else (), 1):
            if counts := arm["confusion"]:
                title = f"{arm['name']}: answers by true diagnosis"
                charts.append(Chart(f"confusion-{number}", "Confusion", title, _confusion(counts)))
        for chart in charts if summary["synthetic"] else ():
            chart.figure.supxlabel("Synthetic cases", color="grey", size="small")
    return charts


def _by_arm(rows: Sequence[Row]) -> Iterator[Chart]:
    """For each kind of headline that several arms have, a series for each row of its table."""
    for table in by_title(
        r for r in rows if r.about.title == infos_of(r.arm)[r.arm["headline"]].title
    ):
        about = table[0].about
        series = {
            name if about.row_header else about.title: _points(
                {r.arm["name"]: r.arm for r in table}, name, about
            )
            for name in dict.fromkeys(row.measure for row in table)
        }
        if len({row.arm["name"] for row in table}) > 1 and any(series.values()):
            yield _chart(about, "arm", "", series)  # on the page, the leaderboard draws this


def _by_group(
    rows: Sequence[Row],
    by: str,
    section: str,
    groups_of: Callable[[ArmSummary], Mapping[str, GroupSummary]],
) -> Iterator[Chart]:
    """For each headline, and each other measure that asks for a figure, a series for each arm."""
    for table in by_title(
        r
        for r in rows
        if r.measure == r.arm["headline"] or (r.about.figure_file and not r.about.row_header)
    ):
        about, remark = table[0].about, ""
        if about.row_header:
            remark = f" ({', or else '.join(sorted({row.measure for row in table}, reverse=True))})"
        elif about.judged and not all(row.arm["judge_passed"] for row in table):
            remark = " (the assessor is not qualified)"
        series = {r.arm["name"]: _points(groups_of(r.arm), r.measure, r.about) for r in table}
        if any(series.values()):
            yield _chart(about, by, section, series, remark)


def _points(groups: Mapping[str, GroupSummary], measure: str, about: MeasureInfo) -> Points:
    scale = 100 if about.labels[about.primary_score].unit == "percent" else 1
    cells = {
        n: score_cell(measures_in(g).get(measure), about.primary_score) for n, g in groups.items()
    }
    return {
        name: [scale * each for each in (cell.value, *(cell.interval or [cell.value] * 2))]
        for name, cell in cells.items()
        if cell.value is not None
    }


def _chart(
    about: MeasureInfo, by: str, section: str, series: Mapping[str, Points], remark: str = ""
) -> Chart:
    label = about.labels[about.primary_score]
    axis = (label.long_title or label.title) + ", %" * (label.unit == "percent") + remark
    title = f"{label.long_title or about.title} by {by}, with 95% intervals"
    series = {name: points for name, points in series.items() if points}
    groups = dict.fromkeys(group for points in series.values() for group in points)
    if len(series) > max(len(COLOURS), len(groups)):  # too many to tell apart by colour
        series = {g: {name: by[g] for name, by in series.items() if g in by} for g in groups}
    figure = dots(series, axis)
    return Chart(f"{about.figure_file or key_of(about.title)}-by-{by}", section, title, figure)


def _trend(trend: Trend) -> Chart:
    figure = Figure(figsize=(6.5, 4), layout="constrained")
    axes = figure.subplots()
    handles = [
        axes.scatter(
            100 * x, 100 * y, c=COLOURS[n % len(COLOURS)], marker=MARKERS[n % len(MARKERS)]
        )
        for n, (x, y) in enumerate(trend["points"].values())
    ]
    if trend["slope"] is not None and trend["intercept"] is not None:
        xs = np.sort([x for x, _ in trend["points"].values()])
        axes.plot(100 * xs, 100 * (trend["intercept"] + trend["slope"] * xs), color="grey")
    axes.set(
        xlabel=_label(f"{trend['axes'][0]}, %", 50), ylabel=_label(f"{trend['axes'][1]}, %", 40)
    )
    _add_legend(figure, handles, list(trend["points"]))
    return Chart(f"{trend['measure']}-over-arms", "Over arms", trend["title"], figure)


def _calibration(arms: Sequence[ArmSummary]) -> Iterator[Chart]:
    """Reliability, and accuracy against coverage. A figure holds as many arms as it has colours."""
    found: dict[str, Any] = {arm["name"]: measures_in(arm).get(CALIBRATION) for arm in arms}
    drawn = [(name, each) for name, each in found.items() if each and each.get("reliability")]
    for start in range(0, len(drawn), len(COLOURS)):
        shown = dict(drawn[start : start + len(COLOURS)])
        figure = Figure(figsize=(6.5, 3.3), layout="constrained")
        left, right = figure.subplots(1, 2, sharey=True)
        left.plot([0, 100], [0, 100], color="grey", linestyle=":", linewidth=1)
        handles = []
        for each, colour, marker in zip(shown.values(), COLOURS, MARKERS, strict=False):
            x, y, low, high = _percents(each["reliability"], "probability accuracy low high")
            left.vlines(x, low, high, color=colour, alpha=0.35)
            handles += left.plot(x, y, marker, color=colour, markersize=5)
            curve = _percents(each["coverage"], "coverage accuracy")
            right.plot(*curve, marker=marker, color=colour, markersize=3)
        left.set(
            xlabel="Filed probability, %", ylabel="Accuracy, %", xlim=(-3, 103), ylim=(-3, 103)
        )
        right.set(xlabel="Cases kept, the surest first, %", xlim=(-3, 103))
        _add_legend(figure, handles, list(shown))
        key = CALIBRATION + f"-{start // len(COLOURS) + 1}" * (start > 0)
        title = "Calibration: reliability with 95% intervals, and accuracy against coverage"
        yield Chart(key, "Results", title, figure)


def _percents(points: Sequence[Mapping[str, float]], keys: str) -> list[list[float]]:
    return [[100 * point[key] for point in points] for key in keys.split()]


def _label(name: str, width: int = LABEL_WIDTH) -> str:
    """A name in lines that leave the plot its room, with no control character."""
    return textwrap.fill(without_controls(name), width)


def _short(name: str) -> str:
    """The same in one line, where rows are too close for two."""
    return shortened(without_controls(name), LABEL_WIDTH + 10)


def _add_legend(figure: Figure, handles: Sequence[Any], names: Sequence[str]) -> None:
    """Put a legend above the plot, and make the figure taller by as much."""
    labels = [_label(name, LEGEND_WIDTH) for name in names]
    columns = 2 if max(map(len, labels)) <= LABEL_WIDTH else 1
    lines = sum(1.3 + label.count("\n") for label in labels) / columns
    figure.set_figheight(figure.get_figheight() + LINE_HEIGHT * lines)
    figure.legend(handles, labels, loc="outside upper center", ncols=columns, frameon=False)


def dots(series: Mapping[str, Mapping[str, Any]], axis: str) -> Figure:
    """A dot plot with intervals: a line for each group, and a colour for each series."""
    groups = list(dict.fromkeys(group for points in series.values() for group in points))
    labels = [_label(group) for group in groups]
    lines = 1 + max(len(series), *(1 + label.count("\n") for label in labels))
    figure = Figure(figsize=(6.5, 0.9 + LINE_HEIGHT * lines * len(groups)), layout="constrained")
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
    axes.set_yticks(range(len(groups)), labels)
    axes.set(xlabel=_label(axis, 50), ylim=(len(groups) - 0.5, -0.5))
    axes.set_yticks(np.arange(len(groups) - 1) + 0.5, minor=True)
    axes.tick_params(axis="y", which="both", length=0)
    axes.grid(axis="x", color="#e5e8ee")
    axes.grid(axis="y", which="minor", color="#c8ced8")
    _add_legend(figure, handles, list(series))
    return figure


def _confusion(counts: Mapping[str, Mapping[str, int]]) -> Figure:
    """The whole matrix or, of a very long list, the diagnoses that are most often confused."""
    confused = (name for pair in Confusions(counts).pairs for name in (pair.truth, pair.answer))
    kept = list(dict.fromkeys([*confused, *sorted(counts)]))[:MAX_CONFUSED]
    answers = sorted(kept, key=lambda name: (name not in counts, name))
    truths = [name for name in answers if name in counts]
    size = min(10, 220 / len(answers))
    table = np.array([[counts[truth].get(answer, 0) for answer in answers] for truth in truths])
    totals = np.array([sum(counts[truth].values()) for truth in truths])
    table = np.column_stack([table, totals - table.sum(axis=1)])
    shares = table / totals[:, None]
    figure = Figure(figsize=(6.5, 2 + 0.023 * size * len(truths)), layout="constrained")
    axes = figure.subplots()
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(table):
        colour = "white" if shares[row, column] > 0.5 else "black"
        place = (column + 0.5, row + 0.5)
        axes.text(*place, table[row, column], ha="center", va="center", color=colour, size=size)
    axes.set_xticks(
        np.arange(len(answers) + 1) + 0.5, [*map(_short, answers), ELSEWHERE], rotation=90
    )
    axes.tick_params(labelsize=size)
    axes.set_yticks(np.arange(len(truths)) + 0.5, [*map(_short, truths)])
    axes.set(xlabel="Answer", ylabel="Truth", ylim=(len(truths), 0))
    return figure
