"""AgentClinic's MedQA cases."""

import re
from collections.abc import Mapping
from typing import Any

from mmbench.cases.formats.common import Converted, facts_of, object_at, object_or_empty, text_of
from mmbench.cases.formats.outlines import examinations_of, flat, label, nested_entries

_PARTS = {"Patient_Actor", "Physical_Examination_Findings", "Test_Results", "Correct_Diagnosis"}


def convert(record: Mapping[str, Any]) -> Converted:
    """Convert one case, without the doctor's objective, which gives findings away."""
    case = object_at(record, "osce_examination")
    # Without the key itself it is another layout, and the patient would know nothing.
    actor = (object_or_empty if "Patient_Actor" in case else object_at)(case, "Patient_Actor")
    symptoms = _symptoms(actor.get("Symptoms"))
    complaint = flat(symptoms.get("Primary_Symptom"))
    who = flat(actor.get("Demographics"))
    history = {key: value for key, value in actor.items() if key != "Symptoms"}
    entries = [
        *nested_entries(case.get("Physical_Examination_Findings"), ("Physical Examination",)),
        *nested_entries(case.get("Test_Results")),
    ]
    sexes = {"male": r"(?i)\b(?:male|man|boy)\b", "female": r"(?i)\b(?:female|woman|girl)\b"}
    matching = [sex for sex, words in sexes.items() if re.search(words, who)]
    cells = {
        "basic_complaint": ": ".join(filter(None, [who, complaint])) or "A patient",
        "additional_complaints": [
            fact
            for key, value in (history | symptoms).items()
            for fact in facts_of(label(key).capitalize(), value)
        ],
        "diagnosis": [text_of(case, "Correct_Diagnosis")],
        "examinations": list(map(vars, examinations_of(entries, "Test Results"))),
        "sex": matching[0] if len(matching) == 1 else None,
    }
    warnings = {} if complaint else {"no_complaint": "it opens with the demographics alone"}
    if nested := [key for key, value in history.items() if isinstance(value, list | dict)]:
        warnings["history_not_text"] = f"a list or object, read as facts: {', '.join(nested)}"
    if unread := sorted(case.keys() - _PARTS - {"Objective_for_Doctor"}):
        warnings["section_withheld"] = ", ".join(unread)
    return Converted(cells, warnings)


def _symptoms(given: object) -> dict[str, Any]:
    if isinstance(given, dict):
        return given
    items = given if isinstance(given, list) else [given]
    return {"Primary_Symptom": items[:1], "Secondary_Symptoms": items[1:]}
