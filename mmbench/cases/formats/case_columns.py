"""Reading the fields of a case from one row of a store."""

import re

from mmbench.cases.complaints import split_complaints
from mmbench.cases.formats.locate import PhotoFinder
from mmbench.cases.formats.record_columns import MAX_RECORD_TEXT, RECORD_COLUMNS
from mmbench.cases.formats.rows import COLUMNS, is_record
from mmbench.cases.photos import Photo, spool
from mmbench.diagnoses.split_names import split_names
from mmbench.errors import InputError
from mmbench.tables.list_cells import parse_list
from mmbench.tables.parse_values import yes_or_no
from mmbench.tables.read import Row, cell_text

MAX_NAME = 200
MAX_TEXT = 10_000
MAX_PHOTOS = 99


def photos_of(row: Row, finder: PhotoFinder) -> tuple[Photo, ...]:
    """The photos under `image`, which holds one or a list."""
    value = row.cells.get("image")
    items = value if isinstance(value, list) else parse_list(value)
    items = [value] if items is None else items
    if len(items) > MAX_PHOTOS:
        raise InputError(f"image lists {len(items):,} photos; the limit is {MAX_PHOTOS}")
    return tuple(filter(None, (photo_of(Row(row.place, {"image": i}), finder) for i in items)))


def photo_of(row: Row, finder: PhotoFinder, column: str = "image") -> Photo | None:
    value = row.cells.get(column)
    if isinstance(value, dict) and value.keys() & {"bytes", "path"}:
        value = value.get("path") if value.get("bytes") is None else value["bytes"]
    if isinstance(value, bytes):
        return spool(value, f"in {row.place}")
    text = cell_text(value)
    if isinstance(value, dict | list) or len(text) > 1000 or "://" in text:
        raise InputError("the image must be the path of one file, or bytes in a Parquet file")
    if not text:
        return None
    # Only as written does a path keep the accents of each of its parts.
    return Photo(finder.find(text if text.isascii() else str(value).strip()), text)


def is_photo(value: object) -> bool:
    if isinstance(value, str):
        return value.strip().lower().endswith((".jpg", ".jpeg", ".png", ".webp", ".heic"))
    return isinstance(value.get("bytes") if isinstance(value, dict) else value, bytes)


def basic_complaint_of(row: Row) -> str:
    text = row.checked_text("basic_complaint", MAX_TEXT)
    if isinstance(value := row.cells["basic_complaint"], list):
        text = " ".join(parse_list(value) or ())
    if not text:
        raise InputError("the basic complaint is empty")
    return " ".join(text.split())


def additional_complaints_of(row: Row) -> tuple[str, ...]:
    row.checked_text("additional_complaints", MAX_RECORD_TEXT if is_record(row) else MAX_TEXT)
    return split_complaints(row.cells["additional_complaints"])


def free_diagnoses_of(row: Row) -> tuple[str, ...]:
    text = row.checked_text("diagnosis", MAX_TEXT)
    names = parse_list(row.cells.get("diagnosis"))
    if names is None:  # an option is one answer, whatever commas it holds
        names = [text] if row.text("question") and text else list(split_names(text))
    return tuple(dict.fromkeys(names))


def metadata_of(row: Row) -> dict[str, str]:
    known = COLUMNS | (RECORD_COLUMNS if is_record(row) else {})
    if (said := row.text("synthetic")) and yes_or_no(said) is None:
        raise InputError(f"'synthetic' must be yes or no, not '{said[:40]}'")
    return {
        column: re.sub(r"\r\n?", "\n", text)
        for column, value in row.cells.items()
        if column and column not in known and not isinstance(value, list | dict | bytes)
        if (text := row.checked_text(column, MAX_RECORD_TEXT if column == "criteria" else MAX_TEXT))
    }
