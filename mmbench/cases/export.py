"""Exporting cases as rows of a table, or as a new store."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mmbench.cases.case import Case
from mmbench.cases.formats.record_columns import record_cells
from mmbench.cases.formats.rich_columns import rich_cells
from mmbench.cases.photos import Photo
from mmbench.errors import InputError
from mmbench.tables.write import Format, write_table


def case_row(case: Case) -> dict[str, Any]:
    if case.sections:
        named = {"diagnoses": list(case.diagnoses), "split": case.split}
        return {"id": case.id, **case.sections, **named, **case.metadata, **rich_cells(case)}
    row = {
        "id": case.id,
        "basic_complaint": case.basic_complaint,
        "additional_complaints": list(case.additional_complaints),
        "diagnoses": list(case.diagnoses),
        "temperament": case.temperament,
        "split": case.split,
        "photo_sha256": case.photo.sha256 if case.photo else None,
    }
    if case.record:
        row |= record_cells(case.record)
    row |= rich_cells(case)
    return row | {key: value for key, value in case.metadata.items() if key not in row}


def write_store(cases: Iterable[Case], folder: Path, format: Format) -> None:
    """Write `cases.FORMAT` and `photos/` into a new or empty folder."""
    if folder.suffix.lower() in {".csv", ".jsonl", ".parquet"}:
        raise InputError(f"a store is written as a folder, and {folder} is named like a table")
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} is not an empty folder. Name a new one.")
        try:
            rows = [case_row(case) | _photo_cells(case, folder) for case in cases]
            write_table(rows, folder / f"cases.{format}", format)
        except BaseException:  # so that the same command can be tried again
            shutil.rmtree(folder / "photos", ignore_errors=True)
            raise
    except OSError as error:
        raise InputError(f"cannot write {folder}: {error.strerror}") from None


def _photo_cells(case: Case, folder: Path) -> dict[str, str | None]:
    first, *more = [_copy(photo, folder) for photo in case.photos] or [""]
    return {"image": first or None, **{f"image_{n}": name for n, name in enumerate(more, 2)}}


def _copy(photo: Photo, folder: Path) -> str:
    name = f"photos/{photo.sha256}{photo.suffix()}"
    (folder / "photos").mkdir(parents=True, exist_ok=True)
    shutil.copyfile(photo.path, folder / name)
    return name
