"""MediQ's multiple-choice cases."""

import re
from collections.abc import Mapping
from typing import Any

from mmbench.cases.complaints import sentences
from mmbench.cases.formats.common import Converted, object_at, text_of
from mmbench.cases.formats.outlines import flat
from mmbench.errors import InputError
from mmbench.tables.list_cells import parse_list

_NO_CONTEXT = "I have a medical question, and no symptoms or history to tell."


def convert(record: Mapping[str, Any]) -> Converted:
    options = {key: _option(text) for key, text in object_at(record, "options").items()}
    if (letter := text_of(record, "answer_idx")) not in options:
        raise InputError(f"answer_idx '{letter}' is none of the options {', '.join(options)}")
    context, facts = _texts(record, "context"), _texts(record, "facts")
    patient = object_at(record, "patient") if record.get("patient") else {}
    sex = flat(patient.get("gender")).casefold()
    cells = {
        "id": record.get("id"),
        "basic_complaint": context[0] if context else _NO_CONTEXT,
        "additional_complaints": [re.sub(r"^(?:\d+\.|-)\s+", "", f) for f in facts] or context[1:],
        "diagnosis": [options[letter]],
        "question": text_of(record, "question"),
        "options": options,
        "answer": letter,
        "context": context,
        "specialty": flat(patient.get("gpt_specialty")),
        "sex": sex if sex in {"male", "female"} else None,
    }
    warnings = {}
    written = _option(record.get("answer"))
    if written and written.casefold() != options[letter].casefold():
        is_option = written.casefold() in map(str.casefold, options.values())
        warnings["answer_disagrees" if is_option else "answer_is_no_option"] = (
            f"the text is '{written}', but the letter decides: {letter}, '{options[letter]}'"
        )
    if not context:
        warnings["no_context"] = "the question stands alone"
    elif not facts:
        warnings["no_facts"] = "the patient answers from the context"
    return Converted(cells, warnings)


def _option(value: object) -> str:
    """An option's text, without the line break and quote that MedQA left on some."""
    return " ".join(flat(value).removesuffix('\n"').split())


def _texts(record: Mapping[str, Any], key: str) -> list[str]:
    items = parse_list(record.get(key))
    return sentences(flat(record.get(key))) if items is None else items
