"""The tables of a run's results by temperament, category or a column of the cases."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from mmbench.analysis.groups import SMALL_GROUP
from mmbench.analysis.results import ArmSummary, GroupSummary, measures_in
from mmbench.report.tables.measures import dialogue_table, measure_tables, rows_of
from mmbench.report.tables.table import Table


def breakdown_tables(
    arms: Sequence[ArmSummary],
    by: str,
    groups_by_arm: Sequence[Mapping[str, GroupSummary]],
    note: str,
    verdict: str = "",
) -> list[Table]:
    """A table for each measure that has a compared score. The first gets `note` and `verdict`."""
    heads = ["Arm", by.capitalize()]
    groups = [
        ([arm["name"], _group_name(arm, by, name, group)], arm, group)
        for arm, named in zip(arms, groups_by_arm, strict=True)
        for name, group in named.items()
    ]
    rows = (row for each in groups for row in rows_of(*each))
    compared = (row for row in rows if any(label.compared for label in row.about.labels.values()))
    first, *others = (
        *measure_tables(heads, compared, f"by {by}"),
        dialogue_table(heads, groups, f"by {by}"),
    )
    return [replace(first, note=f"{note} {first.note}", verdict=verdict), *others]


def _group_name(arm: ArmSummary, by: str, name: str, group: GroupSummary) -> str:
    marks = ["scripted"] * (by == "temperament" and arm["scripted_patient"])
    marks += ["small"] * (measures_in(group)[arm["headline"]]["cases"] < SMALL_GROUP)
    return f"{name} ({', '.join(marks)})" if marks else name
