"""`score`: each benchmark's file of answers, read and measured as a run would be."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from unicodedata import normalize

from mmbench.benchmarks.ai_hospital.grades import TITLES, Grades
from mmbench.benchmarks.ai_hospital.overlap import overlap
from mmbench.benchmarks.dynamicare import scores
from mmbench.benchmarks.mediq.scores import choice_measure, plain
from mmbench.consultation.transcript import Outcome
from mmbench.diagnoses.diagnosis_list import load_diagnoses
from mmbench.diagnoses.icd.link import ICD_10
from mmbench.diagnoses.icd.linker import Linker
from mmbench.diagnoses.split_names import split_names
from mmbench.errors import InputError, suggestion
from mmbench.scoring.coded_diagnosis import Naming
from mmbench.scoring.diagnosis import FILED
from mmbench.scoring.measure import ANSWERED, Measure, Status, missed_unless
from mmbench.scoring.predictions import COLUMNS, RowError, by_id, score_predictions
from mmbench.tables.list_cells import cell_items
from mmbench.tables.parse_values import keyword, whole
from mmbench.tables.read import Row, read_table

BENCHMARKS = ("3mdbench", "ai-hospital", "dynamicare", "mediq")
HOSPITAL_COLUMNS = {
    "id": (*COLUMNS["id"], "patient_id"),
    "diagnosis": (*COLUMNS["diagnosis"], "reference", "diagnostic_results"),
    "prediction": COLUMNS["prediction"],
    "symptoms": ("symptom",),
    "examinations": ("examination", "medical_examinations", "test"),
    "rationale": ("basis", "rationales", "diagnostic_rationales"),
    "treatment": ("treatment_plan",),
}
GRADES = {"a": 4, "b": 3, "c": 2, "d": 1, "4": 4, "3": 3, "2": 2, "1": 1}
BLANKS = {"", "-", "none", "null", "nan", "na", "n/a", "#n/a"}

_BETWEEN_CODES = re.compile(r"[;,|\n\u3001]|(?<=\d)\s+(?=[VE]?\d)")
_ICD_9 = re.compile(r"(?:\d{3}|V\d{2}|E\d{3})(?:\.?\d{1,2}|\.)?")
_NUMBER = re.compile(r"[\d.]+(?:E\+\d+)?")
_LETTERED = re.compile(r"\(?([a-z])(?:[.):]| -) (.+)")
_CHINESE = re.compile(r"[\u4e00-\u9fff]")


def score_file(
    path: Path, benchmark: str, diagnoses: Path | None, icd_table: Path | None
) -> dict[str, Any]:
    """The first measure's figures are at the top level, and any other's under its name."""
    if benchmark not in BENCHMARKS:
        raise InputError(f"unknown benchmark '{benchmark}'{suggestion(benchmark, BENCHMARKS)}")
    if diagnoses and benchmark != "3mdbench":
        raise InputError("--diagnoses is for 3mdbench alone")
    if icd_table and benchmark != "ai-hospital":
        raise InputError("--icd-table is for ai-hospital alone")
    if benchmark == "3mdbench":
        return score_predictions(path, load_diagnoses(diagnoses))
    if benchmark == "ai-hospital":
        measures = _hospital(path, icd_table)
    else:
        measures = {FILED: _ranked(path) if benchmark == "dynamicare" else _chosen(path)}
    (_, first), *others = measures.items()
    return {
        **first.summary(),
        **{name: measure.summary() for name, measure in others},
        "measures": {name: measure.description for name, measure in measures.items()},
    }


def _ranked(path: Path) -> Measure:
    def read(row: Row) -> tuple[list[str], list[str]]:
        truths = _codes(row, "diagnosis")
        if not truths or not all(truths):
            raise RowError(
                f"the diagnosis '{row.text('diagnosis')[:80]}' is no list of ICD-9 codes"
            )
        return truths, _codes(row, "prediction")[: max(scores.CUTS)]

    rows = by_id(path, read_table(path, COLUMNS, tuple(COLUMNS)), read)
    truths, lists = zip(*rows.values(), strict=True)
    if any(lists) and not any(map(any, lists)):
        raise InputError(f"{path}: no prediction is an ICD-9 code, such as 4019 or 401.9")
    statuses = [missed_unless(codes, ANSWERED) for codes in lists]
    return replace(
        scores.ranked(list(rows), statuses, truths, lists),
        about=replace(scores.ABOUT, tallies={"unlinked": "Not a code"}),
        tallies={"unlinked": [codes.count("") for codes in lists]},
    )


def _codes(row: Row, column: str) -> list[str]:
    """Without their dots. What is no code is left empty, and holds its place."""
    cell = row.cells.get(column)
    if row.text(column) and any(
        isinstance(each, int | float) for each in (cell if isinstance(cell, list) else [cell])
    ):
        raise RowError(f"the {column} is a number, which drops a code's leading zeros. Write text")
    items = (normalize("NFKC", item).upper() for item in cell_items(row, column))
    parts = (part for item in items for part in _BETWEEN_CODES.split(item))
    codes = [part.strip() for part in parts if keyword(part) not in BLANKS]
    for code in codes:
        if _NUMBER.fullmatch(code) and not _ICD_9.fullmatch(code):
            raise RowError(
                f"'{code[:40]}' is no ICD-9 code. Keep the column as text, with its leading zeros "
                "(038.9 or 0389), and separate codes by semicolons"
            )
    return [code.replace(".", "") if _ICD_9.fullmatch(code) else "" for code in codes]


def _chosen(path: Path) -> Measure:
    def read(row: Row) -> tuple[Status, bool, bool]:
        truth, answer = _one_option(row, "diagnosis"), _one_option(row, "prediction")
        if not truth:
            raise RowError("the right option is empty")
        (true_letter, true_text), (letter, text) = _option(truth), _option(answer)
        if letter and not text and not true_letter:
            raise RowError(f"the prediction '{answer}' is a letter, and '{truth[:80]}' has none")
        if text and true_text:  # "E. coli" only looks lettered
            right = plain(truth) in (plain(answer), text) or plain(answer) == true_text
        else:
            right = letter == true_letter and bool(letter)
        outside = bool(answer) and not letter and not true_text
        return missed_unless(answer, ANSWERED), right, outside

    columns = COLUMNS | {"diagnosis": (*COLUMNS["diagnosis"], "answer")}
    rows = by_id(path, read_table(path, columns, tuple(columns)), read)
    statuses, right, outside = zip(*rows.values(), strict=True)
    if all(outside):
        raise InputError(f"{path}: the right options are letters, and no prediction has one")
    return choice_measure(list(rows), statuses, right, outside)


def _one_option(row: Row, column: str) -> str:
    """A list of one is that one, and a model's bold or quoted answer is the answer."""
    text = normalize("NFKC", "; ".join(cell_items(row, column)))
    return text.rstrip(".\u3002").strip('*`"\u201c\u201d ')


