"""Cutting an answer into its parts, and taking out the names that it denies."""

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
    cue: str
    at: int
    words: list[str]
    trailing: bool = False  # it follows what it denies


@dataclass
class Part:
    """A stretch of an answer between two cues, less the words that it denies."""

    link: str
    start: int
    end: int
    bracketed: bool = False
    causal: bool = False
    queried: bool = False
    depth: int = 0
    cues: frozenset[str] = frozenset()  # those between it and the part before
    denial: Denial | None = None
    words: list[str] = field(default_factory=list)


def split(text: str, index: PhraseIndex) -> list[Part]:
    """The parts of folded text. A denial empties those that it reaches."""
    parts = _cut(text, index)
    for at, part in enumerate(parts):
        if denial := part.denial:
            before = [other for other in parts if other.start <= denial.at]
            reached = _behind(at, denial, before, index) if denial.trailing else []
            for other in reached + _ahead(part, denial, before, parts[len(before) :], index):
                other.words.clear()
    return parts


def _cut(text: str, index: PhraseIndex) -> list[Part]:
    """Cut at the cues, except inside a known name: "migraine without aura"."""
    tokens = list(TOKEN.finditer(text))
    words = tuple(stem(token[0]) for token in tokens)
    fixed = {at + n for at, phrase in index.scan(words) for n in range(len(phrase.words))}
    part = Part("list", 0, 0)
    parts, outer, skip = [part], list[Part](), -1
    for at, token in enumerate(tokens):
        pair = CUES.get(words[at : at + 2]) if at + 1 < len(words) else None
        role = None if at in fixed else pair or CUES.get(words[at : at + 1])
        if at == skip:
            if part.end > part.start:
                part.end = token.end()
            continue
        if role and (pair or role == "deny_word"):
            skip = at + 1
        if role == "close":
            part.end = token.end()
            part = outer.pop() if outer else part
        elif role in _LINKS:
            empty = part.start == part.end
            part.queried |= token[0] == "?"
            queried = part.queried and empty  # "eczema (?scabies)"
            if role == "open":
                outer.append(part)
            bracketed, cues = bool(outer), frozenset([words[at]])
            if empty:
                bracketed &= (part.link, role) != ("open", "or")  # "eczema (or scabies)"
                bracketed &= part.bracketed or role == "open"
                role, cues = max(role, part.link, key=_LINKS.index), cues | part.cues
            causal = role == "cause" or (part.causal and role in ("and", "or", "open"))
            part = Part(
                role, token.end(), token.end(), bracketed, causal, queried, len(outer), cues
            )
            parts.append(part)
        else:
            if role == "deny_all":
                after = words[at + 1 + bool(pair) :][:1]
                last = not after or (after in CUES and after != (":",))  # "eczema (ruled out)"
                trailing = last or bool(_ALL & {*part.words}) or _is_name(part.words, index)
                part.denial = Denial(words[at], token.start(), part.words[:], trailing)
            elif role == "deny_rest":
                part.denial = part.denial or Denial(words[at], token.start(), [])
            elif not role:
                (part.denial or part).words.append(words[at])
            if role in ("deny_before", "deny_all"):
                part.words.clear()
            part.end = token.end()
    return [part for part in parts if part.end > part.start]


def _is_diagnosis(words: Sequence[str], index: PhraseIndex) -> bool:
    return any(word in NAMED or is_disease(word) for word in words) or bool(
        words and index.find(words).labels
    )


def _is_name(words: Sequence[str], index: PhraseIndex) -> bool:
    """More than qualifiers. The list decides too, as "hives" ends like an adjective."""
    return not all(map(is_plain, words)) or _is_diagnosis(words, index)


def _starts_clause(part: Part) -> bool:
    return bool(part.cues & _CLAUSE_ENDS) or (part.link == "aside" and bool(part.cues & {*".。"}))


def _ahead(
    first: Part, denial: Denial, before: list[Part], after: list[Part], index: PhraseIndex
) -> list[Part]:
    """The later parts that a denial covers: "not scabies, hives or eczema"."""
    named = _is_name(denial.words, index)
    rival = _is_diagnosis(denial.words, index)
    leads = not _is_name(first.words, index)  # it does not, in "acne without scars"
    reached: list[Part] = []
    unsure: list[Part] = []  # after a comma, as the answer is in "not eczema, psoriasis"
    closed = answered = False
    for part in after:
        inner, comma = part.depth > first.depth, bool(part.cues & _COMMAS)
        if part.depth < first.depth or (not inner and part.link == "open"):
            break
        if not inner and _starts_clause(part):
            answered = "but" in part.cues and _is_diagnosis(part.words, index)
            break
        # "Neither eczema nor psoriasis is likely" asserts nothing.
        if named and ASSERTING.intersection(part.words[: 1 if part.link == "or" else None]):
            break
        lists = not denial.trailing and (rival or (named and denial.cue not in _OF_SIGNS))
        last = bool(part.cues & _LAST_ITEM)
        if inner:
            goes_on = True
        elif comma:
            goes_on = lists and not closed and (bool(unsure) or "and" not in part.cues)
        elif part.link in ("and", "or"):
            goes_on = leads or (lists and (last or "/" in part.cues))
        else:  # "not consistent with eczema", "ruled out: eczema"
            goes_on = part.link != "list" and (not named or (leads and not part.cues & {*":-="}))
        if not goes_on or (part.denial and (comma or unsure)):
            break
        is_name = _is_name(part.words, index)
        if last and is_name and not inner:
            reached, unsure, closed = [*reached, *unsure, part], [], True
        else:
            (unsure if unsure or (comma and not inner) else reached).append(part)
        if not named:
            named, rival = is_name, _is_diagnosis(part.words, index)
    # With the answer given elsewhere, a list needs no "or": "psoriasis, not hives, eczema".
    if unsure and rival and (answered or any(_is_diagnosis(p.words, index) for p in before)):
        return reached + unsure
    return reached


def _behind(at: int, denial: Denial, before: list[Part], index: PhraseIndex) -> list[Part]:
    """The earlier parts that a denial covers: "hives, eczema and psoriasis ruled out"."""
    item, closed = before[at], not _ALL.isdisjoint(denial.words)
    words, reached = denial.words, before[at + 1 :]  # its own brackets
    if REFERRING.issuperset(words):  # "eczema, which is unlikely"
        remark = item
        outer = (n for n in range(at) if before[n].words and before[n].depth <= remark.depth)
        at = max(outer, default=at)
        item, words, reached = before[at], before[at].words, before[at:]
        if remark.depth > item.depth and item.link == "or" and not closed:
            return reached  # "eczema or psoriasis (unlikely)"
    unsure: list[Part] = []
    for part in reversed(before[:at]):
        if part.depth > item.depth:
            unsure.append(part)
            continue
        comma, joined = bool(item.cues & _COMMAS), item.link in ("and", "or")
        closed |= bool(item.cues & _LAST_ITEM) and _is_name(words, index)
        apart = part.depth < item.depth or _starts_clause(item) or item.link == "cause"
        if apart or part.denial or ASSERTING.intersection(part.words):
            break
        if not (closed if comma else joined):
            break
        unsure.append(part)
        # In "psoriasis, and eczema is ruled out", two items are two clauses.
        if not (comma and item.cues & _LAST_ITEM):
            reached, unsure = reached + unsure, []
        item, words = part, part.words
    return reached
