"""Scenarios: a referral in five sections, which a chatbot reads whole."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from mmbench.cases.case import Case
from mmbench.cases.medical_record import MedicalRecord
from mmbench.errors import InputError
from mmbench.tables.headers import header_key
from mmbench.tables.list_cells import parse_list
from mmbench.tables.read import Row

HEADINGS = {
    "background": "Basic demographics & Underlying medical conditions",
    "admission": "Current admission",
    "examination": "Physical examination findings",
    "investigations": "Investigation results",
    "treatments": "Antimicrobials & Treatments",
}
_OTHER_NAMES = {
    "examination": ("examinations", "physical_examination"),
    "investigations": ("investigation",),
    "treatments": ("treatment",),
}
SECTION_COLUMNS = {
    name: (
        header_key(heading),
        header_key(heading.replace("&", "and")),
        *_OTHER_NAMES.get(name, ()),
    )
    for name, heading in HEADINGS.items()
}
EMPTY_SECTION = "Not recorded."
MAX_SECTION = 50_000


def names_sections(headers: Collection[str]) -> bool:
    """Whether these are a scenario's headers. Two suffice, so that the error names the rest."""
    found = (any(each in headers for each in (name, *SECTION_COLUMNS[name])) for name in HEADINGS)
    return sum(found) >= 2


def sections_of(row: Row) -> dict[str, str]:
    if row.text("image"):
        raise InputError("a scenario has no photo; describe it in the examination")
    sections = {name: _section(row, name) for name in HEADINGS}
    if not any(sections.values()):
        raise InputError("all five sections are empty")
    return sections


def _section(row: Row, name: str) -> str:
    if isinstance(value := row.cells[name], list):
        row = Row(row.place, {name: "\n".join(parse_list(value) or ())})
    text = row.checked_text(name, MAX_SECTION)
    return re.sub(r"\r\n?", "\n", text).replace("\xa0", " ")


def with_sections(case: Case, sections: Mapping[str, str]) -> Case:
    whole = (f"{HEADINGS[name]}:\n{text or EMPTY_SECTION}" for name, text in sections.items())
    return replace(
        case, basic_complaint="\n\n".join(whole), record=MedicalRecord(sections=sections)
    )