def _option(written: str) -> tuple[str, str]:
    """Its letter and its text, of which one may be missing."""
    text = plain(written)
    if found := _LETTERED.fullmatch(text):
        return found[1], found[2]
    return (text, "") if len(text) == 1 and text.isalpha() else ("", text)


def _hospital(path: Path, icd_table: Path | None) -> Mapping[str, Measure]:
    rows = list(read_table(path, HOSPITAL_COLUMNS, ("id", "diagnosis")))
    if any("prediction" in row.cells for row in rows):
        return {FILED: _named(path, rows, icd_table)}
    if icd_table:
        raise InputError(f"{path} has no column 'prediction', whose names --icd-table would link")
    parts = [part for part in TITLES if any(part in row.cells for row in rows)]
    grades = by_id(path, rows, _grades)
    ids, given = list(grades), list(grades.values())
    statuses = [ANSWERED if each else Status(Outcome.NOT_MEASURED, "no_grade") for each in given]
    return {
        "grades": Grades.of(ids, statuses, given, parts),
        "grades_paper": Grades.of(ids, [ANSWERED] * len(ids), given, parts, paper=True),
    }


def _grades(row: Row) -> dict[str, int]:
    grades = {}
    for part in TITLES:
        written = whole(row.text(part))
        if written in GRADES:
            grades[part] = GRADES[written]
        elif written not in BLANKS:
            raise RowError(
                f"the {part} '{row.text(part)[:40]}' is no grade from A to D or from 4 to 1. "
                "To score names instead, add a column 'prediction'"
            )
    if not grades and not any(map(str.isalnum, row.text("id"))):
        raise RowError(f"'{row.text('id')[:40]}' is no case, and would count as missing grades")
    return grades


def _named(path: Path, rows: list[Row], icd_table: Path | None) -> Measure:
    def read(row: Row) -> tuple[list[str], list[str]]:
        if not (truths := _names(row, "diagnosis")):
            raise RowError(f"the diagnosis '{row.text('diagnosis')[:40]}' names no disease")
        return truths, _names(row, "prediction")

    pairs = by_id(path, rows, read)
    if not icd_table and any(_CHINESE.search(n) for truths, _ in pairs.values() for n in truths):
        raise InputError(f"{path} has Chinese names, which need a table of codes: --icd-table FILE")
    names = sorted({name for truths, given in pairs.values() for name in (*truths, *given)})
    links = dict(zip(names, Linker(ICD_10, icd_table).link(names), strict=True))
    return overlap([Naming(case_id, ANSWERED, *pair, links) for case_id, pair in pairs.items()])


def _names(row: Row, column: str) -> list[str]:
    texts = (text for text in cell_items(row, column) if keyword(text) not in BLANKS)
    return list(dict.fromkeys(name for text in texts for name in split_names(text)))
