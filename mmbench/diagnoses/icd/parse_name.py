"""What a written name asserts, and which of its parts may be the diagnosis."""

import re
from collections.abc import Iterator

from mmbench.diagnoses.icd.tokenize import is_vague, wording, words_of
from mmbench.diagnoses.split_names import DENIED_LIST

_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_AFTER_HEAD = re.compile(
    r"[,;:]|\. | [-\u2013\u2014] |\b(?:due to|secondary to|caused by|complicated by|associated with"
    r"|related to|in the setting of|with|from|following|after|likely|possibly|versus|vs)\b",
    re.IGNORECASE,
)
_RULE_OUT = r"rul(?:e|ed|ing)[- ]?out|r/o"
_DENIED = re.compile(
    r"^\W*(?:no|not|negative for|without)\s"
    rf"|^[^,;(]*[,(]?\s*\b(?:{_RULE_OUT}|excluded|unlikely)\W*$",
    re.IGNORECASE,
)
_TO_EXCLUDE = re.compile(
    r"\b(?:(?:cannot|can['\u2019]?t|must|need to|needs to|to) )?"
    rf"(?:{_RULE_OUT}|exclude)\b[\s:]+\w[^;)]*",
    re.IGNORECASE,
)


def asserted_in(name: str) -> str:
    """The name without what is only to be ruled out. Empty if it is all denied."""
    if _DENIED.search(name):
        return ""
    kept = _TO_EXCLUDE.sub("", DENIED_LIST.sub("", name))
    return kept if kept == name or not is_vague(kept) else ""


def readings_of(name: str) -> list[tuple[str, float]]:
    """The texts to search for, with weights. A denied name is searched too, to show a title."""
    searched = asserted_in(name) or re.sub(_RULE_OUT, "", name, flags=re.IGNORECASE)
    return [(text, share) for text, share in _parts(searched) if not is_vague(text)]


def not_meant(text: str) -> frozenset[str]:
    """Abbreviations to ignore here, being ordinary words unless alone or in capitals: "all"."""
    if len(words_of(text)) == 1:
        return frozenset()
    return wording().capitals.difference(() if text.isupper() else re.findall(r"\w+", text))


def _parts(name: str) -> Iterator[tuple[str, float]]:
    """The whole name, then the parts that may be the diagnosis, each with a share of its score."""
    yield name, 1.0
    bare = _BRACKETS.sub(" ", name).strip()
    if bare != name:
        yield bare, 0.95
    head = next((part for part in _AFTER_HEAD.split(bare) if not is_vague(part)), bare)
    if head != bare:
        yield head, 0.8
    if gloss := _BRACKETS.search(name):
        yield gloss[1], 0.7
