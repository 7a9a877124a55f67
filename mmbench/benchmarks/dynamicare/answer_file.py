"""Scoring a file of ranked ICD-9 codes."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

from mmbench.benchmarks.dynamicare import scores
from mmbench.benchmarks.record_cases import BLANKS
from mmbench.errors import InputError
from mmbench.scoring.diagnosis import FILED
from mmbench.scoring.measure import ANSWERED, Measure, missed_unless
from mmbench.scoring.predictions import COLUMNS, RowError, by_id
from mmbench.tables.list_cells import cell_items
from mmbench.tables.parse_values import keyword
from mmbench.tables.read import Row, read_table

_BETWEEN_CODES = re.compile(r"[;,|\n\u3001]|(?<=\d)\s+(?=[VE]?\d)")
_ICD_9 = re.compile(r"(?:\d{3}|V\d{2}|E\d{3})(?:\.?\d{1,2}|\.)?")
_NUMBER = re.compile(r"[\d.]+(?:E\+\d+)?")


def score_answers(path: Path) -> Mapping[str, Measure]:
    def read(row: Row) -> tuple[list[str], list[str]]:
        truths = _codes(row, "diagnosis")
        if not truths or not all(truths):
            raise RowError(
                f"the diagnosis '{row.text('diagnosis')[:80]}' is no list of ICD-9 codes"
            )
        return truths, _codes(row, "prediction")[: max(scores.CUTS)]

    rows = by_id(path, read_table(path, COLUMNS, tuple(COLUMNS)), read)
    truths, lists = zip(*rows.values(), strict=True)
    if any(lists) and not any(map(any, lists)):
        raise InputError(f"{path}: no prediction is an ICD-9 code, such as 4019 or 401.9")
    statuses = [missed_unless(codes, ANSWERED) for codes in lists]
    measure = replace(
        scores.ranked(list(rows), statuses, truths, lists),
        about=replace(scores.ABOUT, tallies={"unlinked": "Not a code"}),
        tallies={"unlinked": [codes.count("") for codes in lists]},
    )
    return {FILED: measure}


def _codes(row: Row, column: str) -> list[str]:
    """A cell's codes without their dots. Anything else becomes "", and keeps its place."""
    cell = row.cells.get(column)
    if row.text(column) and any(
        isinstance(each, int | float) for each in (cell if isinstance(cell, list) else [cell])
    ):
        raise RowError(f"the {column} is a number, which drops a code's leading zeros. Write text")
    items = (normalize("NFKC", item).upper() for item in cell_items(row, column))
    parts = (part for item in items for part in _BETWEEN_CODES.split(item))
    codes = [part.strip() for part in parts if keyword(part) not in BLANKS]
    for code in codes:
        if _NUMBER.fullmatch(code) and not _ICD_9.fullmatch(code):
            raise RowError(
                f"'{code[:40]}' is no ICD-9 code. Keep the column as text, with its leading zeros "
                "(038.9 or 0389), and separate codes by semicolons"
            )
    return [code.replace(".", "") if _ICD_9.fullmatch(code) else "" for code in codes]
