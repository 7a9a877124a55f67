"""Scoring a file of chosen options."""

import re
from collections.abc import Mapping
from pathlib import Path
from unicodedata import normalize

from mmbench.benchmarks.mediq.scores import choice_measure, plain
from mmbench.errors import InputError
from mmbench.scoring.diagnosis import FILED
from mmbench.scoring.measure import ANSWERED, Measure, Status, missed_unless
from mmbench.scoring.predictions import COLUMNS, RowError, by_id
from mmbench.tables.list_cells import cell_items
from mmbench.tables.read import Row, read_table

_LETTERED = re.compile(r"\(?([a-z])(?:[.):]| -) (.+)")


def score_answers(path: Path) -> Mapping[str, Measure]:
    def read(row: Row) -> tuple[Status, bool, bool]:
        truth, answer = _one_option(row, "diagnosis"), _one_option(row, "prediction")
        if not truth:
            raise RowError("the right option is empty")
        (true_letter, true_text), (letter, text) = _option(truth), _option(answer)
        if letter and not text and not true_letter:
            raise RowError(f"the prediction '{answer}' is a letter, and '{truth[:80]}' has none")
        if text and true_text:  # "E. coli" only looks lettered
            right = plain(truth) in (plain(answer), text) or plain(answer) == true_text
        else:
            right = letter == true_letter and bool(letter)
        outside = bool(answer) and not letter and not true_text
        return missed_unless(answer, ANSWERED), right, outside

    columns = COLUMNS | {"diagnosis": (*COLUMNS["diagnosis"], "answer")}
    rows = by_id(path, read_table(path, columns, tuple(columns)), read)
    statuses, right, outside = zip(*rows.values(), strict=True)
    if all(outside):
        raise InputError(f"{path}: the right options are letters, and no prediction has one")
    return {FILED: choice_measure(list(rows), statuses, right, outside)}


def _one_option(row: Row, column: str) -> str:
    """A cell's option, without list brackets, bold marks or quotes."""
    text = normalize("NFKC", "; ".join(cell_items(row, column)))
    return text.rstrip(".\u3002").strip('*`"\u201c\u201d ')


def _option(written: str) -> tuple[str, str]:
    """An option's letter and text, of which one may be missing."""
    text = plain(written)
    if found := _LETTERED.fullmatch(text):
        return found[1], found[2]
    return (text, "") if len(text) == 1 and text.isalpha() else ("", text)
