"""A CSV file or a workbook as plain cells, each in the row and column that a spreadsheet shows."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from mmbench.errors import InputError
from mmbench.tables import workbooks
from mmbench.tables.csv_dialect import SPREADSHEET_ERROR, CsvText
from mmbench.tables.read import cell_text

MAX_MEGABYTES = 50  # a workbook counts as unpacked
MAX_CELLS = 2_000_000

Grid = workbooks.Grid


class Computed(str):
    """A spreadsheet's formula, error or date: not what the rater meant to type."""


def read_grids(path: Path, is_header: Callable[[str], bool]) -> dict[str, Grid]:
    """Each sheet by its name for messages. Cells that pass `is_header` reveal the delimiter."""
    if path.suffix.lower() in {".xls", ".ods", ".numbers", ".zip"}:
        raise InputError(f"{path} cannot be read. Unpack it, or save it as .xlsx or 'CSV UTF-8'.")
    if path.suffix.lower() in workbooks.SUFFIXES:
        sheets = workbooks.read_sheets(path, MAX_MEGABYTES, MAX_CELLS, _cell, results=False)
        return {f"{path}, sheet '{title}'": grid for title, grid in sheets.items()}
    return {str(path): _bounded(_csv_rows(path, is_header), path)}


def _bounded(rows: Iterable[list[str]], path: Path) -> Grid:
    grid, cells = [], 0
    for row in rows:
        if (cells := cells + max(len(row), 1)) > MAX_CELLS:
            raise InputError(f"{path} has more than the limit of {MAX_CELLS:,} cells")
        grid.append(row)
    return grid


def _csv_rows(path: Path, is_header: Callable[[str], bool]) -> Iterator[list[str]]:
    text = CsvText(path, MAX_MEGABYTES, lambda cells: sum(map(is_header, cells)))
    for row in text.rows():
        yield [Computed(c) if SPREADSHEET_ERROR.fullmatch(c) else cell_text(c) for c in row]


def _cell(cell: Any) -> str:
    return (Computed if cell.data_type in "fed" else str)(cell_text(cell.value))
