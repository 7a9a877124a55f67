"""Reading a CSV file as rows of cells, whichever program saved it."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from mmbench.errors import InputError
from mmbench.files import read_data

HEADER_WITHIN = 50
NO_HEADER = (0, 0, 0, 0)
MAX_CELL = 131_072  # the csv module's own limit
# What a spreadsheet would run as a formula. Earlier apostrophes count, so escaping is reversible.
FORMULA = re.compile(r"'*[=+\-@\t\r\n]")
# What it saves in place of a formula that failed, in any language: #NAME?, #DIV/0!, #WERT!
SPREADSHEET_ERROR = re.compile(r"#[¡¿]?[^\W\d_a-z]{3,12}(?:/0)?[?!]")
_FORCED_TEXT = re.compile(r'="([^"]*)"')  # ="007" keeps its zeros in a spreadsheet
_FENCED = re.compile(r"(?s)\s*```\w*\n(.*\n)```\s*")


class CsvText:
    """A CSV file. `count_known` counts a row's known headers, to find header and delimiter."""

    def __init__(
        self, path: Path, max_megabytes: int, count_known: Callable[[list[str]], int]
    ) -> None:
        self.path = path
        text = read_data(path, max_megabytes)
        if fenced := _FENCED.fullmatch(text):  # copied from a chat; the first line keeps its row
            text = f"\n{fenced[1]}"
        self._text = re.sub(r'(?i)\A"?sep=.*\n', "", text)  # a spreadsheet hides this line
        self._delimiter, self.above_header = _find_header(self._text[:1_000_000], count_known)

    def has_more_rows_than(self, limit: int) -> bool:
        """Whether more data rows than `limit` are filled. Far quicker than reading cells."""
        if self._text.count("\n") <= limit:
            return False
        below = islice(self._rows(), self.above_header + 1, None)
        return any(islice((cells for cells in below if any(cells)), limit, None))

    def rows(self) -> Iterator[list[str]]:
        """Every row that a spreadsheet would show, without the empty cells at its end."""
        for at, cells in enumerate(self._rows()):
            if at == self.above_header:
                self._refuse_one_column(cells)
            while cells and not cells[-1]:
                cells.pop()
            yield [_unescaped(cell) if cell.startswith(("'", "=")) else cell for cell in cells]

    def _rows(self) -> Iterator[list[str]]:
        lines = io.StringIO(self._text)
        yield from islice(_reader(lines, self._delimiter), self.above_header)  # titles are prose
        done = self.above_header
        try:
            for cells in _reader(lines, self._delimiter, strict=True):
                yield cells
                done += 1
        except csv.Error:
            raise InputError(
                f"{self.path}, row {done + 1}: a quote is not closed at the end of its cell, or "
                f"the cell is longer than {MAX_CELL:,} characters. Write a quote inside a cell "
                'as "".'
            ) from None

    def _refuse_one_column(self, header: list[str]) -> None:
        """Refuse a mix of delimiters, which would join a new cell to the one before it."""
        if self._delimiter == "," and header and header[-1].endswith(";"):
            raise InputError(
                f"{self.path} mixes commas and semicolons, as when a spreadsheet has shown it all "
                "in one column. Import it there as separated by commas, and save it again."
            )


def _reader(lines: io.StringIO, delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _find_header(text: str, count_known: Callable[[list[str]], int]) -> tuple[str, int]:
    """The delimiter, and the count of rows above the header."""
    best, found = NO_HEADER, (",", 0)
    for delimiter in ",;\t|":
        with suppress(csv.Error):  # a wrong delimiter may well make nonsense of the quotes
            for rank in header_ranks(_reader(io.StringIO(text), delimiter), count_known):
                if rank > best:
                    best, found = rank, (delimiter, -rank[2])
    return found


def header_ranks(
    rows: Iterable[list[str]], count_known: Callable[[list[str]], int]
) -> Iterator[tuple[int, int, int, int]]:
    """Sort keys for how much each top row looks like a header. Item 3 is minus its index."""
    for above, row in enumerate(islice(rows, HEADER_WITHIN)):
        cells = [cell for cell in row if cell.strip()]
        yield count_known(cells), min(len(cells), 2), -above, len(cells)


def _unescaped(cell: str) -> str:
    if forced := _FORCED_TEXT.fullmatch(cell):
        return forced[1]
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell
