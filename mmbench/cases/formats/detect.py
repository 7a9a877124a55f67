"""Recognising the layout of a published data set from its content."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmbench.cases.formats import agentclinic, ai_hospital, mediq, mimic, semigran
from mmbench.cases.formats.common import Converted
from mmbench.errors import InputError
from mmbench.files import read_object
from mmbench.tables.read import MAX_MEGABYTES, Row, read_table


def _table_rows(path: Path) -> Iterable[Row]:
    return read_table(path, {}, ())


def _numbered_rows(path: Path) -> Iterable[Row]:
    """The rows, with ids counted from 1."""
    return (Row(r.place, {"id": n, **r.cells}) for n, r in enumerate(_table_rows(path), 1))


@dataclass(frozen=True)
class Layout:
    """How to read a published data set's files, and convert its records."""

    convert: Callable[[Mapping[str, Any]], Converted]
    rows: Callable[[Path], Iterable[Row]] = _table_rows


MIMIC = Layout(mimic.convert, lambda path: [Row(path.name, read_object(path, MAX_MEGABYTES))])
MEDIQ = Layout(mediq.convert)
_BY_KEY = {
    "medical_record": Layout(ai_hospital.convert),
    "answer_idx": MEDIQ,
    "osce_examination": Layout(agentclinic.convert),
    "urgency_level": Layout(semigran.convert, _numbered_rows),
}


def layout_of(tables: Sequence[Path]) -> Layout | None:
    """The files' layout, or None for our own. Three are tried, as the first may be broken."""
    return next(filter(None, map(_layout_of, tables[:3])), None)


def _layout_of(path: Path) -> Layout | None:
    """The published layout of the first record. None for our own tables and unreadable files."""
    if path.suffix.lower() not in {".json", ".jsonl", ".ndjson"}:
        return None
    try:
        if path.suffix.lower() == ".json" and _is_admission(path):
            return MIMIC
        keys = next((row.cells.keys() for row in read_table(path, {}, ())), {}.keys())
    except InputError:
        return None  # reading it as our own table says what is wrong
    if keys & {"basic_complaint", "general_complaint"}:
        return None
    return next((layout for key, layout in _BY_KEY.items() if key in keys), None)


def _is_admission(path: Path) -> bool:
    try:
        return isinstance(read_object(path, MAX_MEGABYTES).get("Patient"), dict)
    except InputError:
        return False
