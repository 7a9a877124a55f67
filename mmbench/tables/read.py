"""Reading the tables that users bring: CSV, a workbook, JSON Lines, a JSON array or Parquet."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any
from unicodedata import normalize

from mmbench.errors import InputError, InvalidFileError
from mmbench.files import parse_json, read_data, refuse_binary
from mmbench.tables import workbooks
from mmbench.tables.csv_dialect import MAX_CELL, NO_HEADER, SPREADSHEET_ERROR, CsvText, header_ranks
from mmbench.tables.headers import Columns, Headers

MAX_MEGABYTES = 200  # of a text file or an unpacked workbook; Parquet is streamed
MAX_ROWS = 1_000_000
_JSON_TABLE = "A table is one object a line, or one array of objects."


@dataclass(frozen=True)
class Row:
    """One row of a table. `place` locates it in messages, as in "row 3"."""

    place: str
    cells: Mapping[str, Any]

    def text(self, column: str) -> str:
        return cell_text(self.cells.get(column))

    def checked_text(self, column: str, limit: int) -> str:
        """A cell's text. Raises InputError if it is an object or bytes, or longer than `limit`."""
        if isinstance(self.cells.get(column), dict | bytes):
            raise InputError(f"{column} must be text")
        if len(text := self.text(column)) > limit:
            raise InputError(f"{column} has {len(text):,} characters; the limit is {limit:,}")
        return text


def cell_text(value: object) -> str:
    """Any cell's value as trimmed text. A missing value is empty."""
    if isinstance(value, float):
        # Data frames write a gap as NaN, and turn the whole numbers beside it into floats.
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if value is None:
        return ""
    # A Mac writes an accent as a character of its own, and web pages leave invisible ones.
    return normalize("NFC", str(value)).strip().strip("\u200b\ufeff").strip()


def read_table(
    path: Path,
    columns: Columns,
    required: Sequence[str],
    *,
    max_rows: int | None = None,
    of_cases: bool = False,
) -> Iterator[Row]:
    """Yield a table's rows that are not blank. `columns` maps each name to its aliases.

    With `of_cases`, mistyped columns and long cells pass, since the case store checks them.
    """
    reader = _READERS.get(path.suffix.lower())
    if path.suffix.lower() in {".xls", ".xlsb", ".ods", ".numbers"}:
        raise InputError(f"{path} is a workbook of another kind. Save it as .xlsx or 'CSV UTF-8'.")
    if reader is None:
        refuse_binary(path)
        raise InputError(f"{path} is not a table: its name must end in {', '.join(_READERS)}")
    headers = Headers(columns, required, refuse_typos=not of_cases)
    lost = []
    for row in reader(path, headers, max_rows or MAX_ROWS):
        for column, cell in row.cells.items():
            if column not in headers.columns or not isinstance(cell, str | list):
                continue
            if taken_for := _taken_for(cell):
                lost.append(
                    f"{row.place}: the {column} is '{cell[:80]}': a spreadsheet took it for "
                    f"{taken_for}. Type it again as text"
                )
            elif not of_cases and len(str(cell)) > MAX_CELL:
                raise InputError(
                    f"{path}, {row.place}: the {column} is longer than {MAX_CELL:,} characters"
                )
        if not lost:
            yield row
    if lost:
        raise InvalidFileError(path, lost)


def _taken_for(cell: object) -> str | None:
    """What a spreadsheet turned this cell's text into, if anything."""
    if isinstance(cell, workbooks.Date):
        return "a date"
    if isinstance(cell, workbooks.Formula):
        return "a formula, whose result is not saved"
    return "a formula" if isinstance(cell, str) and SPREADSHEET_ERROR.fullmatch(cell) else None


def _too_many(path: Path, limit: int) -> InputError:
    return InputError(f"{path} has more than the limit of {limit:,} rows")


def _csv_rows(path: Path, headers: Headers, limit: int) -> Iterator[Row]:
    text = CsvText(path, MAX_MEGABYTES, headers.count_known)
    if text.has_more_rows_than(limit):
        raise _too_many(path, limit)
    yield from _grid_rows(path, text.rows(), text.above_header, headers)


def _workbook_rows(path: Path, headers: Headers, limit: int) -> Iterator[Row]:
    """The rows of the one sheet that has the columns. Other sheets are ignored."""
    sheets = workbooks.typed_sheets(path, MAX_MEGABYTES)
    ranks = {
        title: max(header_ranks(grid, headers.count_known), default=NO_HEADER)
        for title, grid in sheets.items()
        if any(map(_filled, grid))
    }
    if not ranks:
        raise InputError(f"{path} is empty")
    names = {t: set(map(headers.name, sheets[t][-rank[2]])) for t, rank in ranks.items()}
    fitting = [title for title in ranks if names[title].issuperset(headers.required)]
    if len(fitting) > 1:
        raise InputError(
            f"{path} has several sheets with these columns ({', '.join(map(repr, fitting))}). "
            "Join them, or save one as a file of its own."
        )
    title = max(fitting or ranks, key=ranks.__getitem__)
    grid, above = sheets[title], -ranks[title][2]
    if sum(map(any, grid[above + 1 :])) > limit:
        raise _too_many(path, limit)
    while grid[above] and not grid[above][-1]:  # formatted, but empty
        grid[above].pop()
    yield from _grid_rows(path, iter(grid), above, headers)


