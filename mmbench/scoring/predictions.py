"""Scoring a file of predictions that were made anywhere."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.errors import InvalidFileError, suggestion
from mmbench.scoring.diagnosis import Answers
from mmbench.scoring.measure import ANSWERED
from mmbench.tables.list_cells import cell_items
from mmbench.tables.read import Row, read_table

COLUMNS = {
    "id": ("case_id",),
    "diagnosis": ("truth", "label", "true_diagnosis"),
    "prediction": ("predicted", "predictions"),
}
T = TypeVar("T")


class RowError(Exception):
    """What is wrong with one row. All of a file's are reported together."""


def by_id(path: Path, rows: Iterable[Row], read: Callable[[Row], T]) -> dict[str, T]:
    places: dict[str, str] = {}
    found, faults = {}, []
    for row in rows:
        case_id = row.text("id")
        if not case_id:
            faults.append(f"{row.place}: the id is empty")
        elif case_id in places:
            faults.append(f"{row.place}: the id '{case_id}' is also in {places[case_id]}")
        places[case_id] = row.place
        try:
            if isinstance(row.cells.get("prediction"), dict):
                raise RowError("the prediction is an object; give one system's text")
            found[case_id] = read(row)
        except RowError as fault:
            faults.append(f"{row.place}: {fault}")
    if faults or not found:
        raise InvalidFileError(path, faults or ["it holds no prediction"])
    return found


def score_predictions(path: Path, diagnoses: DiagnosisList) -> dict[str, Any]:
    def read(row: Row) -> tuple[str, tuple[str, ...]]:
        truth = row.text("diagnosis")
        if (label := diagnoses.label(truth)) is None:
            hint = suggestion(truth, diagnoses.names)
            raise RowError(f"'{truth[:80]}' is not in the list of diagnoses{hint}")
        return label, diagnoses.read(cell_items(row, "prediction"))

    rows = by_id(path, read_table(path, COLUMNS, required=tuple(COLUMNS)), read)
    truths, answers = zip(*rows.values(), strict=True)
    return Answers.of(
        list(rows), [ANSWERED] * len(rows), truths, answers, diagnoses.names
    ).summary()
