"""Tables of the measures that describe themselves. Nothing here knows a benchmark."""

from collections.abc import Sequence
from typing import NamedTuple

from mmbench.analysis.measure_kinds import Summary, described_in
from mmbench.report.tables.table import JUDGE, MISSING, Cell, Number, Table, figure


class Line(NamedTuple):
    """One row: the cells that name it, one measure's figures, and the arm that they are from."""

    names: Sequence[Cell]
    figures: Summary
    arm: Summary


def score_cells(figures: Summary, about: Summary) -> list[Cell]:
    """One arm may lack a score that another has."""
    return [
        figures["cases"],
        *(
            figure(figures if name in figures else None, name, label["unit"])
            for name, label in about["labels"].items()
        ),
        *(figures.get(name, MISSING) for name in about["tallies"]),
    ]


def score_titles(about: Summary) -> list[str]:
    labels = (label["title"] for label in about["labels"].values())
    return ["Cases", *labels, *about["tallies"].values()]


def note_of(about: Summary) -> str:
    percent = any(label["unit"] == "percent" for label in about["labels"].values())
    lead = "Shares are in percent, with 95% intervals." if percent else "With 95% intervals."
    return f"{lead} {about['note']}".strip()


def key_of(title: str) -> str:
    return "-".join("".join(c for c in title.casefold() if c.isalnum() or c in " -").split())


def measure_table(
    about: Summary, heads: Sequence[str], lines: Sequence[Line], *, suffix: str = ""
) -> Table:
    assessor = ["Judge"] * about["judged"]
    title = f"{about['title']} {suffix}".strip()
    return Table(
        key_of(title),
        title,
        [*heads, *assessor, *score_titles(about), "Not measured"],
        [
            [
                *names,
                *(JUDGE[arm["judge_passed"]] for _ in assessor),
                *score_cells(figures, about),
                figures["not_measured"],
            ]
            for names, figures, arm in lines
        ],
        note_of(about),
    )


def measure_tables(arms: Sequence[Summary]) -> list[Table]:
    return [
        measure_table(about, ["Arm"], [Line([arm["name"]], arm[name], arm) for arm in having])
        for name, about, having in described_in(arms)
    ]


def trend_table(trend: Summary) -> Table:
    return Table(
        f"{trend['measure']}-over-arms",
        f"{trend['title']}, over arms",
        ["Arms", "Slope", "Intercept", "Pearson's r"],
        [
            [
                len(trend["points"]),
                Number(trend["slope"], unit="score"),
                Number(trend["intercept"]),
                Number(trend["r"], unit="score"),
            ]
        ],
        "A line through the arms' means. With so few points it describes, and proves nothing.",
    )
