"""SCIN (Ward et al. 2024): people's own photos and answers, with dermatologists' weighted labels.

A box that was not ticked is no denial. Only "none of the above" gives a real no.
"""

import ast
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mmbench.cases.formats.datasets.common import DataSet, Entry, coded, each_row, tables_named
from mmbench.cases.formats.datasets.scin_names import diagnosis_list
from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.errors import InputError, InvalidFileError
from mmbench.tables.parse_values import keyword, yes_or_no
from mmbench.tables.read import Row, read_table

CASES, LABELS = "scin_cases", "scin_labels"
SPREADSHEET_DIGITS = 15

_WEIGHTS = "weighted_skin_condition_label"
_PHOTOS = ("image_1_path", "image_2_path", "image_3_path")
_BODY_PARTS = {
    "body_parts_head_or_neck": "my head or neck",
    "body_parts_arm": "my arm",
    "body_parts_palm": "my palm",
    "body_parts_back_of_hand": "the back of my hand",
    "body_parts_torso_front": "the front of my torso",
    "body_parts_torso_back": "my back",
    "body_parts_genitalia_or_groin": "my genitals or groin",
    "body_parts_buttocks": "my buttocks",
    "body_parts_leg": "my leg",
    "body_parts_foot_top_or_side": "the top or side of my foot",
    "body_parts_foot_sole": "the sole of my foot",
}
_TEXTURES = {
    "textures_raised_or_bumpy": "It is raised or bumpy.",
    "textures_flat": "It is flat.",
    "textures_rough_or_flaky": "It is rough or flaky.",
    "textures_fluid_filled": "It is filled with fluid.",
}
# Under each question's "none of the above": what the patient says for yes, and for no.
_SYMPTOMS = {
    "condition_symptoms_no_relevant_experience": {
        "condition_symptoms_bothersome_appearance": (
            "Its appearance bothers me.",
            "Its appearance does not bother me.",
        ),
        "condition_symptoms_bleeding": ("It bleeds.", "It does not bleed."),
        "condition_symptoms_increasing_size": ("It is growing.", "It is not growing."),
        "condition_symptoms_darkening": ("It is getting darker.", "It is not getting darker."),
        "condition_symptoms_itching": ("It itches.", "It does not itch."),
        "condition_symptoms_burning": ("It burns.", "It does not burn."),
        "condition_symptoms_pain": ("It hurts.", "It does not hurt."),
    },
    "other_symptoms_no_relevant_symptoms": {
        "other_symptoms_fever": ("I have a fever.", "I have no fever."),
        "other_symptoms_chills": ("I have chills.", "I have no chills."),
        "other_symptoms_fatigue": ("I feel tired.", "I do not feel tired."),
        "other_symptoms_joint_pain": ("I have joint pain.", "I have no joint pain."),
        "other_symptoms_mouth_sores": ("I have mouth sores.", "I have no mouth sores."),
        "other_symptoms_shortness_of_breath": (
            "I am short of breath.",
            "I am not short of breath.",
        ),
    },
}
_DURATIONS = {
    "ONE_DAY": "for one day",
    "LESS_THAN_ONE_WEEK": "for less than a week",
    "ONE_TO_FOUR_WEEKS": "for one to four weeks",
    "ONE_TO_THREE_MONTHS": "for one to three months",
    "THREE_TO_TWELVE_MONTHS": "for three to twelve months",
    "MORE_THAN_ONE_YEAR": "for more than a year",
    "MORE_THAN_FIVE_YEARS": "for more than five years",
    "SINCE_CHILDHOOD": "since childhood",
    "UNKNOWN": "",
}
_AGES = {
    "AGE_18_TO_29": "18 to 29",
    **{f"AGE_{age}_TO_{age + 9}": f"{age} to {age + 9}" for age in range(30, 80, 10)},
    "AGE_80_OR_ABOVE": "80 or more",
    "AGE_UNKNOWN": "",
}
_SEXES = {"FEMALE": "female", "MALE": "male", "OTHER_OR_UNSPECIFIED": ""}
_SKIN_TYPES = {**{f"FST{n}": str(n) for n in range(1, 7)}, "NONE_IDENTIFIED": ""}
_COLUMNS = (
    *("case_id", "age_group", "sex_at_birth", "fitzpatrick_skin_type", "condition_duration"),
    *(*_PHOTOS, *_BODY_PARTS, *_TEXTURES, *_SYMPTOMS),
    *(column for boxes in _SYMPTOMS.values() for column in boxes),
)
_RESAVED = "Download the table again, or import case_id into the spreadsheet as text"


def _tables(path: Path) -> tuple[Path, ...]:
    if path.is_dir():
        folders = [path, path / "dataset"]
    elif path.stem.lower() in {CASES, LABELS}:
        folders = [path.parent]
    else:
        return ()
    found = {
        stem: [path] * (path.stem.lower() == stem and path.is_file())
        + [table for folder in folders for table in tables_named(folder, stem)]
        for stem in (CASES, LABELS)
    }
    if all(found.values()):
        return found[CASES][0], found[LABELS][0]
    for table in (*found[CASES], *found[LABELS]):
        # A store in our own columns may have this name too.
        columns = next(read_table(table, {}, ()), Row("", {})).cells
        if columns.keys() & {_PHOTOS[0], _WEIGHTS}:
            lacking = LABELS if found[CASES] else CASES
            raise InputError(f"SCIN has two tables; put {lacking}.csv beside {table}")
    return ()


def published_labels(table: Path) -> dict[str, dict[str, float]]:
    """Each case's names, as published, with their weights. Empty if it has no label."""
    rows = _rows(table, ("case_id", _WEIGHTS))
    return dict(each_row(table, rows, lambda row: (row.text("case_id"), _weights(row))))


