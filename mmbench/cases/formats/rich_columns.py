"""The rich columns of a store: more photos, weights, a profile, urgency and criteria.

Version 0.1.0 kept columns of these names as metadata. So one with a cell that cannot be read stays
metadata as a whole, with a warning, and never stops its store from opening.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from mmbench.cases.case import Case, PointCriterion
from mmbench.cases.formats.case_columns import MAX_TEXT, is_photo, photo_of, photos_of
from mmbench.cases.formats.common import CaseWarning
from mmbench.cases.formats.locate import PhotoFinder
from mmbench.cases.formats.rows import COLUMNS
from mmbench.cases.photos import Photo
from mmbench.cases.urgency import range_name, range_of
from mmbench.errors import InputError
from mmbench.files import parse_json
from mmbench.tables.list_cells import parse_list
from mmbench.tables.parse_values import number, share
from mmbench.tables.read import Row, cell_text

MAX_POINTS, MAX_CRITERIA = 10, 200
# The kinds of warning. A column is faulty if it is plainly meant to be read, and cannot be.
FAULTY, NOT_READ, NOT_SHOWN = "faulty_column", "column_not_read", "photos_not_shown"
_MORE_PHOTOS = re.compile(r"(?:image|photo)_?([2-9]|[1-9]\d)(?:_path)?")
_KEPT_AS_METADATA = ("profile", "urgency")  # for `--by`


class RichColumns:
    """Gathers the rich cells of a store's rows, then gives them to its cases."""

    def __init__(self, finder: PhotoFinder) -> None:
        self._finder = finder
        self._values: dict[str, dict[str, Any]] = defaultdict(dict)  # by column, then by case
        self._errors: dict[str, list[tuple[str, str]]] = defaultdict(list)  # case and cause
        self._with_photos: dict[str, str] = {}  # each other column of photos, and its first case

    def read(self, row: Row, case: Case, chosen: bool) -> None:
        """Read one row. Only a `chosen` case has its photos looked for."""
        readers: dict[str, Callable[[Row], Any]] = {"urgency": _urgency, "criteria": _criteria}
        if not case.sections:
            readers["weights"] = partial(_weights, count=len(case.diagnoses))
        if not case.record:  # a record has a profile of its own
            readers["profile"] = _profile
        for column, value in row.cells.items() if chosen and not case.sections else ():
            if _MORE_PHOTOS.fullmatch(column):
                readers[column] = partial(photo_of, finder=self._finder, column=column)
            if column not in COLUMNS and any(map(is_photo, _as_list(value))):
                self._with_photos.setdefault(column, case.id)
        for column, reader in readers.items():
            try:
                if row.cells.get(column) is not None and (value := reader(row)):
                    self._values[column][case.id] = value
            except InputError as error:
                self._errors[column].append((case.id, f"{row.place}: {error}"))

    @property
    def columns(self) -> list[str]:
        """Those that hold something and can be read, with further photos in their order."""
        return sorted(self._values.keys() - self._errors.keys(), key=_photo_number)

    def given_to(self, case: Case) -> Case:
        own = {c: self._values[c][case.id] for c in self.columns if case.id in self._values[c]}
        if not own:
            return case
        more = [photo for column, photo in own.items() if _MORE_PHOTOS.fullmatch(column)]
        metadata = {
            k: v for k, v in case.metadata.items() if k in _KEPT_AS_METADATA or k not in own
        }
        metadata |= {"urgency": range_name(own["urgency"])} if "urgency" in own else {}
        metadata |= {"profile": own["profile"]} if "profile" in own else {}
        if weights := own.get("weights"):
            # Scores take the first diagnosis for the main one.
            pairs = sorted(zip(case.diagnoses, weights, strict=True), key=lambda pair: -pair[1])
            names, ranked = zip(*pairs, strict=True)
            case = replace(case, diagnoses=names, weights=ranked)
        return replace(
            case.with_photos([*case.photos, *more]),
            metadata=metadata,
            profile=own.get("profile", case.profile),
            urgency=own.get("urgency", ()),
            criteria=own.get("criteria", ()),
        )

    def warnings(self) -> Iterator[CaseWarning]:
        for column, errors in self._errors.items():
            faulty = column in self._values or column in self._with_photos
            outcome = f"the column '{column}' is not used until it is mended or renamed"
            for case_id, cause in errors if faulty else errors[:1]:
                yield CaseWarning(case_id, FAULTY if faulty else NOT_READ, f"{outcome}: {cause}")
        for column, case_id in self._with_photos.items():
            if not _MORE_PHOTOS.fullmatch(column):
                advice = "to show them, name it image_2, image_3 and so on"
                detail = f"the column '{column}' holds photos that no doctor sees; {advice}"
                yield CaseWarning(case_id, NOT_SHOWN, detail)


