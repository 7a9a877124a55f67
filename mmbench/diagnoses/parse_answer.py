"""Finding the diagnoses in one written answer: where one name ends and the next begins."""

import re
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

from mmbench.diagnoses.denials import Span, split_spans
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


@lru_cache(maxsize=100_000)
def answers_in(written: str, index: PhraseIndex) -> tuple[str, ...]:
    """The diagnoses that an answer gives: labels, and cleaned names outside the list."""
    if label := index.label(written):
        return (label,)
    text = fold(written).strip("; ")
    if _NUMBERING.match(text):
        text = _NUMBERING.sub("; ", text)
    names: list[Span] = []
    for span in _share_nouns(split_spans(text, index), index):
        if names and (words := _added_words(names[-1], span, index)) is not None:
            name = names[-1]
            # After "rash (eczema", what follows is the answer proper and no longer a gloss.
            if span.words and not index.find(name.words).labels:
                name.bracketed = bool(index.find(name.words + words).labels)
            name.words += words
            name.end = max(name.end, span.end)
        else:
            names.append(replace(span, bracketed=False))
    answers: list[str] = []
    for name in names:
        shown = _clean(text[name.start : name.end])
        if labels := index.find(name.words).labels:
            answers += labels
        elif shown and (not _is_blank(shown) or (answers and name.link == "or")):
            # Such a name must not pass for a label.
            answers.append(f"{shown} (unclear)" if index.label(shown) else shown)
    return tuple(answers)


def _share_nouns(spans: list[Span], index: PhraseIndex) -> list[Span]:
    """Complete the first name of "atopic or contact dermatitis"."""
    for span, following in pairwise(spans):
        whole = span.words + following.words[1:]
        if following.link not in ("or", "and") or not span.words or whole == span.words:
            continue
        modifier = all(map(is_plain, span.words)) or key_of(whole) in index.exact
        if modifier and index.find(following.words).labels and not index.find(span.words).labels:
            span.words = whole
    return spans


def _added_words(name: Span, span: Span, index: PhraseIndex) -> list[str] | None:
    """The words that `span` adds to `name`, or None if it is a diagnosis of its own."""
    if not span.words:
        return []
    head, alone = index.find(name.words), index.find(span.words)
    joined = index.find(name.words + span.words)
    unexplained = [word for word in span.words if word not in joined.explained]
    # "Herpes (zoster)" is one name. "Acne, rosacea" is two, as each is a label.
    continues = key_of(name.words + span.words) in index.exact and not any(
        key_of(words_of(label)) == key_of(span.words) for label in alone.labels
    )
    inside = (span.bracketed or span.causal) and not name.bracketed
    if not inside and span.link in ("list", "and", "or"):
        if not head.labels and not head.excluded and all(map(is_plain, name.words)):
            return span.words if span.link != "or" or not name.words else None
        if alone.labels or alone.excluded:
            return span.words if continues and span.link == "list" else None
        if span.link == "or" and not is_plain(name.words[-1]):
            return span.words if not unexplained and joined.labels == head.labels else None
        fits = all(map(is_qualifier, unexplained)) and (head.labels or span.link == "list")
        return span.words if fits or all(map(is_plain, span.words)) else None

    # A gloss, a cause or a complication: it counts only if it clearly names a diagnosis.
    if not head.labels:
        open_ended = all(
            is_plain(word) or word in VAGUE or (word in joined.explained and not span.causal)
            for word in name.words
        )
        if open_ended and not (joined.excluded and alone.labels):
            return span.words
        return None if alone.labels else []
    doubted = span.queried or not HEDGES.isdisjoint(span.words)
    rival = span.link == "or" or (doubted and not span.causal)
    hedged = rival or (not span.causal and span.link != "open")
    if alone.labels:
        if alone.weak and (span.causal or not hedged):
            return []
        narrows = head.weak or continues or set(name.words) < set(span.words)
        return span.words if narrows and span.link != "or" else None
    if hedged and any(map(is_disease, unexplained)):
        return None
    # "Grover disease" and "heat rash" are names, where "an itchy rash" is none.
    is_name = span.words[-1] in NAMED and not all(map(is_plain, span.words[:-1]))
    if rival and (alone.excluded or is_name):
        return None
    return [] if span.causal else [word for word in span.words if word not in unexplained]


def _clean(text: str) -> str:
    if sum(map(text.count, "([{")) != sum(map(text.count, ")]}")):
        text = " ".join(re.sub(r"[()\[\]{}]", " ", text).split())
    first, _, rest = text.strip(" .,;:?!-").partition(" ")
    return rest if rest and first in HEDGES else f"{first} {rest}".strip()


def _is_blank(text: str) -> bool:
    words = [word for word in words_of(text) if word.isalnum() or not word.isascii()]
    refuses = not words or not BLANK.isdisjoint(words)
    return refuses and all(word in BLANK or is_qualifier(word) for word in words)
