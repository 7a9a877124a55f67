"""The columns that make a row a record case, read and written."""

import re
from dataclasses import asdict
from typing import Any

from mmbench.cases.complaints import sentences
from mmbench.cases.formats.outlines import Entry, examinations_of, nested_entries
from mmbench.cases.medical_record import Examination, Language, MedicalRecord
from mmbench.errors import InputError
from mmbench.files import parse_json
from mmbench.tables.list_cells import parse_list
from mmbench.tables.parse_values import keyword
from mmbench.tables.read import Row, cell_text

RECORD_COLUMNS: dict[str, tuple[str, ...]] = {
    name: () for name in asdict(MedicalRecord()) if name != "sections"
}
RECORD_MARKERS = {"examinations", "options"}  # photo cases may have the others as metadata
MAX_RECORD_TEXT = 10_000_000
ICD9 = re.compile(r"(?:\d{3}|V\d\d)(?:\.?\d{1,2})?|E\d{3}(?:\.?\d)?")


def record_cells(record: MedicalRecord) -> dict[str, Any]:
    # Options are a list, since Parquet would give each row the letters of all the others.
    return {name: getattr(record, name) for name in RECORD_COLUMNS} | {
        "examinations": list(map(asdict, record.examinations)),
        "options": list(record.choices),
        "codes": list(record.codes),
        "context": list(record.context),
    }


def read_record(row: Row) -> MedicalRecord:
    for column in RECORD_COLUMNS:
        if (size := len(row.text(column))) > MAX_RECORD_TEXT:
            raise InputError(f"{column} has {size:,} characters; the limit is {MAX_RECORD_TEXT:,}")
    options, question = _options(row), _text(row, "question")
    answer = keyword(_text(row, "answer")).strip("()").upper()
    if (options or question or answer) and not (len(options) > 1 and question and answer):
        raise InputError("multiple choice needs a question, two or more options and an answer")
    if answer and answer not in options:
        raise InputError(f"the answer '{answer[:40]}' is none of the letters {', '.join(options)}")
    context = parse_list(row.cells.get("context"))
    return MedicalRecord(
        language=_language(row),
        profile=_text(row, "profile"),
        examinations=_examinations(row),
        rationale=_text(row, "rationale"),
        treatment=_text(row, "treatment"),
        codes=_codes(row),
        question=question,
        options=options,
        answer=answer,
        context=tuple(sentences(_text(row, "context")) if context is None else context),
    )


def _text(row: Row, column: str) -> str:
    if isinstance(row.cells.get(column), list | dict | bytes):
        raise InputError(f"{column} must be text")
    return re.sub(r"\r\n?", "\n", row.text(column))


def _language(row: Row) -> Language:
    chinese = re.search(r"[\u4e00-\u9fff]", row.text("basic_complaint"))
    given = keyword(row.text("language")) or ("zh" if chinese else "en")
    if given not in {"en", "english", "zh", "chinese"}:
        raise InputError(f"unknown language '{given[:40]}'; choose from en, zh")
    return "en" if given.startswith("en") else "zh"


def _structure(row: Row, column: str) -> dict[str, Any] | list[Any]:
    """An object or a list. A CSV cell holds either as JSON, or one item a line."""
    value = row.cells.get(column)
    if isinstance(value, dict | list):
        return value
    if (text := _text(row, column)).startswith(("[", "{")):
        parsed: dict[str, Any] | list[Any] = parse_json(text, column)
        return parsed
    return list(filter(str.strip, text.splitlines()))


def _examinations(row: Row) -> tuple[Examination, ...]:
    value = _structure(row, "examinations")
    if isinstance(value, dict):
        return tuple(examinations_of(nested_entries(value), "Examination"))
    entries: list[Entry] = []
    for item in value:
        pair: list[Any] = []
        if isinstance(item, str):
            pair = re.split(r"[:\uff1a]", item, maxsplit=1)
        elif isinstance(item, dict) and item.keys() == {"name", "result"}:
            pair = [item["name"], item["result"]]
        if len(pair) != 2 or not all(map(cell_text, pair)):
            raise InputError(
                f"the examination {cell_text(item)[:60]!r} needs a name and a result, "
                'as "name: result" or {"name": ..., "result": ...}'
            )
        entries += nested_entries(pair[1], (cell_text(pair[0]),))
    return tuple(examinations_of(entries, "Examination"))


def _options(row: Row) -> dict[str, str]:
    value = _structure(row, "options")
    if isinstance(value, dict):
        value = [f"{key}. {cell_text(text)}" for key, text in value.items() if text is not None]
    options: dict[str, str] = {}
    for item in map(cell_text, value):
        if not (found := re.fullmatch(r"(?s)([A-Za-z])[.):]\s+(\S.*)", item)):
            raise InputError(f"the option {item[:60]!r} needs a letter and a text, as in 'A. Gout'")
        if (letter := found[1].upper()) in options:
            raise InputError(f"two options have the letter {letter}")
        options[letter] = found[2]
    return dict(sorted(options.items()))


def _codes(row: Row) -> tuple[str, ...]:
    value = row.cells.get("codes")
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, int | float) and cell_text(item) for item in items):
        raise InputError("codes must be text in quotes: as a number, 038.9 would lose its zero")
    codes = parse_list(value)
    if codes is None:
        codes = re.findall(r"[^;,|\s\u3001]+", keyword(row.text("codes")).upper())
    if wrong := [code[:40] for code in codes if not ICD9.fullmatch(code.upper())]:
        raise InputError(f"not an ICD-9-CM code, such as 038.9 or 0389: {', '.join(wrong)}")
    return tuple(dict.fromkeys(code.upper().replace(".", "") for code in codes))
