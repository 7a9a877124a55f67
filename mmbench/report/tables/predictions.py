"""The tables of `score`."""

from dataclasses import replace

from mmbench.analysis.results import JsonResult
from mmbench.report.tables.measures import note_of, score_cells
from mmbench.report.tables.safety import level_table
from mmbench.report.tables.table import Cell, Number, Table, counts
from mmbench.scoring.diagnosis import DIAGNOSIS
from mmbench.scoring.measure_info import MeasureInfo

PASS_K_NOTE = "pass^k is the chance that k repeats of a case are all right."


def predictions_tables(scores: JsonResult) -> list[Table]:
    """A table for each measure. The first is at the top level, and any other under its name."""
    if "by_urgency" in scores:
        return _triage_tables(scores)
    if "measures" in scores:
        infos = {name: MeasureInfo.from_json(about) for name, about in scores["measures"].items()}
        return [_table(name, scores.get(name, scores), about) for name, about in infos.items()]
    note = (
        f"No diagnosis: {scores['not_answered']}. Several: {scores['several']}. "
        f"Outside the list: {counts(scores['outside_list'])}."
    )
    return [_table("predictions", scores, replace(DIAGNOSIS, title="Predictions", note=note))]


def _triage_tables(scores: JsonResult) -> list[Table]:
    about = MeasureInfo.from_json(scores["measures"]["triage"])
    note = f"Of {scores['answers']:,} answers. {about.note}"
    if unreadable := {f"'{text}'": count for text, count in scores["unreadable"].items()}:
        note += f" No level could be read in: {counts(unreadable)}."
    passing = {
        f"pass^{k}": Number(x, scores["pass_k_intervals"][k]) for k, x in scores["pass_k"].items()
    }
    rows: list[list[Cell]] = [[name, value] for name, value in passing.items() if len(passing) > 1]
    return [
        _table("triage", scores, replace(about, note=note)),
        level_table([], [([], scores)]),
        Table("pass-k", "Consistency over repeats", ["Score", "Percent"], rows, PASS_K_NOTE),
    ]


def _table(key: str, scores: JsonResult, about: MeasureInfo) -> Table:
    cells = score_cells(scores, about)
    row = [scores["cases"], *cells.values()]
    return Table(key, about.title, ["Cases", *cells], [row], note_of(about, row))
