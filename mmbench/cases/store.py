"""Opening a case store: reader its tables and checking every case."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar

from mmbench.cases.case import Case
from mmbench.cases.formats.case_columns import (
    MAX_NAME,
    MAX_TEXT,
    additional_complaints_of,
    basic_complaint_of,
    free_diagnoses_of,
    is_photo,
    metadata_of,
    photos_of,
)
from mmbench.cases.formats.common import CaseWarning
from mmbench.cases.formats.locate import Location, PhotoFinder, locate, split_name
from mmbench.cases.formats.record_columns import RECORD_COLUMNS, RECORD_MARKERS, read_record
from mmbench.cases.formats.rich_columns import NOT_READ, RichColumns
from mmbench.cases.formats.rows import COLUMNS, CaseRow, case_rows, is_record
from mmbench.cases.formats.scenarios import SECTION_COLUMNS, sections_of, with_sections
from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.errors import InputError, InvalidFileError, suggestion
from mmbench.tables.headers import find_typos, is_typo
from mmbench.tables.list_cells import parse_list
from mmbench.tables.parse_values import keyword
from mmbench.tables.read import Row

T = TypeVar("T")


@dataclass(frozen=True)
class CaseStore:
    """An opened store. `source`, `revision` and `split` reopen it from any directory."""

    source: str
    revision: str | None
    split: str | None
    cases: tuple[Case, ...]
    warnings: tuple[CaseWarning, ...] = ()  # about the files; the cases do not show these
    notes: tuple[str, ...] = ()  # what was left out, and why
    rich: bool = False  # whether its cases hold what only rich columns give


def open_store(
    source: str | Path,
    *,
    diagnoses: DiagnosisList,
    temperaments: Collection[str],
    split: str | None = None,
    photo_root: Path | None = None,
    revision: str | None = None,
    max_photos: int | None = None,
    rich_columns: bool = True,
) -> CaseStore:
    """Read the cases of `split`: by default "test" where there is one, and otherwise all.

    Without `rich_columns` those stay metadata, as a run that began without them needs.
    """
    location = locate(source, revision)
    photos = PhotoFinder(location.folder, photo_root)
    wanted = "test" if split is None else split_name(split)
    reader = _StoreReader(location, diagnoses, temperaments, photos, wanted)
    if split is None and "test" not in reader.splits:
        if any(reader.splits):  # the first pass left these splits' photos alone
            reader = _StoreReader(location, diagnoses, temperaments, photos, "all")
        wanted = ""
    if reader.problems:
        raise InvalidFileError(source, reader.problems)
    if wanted not in {"all", *reader.splits} and split is not None:
        choices = ", ".join([*sorted(filter(None, reader.splits)), "all"])
        raise InputError(f"{source} has no split '{split}'; choose from {choices}")
    cases, warnings = tuple(reader.cases), tuple(reader.warnings)
    if rich_columns:
        cases = tuple(map(reader.rich.given_to, cases))
        warnings += tuple(reader.rich.warnings())
    else:
        why = "is not used, since the run began without it; to use it, choose a new --out"
        unused = (f"the column '{column}' {why}" for column in reader.rich.columns)
        warnings += tuple(CaseWarning("", NOT_READ, detail) for detail in unused)
    rich = rich_columns and bool(reader.rich.columns or any(case.more_photos for case in cases))
    if max_photos:
        cases = tuple(case.with_photos(case.photos[:max_photos]) for case in cases)
    notes = tuple(reader.notes)
    return CaseStore(
        location.source, location.revision, wanted or None, cases, warnings, notes, rich
    )


class _StoreReader:
    """One pass over a store. It checks every row, and the photos of the wanted split."""

    def __init__(
        self,
        location: Location,
        diagnoses: DiagnosisList,
        temperaments: Collection[str],
        photos: PhotoFinder,
        wanted: str,
    ) -> None:
        self.cases: list[Case] = []
        self.problems: list[str] = []
        self.warnings: list[CaseWarning] = []
        self.notes: list[str] = []
        self.splits: dict[str | None, list[str]] = {}  # with the places of their rows
        self._label = cache(diagnoses.label)
        self._diagnosis_hint = cache(lambda text: suggestion(text, diagnoses.names))
        self._temperaments = {keyword(name): name for name in temperaments}
        self._photos = photos
        self.rich = RichColumns(photos)
        self._wanted = wanted
        self._places_of_ids: dict[str, str] = {}
        self._columns: set[str] = set()
        self._photo_columns: set[str] = set()
        self._without_id: list[str] = []
        try:
            for found in case_rows(location, photos.roots, self.problems, self.notes):
                self._add(found)
        except InputError as error:
            if not self.problems:
                raise
            self.problems.append(str(error))
        self.problems += [*self._column_problems(), *self._split_problems()]
        if not self.splits and not self.problems:
            self.problems.append("it holds no cases")

    def _add(self, found: CaseRow) -> None:
        row = found.row

        def checked(read: Callable[[Row], T], fallback: T) -> T:
            try:
                return read(row)
            except InputError as error:
                self.problems.append(f"{row.place}: {error}")
                return fallback

        if found.scenario:
            row = Row(row.place, {k: v for k, v in row.cells.items() if k not in SECTION_COLUMNS})
        elif is_record(row) and self._columns and not self._records:
            self.problems.append(
                f"{row.place}: it is a record, so give the first row 'examinations'"
            )
        self._columns.update(row.cells)
        if self._records:
            row = Row(row.place, {"examinations": None, **row.cells})
        if "image" not in self._columns:
            self._photo_columns.update(filter(lambda c: is_photo(row.cells[c]), row.cells))
        split = split_name(row.text("split")) or found.default_split
        self.splits.setdefault(split, []).append(row.place)
        chosen = self._wanted in {"all", split} or split is None
        case_id = checked(self._id, "") or found.default_id
        if found.scenario:
            truth: tuple[str, ...] = checked(free_diagnoses_of, ())
            case = Case(case_id, "", (), truth, split=split, metadata=checked(metadata_of, {}))
            case = with_sections(case, checked(lambda _: sections_of(found.row), {}))
        else:
            case = Case(
                id=case_id,
                basic_complaint=checked(basic_complaint_of, ""),
                additional_complaints=checked(additional_complaints_of, ()),
                diagnoses=checked(self._diagnoses, ()),
                temperament=checked(self._temperament, None),
                split=split,
                metadata=checked(metadata_of, {}),
                record=checked(read_record, None) if self._records else None,
            )
            if chosen:
                case = case.with_photos(checked(lambda row: photos_of(row, self._photos), ()))
        self.rich.read(row, case, chosen)
        if chosen:
            self.cases.append(case)
            self.warnings += (CaseWarning(case.id, *each) for each in found.warnings.items())

    @property
    def _records(self) -> bool:
        return not RECORD_MARKERS.isdisjoint(self._columns)

    def _id(self, row: Row) -> str:
        if not (text := row.checked_text("id", MAX_NAME)):
            self._without_id.append(row.place)
        elif (first := self._places_of_ids.setdefault(text, row.place)) != row.place:
            raise InputError(f"the id '{text}' is already used in {first}")
        return text

    def _diagnoses(self, row: Row) -> tuple[str, ...]:
        if not (names := free_diagnoses_of(row) if self._records else self._labels(row)):
            raise InputError("the diagnosis is empty")
        return names

    def _labels(self, row: Row) -> tuple[str, ...]:
        text = row.checked_text("diagnosis", MAX_TEXT)
        names = parse_list(row.cells["diagnosis"])
        if names is None:
            names = [text] if self._label(text) else re.split(r"[;,|\n\uff1b\uff0c\u3001]", text)
        labels = {name: self._label(name) for name in map(str.strip, names) if name}
        if unknown := [name[:MAX_NAME] for name, label in labels.items() if label is None]:
            raise InputError(
                " ".join(f"unknown diagnosis '{n}'{self._diagnosis_hint(n)}" for n in unknown)
            )
        return tuple(dict.fromkeys(filter(None, labels.values())))

    def _temperament(self, row: Row) -> str | None:
        text = row.checked_text("temperament", MAX_NAME)
        if text and keyword(text) not in self._temperaments:
            raise InputError(f"unknown temperament '{text}'{suggestion(text, self._temperaments)}")
        return self._temperaments.get(keyword(text))

    def _column_problems(self) -> Iterator[str]:
        if "id" in self._columns:
            yield from (f"{place}: the id is empty" for place in self._without_id)
        # A mistyped optional column would pass for metadata, and the doctor would get no photo.
        known = COLUMNS | (RECORD_COLUMNS if self._records else {})
        yield from find_typos(self._columns, known)
        for column in sorted(self._photo_columns) if "image" not in self._columns else ():
            yield f"the column '{column}' holds photos; name it 'image', or add an empty 'image'"

    def _split_problems(self) -> Iterator[str]:
        """A problem for each row whose split is empty or mistyped."""
        usual = [name for name in ("train", "validation", "test") if name in self.splits]
        for split, places in self.splits.items():
            if split is None and len(self.splits) > 1:
                yield from (f"{place}: the split is empty, unlike others'" for place in places)
            for name in usual:
                if split and split.isalpha() and is_typo(split, name):
                    hint = f"unknown split '{split}'; did you mean '{name}'?"
                    yield from (f"{place}: {hint}" for place in places)