def _grid_rows(
    path: Path, rows: Iterator[list[str]], above_header: int, headers: Headers
) -> Iterator[Row]:
    titles, top = list(islice(rows, above_header)), above_header + 1
    names = headers.checked(next(rows, []), f"{path}, row {top}")
    if any(len(_filled(title)) >= max(len(_filled(names)), 3) for title in titles):
        raise InputError(f"{path}, row {top}: there is data above the header. Move the header up.")
    for number, cells in enumerate(rows, top + 1):
        if filled := _filled(cells):
            where = f"{path}, row {number}"
            if not _repeats_header(filled, names, headers, where):
                yield Row(f"row {number}", _named_cells(names, cells, where))


def _filled(cells: Iterable[str]) -> list[str]:
    return [cell for cell in cells if cell.strip()]


def _repeats_header(filled: list[str], names: list[str], headers: Headers, where: str) -> bool:
    if not all(headers.name(cell) in names for cell in filled):
        return False
    again = [headers.name(cell) for cell in filled]
    if again != _filled(names) and len(set(again)) > 1:
        raise InputError(f"{where}: a second header, whose columns differ from the first's")
    return again == _filled(names)


def _named_cells(names: list[str], cells: list[str], where: str) -> dict[str, str]:
    named = {}
    for column, (name, cell) in enumerate(zip_longest(names, cells, fillvalue="")):
        if name:
            named[name] = cell
        elif cell.strip() and column > 0:  # data frames write their index first, with no header
            raise InputError(
                f"{where}: more cells than the header has names ({cell[:40]!r} has none). "
                "Put quotes around a cell that holds the separator, or name the column."
            )
    return named


def _json_rows(path: Path, headers: Headers, limit: int) -> Iterator[Row]:
    for place, record in _json_records(path, limit):
        if not isinstance(record, dict):
            raise InputError(f"{path}, {place} is not a JSON object such as {{...}}")
        names = headers.checked(list(record), f"{path}, {place}")
        if headers.required and _holds_columns(record):
            raise InputError(
                f"{path}, {place} holds whole columns. {_JSON_TABLE} "
                "From a data frame, write it with orient='records'."
            )
        yield Row(place, dict(zip(names, record.values(), strict=True)))


def _json_records(path: Path, limit: int) -> Iterable[tuple[str, Any]]:
    """The objects of an array, of JSON Lines or of one indented object, whatever the suffix."""
    text = read_data(path, MAX_MEGABYTES)
    if re.match(r"\s*(?:\[|\{[ \t]*\n)", text):
        parsed = parse_json(text, path, _JSON_TABLE)
        items = parsed if isinstance(parsed, list) else [parsed]
        if len(items) > limit:
            raise _too_many(path, limit)
        return ((f"item {n}", item) for n, item in enumerate(items, 1))
    if any(islice(re.finditer(r"\S.*", text), limit, None)):
        raise _too_many(path, limit)
    return (
        (f"line {n}", parse_json(line, f"{path}, line {n}", _JSON_TABLE))
        for n, line in enumerate(text.split("\n"), 1)
        if line.strip()
    )


def _holds_columns(record: Mapping[str, Any]) -> bool:
    """Whether each value is a whole column, as pandas writes JSON by default."""
    sizes = {len(cell) if isinstance(cell, list | dict) else 0 for cell in record.values()}
    return len(record) > 1 and len(sizes) == 1 and sizes.pop() > 1


def _parquet_rows(path: Path, headers: Headers, limit: int) -> Iterator[Row]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        # Without these two options Arrow reads a whole row group, photos and all, at once.
        with (
            path.open("rb") as file,
            pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False) as table,
        ):
            if table.metadata.num_rows > limit:
                raise _too_many(path, limit)
            names = headers.checked(table.schema_arrow.names, path)
            batches = table.iter_batches(batch_size=16, use_threads=False)
            records = (record for batch in batches for record in batch.to_pylist())
            for number, record in enumerate(records, 1):
                yield Row(f"row {number}", dict(zip(names, record.values(), strict=True)))
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(f"cannot read {path} as Parquet: {error}") from None


_READERS = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], _csv_rows),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], _json_rows),
    ".parquet": _parquet_rows,
    **dict.fromkeys(workbooks.SUFFIXES, _workbook_rows),
}
SUFFIXES = tuple(_READERS)
