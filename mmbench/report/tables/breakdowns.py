"""The tables of a run's results by temperament, category or a column of the cases."""

from collections.abc import Iterator, Sequence

from mmbench.analysis.groups import SMALL_GROUP
from mmbench.analysis.measure_kinds import Summary, described_in
from mmbench.report.tables.measures import Line, measure_table
from mmbench.report.tables.results import (
    CRITERIA,
    RULES,
    conduct_cells,
    diagnosis_rows,
    utterances_cell,
)
from mmbench.report.tables.table import Table, counts, figure

UNQUALIFIED = "The judge has not passed `mmbench qualify assessors`."


def breakdown_tables(
    arms: Sequence[Summary], group: str, groups_by_arm: Sequence[Summary], note: str
) -> list[Table]:
    parts = [
        Line([arm["name"], _group_name(arm, group, name, figures)], figures, arm)
        for arm, groups in zip(arms, groups_by_arm, strict=True)
        for name, figures in groups.items()
    ]
    return [
        Table(
            f"diagnosis-by-{group}",
            f"Diagnosis by {group}",
            ["Arm", group.capitalize(), "Diagnosis", "Cases", *RULES.values(), "Not measured"],
            [[*names, *row] for names, each, arm in parts for row in diagnosis_rows(arm, each)],
            note,
        ),
        *_measures_by(group, arms, parts),
        Table(
            f"mini-cex-by-{group}",
            f"Mini-CEX by {group}",
            ["Arm", group.capitalize(), "Cases", *CRITERIA, "Not measured"],
            [[*names, *conduct_cells(each)] for names, each, _ in parts if each.get("mini_cex")],
            "" if all(a["judge_passed"] for a in arms if a.get("mini_cex")) else UNQUALIFIED,
        ),
        Table(
            f"dialogues-by-{group}",
            f"Dialogues by {group}",
            [
                "Arm",
                group.capitalize(),
                "Utterances",
                "Patient's words a reply",
                "Patient's questions",
                "Endings",
            ],
            [
                [
                    *(*names, utterances_cell(each)),
                    *(
                        figure(each.get("patient_speech"), n, "count")
                        for n in ("words", "questions")
                    ),
                    counts(each["endings"]),
                ]
                for names, each, _ in parts
            ],
        ),
    ]


def _measures_by(group: str, arms: Sequence[Summary], parts: Sequence[Line]) -> Iterator[Table]:
    for name, about, having in described_in(arms):
        if any(label["compared"] for label in about["labels"].values()):
            names = {arm["name"] for arm in having}
            lines = [p._replace(figures=p.figures[name]) for p in parts if p.arm["name"] in names]
            yield measure_table(about, ["Arm", group.capitalize()], lines, suffix=f"by {group}")


def _group_name(arm: Summary, group: str, name: str, figures: Summary) -> str:
    marks = ["scripted"] * (group == "temperament" and arm["scripted_patient"])
    marks += ["small"] * (figures[arm["headline"]]["cases"] < SMALL_GROUP)
    return f"{name} ({', '.join(marks)})" if marks else name
