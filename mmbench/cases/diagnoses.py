"""The allowed diagnoses, and what a doctor's own words mean in their terms."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from mmbench.cases.names import (
    BLANK,
    HEDGES,
    VAGUE,
    Part,
    Phrase,
    PhraseIndex,
    fold,
    is_disease,
    is_plain,
    is_qualifier,
    key_of,
    split,
    words_of,
)
from mmbench.cases.tables import Row, read_table
from mmbench.errors import FaultyFileError

BUILT_IN = Path(__file__).with_name("diagnoses.csv")
ANSWERS_REMEMBERED = 100_000

_COLUMNS = {
    "name": ("diagnosis", "label"),
    "category": (),
    "icd10": ("icd_10", "code"),
    "synonyms": (),
    "excludes": (),
}
_NUMBERING = re.compile(r"(?:^|\s)\(?\d\d?[.)]\s")


@dataclass(frozen=True)
class Diagnosis:
    name: str
    category: str = "other"
    icd10: str = ""
    synonyms: tuple[str, ...] = ()
    excludes: tuple[str, ...] = ()  # names that hold one of ours, yet are another disease

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", " ".join(self.name.lower().split()))
        # JSON gives lists back.
        object.__setattr__(self, "synonyms", tuple(self.synonyms))
        object.__setattr__(self, "excludes", tuple(self.excludes))


class DiagnosisList:
    def __init__(self, entries: Iterable[Diagnosis]) -> None:
        self.entries = tuple(entries)
        self.names = tuple(entry.name for entry in self.entries)
        places = [f"entry {number}" for number in range(1, len(self.entries) + 1)]
        if faults := _faults(self.entries, places):
            raise FaultyFileError("The diagnosis list", faults)
        self._categories = {entry.name: entry.category for entry in self.entries}
        self._index = PhraseIndex(
            Phrase(text, entry.name, excluded=excluded)
            for entry in self.entries
            for excluded, texts in ((False, (entry.name, *entry.synonyms)), (True, entry.excludes))
            for text in texts
            if words_of(text)
        )
        self._remembered: dict[str, tuple[str, ...]] = {}

    def category(self, label: str) -> str:
        return self._categories[label]

    def label(self, name: str) -> str | None:
        """Strict, for the ground truth: the whole text is a name or a synonym."""
        phrase = self._index.exact.get(key_of(words_of(name)))
        return phrase.label if phrase and not phrase.excluded else None

    def match(self, name: str) -> str | None:
        """The label of one name as a doctor wrote it. None unless it gives that label alone."""
        answers = self.read([name])
        return answers[0] if len(answers) == 1 and answers[0] in self._categories else None

    def read(self, names: Iterable[str]) -> tuple[str, ...]:
        """A doctor's distinct answers in order: labels, and cleaned names outside the list."""
        answers: list[str] = []
        for name in [names] if isinstance(names, str) else names:
            if (known := self._remembered.get(name)) is None:
                if len(self._remembered) >= ANSWERS_REMEMBERED:
                    self._remembered.clear()
                known = self._remembered[name] = self._answers(name)
            answers += known
        return tuple(dict.fromkeys(answers))

    def mentions(self, text: str) -> tuple[str, ...]:
        """The labels named in running prose. A denial names its diagnosis too."""
        found = [(at, at + len(p.words), p) for at, p in self._index.scan(words_of(text))]
        labels = (
            phrase.label
            for start, end, phrase in found
            if not (phrase.excluded or phrase.everyday)
            and not any(s < end and start < e and p.beats(phrase) for s, e, p in found)
        )
        return tuple(dict.fromkeys(labels))

    def _answers(self, written: str) -> tuple[str, ...]:
        if label := self.label(written):
            return (label,)
        text = fold(written)
        if _NUMBERING.match(text):
            text = _NUMBERING.sub("; ", text)
        names: list[Part] = []
        for part in self._share_nouns(split(text, self._index)):
            if names and (words := self._addition(names[-1], part)) is not None:
                name = names[-1]
                # After "rash (eczema", what follows is the answer proper and no longer a gloss.
                if part.words and not self._index.find(name.words).labels:
                    name.bracketed = bool(self._index.find(name.words + words).labels)
                name.words += words
                name.end = max(name.end, part.end)
            else:
                names.append(replace(part, bracketed=False))
        answers: list[str] = []
        for name in names:
            shown = _cleaned(text[name.start : name.end])
            if labels := self._index.find(name.words).labels:
                answers += labels
            elif shown and (not _is_blank(shown) or (answers and name.link == "or")):
                # Such a name must not pass for a label.
                answers.append(f"{shown} (unclear)" if self.label(shown) else shown)
        return tuple(answers)

    def _share_nouns(self, parts: list[Part]) -> list[Part]:
        """Complete the first name of "atopic or contact dermatitis"."""
        for part, following in pairwise(parts):
            whole = part.words + following.words[1:]
            if following.link not in ("or", "and") or not part.words or whole == part.words:
                continue
            modifier = all(map(is_plain, part.words)) or key_of(whole) in self._index.exact
            find = self._index.find
            if modifier and find(following.words).labels and not find(part.words).labels:
                part.words = whole
        return parts

    def _addition(self, name: Part, part: Part) -> list[str] | None:
        """The words that `part` adds to `name`, or None if it is a diagnosis of its own."""
        if not part.words:
            return []
        head, own = self._index.find(name.words), self._index.find(part.words)
        joined = self._index.find(name.words + part.words)
        unexplained = [word for word in part.words if word not in joined.explained]
        # "Herpes (zoster)" is one name. "Acne, rosacea" is two, as each is a label.
        continues = key_of(name.words + part.words) in self._index.exact and not any(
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
        hedged = part.link == "or" or (
            not part.causal and (part.link != "open" or not HEDGES.isdisjoint(part.words))
        )
        if own.labels:
            if own.weak and (part.causal or not hedged):
                return []
            narrows = head.weak or continues or set(name.words) < set(part.words)
            return part.words if narrows and part.link != "or" else None
        if hedged and (any(map(is_disease, unexplained)) or (part.link == "or" and own.excluded)):
            return None
        return [] if part.causal else [word for word in part.words if word not in unexplained]


def _cleaned(text: str) -> str:
    if text.count("(") != text.count(")"):
        text = " ".join(re.sub(r"[()]", " ", text).split())
    first, _, rest = text.strip(" .,;:-").partition(" ")
    return rest if rest and first in HEDGES else f"{first} {rest}".strip()


def _is_blank(text: str) -> bool:
    words = [word for word in words_of(text) if word.isalnum() or not word.isascii()]
    refuses = not words or not BLANK.isdisjoint(words)
    return refuses and all(word in BLANK or is_qualifier(word) for word in words)


def _faults(entries: Sequence[Diagnosis], places: Sequence[str]) -> list[str]:
    faults = [] if entries else ["it holds no diagnosis"]
    owners: dict[str, int] = {}
    for at, entry in enumerate(entries):
        key = key_of(words_of(entry.name))
        if not any(map(str.isalnum, key)):
            faults.append(f"{places[at]}: the name is empty")
        elif (first := owners.setdefault(key, at)) != at:
            faults.append(f"{places[at]}: '{entry.name}' is already listed in {places[first]}")
    for at, entry in enumerate(entries):
        for synonym in entry.synonyms:
            key = key_of(words_of(synonym))
            if key and (first := owners.setdefault(key, at)) != at:
                faults.append(
                    f"{places[at]}: the synonym '{synonym}' of '{entry.name}' also belongs to "
                    f"'{entries[first].name}' in {places[first]}"
                )
        faults += [
            f"{places[at]}: '{entry.name}' both accepts and excludes '{name}'"
            for name in entry.excludes
            if owners.get(key_of(words_of(name))) == at
        ]
    return faults


def _several(row: Row, column: str) -> tuple[str, ...]:
    cell = row.cells.get(column)
    items = cell if isinstance(cell, list | tuple) else row.text(column).split(";")
    return tuple(name for item in items if item and (name := " ".join(str(item).split())))


def load_diagnoses(path: Path | None = None) -> DiagnosisList:
    """The list in a CSV, JSON Lines or Parquet file; by default, the 34 of 3MDBench."""
    path = path or BUILT_IN
    rows = list(read_table(path, columns=_COLUMNS, required=("name",)))
    entries = [
        Diagnosis(
            name=row.text("name"),
            category=row.text("category") or "other",
            icd10=row.text("icd10"),
            synonyms=_several(row, "synonyms"),
            excludes=_several(row, "excludes"),
        )
        for row in rows
    ]
    if faults := _faults(entries, [row.place for row in rows]):
        raise FaultyFileError(path, faults)
    return DiagnosisList(entries)
