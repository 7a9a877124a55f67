"""The rows of a store in our own columns, whichever layout its files have."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mmbench.cases.formats.detect import MIMIC, Layout, layout_of
from mmbench.cases.formats.locate import Location, split_of
from mmbench.cases.formats.record_columns import RECORD_COLUMNS, RECORD_MARKERS
from mmbench.cases.formats.scenarios import SECTION_COLUMNS, names_sections
from mmbench.errors import InputError
from mmbench.tables.headers import MissingColumnsError
from mmbench.tables.read import Row, read_table

COLUMNS = {
    "id": ("case_id",),
    "image": ("photo", "image_path", "file_name"),
    "basic_complaint": ("general_complaint",),
    "additional_complaints": ("complaints",),
    "diagnosis": ("diagnoses", "label"),
    "temperament": ("personality",),
    "split": (),
    "photo_sha256": (),  # written by exports, and no part of a case's metadata
    "more_photos_sha256": (),  # likewise
}
REQUIRED = ("basic_complaint", "additional_complaints", "diagnosis")


@dataclass(frozen=True)
class CaseRow:
    """A row of a store, with the id and split to use if it gives none."""

    row: Row
    default_id: str
    default_split: str | None
    warnings: Mapping[str, str] = field(default_factory=dict)
    scenario: bool = False


def case_rows(
    location: Location, photo_roots: Sequence[Path], problems: list[str], notes: list[str]
) -> Iterator[CaseRow]:
    """Yield a store's rows.

    A record that cannot be converted is added to `problems`, and what is left out to `notes`.
    """
    if location.dataset:
        rows, left_out = location.dataset.rows(location.tables, photo_roots)
        notes += left_out
        return (CaseRow(row, row.text("id"), None) for row in rows)
    if layout := layout_of(location.tables):
        return _published_rows(location.tables, layout, problems)
    return _native_rows(location.tables)


def is_record(row: Row) -> bool:
    return not RECORD_MARKERS.isdisjoint(row.cells)


def _native_rows(tables: tuple[Path, ...]) -> Iterator[CaseRow]:
    numbers: Counter[str | None] = Counter()
    for table in tables:
        split = split_of(table)
        prefix = "" if split in {None, "test"} else f"{split}-"
        where = f"{table.name}, " if len(tables) > 1 else ""
        for row, scenario in _table_rows(table):
            placed = Row(where + row.place, row.cells)
            yield CaseRow(placed, f"{prefix}{numbers[split]}", split, scenario=scenario)
            numbers[split] += 1


def _table_rows(table: Path) -> Iterator[tuple[Row, bool]]:
    """Each row, and whether it is a scenario."""
    started = False
    try:
        for row in read_table(table, COLUMNS | RECORD_COLUMNS, REQUIRED, of_cases=True):
            started = True
            yield row, False
    except MissingColumnsError as error:
        has_complaints = {"basic_complaint", "additional_complaints"} & set(error.found)
        if started or has_complaints or not names_sections(error.found):
            raise
        columns = COLUMNS | SECTION_COLUMNS | {"id": (*COLUMNS["id"], "scenario_id")}
        rows = read_table(table, columns, ("id", *SECTION_COLUMNS), of_cases=True)
        yield from ((row, True) for row in rows)


def _published_rows(
    tables: tuple[Path, ...], layout: Layout, problems: list[str]
) -> Iterator[CaseRow]:
    files_of_ids: dict[str, Path] = {}
    in_splits = all(map(split_of, tables))
    for table in tables:
        several = len(tables) > 1 and layout is not MIMIC
        where, prefix = (f"{table.name}, ", f"{table.stem}-") if several else ("", "")
        for number, record in enumerate(layout.rows(table)):
            try:
                converted = layout.convert(record.cells)
            except InputError as error:
                problems.append(f"{where}{record.place}: {error}")
                continue
            warnings = dict(converted.warnings)
            given = Row("", converted.cells).text("id")
            if given and (first := files_of_ids.setdefault(given, table)) != table:
                warnings["id_repeats"] = f"{first.name} has the id {given} too"
            if not given and layout is not MIMIC:
                warnings["no_id"] = "its place in the file serves, counted from 0"
            case_id = table.stem if layout is MIMIC else f"{prefix}{given or number}"
            cells = {"examinations": None, **converted.cells, "id": case_id}
            split = split_of(table) if in_splits else None
            yield CaseRow(Row(where + record.place, cells), case_id, split, warnings)
