"""Splitting a patient's complaints into separate facts."""

import re

from mmbench.errors import InputError
from mmbench.tables.list_cells import parse_list
from mmbench.tables.read import cell_text

_CLOSERS = "\"')\\]*\u201d\u2019\u00bb\u300d\u300f\uff09"
_CJK_MARKS = "\u3002\uff01\uff1f\uff61"
_END = re.compile(
    rf"(?<![.!?])[.!?]++[{_CLOSERS}]*+(?=\s|$|[\u4e00-\u9fff])"
    rf"|(?<![.!?])[!?]++(?=[^\W\d_])"
    rf"|[{_CJK_MARKS}]++[{_CLOSERS}]*+"
)
_NEVER_LAST = re.compile(r"\b(?:(?i:e\.g|i\.e|vs|cf|approx|incl|esp|dr|mrs?|prof)|Ms|St)\.$")
# These end a sentence only when a capital follows: "2 cm. wide", "etc. and", "S. aureus".
_SELDOM_LAST = re.compile(r"(?i)(?:\b(?:[a-z]|etc|yrs?|hrs?|mins?|wks?|ca)|[cm]m|mg|ml|\.)\.$")
_INLINE_BULLET = re.compile(r"(?<=[.!?])\s+(?=[-*] )|(?=\u2022)")
_MARKER = re.compile(
    r"(?:(?:[-*+\u2013\u2014]\s|-(?=[^\W\d_])|[\u2022\u00b7\u25aa\u25cf\u25e6]"
    r"|\(?\d{1,2}[.)]\s|\d{1,2}(?:[.)](?=[A-Z\u4e00-\u9fff])|\u3001))\s*)+"
)


def sentences(text: str) -> list[str]:
    """Split text at line breaks and at end marks, which stay with their sentence."""
    found = []
    for line in text.splitlines():
        start = 0
        for end in _END.finditer(line):
            before = line[max(start, end.end() - 12) : end.end()]
            after = line[end.end() : end.end() + 12].lstrip()[:1]
            numbering = start == 0 and re.fullmatch(r"\s*\d{1,2}\.", before) and end.end() < 12
            goes_on = _SELDOM_LAST.search(before) and not after.isupper()
            if not (numbering or goes_on or _NEVER_LAST.search(before)):
                found.append(line[start : end.end()])
                start = end.end()
        found.append(line[start:])
    return [sentence.strip() for sentence in found if sentence.strip()]


def split_complaints(value: object) -> tuple[str, ...]:
    """One complaint for each list item, bullet or numbered line, or sentence of prose."""
    items = parse_list(value)
    if items is not None:
        parts = [line for item in items for line in item.splitlines()]
    elif isinstance(value, dict | bytes):
        raise InputError("complaints must be text or a list of texts")
    else:
        parts = _parts(cell_text(value))
    plain = (_strip_bullet(" ".join(part.split())) for part in parts)
    return tuple(part for part in plain if any(map(str.isalnum, part)))


def _strip_bullet(line: str) -> str:
    return line[marker.end() :] if (marker := _MARKER.match(line)) else line


def _parts(text: str) -> list[str]:
    parts: list[str] = []
    in_bullet = False
    lines = text.splitlines()
    for line in _split_inline_list(text) if len(lines) == 1 else lines:
        if _MARKER.match(line.strip()):
            parts.append(line)
            in_bullet = True
        elif in_bullet and line.strip() and (line[0].isspace() or line[0].islower()):
            parts[-1] += f" {line}"  # a long bullet was wrapped
        else:
            parts += sentences(line)
            in_bullet = False
    return parts


def _split_inline_list(line: str) -> list[str]:
    """Split bullets or numbered items that have lost their line breaks."""
    if not re.match(r"1[.)]\s", line):
        return _INLINE_BULLET.split(line) if _MARKER.match(line) else [line]
    items = [line]
    while len(halves := re.split(rf"\s(?={len(items) + 1}[.)]\s)", items[-1], maxsplit=1)) == 2:
        items[-1:] = halves
    return items
