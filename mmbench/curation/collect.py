"""Finding the source's photos and their labels."""

import logging
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from mmbench.cases.complaints import split_complaints
from mmbench.cases.formats.case_columns import metadata_of, photo_of
from mmbench.cases.formats.locate import PhotoFinder, locate, split_name, split_of
from mmbench.cases.formats.rows import COLUMNS
from mmbench.cases.photos import Photo
from mmbench.curation.candidate import Candidate, Reason
from mmbench.curation.settings import BuildSettings
from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.errors import InputError, InvalidFileError, suggestion
from mmbench.files import replace_surrogates
from mmbench.tables.list_cells import cell_items
from mmbench.tables.parse_values import keyword
from mmbench.tables.read import SUFFIXES, Row, read_table

MARKER = ".mmbench-build"  # in the folder of every build
SOURCE_COLUMNS = COLUMNS | {"image": (*COLUMNS["image"], "file", "path", "photo_path")}
_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}
_NOTES = {*SUFFIXES, ".md", ".toml", ".xml", ".pdf", ".zip"}
log = logging.getLogger("mmbench")


def collect_candidates(
    source: str | Path, settings: BuildSettings, diagnoses: DiagnosisList
) -> list[Candidate]:
    folder = Path(source).expanduser()
    tables = [path for path in folder.glob("*") if path.suffix.lower() in SUFFIXES]
    if folder.is_dir() and not any(path.stem.lower() == "cases" for path in tables):
        if passed := sorted(path.name for path in tables if path.suffix.lower() != ".txt"):
            log.warning(
                "Labels come from the folders. To use %s, give it as the source.", passed[0]
            )
        candidates = list(_from_folders(folder.resolve(), settings.photo_root))
    else:
        candidates = list(_from_tables(source, settings.photo_root))
    if not candidates:
        raise InputError(f"{source} holds no photos")
    _label(candidates, settings, diagnoses)
    return candidates


def _from_folders(root: Path, photo_root: Path | None) -> Iterator[Candidate]:
    """Read the layout `DIAGNOSIS/.../PHOTO`, which may lie below `train`, `test` and the like."""
    finder = PhotoFinder(root, photo_root)
    for path in _files(root, frozenset()):
        relative = path.relative_to(root)
        name = replace_surrogates(relative.as_posix())
        folders, split = name.split("/")[:-1], ""
        if folders and split_name(folders[0]) in {"train", "validation", "test"}:
            split = split_name(folders.pop(0))
        if path.suffix.lower() in _NOTES or not (folders or path.suffix):
            continue
        candidate = Candidate(name, folders[0] if folders else "", split=split)
        candidate.metadata = {"subfolder": folders[1]} if folders[1:] else {}
        try:
            candidate.photo = Photo(finder.find(relative.as_posix()), name)
        except InputError as error:
            candidate.reject(Reason.UNREADABLE, replace_surrogates(str(error)), final=True)
        yield candidate


def _files(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    """All files below a folder. Follows links, but not in circles, and skips built stores."""
    try:
        if folder.resolve() in above or (folder / MARKER).exists():
            return
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from None
    for path in paths:
        if path.name.startswith(".") or path.name.casefold() in _CLUTTER:
            continue
        if os.path.isdir(path):  # noqa: PTH112 (Path's raises where access is denied)
            yield from _files(path, above | {folder.resolve()})
        else:
            yield path


def _from_tables(source: str | Path, photo_root: Path | None) -> Iterator[Candidate]:
    location = locate(source)
    finder = PhotoFinder(location.folder, photo_root)
    problems = []
    for table in location.tables:
        for row in read_table(table, SOURCE_COLUMNS, required=("image", "diagnosis")):
            place = f"{table.name}, {row.place}"
            try:
                yield _from_row(row, place, split_of(table) or "", finder)
            except InputError as error:
                problems.append(f"{place}: {error}")
    if problems:
        raise InvalidFileError(source, problems)


def _from_row(row: Row, place: str, split: str, finder: PhotoFinder) -> Candidate:
    cell = row.cells["image"]
    candidate = Candidate(
        name=(cell.strip() if isinstance(cell, str) else "") or place,
        source_label="; ".join(cell_items(row, "diagnosis")),
        basic_complaint=" ".join(" ".join(cell_items(row, "basic_complaint")).split()),
        complaints=split_complaints(row.cells.get("additional_complaints")),
        split=split_name(row.text("split")) or split,
        metadata=metadata_of(row),
    )
    candidate.metadata |= {f"source_{c}": row.text(c) for c in ("id", "temperament") if row.text(c)}
    try:
        candidate.photo = photo_of(row, finder)
        if candidate.photo is None:
            raise InputError("the row names no photo")
    except InputError as error:
        candidate.reject(Reason.UNREADABLE, str(error), final=True)
    return candidate


def _label(candidates: list[Candidate], settings: BuildSettings, diagnoses: DiagnosisList) -> None:
    mapped = {}
    for text, meant in settings.labels.items():
        if not (label := diagnoses.label(meant)):
            hint = suggestion(meant, diagnoses.names)
            raise InputError(f"labels: '{meant}' is not in the list of diagnoses{hint}")
        mapped[keyword(text)] = label
    label_of = cache(lambda text: mapped.get(keyword(text)) or diagnoses.label(text) or "")
    hint_for = cache(lambda text: suggestion(text, diagnoses.names))
    for candidate in candidates:
        text = candidate.source_label
        candidate.diagnosis = label_of(text)
        if not candidate.diagnosis:
            detail = f"'{text}' is not in the list of diagnoses{hint_for(text)}"
            candidate.reject(
                Reason.UNKNOWN_LABEL, detail if text else "it has no label", final=True
            )
