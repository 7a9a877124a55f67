"""Reading a text as the terms of `terms.toml`, so that synonyms compare equal."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from mmbench.files import read_text

UNKNOWN = "unknown"
NAMED = ("test", "bedside")
PLACES = ("site", "specimen")
SPECIFIC = (*NAMED, *PLACES, "method", "manoeuvre", UNKNOWN)
Names = frozenset[str]
_HAN = "\u4e00-\u9fff"
_TOKEN = re.compile(rf"[{_HAN}]|[^\W_{_HAN}]+")
_HAN_TOKEN = re.compile(f"[{_HAN}]")


@dataclass(frozen=True)
class Term:
    """A word or phrase of a text, by its standard name. `start` and `end` are its place."""

    name: str
    kind: str
    start: int
    end: int


@dataclass(frozen=True)
class _Vocabulary:
    meanings: dict[tuple[str, ...], list[str]]
    kinds: dict[str, str]
    wholes: dict[str, list[str]]
    longest: int


@cache
def _file() -> dict[str, Any]:
    return tomllib.loads(read_text(Path(__file__).with_suffix(".toml")))


@cache
def pattern(name: str) -> re.Pattern[str]:
    return re.compile(_file()["patterns"][name], re.IGNORECASE)


def set_reply(language: str, name: str) -> str:
    return str(_file()["replies"][language][name])


@cache
def _vocabulary() -> _Vocabulary:
    meanings, kinds, wholes = {}, {}, {}
    for kind, lines in _file().items():
        for line in lines if isinstance(lines, list) else ():
            spelled, _, after = line.partition(" > ")
            spellings, others = spelled.split("|"), after.split("|") if after else []
            if kind != "phrase":
                kinds[spellings[0]], wholes[spellings[0]] = kind, others
            for spelling in spellings:
                key = tuple(map(_stem, _TOKEN.findall(spelling)))
                meanings[key] = others if kind == "phrase" else spellings[:1]
    return _Vocabulary(meanings, kinds, wholes, max(map(len, meanings)))


def _stem(word: str) -> str:
    word = unicodedata.normalize("NFKC", word).casefold()
    if len(word) > 4 and word.endswith("ies"):
        return f"{word[:-3]}y"
    plural = len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us", "is"))
    return word[:-1] if plural else word


@lru_cache(4096)
def terms_in(text: str) -> tuple[Term, ...]:
    """Split a text into its longest terms. Other words, or runs of Chinese, are `UNKNOWN`."""
    terms: list[Term] = []
    for term in _longest_matches(text):
        last = terms[-1] if terms else None
        if last and last.end == term.start and _is_unknown_han(last) and _is_unknown_han(term):
            terms[-1] = Term(last.name + term.name, UNKNOWN, last.start, term.end)
        else:
            terms.append(term)
    return tuple(terms)


def _is_unknown_han(term: Term) -> bool:
    return term.kind == UNKNOWN and bool(_HAN_TOKEN.match(term.name))


def _longest_matches(text: str) -> Iterator[Term]:
    known = _vocabulary()
    tokens = list(_TOKEN.finditer(text))
    stems = tuple(_stem(token[0]) for token in tokens)
    at = 0
    while at < len(tokens):
        lengths = range(min(known.longest, len(tokens) - at), 0, -1)
        length = next((n for n in lengths if stems[at : at + n] in known.meanings), 0)
        start, end = tokens[at].start(), tokens[at + max(length, 1) - 1].end()
        if length:
            for name in known.meanings[stems[at : at + length]]:
                yield Term(name, known.kinds[name], start, end)
        elif not stems[at].isdigit():
            yield Term(stems[at], UNKNOWN, start, end)
        at += max(length, 1)


def names_of(terms: Iterable[Term], *kinds: str) -> Names:
    return frozenset(term.name for term in terms if term.kind in kinds)


def of_kind(names: Iterable[str], *kinds: str) -> Names:
    return frozenset(name for name in names if _vocabulary().kinds.get(name) in kinds)


def with_wholes(names: Iterable[str]) -> Names:
    """The terms and all that they are part of: sodium, electrolytes, the metabolic panels."""
    found = set(names)
    for name in tuple(found):
        found |= with_wholes(_vocabulary().wholes.get(name, ()))
    return frozenset(found)