def _diagnoses(tables: Sequence[Path]) -> DiagnosisList:
    return _list_of(tables[1], published_labels(tables[1]).values())


def _list_of(table: Path, labels: Iterable[Iterable[str]]) -> DiagnosisList:
    if not (names := frozenset(name for each in labels for name in each)):
        raise InvalidFileError(table, [f"no case has a label in {_WEIGHTS}"])
    return diagnosis_list(names)


def _entries(tables: Sequence[Path]) -> list[Entry]:
    cases, labels = tables
    rows, published = _rows(cases, _COLUMNS), published_labels(labels)
    listed = _list_of(labels, published.values())

    def entry(row: Row) -> Entry:
        if (given := published.get(row.text("case_id"))) is None:
            raise InputError(f"{labels.name} has no row for the case {row.text('case_id')}")
        weights: dict[str, float] = {}
        for name, weight in given.items():  # two spellings of a name are one label
            label = listed.label(name) or name
            weights[label] = min(round(weights.get(label, 0) + weight, 6), 1)
        return _entry(row, dict(sorted(weights.items(), key=lambda each: -each[1])))

    return _with_patients(each_row(cases, rows, entry))


def _rows(table: Path, columns: Sequence[str]) -> list[Row]:
    """A table's rows, once their ids are known to be whole."""
    rows = [
        Row(row.place, {**row.cells, "case_id": re.sub(r"[.,]0+$", "", row.text("case_id"))})
        for row in read_table(table, {}, columns, of_cases=True)
    ]
    ids = [row.text("case_id") for row in rows]
    digits = [each.lstrip("-") for each in ids if re.fullmatch(r"-?\d{18,19}", each)]
    rounded = [each for each in digits if not each[SPREADSHEET_DIGITS:].strip("0")]
    numbers = [each for each in ids if re.fullmatch(r"-?\d[.,]?\d*[eE]\+?\d+", each)]
    if numbers or 2 * len(rounded) > len(digits):
        damage = (
            f"a spreadsheet took the ids for numbers and rounded them to {SPREADSHEET_DIGITS} "
            f"digits or fewer, as in {(numbers or rounded)[0]}"
        )
        raise InvalidFileError(table, [f"{table.name}: {damage}. {_RESAVED}"])
    places: dict[str, str] = {}

    def checked(row: Row) -> Row:
        if not re.fullmatch(r"-?\d{1,19}", case_id := row.text("case_id")):
            raise InputError(f"case_id is '{case_id[:40]}', not a whole number. {_RESAVED}")
        if (first := places.setdefault(case_id, row.place)) != row.place:
            raise InputError(f"the id {case_id} is already used in {first}")
        return row

    return each_row(table, rows, checked)


def _weights(row: Row) -> dict[str, float]:
    text = row.checked_text(_WEIGHTS, 2000)
    try:
        found = ast.literal_eval(text or "{}")
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        found = None
    if not isinstance(found, dict) or not all(
        isinstance(name, str) and name.strip() and type(weight) in {int, float} and 0 < weight <= 1
        for name, weight in found.items()
    ):
        raise InputError(f"{_WEIGHTS} is {text[:60]!r}, not of the form {{'Eczema': 0.6, ...}}")
    return found


def _entry(row: Row, weights: Mapping[str, float]) -> Entry:
    age, sex = coded(row, "age_group", _AGES), coded(row, "sex_at_birth", _SEXES)
    parts = [part for column, part in _BODY_PARTS.items() if _ticked(row, column)]
    where = " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
    duration = coded(row, "condition_duration", _DURATIONS)
    facts = [f"I have had it {duration}."] * bool(duration)
    facts += [said for column, said in _TEXTURES.items() if _ticked(row, column)]
    for none_of_them, boxes in _SYMPTOMS.items():
        ticked = [yes for column, (yes, _) in boxes.items() if _ticked(row, column)]
        facts += ticked or [no for _, no in boxes.values() if _ticked(row, none_of_them)]
    profile = [f"I am {age} years old."] * bool(age) + [f"I was born {sex}."] * bool(sex)
    return Entry(
        row.place,
        row.text("case_id"),
        row.text("case_id"),
        f"I have a skin problem on {where}." if where else "I have a skin problem.",
        facts,
        list(filter(None, map(row.text, _PHOTOS))),
        list(weights),
        {
            "age": age,
            "sex": sex,
            "skin_type": coded(row, "fitzpatrick_skin_type", _SKIN_TYPES),
            # The person's own guess, which may name the label, so no model is told it.
            "related_category": keyword(row.text("related_category")).replace("_", " "),
        },
        weights=list(weights.values()),
        profile=" ".join(profile),
    )


def _ticked(row: Row, column: str) -> bool:
    if (text := row.text(column)) and (said := yes_or_no(text)) is None:
        raise InputError(f"{column} is '{text[:40]}', not YES or blank")
    return bool(text and said)


def _with_patients(entries: Sequence[Entry]) -> list[Entry]:
    """SCIN names no patients, but cases that share a photo are one person's."""
    cases: dict[str, list[str]] = {}
    for entry in entries:
        for photo in entry.photos:
            cases.setdefault(photo, []).append(entry.id)
    linked: dict[str, set[str]] = {}
    for ids in cases.values():
        group = {other for each in ids for other in linked.get(each, {each})}
        linked |= dict.fromkeys(group, group)
    return [replace(entry, patient=min(linked.get(entry.id, {entry.id}))) for entry in entries]


SCIN = DataSet("SCIN", _tables, _entries, _diagnoses, "dataset/images/", open_ended=True)
