"""`study import`: reading ratings from sheets and survey exports, all of them or none."""

import html
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from mmbench.consultation.rubric import score_on
from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.errors import InputError, InvalidFileError, suggestion
from mmbench.study.sheets.labels import choices
from mmbench.study.sheets.layouts import AnswerCell, GridReader, is_header
from mmbench.study.store import Study
from mmbench.tables.parse_values import number
from mmbench.tables.spreadsheet import Computed, read_grids

COUNTS = ("added", "unchanged", "replaced")


def import_ratings(study: Study, files: Sequence[Path], replace: bool = False) -> dict[str, Any]:
    """Store the files' answers and return counts. With `replace`, the last of two answers wins."""
    reader = GridReader({one.code: one for rater in study.raters for one in study.work(rater.name)})
    problems = reader.problems
    answers: dict[tuple[str, str], tuple[AnswerCell, int | str]] = {}
    for cell in _cells(files, reader):
        try:
            value = _parse(cell)
        except InputError as error:
            problems.append(f"{cell.place}: '{cell.text[:40]}' cannot be read: {error}")
            continue
        question = cell.assignment.code, cell.key
        earlier, rival = answers.get(question, (cell, value))
        source = f"in {earlier.place}"
        if rival == value:
            rival, source = cell.assignment.answers.get(cell.key, value), "in the study"
        if rival != value and not replace:
            problems.append(
                f"{cell.place}: {value!r} differs from {rival!r} {source}. "
                "To keep the later one, use --replace."
            )
        answers[question] = cell, value
    if problems:
        raise InvalidFileError("the ratings", problems)

    counts, changes = Counter(dict.fromkeys(COUNTS, 0)), []
    for cell, value in answers.values():
        stored = cell.assignment.answers.get(cell.key)
        counts["added" if stored is None else "unchanged" if stored == value else "replaced"] += 1
        if stored != value:
            changes.append((cell.assignment, cell.key, value))
    study.save(changes)
    return {**counts, **reader.skipped, "lacking": list(_lacking(study)), "ignored": reader.ignored}


def _lacking(study: Study) -> Iterator[dict[str, int | str]]:
    """What each rater who has not finished has yet to answer."""
    for rater in study.raters:
        work = study.work(rater.name)
        if unfinished := [one for one in work if not one.done]:
            yield {
                "rater": rater.name,
                "answers": sum(len({*one.blinded.asks} - {*one.answers}) for one in unfinished),
                "asked": sum(len(one.blinded.asks) for one in work),
                "responses": len(unfinished),
                "first_response": unfinished[0].position,
            }


def _cells(files: Sequence[Path], reader: GridReader) -> Iterator[AnswerCell]:
    for path in files:
        try:
            grids = read_grids(path, is_header)
        except InputError as error:
            reader.problems.append(str(error))
            continue
        found = [reader.cells(name, grid) for name, grid in grids.items()]
        if not any(found):
            reader.problems.append(
                f"{path} has no column of this study. A sheet needs its columns 'code' and "
                "'[CRITERION] ...'; a survey's question titles start with '[CODE CRITERION]', "
                "as `study export` writes them."
            )
        yield from chain.from_iterable(filter(None, found))


def _listed_name(cell: AnswerCell, diagnoses: DiagnosisList) -> str:
    """A baseline's answer as the list names it, or as it is stored if that means the same."""
    stored, name = str(cell.assignment.answers.get(cell.key, "")), diagnoses.match(cell.text)
    if stored == cell.text or (name and name == diagnoses.match(stored)):
        return stored
    if name is None:
        hint = suggestion(cell.text, diagnoses.names) or "; correct it, or empty the cell"
        raise InputError(f"it is not one diagnosis of the booklet's list{hint}")
    return name


def _parse(cell: AnswerCell) -> int | str:
    if isinstance(cell.text, Computed):
        raise InputError("it is a formula, an error or a date. Type the answer itself.")
    criterion = next((c for c in cell.assignment.blinded.criteria if c.id == cell.key), None)
    if criterion is None:
        if diagnoses := cell.assignment.diagnoses:
            return _listed_name(cell, diagnoses)
        if problem := cell.assignment.problem(cell.key, cell.text):
            raise InputError(problem)
        return cell.text
    if (score := score_on(criterion, html.unescape(cell.text))) is None:
        raise InputError(f"it is not exactly one of {'; '.join(choices(criterion).values())}")
    counted = list(range(1, len(criterion.scale) + 1))
    if cell.by_position and number(cell.text) is not None and list(criterion.scale) != counted:
        raise InputError(
            "Qualtrics numbers choices from 1, unlike this scale. Export with choice text."
        )
    return score
