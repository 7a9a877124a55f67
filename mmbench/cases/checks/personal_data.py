"""Text that is likely to identify a patient, a clinician or a hospital. Rules for English."""

import re
from collections.abc import Iterator

_GAP = r"[^\S\n]+"
_NAME = r"[A-ZÀ-Þ][\w'\u2019-]*"
_NAMES = rf"{_NAME}(?:{_GAP}{_NAME}){{0,3}}"
_THEN = r"[^\S\n]*(?:[:#.=]|is\b|of\b|on\b)?[^\S\n]*"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_DATE = (
    rf"\d{{1,4}}[-/.]\d{{1,2}}[-/.]\d{{1,4}}|{_DAY}[ -](?:of )?{_MONTH}[ ,-]+\d{{2,4}}"
    rf"|{_MONTH} {_DAY},? \d{{4}}"
)
# Words that are capitalised before "Hospital" only as they open a sentence.
_NO_NAME = r"(?!(?:The|An?|In|At|To|From|No|On|Day|Previous|Recent|Prior|Outside|Local)\b)"

# Where two match the same text, the earlier one names it.
_RULES = {
    "e-mail address": r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)*\.[A-Za-z]{2,}",
    "date of birth": rf"(?i:\b(?:d\.?o\.?b\b\.?|date of birth|birth ?date|born){_THEN}(?:{_DATE}))",
    "record or ID number": (
        r"(?i:\b(?:MRN|HKID|SSN|NHS|HN|ID|passport|(?:record|hospital|patient|case|chart|account)"
        rf"(?= ?(?:no\b|number|#)))(?: ?(?:no\b\.?|number|#))?{_THEN}"
        r"[a-z]{0,4}-?\d(?:[ -]?\d){4,}\w*)(?:\([\dA]\))?"
        r"|\b[A-Z]{1,2}\d{6} ?\([\dA]\)|\b\d{3}-\d\d-\d{4}\b|\b[A-Z]{1,3}-?\d{6,}[A-Z]?\b"
    ),
    "phone number": (
        r"(?i:\b(?:tel(?:ephone)?|phone|mobile|fax|pager|call|contact)(?: no\b\.?| number)?"
        rf"{_THEN})\+?\(?\d(?:[ ().-]{{0,2}}\d){{6,}}"
        r"|(?<![\w+])\+\d{1,3}(?:[ ()-]{0,2}\d){7,}"
        r"|(?:\(\d{3}\) ?|\b\d{3}[-.])\d{3}[-.]\d{4}\b|\(\d{3}\) ?\d{4} ?\d{4}\b"
        r"|\b0\d{2,4} \d{3,4} ?\d{3,4}\b"
    ),
    "long number": r"(?<![\d.,])\b\d{8,}\b(?![^\S\n]*(?i:copies|iu|cfu|units|/))",
    "address": (
        rf"\b\d{{1,5}}[A-Za-z]?,?{_GAP}{_NAMES}{_GAP}"
        r"(?:Road|Rd|Street|St|Avenue|Ave|Lane|Drive|Boulevard|Terrace|Crescent|Court|Way)\b"
        r"|\b(?:Flat|Apartment|Apt\.?) (?:\d+[A-Z]?\b|[A-Z],)|\bP\.?O\.? Box \d+"
    ),
    "hospital's name": (
        rf"\b{_NO_NAME}(?:St\.? )?{_NAMES}{_GAP}"
        r"(?:Hospital|Infirmary|Clinic|Hospice|(?:Medical|Health) Cent(?:re|er))\b(?!-)"
        rf"|\bHospital{_GAP}of{_GAP}{_NAMES}"
    ),
    "name": (
        rf"\b(?:Mrs?|Ms|Mx|Miss|Madam|Mdm|Dr|Doctor|Prof|Professor)(?:\.[^\S\n]*|{_GAP}){_NAMES}"
        rf"|\b(?i:name)[^\S\n]*:[^\S\n]*{_NAMES}"
    ),
}
_PATTERNS = {kind: re.compile(rule) for kind, rule in _RULES.items()}


def identifiers_in(text: str) -> Iterator[tuple[str, str]]:
    """The kind and the text of each likely identifier."""
    taken: list[tuple[int, int]] = []
    for kind, pattern in _PATTERNS.items():
        for found in pattern.finditer(text):
            if not any(start <= found.start() and found.end() <= end for start, end in taken):
                taken.append(found.span())
                yield kind, found[0]
