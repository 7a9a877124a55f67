"""`cases check`: counting what a store holds, and listing its problems."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mmbench.cases.checks.duplicate_photos import Fingerprint, fingerprints, near_copies
from mmbench.cases.checks.warnings import case_warnings
from mmbench.cases.formats.locate import Location, PhotoFinder, locate, split_name, split_of
from mmbench.cases.formats.rich_columns import FAULTY, all_photos
from mmbench.cases.formats.rows import COLUMNS
from mmbench.cases.photos import Photo, photo_problems
from mmbench.cases.store import CaseStore
from mmbench.errors import InputError, InvalidFileError
from mmbench.tables.read import Row, read_table


class KnownPhoto(NamedTuple):
    """A photo of another store, to look for copies of."""

    store: str
    photo: Photo
    fingerprint: Fingerprint
    metadata: Mapping[str, str]

    def __str__(self) -> str:
        return f"photo {self.photo.name} of {self.store}"


def known_photos(
    stores: Iterable[str | Path], split: str = "all", photo_root: Path | None = None
) -> list[KnownPhoto]:
    """The photos of other stores. Labels are not read, so those may use any list of diagnoses."""
    known: list[KnownPhoto] = []
    wanted = split_name(split)
    for store in stores:
        location = locate(store)
        finder = PhotoFinder(location.folder, photo_root)
        rows = (
            row
            for table, read in _tables(location, finder)
            for row in read
            if wanted in {"all", split_name(row.text("split")) or split_of(table)}
        )
        try:
            photos = [(photo, _metadata(row)) for row in rows for photo in all_photos(row, finder)]
            prints = fingerprints(photo for photo, _ in photos)
        except InputError as error:
            raise InputError(f"cannot compare with {store}: {error}") from None
        if not photos:  # finding no copy would then prove nothing
            where = "" if wanted == "all" else f" in the split '{split}'"
            raise InputError(f"{store} has no photos{where} to compare with")
        for (photo, metadata), fingerprint in zip(photos, prints, strict=True):
            known.append(KnownPhoto(location.source, photo, fingerprint, metadata))
    return known


def _tables(location: Location, finder: PhotoFinder) -> list[tuple[Path, Iterable[Row]]]:
    if location.dataset:
        return [(location.tables[0], location.dataset.rows(location.tables, finder.roots)[0])]
    return [(t, read_table(t, COLUMNS, ("image",), of_cases=True)) for t in location.tables]


def _metadata(row: Row) -> dict[str, str]:
    plain = (name for name, cell in row.cells.items() if isinstance(cell, str | int | float))
    return {name: row.text(name) for name in plain if name not in COLUMNS}


def check_store(
    open_it: Callable[[], CaseStore], known: Sequence[KnownPhoto] = ()
) -> dict[str, Any]:
    try:
        store = open_it()
    except InvalidFileError as error:
        return {"faults": error.problems}
    cases = store.cases
    photos = [photo for case in cases for photo in case.photos]
    warnings, unreadable = case_warnings(store), photo_problems(photos)
    problems = [*(each.detail for each in warnings if each.kind == FAULTY), *unreadable]
    found = {
        "faults": problems,
        "oddities": [each._asdict() for each in warnings if each.kind != FAULTY],
        "notes": list(store.notes),
        "cases": len(cases),
        "photos": len(photos),
        "synthetic": any(case.synthetic for case in cases),
        "splits": dict(Counter(case.split or "unset" for case in cases)),
        "temperaments": dict(Counter(case.temperament or "unset" for case in cases)),
        "diagnoses": dict(Counter(name for case in cases for name in case.diagnoses).most_common()),
    }
    if known:
        found["copies"] = copies = _copies(store, known, all_readable=not unreadable)
        problems += [f"case {c['id']}: {c['photo']} is a near-copy of {c['of']}" for c in copies]
    return found


def _copies(
    store: CaseStore, known: Sequence[KnownPhoto], all_readable: bool
) -> list[dict[str, str]]:
    photos = [
        (case.id, photo)
        for case in store.cases
        for photo in case.photos
        if all_readable or not photo_problems([photo])
    ]
    prints = fingerprints(photo for _, photo in photos)
    matches = near_copies(prints, [each.fingerprint for each in known])
    return [
        {"id": case_id, "photo": photo.name, "of": str(known[index])}
        for (case_id, photo), indices in zip(photos, matches, strict=True)
        for index in indices
    ]
