"""Scoring a file of grades, or of named diagnoses."""

import re
from collections.abc import Mapping
from pathlib import Path

from mmbench.benchmarks.ai_hospital.grades import TITLES, Grades
from mmbench.benchmarks.ai_hospital.overlap import overlap
from mmbench.benchmarks.record_cases import BLANKS
from mmbench.consultation.transcript import Outcome
from mmbench.diagnoses.icd.link import ICD_10
from mmbench.diagnoses.icd.linker import Linker
from mmbench.diagnoses.split_names import split_names
from mmbench.errors import InputError
from mmbench.scoring.coded_diagnosis import Naming
from mmbench.scoring.diagnosis import FILED
from mmbench.scoring.measure import ANSWERED, Measure, Status
from mmbench.scoring.predictions import COLUMNS, RowError, by_id
from mmbench.tables.list_cells import cell_items
from mmbench.tables.parse_values import keyword, whole
from mmbench.tables.read import Row, read_table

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
_CHINESE = re.compile(r"[\u4e00-\u9fff]")


def score_answers(path: Path, icd_table: Path | None) -> Mapping[str, Measure]:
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
