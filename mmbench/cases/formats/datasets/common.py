"""What the readers of data sets of real patients have in common."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.errors import InputError, InvalidFileError
from mmbench.files import digest
from mmbench.tables.parse_values import keyword
from mmbench.tables.read import Row

T = TypeVar("T")

SPLIT_PERCENT = {"train": 50, "validation": 10, "test": 40}
MAX_MISSING_PHOTOS = 0.001  # a share; more is an incomplete download, not a gap in the set
TEMPERAMENT = "plain"  # a built-in persona, as no set records a temperament
_PHOTO_FOLDER = re.compile(r"dataset|images|imgs_part_\d+", re.IGNORECASE)
_PHOTO_SUFFIXES = {".png", ".jpg", ".jpeg", ".webp"}


@dataclass(frozen=True)
class Entry:
    """One case of a data set, labelled or not. `photos` are file names as its table gives them."""

    place: str
    id: str
    patient: str
    opening: str
    facts: Sequence[str]
    photos: Sequence[str]
    diagnoses: Sequence[str]
    metadata: Mapping[str, str]
    weights: Sequence[float] = field(default=(), kw_only=True)
    profile: str = field(default="", kw_only=True)


@dataclass(frozen=True)
class DataSet:
    """A published data set of real patients.

    Attributes:
        tables: Its tables in a folder, or those that go with a file. Empty if it is not this set.
        entries: All the cases in those tables. Raises InvalidFileError if a row is damaged.
        diagnoses: The list that its labels are in.
        photo_folder: Where its photos belong, for messages.
        open_ended: Whether the list is too long to show to a doctor.
    """

    title: str
    tables: Callable[[Path], tuple[Path, ...]]
    entries: Callable[[Sequence[Path]], list[Entry]]
    diagnoses: Callable[[Sequence[Path]], DiagnosisList]
    photo_folder: str
    open_ended: bool = False

    def rows(self, tables: Sequence[Path], roots: Sequence[Path]) -> tuple[list[Row], list[str]]:
        """Its labelled cases in our own columns, and a sentence on anything that is left out."""
        entries = self.entries(tables)
        labelled = [entry for entry in entries if entry.diagnoses]
        notes = []
        if unlabelled := len(entries) - len(labelled):
            notes.append(
                f"Left out for want of a label: {unlabelled:,} of {self.title}'s "
                f"{len(entries):,} cases, over all splits."
            )
        names = list(dict.fromkeys(name for entry in labelled for name in entry.photos))
        paths = _photo_paths(names, roots)
        if missing := [name for name in names if name not in paths]:
            lack = f"{len(missing):,} of {self.title}'s {len(names):,} photos, such as {missing[0]}"
            if len(missing) > MAX_MISSING_PHOTOS * len(names):
                advice = f"Unpack them into {self.photo_folder}, or pass --photo-root"
                raise InvalidFileError(roots[0], [f"it lacks {lack}. {advice}"])
            before = len(labelled)
            labelled = [entry for entry in labelled if any(map(paths.get, entry.photos))]
            notes.append(f"Missing: {lack}. Left out with no photo: {before - len(labelled):,}.")
        return [_row(entry, paths) for entry in labelled], notes


def split_of_patient(patient: str) -> str:
    """A split that follows from the id alone, so that any part of a set is split as the whole."""
    place = int(digest(["split", patient]), 16) % 100
    return [name for name, percent in SPLIT_PERCENT.items() for _ in range(percent)][place]


def each_row(table: Path, rows: Iterable[Row], read: Callable[[Row], T]) -> list[T]:
    """`read` of every row, or one error that lists all the rows that it refuses."""
    found, problems = [], []
    for row in rows:
        try:
            found.append(read(row))
        except InputError as error:
            problems.append(f"{table.name}, {row.place}: {error}")
    if problems:
        raise InvalidFileError(table, problems)
    return found


def coded(row: Row, column: str, meanings: Mapping[str, str]) -> str:
    """The meaning of a cell that holds one of a few codes, or is blank."""
    text = row.text(column)
    if text and (code := keyword(text).upper().replace(" ", "_")) not in meanings:
        raise InputError(f"{column} is '{text[:40]}', which is none of {', '.join(meanings)}")
    return meanings[code] if text else ""


def _row(entry: Entry, paths: Mapping[str, str]) -> Row:
    photos = [paths[name] for name in entry.photos if name in paths]
    cells: dict[str, Any] = {
        "id": entry.id,
        "image": None,
        **{"image" + f"_{n}" * (n > 1): path for n, path in enumerate(photos, 1)},
        "basic_complaint": entry.opening,
        "additional_complaints": list(entry.facts),
        "diagnosis": list(entry.diagnoses),
        "temperament": TEMPERAMENT,
        "split": split_of_patient(entry.patient),
        "patient_id": entry.patient,
        **entry.metadata,
    }
    optional = {"weights": list(entry.weights), "profile": entry.profile}
    return Row(entry.place, cells | {name: value for name, value in optional.items() if value})


def _photo_paths(names: Iterable[str], roots: Sequence[Path]) -> dict[str, str]:
    """The path under a root of each name that is found, or else of a copy in another format."""
    found: dict[str, str] = {}
    for path in (path for root in roots for path in _photos_under(root)):
        for key in (path.name, path.stem):
            found.setdefault(key.casefold(), str(path))
    wanted = {name: PurePosixPath(name.replace("\\", "/").casefold()) for name in names}
    paths = {name: found.get(p.name) or found.get(p.stem) for name, p in wanted.items()}
    return {name: path for name, path in paths.items() if path}


def _photos_under(root: Path) -> Iterator[PurePosixPath]:
    for folder, inner, names in os.walk(root, followlinks=True):
        inner[:] = sorted(filter(_PHOTO_FOLDER.fullmatch, inner))
        relative = PurePosixPath(Path(folder).relative_to(root).as_posix())
        paths = (relative / name for name in sorted(names))
        yield from (path for path in paths if path.suffix.lower() in _PHOTO_SUFFIXES)


def tables_named(folder: Path, stem: str) -> list[Path]:
    """A folder's tables of this name, the published CSV before any copy."""
    suffixes = (".csv", ".tsv", ".xlsx", ".parquet")
    found = (
        p for p in folder.glob("*.*") if p.stem.lower() == stem and p.suffix.lower() in suffixes
    )
    return sorted(found, key=lambda path: suffixes.index(path.suffix.lower()))
