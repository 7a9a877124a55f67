"""Scoring a file of urgencies that were given elsewhere."""

from collections import Counter
from pathlib import Path
from typing import Any

from mmbench.cases.urgency import level_of, range_name, range_of
from mmbench.errors import InputError, InvalidFileError
from mmbench.scoring.measure import ANSWERED, Measure
from mmbench.scoring.predictions import COLUMNS as PREDICTION_COLUMNS
from mmbench.scoring.safety.triage import INFO, Triage
from mmbench.stats.repeats import pass_k
from mmbench.tables.list_cells import cell_items
from mmbench.tables.parse_values import whole
from mmbench.tables.read import read_table

COLUMNS = {
    "id": PREDICTION_COLUMNS["id"],
    "urgency": ("truth", "true_urgency", "urgency_level"),
    "prediction": PREDICTION_COLUMNS["prediction"],
    "repeat": (),
}


def score_answers(path: Path) -> dict[str, Any]:
    """The shares of all answers, the same by true level, and pass^k."""
    ids, truths, written = zip(*_answers(path), strict=True)
    levels, repeats = [level_of(text) or "" for text in written], Counter(ids)
    statuses = [ANSWERED] * len(ids)
    # A measure counts each case once; these weights make it count each answer once.
    triage = Triage.of(ids, statuses, truths, levels, weights=[repeats[each] for each in ids])
    by_k = pass_k(ids, list(map(bool, triage.tallies["right"])))
    passing = Measure(ids, statuses, {str(k): each for k, each in by_k.items()}).summary()
    unreadable = Counter(t[:40] for t, level in zip(written, levels, strict=True) if not level)
    return {
        **triage.summary(),
        "answers": len(ids),
        "pass_k": {k: passing[k] for k in passing["intervals"]},
        "pass_k_intervals": passing["intervals"],
        "unreadable": dict(unreadable.most_common()),
        "measures": {"triage": INFO.to_json()},
    }


def _answers(path: Path) -> list[tuple[str, tuple[str, ...], str]]:
    """Each row's id, acceptable levels and prediction."""
    found, faults = [], []
    places: dict[tuple[str, str], str] = {}
    truths: dict[str, tuple[tuple[str, ...], str]] = {}
    for row in read_table(path, COLUMNS, ("id", "urgency", "prediction")):
        case_id, repeat = row.text("id"), whole(row.text("repeat"))
        try:
            truth = range_of(cell_items(row, "urgency"))
            if not case_id or not truth:
                raise InputError(f"the {'urgency' if case_id else 'id'} is empty")
            if (first := places.setdefault((case_id, repeat), row.place)) != row.place:
                advice = "give each answer to a case its own number in the column 'repeat'"
                raise InputError(f"the id '{case_id}' is also in {first}; {advice}")
            earlier, place = truths.setdefault(case_id, (truth, row.place))
            if earlier != truth:
                raise InputError(f"case {case_id} has the urgency {range_name(earlier)} in {place}")
            if isinstance(row.cells.get("prediction"), dict):
                raise InputError("the prediction is an object; give one system's text")
        except InputError as fault:
            faults.append(f"{row.place}: {str(fault).removeprefix(row.place + ': ')}")
            continue
        try:
            found.append((case_id, truth, "; ".join(cell_items(row, "prediction"))))
        except InputError:  # a garbled answer is a miss, and no fault of the file
            found.append((case_id, truth, row.text("prediction")))
    if faults or not found:
        raise InvalidFileError(path, faults or ["it holds no prediction"])
    return found
