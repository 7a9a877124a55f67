"""Cutting titles and names into comparable words, and reading doctors' shorthand."""

import re
import tomllib
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

WORDING = Path(__file__).with_name("icd_wording.toml")

OPTIONAL = 0.1  # the weight of a title's words in brackets, or after "without"
QUALIFIER = 0.3

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(rf"[{_UNSPACED}]+|\d+(?:st|nd|rd|th)\b|\d\d+|[^\W_{_UNSPACED}]+|[()\[\],;]")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]").match
_SHORTHAND = {
    **dict.fromkeys(["w/o", "wo"], "without"),
    **dict.fromkeys(["nos", "not otherwise specified"], "unspecified"),
    **dict.fromkeys(["nec", "not elsewhere classified", "not elsewhere classifiable"], "other"),
    "classified elsewhere": "other",
    "w": "with",
    "d/t": "due to",
    "s/p": "status post",
    "h/o": "history of",
}
_SHORT = re.compile(rf"\b(?:{'|'.join(_SHORTHAND)})\b")
# Apostrophes, accents, the hyphen after a prefix and the comma in a number.
_UNWRITTEN = re.compile(
    r"['\u2019]s\b|['\u2019\u0300-\u036f]|,(?<=\d,)(?=\d{3})"
    r"|-(?:(?<=\b(?:non|pre)-)|(?<=\b(?:post|anti)-)|(?<=\bre-)|(?<=\bn-))"
)
_DENIALS = frozenset({"without", "no", "not", "except", "excluding"})
_NUMERALS = {"i": "1", "ii": "2", "iii": "3", "iv": "4"}


class Word(NamedTuple):
    text: str
    weight: float
    denied: bool


class TitleTerm(NamedTuple):
    """A word or phrase of a name, with the other things that it may stand for."""

    words: tuple[str, ...]
    meanings: tuple[tuple[str, ...], ...]
    weight: float
    denied: bool


class Wording(NamedTuple):
    ignored: frozenset[str]
    qualifiers: frozenset[str]
    vague: frozenset[str]
    lettered: frozenset[str]
    named: frozenset[str]
    narrowing: frozenset[str]
    capitals: frozenset[str]
    meanings: dict[str, list[str]]


@cache
def wording() -> Wording:
    data = tomllib.loads(WORDING.read_text("utf-8"))
    meanings: dict[str, list[str]] = {}
    for line in data["abbreviations"].strip().splitlines():
        for item in line.split(";"):
            short, full = item.split("=")
            meanings.setdefault(short.strip(), []).extend(full.split("|"))
    for group in re.split(r"[;\n]", data["synonyms"].strip()):
        same = [phrase.strip() for phrase in group.split("=")]
        for phrase in same:
            meanings.setdefault(phrase, []).extend(other for other in same if other != phrase)
    lists = {key: frozenset(map(_plain, data[key].split())) for key in Wording._fields[:-2]}
    return Wording(**lists, capitals=frozenset(data["capitals"].split()), meanings=meanings)


@lru_cache(maxsize=50_000)
def _plain(word: str) -> str:
    """One form for singular and plural, and for British and American spelling."""
    if len(word) > 4:
        word = re.sub(r"[ao]e(?=[a-z]{2})|(?<=rrh)oe", "e", word)
        word = re.sub(r"ies$", "y", word).replace("tumour", "tumor")
    if len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us", "is")):
        return word[:-1]
    return _NUMERALS.get(word, word)


def words_of(text: str) -> list[Word]:
    """A text's weighted words. In Chinese and Japanese each character and pair is a word."""
    ignored, qualifiers, _, lettered, *_ = wording()
    text = unicodedata.normalize("NFKD", text).casefold()
    text = _SHORT.sub(lambda found: _SHORTHAND[found[0]], _UNWRITTEN.sub("", text))
    words, bracketed, denied = [], False, False
    for before, token in pairwise(["", *_TOKEN.findall(text)]):
        if token in "()[]":
            bracketed = token in "(["
        elif token in (",", ";", "with"):
            denied = False
        elif token in _DENIALS:
            denied = True
        elif not token.isascii() and _IS_UNSPACED(token):
            pairs = [token[at : at + 2] for at in range(len(token) - 1)]
            weight = QUALIFIER if bracketed else 1
            words += [Word(piece, weight, False) for piece in (*token, *pairs)]
        elif (word := _plain(token)) not in ignored or (word == "a" and _plain(before) in lettered):
            weight = OPTIONAL if bracketed or denied else QUALIFIER if word in qualifiers else 1
            words.append(Word(word, weight, denied))
    return words


def labels_of(words: list[Word]) -> Iterator[tuple[str, str]]:
    """The letters and numerals that say which one is meant: ("hepatitis", "a"), ("type", "2")."""
    lettered = wording().lettered
    for head, label in pairwise(words):
        if len(label.text) == 1 and head.text in lettered and not label.denied:
            yield head.text, label.text


def _texts(phrase: str) -> tuple[str, ...]:
    return tuple(word.text for word in words_of(phrase))


@cache
def _meanings() -> dict[tuple[str, ...], tuple[tuple[str, ...], ...]]:
    meanings: dict[tuple[str, ...], tuple[tuple[str, ...], ...]] = {}
    for phrase, others in wording().meanings.items():
        key = _texts(phrase)
        meanings[key] = (*meanings.get(key, ()), *filter(None, map(_texts, others)))
    return meanings


def terms_of(name: str) -> Iterator[TitleTerm]:
    words, meanings, at = words_of(name), _meanings(), 0
    texts = tuple(word.text for word in words)
    while at < len(words):
        phrases = (texts[at : at + length] for length in (4, 3, 2))
        phrase = next((phrase for phrase in phrases if phrase in meanings), texts[at : at + 1])
        weight = max(QUALIFIER, *(word.weight for word in words[at : at + len(phrase)]))
        yield TitleTerm(phrase, meanings.get(phrase, ()), weight, words[at].denied)
        at += len(phrase)


def is_vague(name: str) -> bool:
    """Whether no word of it could name a disease, as in "further tests are needed"."""
    _, qualifiers, vague, *_ = wording()
    return all(word.text in vague or word.text in qualifiers for word in words_of(name))
