"""The triage vignettes of Semigran et al. (BMJ 2015), as medask-benchmarks has them."""

import re
from collections.abc import Mapping
from typing import Any

from mmbench.cases.complaints import sentences
from mmbench.cases.formats.common import Converted, text_of
from mmbench.errors import InputError

# Where the patient went, and what other doctors advised, would tell the level.
_PLACE = re.compile(
    r"(?<!went) (?:to|at) (?:the|an?|your|his|her) (?:emergency (?:room|department)|ER|ED|office"
    r"|(?:acute care )?clinic|(?:primary (?:care )?)?physician)\b|\bIn the office, "
)
_ADVICE = re.compile(r"\([^()]*\b(?:in study|treat)\b[^()]*\)|\bIn study .*")
_NOTE = re.compile(r"\s*\(.*|(?<=[a-z])\d$")  # in a diagnosis: other names, or a footnote's number


def convert(record: Mapping[str, Any]) -> Converted:
    """Convert one vignette. Its first sentence opens, and the patient knows the others."""
    diagnosis = _NOTE.sub("", " ".join(text_of(record, "correct_diagnosis").split()))
    written = " ".join(text_of(record, "case_description").split())
    text = _ADVICE.sub("", _PLACE.sub("", written))
    text = re.sub(rf"(?i)\bsigns of (?:\w+ )?{re.escape(diagnosis)} with ", "", text)
    # "Mr. A." and the like end no sentence.
    text = re.sub(r"^(Mrs?\.? [A-Z])\.", r"\1", text)
    if not (told := sentences(text)):
        raise InputError("'case_description' describes no patient")
    cells = {
        "id": record["id"],
        "basic_complaint": told[0],
        "additional_complaints": told[1:],
        "diagnosis": [diagnosis],
        "urgency": text_of(record, "urgency_level"),
    }
    return Converted(cells)
