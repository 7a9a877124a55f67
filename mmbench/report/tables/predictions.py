"""The tables of `score`."""

from dataclasses import replace

from mmbench.analysis.results import JsonResult
from mmbench.report.tables.measures import note_of, score_cells
from mmbench.report.tables.table import Table, counts
from mmbench.scoring.diagnosis import DIAGNOSIS
from mmbench.scoring.measure_info import MeasureInfo


def predictions_tables(scores: JsonResult) -> list[Table]:
    """A table for each measure. The first is at the top level, and any other under its name."""
    if "measures" in scores:
        infos = {name: MeasureInfo.from_json(about) for name, about in scores["measures"].items()}
        return [_table(name, scores.get(name, scores), about) for name, about in infos.items()]
    note = (
        f"No diagnosis: {scores['not_answered']}. Several: {scores['several']}. "
        f"Outside the list: {counts(scores['outside_list'])}."
    )
    return [_table("predictions", scores, replace(DIAGNOSIS, title="Predictions", note=note))]


def _table(key: str, scores: JsonResult, about: MeasureInfo) -> Table:
    cells = score_cells(scores, about)
    row = [scores["cases"], *cells.values()]
    return Table(key, about.title, ["Cases", *cells], [row], note_of(about, row))
