"""PAD-UFES-20 (Pacheco et al. 2020): a row for each photo of a skin lesion.

The patient knows only age, region and six symptoms. Every other answer is blank for benign lesions
alone, so even its absence would give the diagnosis away.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mmbench.cases.formats.datasets.common import DataSet, Entry, coded, each_row, tables_named
from mmbench.diagnoses.diagnosis_list import load_diagnoses
from mmbench.errors import InputError, InvalidFileError
from mmbench.tables.parse_values import keyword, whole, yes_or_no
from mmbench.tables.read import Row, read_table

DIAGNOSES = Path(__file__).with_name("pad_ufes_diagnoses.csv")
MAX_AGE = 120

_CANCERS = {"BCC": "basal cell carcinoma", "SCC": "squamous cell carcinoma", "MEL": "melanoma"}
_LABELS = _CANCERS | {"ACK": "actinic keratosis", "NEV": "nevus", "SEK": "seborrheic keratosis"}
_SEXES = {"FEMALE": "female", "MALE": "male"}
_SYMPTOMS = {  # what the patient says for yes, and for no
    "itch": ("It itches.", "It does not itch."),
    "grew": ("It has grown.", "It has not grown."),
    "hurt": ("It hurts.", "It does not hurt."),
    "changed": ("It has changed in appearance.", "It has not changed in appearance."),
    "bleed": ("It has bled.", "It has not bled."),
    "elevation": ("It is raised.", "It is not raised."),
}
_IDS = ("patient_id", "lesion_id", "img_id")
_COLUMNS = (*_IDS, "diagnostic", "age", "region", *_SYMPTOMS, "gender", "fitspatrick", "biopsed")


def _tables(path: Path) -> tuple[Path, ...]:
    # Other stores have a table of this name too, so the header decides.
    offered = tables_named(path, "metadata") if path.is_dir() else [path]
    for table in (each for each in offered[:1] if "metadata" in each.stem.lower()):
        try:
            first = next(read_table(table, {}, ()), Row("", {}))
        except InputError:
            break  # reading it as our own table says what is wrong
        marks = {"img_id", "diagnostic", "fitspatrick", "biopsed"} & first.cells.keys()
        if len(marks) > 1 and not first.cells.keys() & {"basic_complaint", "general_complaint"}:
            return (table,)
    return ()


def _entries(tables: Sequence[Path]) -> list[Entry]:
    """A case for each lesion, with all its photos. A lesion's id is unique only in its patient."""
    [table] = tables
    lesions: dict[str, Entry] = {}
    problems = []
    for entry in each_row(table, read_table(table, {}, _COLUMNS, of_cases=True), _entry):
        first = lesions.setdefault(entry.id, entry)
        if replace(entry, place=first.place, photos=first.photos) != first:
            problems.append(f"{entry.place}: it disagrees with {first.place} on lesion {entry.id}")
        lesions[entry.id] = replace(first, photos=sorted({*first.photos, *entry.photos}))
    if problems:
        raise InvalidFileError(table, problems)
    return list(lesions.values())


def _entry(row: Row) -> Entry:
    for column in _IDS:
        if not row.text(column):
            raise InputError(f"{column} is empty")
    patient, label = row.text("patient_id").upper(), coded(row, "diagnostic", _LABELS)
    age, region = _whole_number(row, "age", 0, MAX_AGE), keyword(row.text("region"))
    if region and not region.replace(" ", "").isalpha():
        raise InputError(f"region is '{region[:40]}', which is no part of the body")
    spot = f"a spot on my {region or 'skin'}"
    answers = ((said, _answer(row, column)) for column, said in _SYMPTOMS.items())
    is_cancer = _answer(row, "biopsed") and label in _CANCERS.values()
    return Entry(
        row.place,
        f"{patient}_{whole(row.text('lesion_id'))}",
        patient,
        f"I am {age} years old and have {spot}." if age else f"I have {spot}.",
        [yes if answer else no for (yes, no), answer in answers if answer is not None],
        [row.text("img_id")],
        [label] if label else [],
        {
            "age": age,
            "sex": coded(row, "gender", _SEXES),
            "skin_type": _whole_number(row, "fitspatrick", 1, 6),
            "region": region,
            "biopsy_proven_cancer": "yes" if is_cancer else "no",
        },
    )


def _answer(row: Row, column: str) -> bool | None:
    text = row.text(column)
    if (answer := yes_or_no(text)) is None and keyword(text) not in {"", "unk"}:
        raise InputError(f"{column} is '{text[:40]}', not True, False or UNK")
    return answer


def _whole_number(row: Row, column: str, low: int, high: int) -> str:
    text = whole(row.text(column))
    if text and not (text.isdecimal() and len(text) < 4 and low <= int(text) <= high):
        raise InputError(f"{column} is '{text[:40]}', not a whole number from {low} to {high}")
    return text


PAD_UFES = DataSet(
    "PAD-UFES-20",
    _tables,
    _entries,
    lambda _: load_diagnoses(DIAGNOSES),
    "images/ or imgs_part_1/ to imgs_part_3/ beside the table",
)
