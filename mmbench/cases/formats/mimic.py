"""MIMIC-Patient's admissions. The layout is inferred: no real file was seen."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from mmbench.cases.formats.common import Converted, facts_of, object_at, object_or_empty
from mmbench.cases.formats.outlines import Entry, Path, examinations_of, flat, label
from mmbench.cases.formats.record_columns import ICD9
from mmbench.errors import InputError

# A section that matches none of these is withheld, for it may be a discharge diagnosis.
_GIVES_AWAY = re.compile(r"diagnos|discharge|hospital course|assessment|admission info")
_HISTORY = re.compile(
    r"demographics|complaint|history|hpi|allerg|review of systems|medications? on admission"
)
_TREATMENT = re.compile(r"prescription|procedure|medication")
_DATED = re.compile(r"\d{4}-\d\d-\d\d")
_ADMITTED_FOR = re.compile(r"(?i)admi(?:tting|ssion) diagnosis:.*")  # heads radiology reports
_RESULTS = re.compile(r"exam|\blab|chart|ecg|ekg|echo|radiolog|imaging|micro|respirat|vital|result")


def convert(record: Mapping[str, Any]) -> Converted:
    patient = object_at(record, "Patient")
    by_name = {label(key).casefold(): value for key, value in patient.items()}
    demographics = object_or_empty(patient, "Demographics")
    person = {key.casefold(): flat(value) for key, value in demographics.items()}
    sex = {"m": "male", "f": "female"}.get(person.get("gender", person.get("sex", "")).lower()[:1])
    age = f"{person['age']}-year-old" if person.get("age") else ""
    complaint = flat(by_name.get("chief complaint"))
    facts: list[str] = []
    entries: list[Entry] = []
    treatment, unread = {}, []
    for key, value in patient.items():
        name = label(key).casefold()
        if _GIVES_AWAY.search(name):
            continue
        if _HISTORY.search(name):
            facts += facts_of(label(key), _without_answers(value))
        elif _TREATMENT.search(name):
            treatment[key] = value
        elif _RESULTS.search(name) or (not isinstance(value, str) and _DATED.search(flat(value))):
            entries += _results(_without_answers(value), (label(key),))
        else:
            unread.append(key)
    diagnoses = list(_diagnoses(patient.get("Diagnoses")))
    who = " ".join(filter(None, [age, sex])) or "A patient"
    cells = {
        "basic_complaint": f"{who}: {complaint or 'admitted to hospital'}",
        "additional_complaints": facts,
        "diagnosis": [name for _, name in diagnoses],
        "codes": [code for code, _ in diagnoses],
        "examinations": list(map(vars, examinations_of(entries, "Results"))),
        "treatment": flat(treatment),
        "sex": sex,
    }
    warnings = {"section_withheld": ", ".join(unread)} if unread else {}
    if not complaint:
        warnings["no_complaint"] = "it opens with age and sex alone"
    return Converted(cells, warnings)


def _without_answers(value: object) -> object:
    if isinstance(value, dict):
        kept = (key for key in value if not re.search("(?i)diagnos[ie]s|^discharge", key))
        return {key: _without_answers(value[key]) for key in kept}
    if isinstance(value, list):
        return list(map(_without_answers, value))
    return _ADMITTED_FOR.sub("", value) if isinstance(value, str) else value


def _results(value: object, path: Path) -> Iterator[Entry]:
    """An entry for each result of each test."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _results(item, (*path, label(key)))
    elif isinstance(value, list):
        yield from ((path, flat(item)) for item in value)
    else:
        yield path, flat(value)


def _diagnoses(value: object) -> Iterator[tuple[str, str]]:
    """Each code with its longest title, from lists, objects or an object keyed by code."""
    items = list(map(list, value.items())) if isinstance(value, dict) else value
    if not isinstance(items, list) or not items:
        raise InputError("'Diagnoses' must list ICD-9 codes with their titles")
    for item in items:
        values = list(item.values()) if isinstance(item, dict) else item
        values = values if isinstance(values, list) else [values]
        texts = [each for each in values if isinstance(each, str)]
        codes = [text for text in texts if ICD9.fullmatch(text.strip())]
        if len(codes) != 1:
            raise InputError(
                f"the diagnosis '{flat(item)[:80]}' must hold one ICD-9 code, as text in quotes"
            )
        yield codes[0], max((t for t in texts if t not in codes), key=len, default=codes[0])
