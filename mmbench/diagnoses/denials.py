"""Cutting an answer into spans, and removing the diagnoses that it denies."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from mmbench.diagnoses.normalize import (
    ASSERTING,
    CUES,
    NAMED,
    REFERRING,
    TOKEN,
    PhraseIndex,
    is_disease,
    is_plain,
    stem,
)

_LINKS = ["open", "aside", "and", "list", "cause", "or"]  # of two in a row, the later here holds
_COMMAS = frozenset(",、")
_LAST_ITEM = frozenset(["and", "&", "or", "nor", "或", "или"])
_CLAUSE_ENDS = frozenset([*";?!|", "but", "then"])
_ALL = frozenset(["both", "all"])
_OF_SIGNS = frozenset(["no", "without", "wo"])  # these deny a sign more often than a rival


@dataclass
class Denial:
    """A denying word such as "not", its position, and the words that it denies."""

    cue: str
    at: int
    words: list[str]
    trailing: bool = False  # it follows what it denies


@dataclass
class Span:
    """A stretch of an answer between two linking words, less the words that it denies."""

    link: str
    start: int
    end: int
    bracketed: bool = False
    causal: bool = False
    queried: bool = False
    depth: int = 0
    cues: frozenset[str] = frozenset()  # those between it and the span before
    denial: Denial | None = None
    words: list[str] = field(default_factory=list)


def split_spans(text: str, index: PhraseIndex) -> list[Span]:
    """Cut folded text into spans. A span that is denied is left with no words."""
    spans = _cut(text, index)
    for at, span in enumerate(spans):
        if denial := span.denial:
            before = [other for other in spans if other.start <= denial.at]
            reached = _denied_before(at, denial, before, index) if denial.trailing else []
            for other in reached + _denied_after(span, denial, before, spans[len(before) :], index):
                other.words.clear()
    return spans


def _cut(text: str, index: PhraseIndex) -> list[Span]:
    """Cut at the cues, except inside a known name: "migraine without aura"."""
    tokens = list(TOKEN.finditer(text))
    words = tuple(stem(token[0]) for token in tokens)
    fixed = {at + n for at, phrase in index.scan(words) for n in range(len(phrase.words))}
    span = Span("list", 0, 0)
    spans, outer, skip = [span], list[Span](), -1
    for at, token in enumerate(tokens):
        pair = CUES.get(words[at : at + 2]) if at + 1 < len(words) else None
        role = None if at in fixed else pair or CUES.get(words[at : at + 1])
        if at == skip:
            if span.end > span.start:
                span.end = token.end()
            continue
        if role and (pair or role == "deny_word"):
            skip = at + 1
        if role == "close":
            span.end = token.end()
            span = outer.pop() if outer else span
        elif role in _LINKS:
            empty = span.start == span.end
            span.queried |= token[0] == "?"
            queried = span.queried and empty  # "eczema (?scabies)"
            if role == "open":
                outer.append(span)
            bracketed, cues = bool(outer), frozenset([words[at]])
            if empty:
                bracketed &= (span.link, role) != ("open", "or")  # "eczema (or scabies)"
                bracketed &= span.bracketed or role == "open"
                role, cues = max(role, span.link, key=_LINKS.index), cues | span.cues
            causal = role == "cause" or (span.causal and role in ("and", "or", "open"))
            span = Span(
                role, token.end(), token.end(), bracketed, causal, queried, len(outer), cues
            )
            spans.append(span)
        else:
            if role == "deny_all":
                after = words[at + 1 + bool(pair) :][:1]
                last = not after or (after in CUES and after != (":",))  # "eczema (ruled out)"
                trailing = last or bool(_ALL & {*span.words}) or _is_name(span.words, index)
                span.denial = Denial(words[at], token.start(), span.words[:], trailing)
            elif role == "deny_rest":
                span.denial = span.denial or Denial(words[at], token.start(), [])
            elif not role:
                (span.denial or span).words.append(words[at])
            if role in ("deny_before", "deny_all"):
                span.words.clear()
            span.end = token.end()
    return [span for span in spans if span.end > span.start]


def _is_diagnosis(words: Sequence[str], index: PhraseIndex) -> bool:
    return any(word in NAMED or is_disease(word) for word in words) or bool(
        words and index.find(words).labels
    )


def _is_name(words: Sequence[str], index: PhraseIndex) -> bool:
    """Whether the words are more than qualifiers. "Hives" only ends like an adjective."""
    return not all(map(is_plain, words)) or _is_diagnosis(words, index)


def _starts_clause(span: Span) -> bool:
    return bool(span.cues & _CLAUSE_ENDS) or (span.link == "aside" and bool(span.cues & {*".。"}))


def _denied_after(
    first: Span, denial: Denial, before: list[Span], after: list[Span], index: PhraseIndex
) -> list[Span]:
    """The later spans that a denial covers: "not scabies, hives or eczema"."""
    named = _is_name(denial.words, index)
    rival = _is_diagnosis(denial.words, index)
    leads = not _is_name(first.words, index)  # it does not, in "acne without scars"
    reached: list[Span] = []
    unsure: list[Span] = []  # after a comma, as the answer is in "not eczema, psoriasis"
    closed = answered = False
    for span in after:
        inner, comma = span.depth > first.depth, bool(span.cues & _COMMAS)
        if span.depth < first.depth or (not inner and span.link == "open"):
            break
        if not inner and _starts_clause(span):
            answered = "but" in span.cues and _is_diagnosis(span.words, index)
            break
        # "Neither eczema nor psoriasis is likely" asserts nothing.
        if named and ASSERTING.intersection(span.words[: 1 if span.link == "or" else None]):
            break
        lists = not denial.trailing and (rival or (named and denial.cue not in _OF_SIGNS))
        last = bool(span.cues & _LAST_ITEM)
        if inner:
            goes_on = True
        elif comma:
            goes_on = lists and not closed and (bool(unsure) or "and" not in span.cues)
        elif span.link in ("and", "or"):
            goes_on = leads or (lists and (last or "/" in span.cues))
        else:  # "not consistent with eczema", "ruled out: eczema"
            goes_on = span.link != "list" and (not named or (leads and not span.cues & {*":-="}))
        if not goes_on or (span.denial and (comma or unsure)):
            break
        is_name = _is_name(span.words, index)
        if last and is_name and not inner:
            reached, unsure, closed = [*reached, *unsure, span], [], True
        else:
            (unsure if unsure or (comma and not inner) else reached).append(span)
        if not named:
            named, rival = is_name, _is_diagnosis(span.words, index)
    # With the answer given elsewhere, a list needs no "or": "psoriasis, not hives, eczema".
    if unsure and rival and (answered or any(_is_diagnosis(p.words, index) for p in before)):
        return reached + unsure
    return reached


def _denied_before(at: int, denial: Denial, before: list[Span], index: PhraseIndex) -> list[Span]:
    """The earlier spans that a denial covers: "hives, eczema and psoriasis ruled out"."""
    item, closed = before[at], not _ALL.isdisjoint(denial.words)
    words, reached = denial.words, before[at + 1 :]  # its own brackets
    if REFERRING.issuperset(words):  # "eczema, which is unlikely"
        remark = item
        outer = (n for n in range(at) if before[n].words and before[n].depth <= remark.depth)
        at = max(outer, default=at)
        item, words, reached = before[at], before[at].words, before[at:]
        if remark.depth > item.depth and item.link == "or" and not closed:
            return reached  # "eczema or psoriasis (unlikely)"
    unsure: list[Span] = []
    for span in reversed(before[:at]):
        if span.depth > item.depth:
            unsure.append(span)
            continue
        comma, joined = bool(item.cues & _COMMAS), item.link in ("and", "or")
        closed |= bool(item.cues & _LAST_ITEM) and _is_name(words, index)
        apart = span.depth < item.depth or _starts_clause(item) or item.link == "cause"
        if apart or span.denial or ASSERTING.intersection(span.words):
            break
        if not (closed if comma else joined):
            break
        unsure.append(span)
        # In "psoriasis, and eczema is ruled out", two items are two clauses.
        if not (comma and item.cues & _LAST_ITEM):
            reached, unsure = reached + unsure, []
        item, words = span, span.words
    return reached
