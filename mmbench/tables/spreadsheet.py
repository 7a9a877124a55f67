"""Reading a CSV file or workbook as a grid of cells, placed as a spreadsheet shows them."""

from collections.abc import Callable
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
    """A cell that a spreadsheet turned into a formula, an error or a date."""


def read_grids(path: Path, is_header: Callable[[str], bool]) -> dict[str, Grid]:
    """Each sheet's grid, keyed by a name for messages. `is_header` helps find the delimiter."""
    if path.suffix.lower() in {".xls", ".ods", ".numbers", ".zip"}:
        raise InputError(f"{path} cannot be read. Unpack it, or save it as .xlsx or 'CSV UTF-8'.")
    if path.suffix.lower() in workbooks.SUFFIXES:
        sheets = workbooks.read_sheets(path, MAX_MEGABYTES, MAX_CELLS, _cell, results=False)
        return {f"{path}, sheet '{title}'": grid for title, grid in sheets.items()}
    grid, cells = [], 0
    for row in CsvText(path, MAX_MEGABYTES, lambda row: sum(map(is_header, row))).rows():
        if (cells := cells + max(len(row), 1)) > MAX_CELLS:
            raise InputError(f"{path} has more than the limit of {MAX_CELLS:,} cells")
        grid.append([Computed(c) if SPREADSHEET_ERROR.fullmatch(c) else cell_text(c) for c in row])
    return {str(path): grid}


def _cell(cell: Any) -> str:
    return (Computed if cell.data_type in "fed" else str)(cell_text(cell.value))
