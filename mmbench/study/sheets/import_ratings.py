"""Taking ratings into a study from sheets and survey exports: all of them, or none."""

import html
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from mmbench.consultation.rubric import score_on
from mmbench.errors import InputError, InvalidFileError
from mmbench.study.sheets.labels import choices
from mmbench.study.sheets.layouts import Layouts, SheetEntry, is_header
from mmbench.study.store import Study
from mmbench.tables.parse_values import number
from mmbench.tables.spreadsheet import Computed, read_grids

COUNTS = ("added", "unchanged", "replaced")


def import_ratings(study: Study, files: Sequence[Path], replace: bool = False) -> dict[str, int]:
    """Counts of answers, and of any Qualtrics responses left out. With `replace` the last wins."""
    layouts = Layouts({one.code: one for rater in study.raters for one in study.work(rater.name)})
    faults = layouts.faults
    answers: dict[tuple[str, str], tuple[SheetEntry, int | str]] = {}
    for entry in _entries(files, layouts):
        try:
            value = _value(entry)
        except InputError as error:
            faults.append(f"{entry.place}: '{entry.text[:40]}' cannot be read: {error}")
            continue
        question = entry.assignment.code, entry.key
        earlier, rival = answers.get(question, (entry, value))
        source = f"in {earlier.place}"
        if rival == value:
            rival, source = entry.assignment.answers.get(entry.key, value), "in the study"
        if rival != value and not replace:
            faults.append(
                f"{entry.place}: {value!r} differs from {rival!r} {source}. "
                "To keep the later one, use --replace."
            )
        answers[question] = entry, value
    if faults:
        raise InvalidFileError("the ratings", faults)

    counts, changes = Counter(dict.fromkeys(COUNTS, 0)), []
    for entry, value in answers.values():
        stored = entry.assignment.answers.get(entry.key)
        counts["added" if stored is None else "unchanged" if stored == value else "replaced"] += 1
        if stored != value:
            changes.append((entry.assignment, entry.key, value))
    study.save(changes)
    return {**counts, **layouts.skipped}


def _entries(files: Sequence[Path], layouts: Layouts) -> Iterator[SheetEntry]:
    for path in files:
        try:
            grids = read_grids(path, is_header)
        except InputError as error:
            layouts.faults.append(str(error))
            continue
        found = [layouts.entries(name, grid) for name, grid in grids.items()]
        if not any(found):
            layouts.faults.append(
                f"{path} has no column of this study. A sheet needs its columns 'code' and "
                "'[CRITERION] ...'; a survey's question titles start with '[CODE CRITERION]', "
                "as `study export` writes them."
            )
        for entries in found:
            yield from entries or ()


def _value(entry: SheetEntry) -> int | str:
    if isinstance(entry.text, Computed):
        raise InputError("it is a formula, an error or a date. Type the answer itself.")
    criterion = next((c for c in entry.assignment.exhibit.criteria if c.id == entry.key), None)
    if criterion is None:
        if fault := entry.assignment.fault(entry.key, entry.text):
            raise InputError(fault)
        return entry.text
    if (score := score_on(criterion, html.unescape(entry.text))) is None:
        raise InputError(f"it is not exactly one of {'; '.join(choices(criterion).values())}")
    counted = list(range(1, len(criterion.scale) + 1))
    if entry.by_position and number(entry.text) is not None and list(criterion.scale) != counted:
        raise InputError(
            "Qualtrics numbers choices from 1, unlike this scale. Export with choice text."
        )
    return score