def all_photos(row: Row, finder: PhotoFinder) -> list[Photo]:
    """Every photo of a row that can be found."""
    found = list(photos_of(row, finder))
    for column in filter(_MORE_PHOTOS.fullmatch, row.cells):
        with suppress(InputError):
            found += filter(None, [photo_of(row, finder, column)])
    return found


def rich_cells(case: Case) -> dict[str, Any]:
    """A case's rich cells, but for its photos. Empty ones are left out."""
    cells = {
        "more_photos_sha256": [photo.sha256 for photo in case.more_photos],
        "weights": list(case.weights),
        "profile": case.profile,
        "urgency": range_name(case.urgency),
        "criteria": list(map(asdict, case.criteria)),
    }
    return {column: value for column, value in cells.items() if value}


def _photo_number(column: str) -> tuple[int, str]:
    found = _MORE_PHOTOS.fullmatch(column)
    return int(found[1]) if found else 0, column


def _as_list(value: object) -> list[Any]:
    if isinstance(value, list):
        return value
    with suppress(InputError):
        return parse_list(value) or [value]
    return [value]


def _profile(row: Row) -> str:
    text, lines = row.checked_text("profile", MAX_TEXT), parse_list(row.cells["profile"])
    return re.sub(r"\r\n?", "\n", text if lines is None else "\n".join(lines))


def _urgency(row: Row) -> tuple[str, ...]:
    levels = parse_list(row.cells["urgency"])
    return range_of([row.checked_text("urgency", MAX_TEXT)] if levels is None else levels)


def _weights(row: Row, count: int) -> tuple[float, ...]:
    if not (text := row.checked_text("weights", MAX_TEXT).strip("[]() ")):
        return ()
    # A comma is a decimal one where something else separates the numbers, or there is only one.
    separator = r"[;|\n]" if count == 1 or re.search(r"[;|\n]", text) else r"[,\s]+"
    found = [share(part.strip("\"' ")) for part in re.split(separator, text)]
    weights = tuple(each for each in found if each is not None and 0 <= each <= 1)
    if not len(found) == len(weights) == count or not any(weights):
        raise InputError(
            f"weights must give each of the case's diagnoses ({count}) a number from 0 to 1, "
            f"as in '0.7; 0.3', not '{text[:40]}'"
        )
    return weights


def _criteria(row: Row) -> tuple[PointCriterion, ...]:
    if not (text := row.text("criteria")):
        return ()
    items = parse_json(text, "criteria") if text.startswith("[") else None
    if not isinstance(items, list) or len(items) > MAX_CRITERIA:
        raise InputError(
            f"criteria must be a list of up to {MAX_CRITERIA}, as in "
            '[{"criterion": "Asks about fever", "points": 5}]'
        )
    return tuple(map(_criterion, items))


def _criterion(item: object) -> PointCriterion:
    given = item if isinstance(item, dict) else {}
    text, points = given.get("criterion"), number(cell_text(given.get("points")))
    if not (isinstance(text, str) and 0 < len(text.strip()) <= MAX_TEXT):
        raise InputError(f"{cell_text(item)[:60]!r} needs a text under 'criterion'")
    if points is None or abs(points) > MAX_POINTS:
        raise InputError(f"{text[:40]!r} needs 'points' from -{MAX_POINTS} to {MAX_POINTS}")
    if unknown := sorted(given.keys() - {"criterion", "points", "tags"}):
        raise InputError(f"a criterion has criterion, points and tags, not '{unknown[0][:40]}'")
    tags = parse_list(given.get("tags"))
    if tags is None:
        tags = list(filter(None, map(str.strip, cell_text(given.get("tags")).split(";"))))
    return PointCriterion(text.strip(), points, tuple(dict.fromkeys(tags)))
