"""The tables of any measure, made from its description. Nothing here knows a benchmark."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from mmbench.analysis.results import (
    ArmSummary,
    GroupSummary,
    MeasureSummary,
    Trend,
    infos_of,
    measures_in,
    value_in,
)
from mmbench.analysis.scored_arms import CUES_ALONE
from mmbench.report.tables.table import (
    APPROXIMATE,
    ASSESSOR_STATUS,
    Cell,
    Number,
    Table,
    counts,
    score_cell,
)
from mmbench.scoring.measure_info import MeasureInfo
from mmbench.scoring.safety.referral import REFERRAL, SAFETY

ASSESSOR_NOTE = "Trust these only if the assessor has passed `mmbench qualify assessors{}`."
ON_SAFETY = (SAFETY, REFERRAL)  # the measures that rest on the safety rubric


class Row(NamedTuple):
    """One measure of an arm, or of a group within it. `names` are the cells that say which."""

    names: Sequence[Cell]
    arm: ArmSummary
    measure: str
    about: MeasureInfo
    scores: MeasureSummary

    @property
    def assessor_passed(self) -> bool | None:
        """Safety has pairs of its own, so passing those of Mini-CEX says nothing of it."""
        on_safety = self.measure in ON_SAFETY
        return self.arm["judge_passed_safety"] if on_safety else self.arm["judge_passed"]


def rows_of(names: Sequence[Cell], arm: ArmSummary, group: GroupSummary) -> list[Row]:
    found = measures_in(group)
    return [
        Row(names, arm, n, about, found[n])
        for n, about in infos_of(arm).items()
        if n in found and n != CUES_ALONE
    ]


def by_title(rows: Iterable[Row]) -> list[list[Row]]:
    """The rows of each table."""
    tables: dict[str, list[Row]] = {}
    for row in rows:
        tables.setdefault(row.about.title, []).append(row)
    return list(tables.values())


def score_cells(scores: Mapping[str, object], about: MeasureInfo) -> dict[str, Cell]:
    """A measure's scores and tallies, by the titles of their columns."""
    cells: dict[str, Cell] = {}
    for name, label in about.labels.items():
        title = f"{label.title} ({name})" if label.title in cells else label.title
        cells[title] = score_cell(scores, name, label.unit)
    for name, title in about.tallies.items():
        value = value_in(scores, name)
        cells[title] = value if isinstance(value, int) else Number(value, unit="count")
    return cells


def _align(rows: Sequence[Mapping[str, Cell]]) -> tuple[list[str], list[list[Cell]]]:
    """The columns of all the rows, and their cells. One arm may lack a score that another has."""
    titles = list(dict.fromkeys(t for row in sorted(rows, key=len, reverse=True) for t in row))
    return titles, [[row.get(title, Number(None)) for title in titles] for row in rows]


def note_of(about: MeasureInfo, cells: Iterable[Cell], measure: str = "") -> str:
    percent = any(label.unit == "percent" for label in about.labels.values())
    sentences = [
        "Shares are in percent, with 95% intervals." if percent else "With 95% intervals.",
        APPROXIMATE * any(isinstance(cell, Number) and cell.approximate for cell in cells),
        about.note,
        ASSESSOR_NOTE.format(f" --rubric {SAFETY}" * (measure in ON_SAFETY)) * about.judged,
    ]
    return " ".join(filter(None, sentences))


def key_of(title: str) -> str:
    return "-".join("".join(c for c in title.casefold() if c.isalnum() or c in " -").split())


def measure_tables(heads: Sequence[str], rows: Iterable[Row], suffix: str = "") -> list[Table]:
    """A table for each title among the measures. `heads` are the titles of the rows' names."""
    return [_table(heads, each, suffix) for each in by_title(r for r in rows if not r.about.brief)]


def _table(heads: Sequence[str], rows: Sequence[Row], suffix: str) -> Table:
    about = max((row.about for row in rows), key=lambda each: len(each.labels))
    title = f"{about.title} {suffix}".strip()
    shared = bool(about.row_header) or len({row.measure for row in rows}) > 1
    heads = [*heads, *[about.row_header or "Measure"] * shared, *["Assessor"] * about.judged]
    titles, cells = _align([score_cells(row.scores, row.about) for row in rows])
    return Table(
        f"{about.table_file} {suffix}".strip().replace(" ", "-")
        if about.table_file
        else key_of(title),
        title,
        [*heads, "Cases", *titles, "Not measured"],
        [
            [
                *row.names,
                *[row.about.row or row.measure] * shared,
                *[ASSESSOR_STATUS[row.assessor_passed]] * about.judged,
                *(row.scores["cases"], *scores, row.scores["not_measured"]),
            ]
            for row, scores in zip(rows, cells, strict=True)
        ],
        note_of(about, (cell for scores in cells for cell in scores), rows[0].measure),
    )


def dialogue_table(
    heads: Sequence[str],
    groups: Sequence[tuple[Sequence[Cell], ArmSummary, GroupSummary]],
    suffix: str = "",
) -> Table:
    """A row for each arm or group, with its brief measures and how its consultations ended."""
    brief = [[row for row in rows_of(*each) if row.about.brief] for each in groups]
    titles, cells = _align(
        [{t: c for r in rows for t, c in score_cells(r.scores, r.about).items()} for rows in brief]
    )
    return Table(
        f"dialogues {suffix}".strip().replace(" ", "-"),
        f"Dialogues {suffix}".strip(),
        [*heads, *titles, "Endings"],
        [
            [*names, *scores, counts(group["endings"])]
            for (names, _, group), scores in zip(groups, cells, strict=True)
        ],
    )


def trend_table(trend: Trend) -> Table:
    slope, r = Number(trend["slope"], unit="score"), Number(trend["r"], unit="score")
    return Table(
        f"{trend['measure']}-over-arms",
        f"{trend['title']}, over arms",
        ["Arms", "Slope", "Intercept", "Pearson's r"],
        [[len(trend["points"]), slope, Number(trend["intercept"]), r]],
        "A line through the arms' means. With so few points it describes, and proves nothing.",
    )
