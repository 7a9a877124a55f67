"""Which diagnoses one written answer gives: where a name ends, and a rival begins."""

import re
from dataclasses import replace
from itertools import pairwise

from mmbench.diagnoses.denials import Part, split
from mmbench.diagnoses.normalize import (
    BLANK,
    HEDGES,
    NAMED,
    VAGUE,
    PhraseIndex,
    fold,
    is_disease,
    is_plain,
    is_qualifier,
    key_of,
    words_of,
)

_NUMBERING = re.compile(r"(?:^|\s)\(?\d\d?[.)]\s")


def answers_in(written: str, index: PhraseIndex) -> tuple[str, ...]:
    """Labels, and cleaned names outside the list."""
    if label := index.label(written):
        return (label,)
    text = fold(written).strip("; ")
    if _NUMBERING.match(text):
        text = _NUMBERING.sub("; ", text)
    names: list[Part] = []
    for part in _share_nouns(split(text, index), index):
        if names and (words := _addition(names[-1], part, index)) is not None:
            name = names[-1]
            # After "rash (eczema", what follows is the answer proper and no longer a gloss.
            if part.words and not index.find(name.words).labels:
                name.bracketed = bool(index.find(name.words + words).labels)
            name.words += words
            name.end = max(name.end, part.end)
        else:
            names.append(replace(part, bracketed=False))
    answers: list[str] = []
    for name in names:
        shown = _cleaned(text[name.start : name.end])
        if labels := index.find(name.words).labels:
            answers += labels
        elif shown and (not _is_blank(shown) or (answers and name.link == "or")):
            # Such a name must not pass for a label.
            answers.append(f"{shown} (unclear)" if index.label(shown) else shown)
    return tuple(answers)


def _share_nouns(parts: list[Part], index: PhraseIndex) -> list[Part]:
    """Complete the first name of "atopic or contact dermatitis"."""
    for part, following in pairwise(parts):
        whole = part.words + following.words[1:]
        if following.link not in ("or", "and") or not part.words or whole == part.words:
            continue
        modifier = all(map(is_plain, part.words)) or key_of(whole) in index.exact
        if modifier and index.find(following.words).labels and not index.find(part.words).labels:
            part.words = whole
    return parts


def _addition(name: Part, part: Part, index: PhraseIndex) -> list[str] | None:
    """The words that `part` adds to `name`, or None if it is a diagnosis of its own."""
    if not part.words:
        return []
    head, own = index.find(name.words), index.find(part.words)
    joined = index.find(name.words + part.words)
    unexplained = [word for word in part.words if word not in joined.explained]
    # "Herpes (zoster)" is one name. "Acne, rosacea" is two, as each is a label.
    continues = key_of(name.words + part.words) in index.exact and not any(
        key_of(words_of(label)) == key_of(part.words) for label in own.labels
    )
    inside = (part.bracketed or part.causal) and not name.bracketed
    if not inside and part.link in ("list", "and", "or"):
        if not head.labels and not head.excluded and all(map(is_plain, name.words)):
            return part.words if part.link != "or" or not name.words else None
        if own.labels or own.excluded:
            return part.words if continues and part.link == "list" else None
        if part.link == "or" and not is_plain(name.words[-1]):
            return part.words if not unexplained and joined.labels == head.labels else None
        fits = all(map(is_qualifier, unexplained)) and (head.labels or part.link == "list")
        return part.words if fits or all(map(is_plain, part.words)) else None

    # A gloss, a cause or a complication: it counts only if it clearly names a diagnosis.
    if not head.labels:
        open_ended = all(
            is_plain(word) or word in VAGUE or (word in joined.explained and not part.causal)
            for word in name.words
        )
        if open_ended and not (joined.excluded and own.labels):
            return part.words
        return None if own.labels else []
    doubted = part.queried or not HEDGES.isdisjoint(part.words)
    rival = part.link == "or" or (doubted and not part.causal)
    hedged = rival or (not part.causal and part.link != "open")
    if own.labels:
        if own.weak and (part.causal or not hedged):
            return []
        narrows = head.weak or continues or set(name.words) < set(part.words)
        return part.words if narrows and part.link != "or" else None
    if hedged and any(map(is_disease, unexplained)):
        return None
    # "Grover disease" and "heat rash" are names, where "an itchy rash" is none.
    is_name = part.words[-1] in NAMED and not all(map(is_plain, part.words[:-1]))
    if rival and (own.excluded or is_name):
        return None
    return [] if part.causal else [word for word in part.words if word not in unexplained]


def _cleaned(text: str) -> str:
    if sum(map(text.count, "([{")) != sum(map(text.count, ")]}")):
        text = " ".join(re.sub(r"[()\[\]{}]", " ", text).split())
    first, _, rest = text.strip(" .,;:?!-").partition(" ")
    return rest if rest and first in HEDGES else f"{first} {rest}".strip()


def _is_blank(text: str) -> bool:
    words = [word for word in words_of(text) if word.isalnum() or not word.isascii()]
    refuses = not words or not BLANK.isdisjoint(words)
    return refuses and all(word in BLANK or is_qualifier(word) for word in words)
