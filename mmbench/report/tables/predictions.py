"""The tables of `score`."""

from mmbench.analysis.measure_kinds import Summary
from mmbench.report.tables.measures import note_of, score_cells, score_titles
from mmbench.report.tables.results import RULES, diagnosis_cells
from mmbench.report.tables.table import Table, counts


def predictions_tables(scores: Summary) -> list[Table]:
    """A file's first measure is at the top level, and any other under its name."""
    return [
        Table(
            name,
            about["title"],
            score_titles(about),
            [score_cells(scores.get(name, scores), about)],
            note_of(about),
        )
        for name, about in scores.get("measures", {}).items()
    ] or [_list_predictions(scores)]


def _list_predictions(scores: Summary) -> Table:
    return Table(
        "predictions",
        "Predictions",
        ["Cases", *RULES.values()],
        [diagnosis_cells(scores)],
        f"Percent, with 95% intervals. No diagnosis: {scores['not_answered']}. "
        f"Several: {scores['several']}. Outside the list: {counts(scores['outside_list'])}.",
    )
