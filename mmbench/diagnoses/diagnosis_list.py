"""The list of allowed diagnoses, and matching a doctor's words to it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from mmbench.diagnoses.normalize import Phrase, PhraseIndex, key_of, words_of
from mmbench.diagnoses.parse_answer import answers_in
from mmbench.errors import InvalidFileError
from mmbench.tables.list_cells import split_items
from mmbench.tables.parse_values import keyword
from mmbench.tables.read import Row, read_table

BUILT_IN = Path(__file__).with_name("diagnoses.csv")
MAX_DIAGNOSES = 10_000

_COLUMNS = {
    "name": ("diagnosis", "label"),
    "category": (),
    "icd10": ("icd_10", "code"),
    "synonyms": ("synonym", "aliases", "other_names"),
    "excludes": (),
}


@dataclass(frozen=True)
class Diagnosis:
    """One entry of the list. Its `name` is the label used in scores."""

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
    """The diagnoses that a case may have, with methods that find them in text."""

    def __init__(self, entries: Iterable[Diagnosis]) -> None:
        self.entries = tuple(entries)
        self.names = tuple(entry.name for entry in self.entries)
        self._categories = {entry.name: entry.category for entry in self.entries}
        self._index = _checked_index(self.entries)

    def category(self, label: str) -> str:
        return self._categories[label]

    def label(self, name: str) -> str | None:
        """The label if the whole text is a name or synonym. Strict, for the ground truth."""
        return self._index.label(name)

    def match(self, name: str) -> str | None:
        """The label of one name as a doctor wrote it. None unless it gives that label alone."""
        answers = self.read([name])
        return answers[0] if len(answers) == 1 and answers[0] in self._categories else None

    def read(self, names: Iterable[str]) -> tuple[str, ...]:
        """A doctor's distinct answers in order: labels, and cleaned names outside the list."""
        written = [names] if isinstance(names, str) else names
        return tuple(dict.fromkeys(a for name in written for a in answers_in(name, self._index)))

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


@lru_cache(8)  # a run and its report ask for the same list many times
def _checked_index(entries: tuple[Diagnosis, ...]) -> PhraseIndex:
    if problems := _problems(entries, tuple(f"entry {n}" for n in range(1, len(entries) + 1))):
        raise InvalidFileError("The diagnosis list", problems)
    return PhraseIndex(
        Phrase(text, entry.name, excluded=excluded)
        for entry in entries
        for excluded, texts in ((False, (entry.name, *entry.synonyms)), (True, entry.excludes))
        for text in texts
        if words_of(text)
    )


@lru_cache(8)
def _problems(entries: tuple[Diagnosis, ...], places: tuple[str, ...]) -> list[str]:
    problems = [] if entries else ["it holds no diagnosis"]
    owners: dict[str, int] = {}
    for at, entry in enumerate(entries):
        key = key_of(words_of(entry.name))
        if not any(map(str.isalnum, key)):
            problems.append(f"{places[at]}: the name is empty")
        elif (first := owners.setdefault(key, at)) != at:
            problems.append(f"{places[at]}: '{entry.name}' is already listed in {places[first]}")
    for at, entry in enumerate(entries):
        for synonym in entry.synonyms:
            key = key_of(words_of(synonym))
            if key and (first := owners.setdefault(key, at)) != at:
                problems.append(
                    f"{places[at]}: the synonym '{synonym}' of '{entry.name}' also belongs to "
                    f"'{entries[first].name}' in {places[first]}"
                )
        problems += [
            f"{places[at]}: '{entry.name}' both accepts and excludes '{name}'"
            for name in entry.excludes
            if owners.get(key_of(words_of(name))) == at
        ]
    return problems


def _unclear_commas(row: Row) -> Iterable[str]:
    """A problem for each comma that may be inside a name ("dermatitis, atopic") or between two."""
    for column in ("synonyms", "excludes"):
        text = row.text(column)
        if re.search(r"[,|\uff0c\u3001]", text) and not re.search(r"^\[|[;\uff1b\n]", text):
            yield (
                f"{row.place}: separate the {column} by semicolons; if '{text[:40]}' is one name, "
                "put a semicolon after it"
            )


def load_diagnoses(path: Path | None = None) -> DiagnosisList:
    """Read a list of diagnoses from a table. The default is 3MDBench's list of 34."""
    path = path or BUILT_IN
    rows = list(read_table(path, _COLUMNS, required=("name",), max_rows=MAX_DIAGNOSES))
    spellings: dict[str, str] = {}  # a category typed in two ways keeps its first
    entries = [
        Diagnosis(
            name=row.text("name"),
            category=spellings.setdefault(keyword(site := row.text("category")), site) or "other",
            icd10=row.text("icd10"),
            synonyms=split_items(row, "synonyms"),
            excludes=split_items(row, "excludes"),
        )
        for row in rows
    ]
    problems = [problem for row in rows for problem in _unclear_commas(row)]
    if problems := problems + _problems(tuple(entries), tuple(row.place for row in rows)):
        raise InvalidFileError(path, problems)
    return DiagnosisList(entries)
