"""Writing tables that are safe to open in a spreadsheet."""

import csv
import io
import json
import math
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from mmbench.errors import InputError
from mmbench.files import atomic_write
from mmbench.tables.csv_dialect import FORMULA

Format = Literal["jsonl", "csv", "parquet"]
# What steers a terminal, turns the direction of text or breaks XML. Tabs and line ends stay.
_CONTROL = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def without_controls(text: str) -> str:
    """Replace control characters with spaces."""
    return _CONTROL.sub(" ", text)


def format_of(path: Path | None, otherwise: Format) -> Format:
    """The format that a file's suffix names, or `otherwise` if it has none."""
    by_ending: dict[str, Format] = {".csv": "csv", ".jsonl": "jsonl", ".parquet": "parquet"}
    if path is None or not path.suffix:
        return otherwise
    if path.suffix.lower() not in by_ending:
        raise InputError(f"the name of {path} must end in {', '.join(by_ending)}")
    return by_ending[path.suffix.lower()]


def write_table(rows: Iterable[Mapping[str, Any]], out: Path | None, format: Format) -> None:
    """Write to `out`, wholly or not at all, or to standard output when it is None."""
    writers = {"jsonl": _jsonl, "csv": _csv, "parquet": _parquet}
    if format not in writers:
        raise InputError(f"the format must be one of {', '.join(writers)}, not '{format}'")
    chunks = writers[format](map(_plain, rows))
    if out is None:
        _print(chunks, format)
        return
    try:
        if out.exists() and not out.is_file():  # a pipe or device must not be replaced
            with out.open("wb") as file:
                file.writelines(chunks)
        else:
            with atomic_write(out.resolve()) as draft, draft.open("wb") as file:
                file.writelines(chunks)
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}") from None


def _print(chunks: Iterable[bytes], format: Format) -> None:
    binary = getattr(sys.stdout, "buffer", None)  # a notebook has none
    if format == "parquet" and (binary is None or sys.stdout.isatty()):
        raise InputError("Parquet is not text: name a file to write it to")
    sys.stdout.flush()
    if binary is None:
        sys.stdout.writelines(chunk.decode() for chunk in chunks)
    else:
        binary.writelines(chunks)
        binary.flush()


def _plain(value: Any) -> Any:
    """`value` in JSON's types, which have no NaN or infinity."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _json(value: object) -> str:
    """JSON with every control character escaped, as many readers end a line at some."""
    text = json.dumps(value, ensure_ascii=False)
    return _CONTROL.sub(lambda char: f"\\u{ord(char[0]):04x}", text)


def _columns(rows: Iterable[dict[str, Any]]) -> dict[str, list[Any]]:
    table = list(rows)
    names = dict.fromkeys(name for row in table for name in row)
    return {name: [row.get(name) for row in table] for name in names}


def _jsonl(rows: Iterable[dict[str, Any]]) -> Iterator[bytes]:
    for row in rows:
        yield f"{_json(row)}\n".encode()


def _csv_cell(value: object) -> object:
    if isinstance(value, str):
        text = without_controls(value)
        return f"'{text}" if FORMULA.match(text) else text
    return _json(value) if isinstance(value, bool | list | dict) else value


def _csv(rows: Iterable[dict[str, Any]]) -> Iterator[bytes]:
    text = io.StringIO()
    if columns := _columns(rows):
        lines = [columns, *zip(*columns.values(), strict=True)]
        csv.writer(text).writerows(map(_csv_cell, line) for line in lines)
    yield text.getvalue().encode()


def _parquet(rows: Iterable[dict[str, Any]]) -> Iterator[bytes]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def array(values: list[Any]) -> Any:
        """Typed where Parquet has such a type, and otherwise text."""
        with suppress(pa.ArrowException, OverflowError):
            if "struct<>" not in str((typed := pa.array(values)).type):
                return typed
        return pa.array([v if v is None or isinstance(v, str) else _json(v) for v in values])

    file = io.BytesIO()
    pq.write_table(pa.table({name: array(cells) for name, cells in _columns(rows).items()}), file)
    yield file.getvalue()
