"""Spelling out the abbreviations in scenarios, from the user's own table."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from mmbench.cases.case import Case
from mmbench.cases.formats.scenarios import with_sections
from mmbench.cases.store import CaseStore
from mmbench.errors import InputError, InvalidFileError
from mmbench.tables.read import read_table

COLUMNS = {
    "short": ("abbreviation", "short_form"),
    "long": ("expansion", "meaning", "long_form", "full_term"),
}
MAX_ROWS = 10_000  # they make one pattern
_LETTER = r"[^\W\u3400-\u9fff]"  # Chinese sets no space beside a Latin word
_DASH = r"[-\u2010-\u2013\u2212]"
# A slash or a hyphen joins a token: the L of "mmol/L" and the T of "T-cell" are not whole ones.
_START = rf"(?<!{_LETTER})(?<!{_LETTER}/)(?<!{_LETTER}{_DASH})"
_END = rf"(?!(?:/|{_DASH})?{_LETTER})"


def load_abbreviations(path: Path | None) -> dict[str, str]:
    if path is None:
        return {}
    table: dict[str, str] = {}
    problems = []
    for row in read_table(path, COLUMNS, tuple(COLUMNS), max_rows=MAX_ROWS):
        short, long = _plain(row.text("short")), " ".join(row.text("long").split())
        if not short or not long:
            problems.append(f"{row.place}: it needs both a short and a long form")
        elif table.setdefault(short, long) != long:
            problems.append(f"{row.place}: '{short}' already stands for '{table[short]}'")
    if problems or not table:
        raise InvalidFileError(path, problems or ["it holds no abbreviation"])
    return table


def _plain(short: str) -> str:
    return re.sub(_DASH, "-", " ".join(short.split()))


def expand(text: str, table: Mapping[str, str]) -> str:
    """Spell out abbreviations in one pass, the longest first. Letter case counts."""
    forms = (
        "".join({" ": r"[^\S\n]+", "-": _DASH}.get(char) or re.escape(char) for char in short)
        for short in sorted(table, key=len, reverse=True)
    )
    return re.sub(f"{_START}(?:{'|'.join(forms)}){_END}", lambda m: table[_plain(m[0])], text)


def expand_store(store: CaseStore, table: Mapping[str, str]) -> CaseStore:
    def spelled_out(case: Case) -> Case:
        if not case.sections:
            raise InputError(f"--abbreviations is for scenarios, and {store.source} holds none")
        return with_sections(case, {n: expand(text, table) for n, text in case.sections.items()})

    return replace(store, cases=tuple(map(spelled_out, store.cases))) if table else store
