"""Reading the sheets of an .xlsx workbook as rows of text."""

import re
import warnings
from collections.abc import Callable
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from mmbench.errors import InputError
from mmbench.files import MEGABYTE, binary_kind

SUFFIXES = (".xlsx", ".xlsm")
MAX_CELLS = 20_000_000
_ESCAPED = re.compile(r"_x00([01][0-9A-F])_")  # how Excel saves a control character
_LITERAL = re.compile(r'"([^"]*)"|\\(.)|(.)')

Grid = list[list[str]]


class Date(str):
    """A cell stored as a date or time. Spreadsheets do this to text such as "1-2" too."""


class Formula(str):
    """A formula whose result the file does not hold."""


def read_sheets(
    path: Path, max_megabytes: int, max_cells: int, text: Callable[[Any], str], *, results: bool
) -> dict[str, Grid]:
    """The sheets by title, as `text` of each cell. With `results`, formulas give saved values."""
    from openpyxl import load_workbook  # slow to load

    try:
        with ZipFile(path) as packed:
            if sum(part.file_size for part in packed.infolist()) > max_megabytes * MEGABYTE:
                raise InputError(f"{path} unpacks to more than the limit of {max_megabytes} MB")
        sheets: dict[str, Grid] = {}
        cells = 0
        with (
            warnings.catch_warnings(action="ignore"),  # of styles and extensions, not of values
            closing(load_workbook(path, read_only=True, data_only=results)) as book,
        ):
            worksheets: list[Any] = list(book.worksheets)
            for sheet in worksheets:
                sheet.reset_dimensions()  # some programs state too small a size, hiding cells
                grid = sheets[sheet.title] = []
                for row in sheet.iter_rows():
                    if (cells := cells + max(len(row), 1)) > max_cells:
                        raise InputError(f"{path} has more than the limit of {max_cells:,} cells")
                    grid.append(list(map(text, row)))
        return sheets
    except InputError:
        raise
    except Exception as error:  # openpyxl has no error type of its own for a damaged file
        kind = binary_kind(path)
        cause = f"it is {kind}" if kind else error
        raise InputError(
            f"cannot read {path} as a workbook: {cause}. Save it as .xlsx, with no password."
        ) from None


def typed_sheets(path: Path, max_megabytes: int) -> dict[str, Grid]:
    """The sheets by title, with each cell as it was typed and each formula as its result."""
    sheets = read_sheets(path, max_megabytes, MAX_CELLS, _typed, results=False)
    rows = [row for grid in sheets.values() for row in grid]
    if any(isinstance(cell, Formula) for row in rows for cell in row):
        # openpyxl gives formulas or results, and a lacking result looks like an empty cell.
        results = read_sheets(path, max_megabytes, MAX_CELLS, _result, results=True)
        for row, found in zip(rows, (r for grid in results.values() for r in grid), strict=True):
            for at, cell in enumerate(row):
                if isinstance(cell, Formula) and not isinstance(found[at], Formula):
                    row[at] = found[at]
    return sheets


def _result(cell: Any) -> str:
    return Formula() if cell.value is None and cell.data_type == "n" else _typed(cell)


def _typed(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if cell.data_type in "fe":  # an error, such as #N/A, is a formula without a result
        return Formula(getattr(value, "text", value))
    if cell.data_type == "d":
        return Date(str(value).removesuffix(" 00:00:00"))
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return _number(Decimal(repr(value)), cell.number_format or "")
    return re.sub(r"\r\n?", "\n", _ESCAPED.sub(lambda code: chr(int(code[1], 16)), value))


def _number(value: Decimal, shown: str) -> str:
    """Format a number with the zeros and per cent sign that the sheet shows, unrounded."""
    if fixed := re.fullmatch(r"(0+)(?:\.(0+))?(%?)", shown):
        whole, _, part = f"{abs(value * 100 if fixed[3] else value).normalize():f}".partition(".")
        digits = f"{whole.zfill(len(fixed[1]))}.{part.ljust(len(fixed[2] or ''), '0')}"
        return "-" * (value < 0) + digits.removesuffix(".") + fixed[3]
    digits = f"{value.normalize():f}"
    # The pattern of an id, such as "P"000 or 000-0000
    if digits.isdigit() and re.fullmatch(r'(?:"[^"]*"|\\.|[0 -])*00', shown):
        pieces = _LITERAL.findall(shown)
        places = [at for at, piece in enumerate(pieces) if piece[2] == "0"]
        texts, padded = list(map("".join, pieces)), digits.zfill(len(places))
        first = len(padded) - len(places) + 1
        for at, digit in zip(places, [padded[:first], *padded[first:]], strict=True):
            texts[at] = digit
        return "".join(texts)
    return digits
