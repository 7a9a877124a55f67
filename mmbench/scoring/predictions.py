"""Scoring a file of predictions that were made anywhere."""

from pathlib import Path
from typing import Any

from mmbench.cases.diagnoses import DiagnosisList
from mmbench.cases.lists import cell_items
from mmbench.cases.tables import read_table
from mmbench.consultation.transcript import Outcome
from mmbench.errors import FaultyFileError, suggestion
from mmbench.scoring.diagnosis import Answers
from mmbench.scoring.measures import Status

COLUMNS = {
    "id": ("case_id",),
    "diagnosis": ("truth", "label", "true_diagnosis"),
    "prediction": ("predicted", "predictions"),
}


def score_predictions(path: Path, diagnoses: DiagnosisList) -> dict[str, Any]:
    places: dict[str, str] = {}
    truths, answers, faults = [], [], []
    for row in read_table(path, COLUMNS, required=tuple(COLUMNS)):
        case_id, truth = row.text("id"), row.text("diagnosis")
        if not case_id:
            faults.append(f"{row.place}: the id is empty")
        elif case_id in places:
            faults.append(f"{row.place}: the id '{case_id}' is also in {places[case_id]}")
        places[case_id] = row.place
        if (label := diagnoses.label(truth)) is None:
            hint = suggestion(truth, diagnoses.names)
            faults.append(f"{row.place}: '{truth}' is not in the list of diagnoses{hint}")
            continue
        truths.append(label)
        answers.append(diagnoses.read(cell_items(row, "prediction")))
    if faults or not truths:
        raise FaultyFileError(path, faults or ["it holds no prediction"])
    statuses = [Status(Outcome.ANSWERED)] * len(truths)
    return Answers.of(list(places), statuses, truths, answers, diagnoses.names).summary()
