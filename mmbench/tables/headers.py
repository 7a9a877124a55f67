"""Matching a table's headers to the expected columns."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from unicodedata import normalize

from mmbench.errors import InputError, suggestion

MAX_COLUMNS = 1_000

Columns = Mapping[str, Sequence[str]]  # each column's other names


class MissingColumnsError(InputError):
    """A table lacks required columns. `found` lists those that it has."""

    def __init__(self, message: str, found: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.found = found


def header_key(header: str) -> str:
    plain = normalize("NFKC", header).casefold()
    return re.sub(r"[\W_]+", "_", plain).strip("_") or header.strip()


def columns_among(rows: Iterable[Iterable[str]], wanted: Iterable[str]) -> list[str]:
    """The rows' columns that have these names, however they are spelled."""

    def bare(name: str) -> str:
        return re.sub(r"[\W_]", "", name.casefold())

    names = set(map(bare, wanted))
    return sorted(column for column in {c for row in rows for c in row} if bare(column) in names)


def is_typo(word: str, meant: str) -> bool:
    """Whether `word` is `meant` with a letter added, lost, swapped or, if long, changed."""
    if word == meant or len(meant) < 4 or abs(len(word) - len(meant)) > 1:
        return False
    return sorted(word) == sorted(meant) or bool(get_close_matches(word, [meant], cutoff=0.85))


def find_typos(found: Collection[str], columns: Columns) -> Iterator[str]:
    """A message for each unknown column that looks like a misspelling of an absent one."""
    absent = [each for name in columns if name not in found for each in (name, *columns[name])]
    for other in sorted(set(found) - columns.keys()):
        if meant := next((spelling for spelling in absent if is_typo(other, spelling)), None):
            yield f"unknown column '{other}'; did you mean '{meant}'? If not, rename it"


class Headers:
    """Maps the headers of one table to the names in `columns`, and checks them."""

    def __init__(self, columns: Columns, required: Sequence[str], refuse_typos: bool) -> None:
        self.columns = {**dict.fromkeys(required, ()), **columns}
        self.required = required
        self._refuse_typos = refuse_typos
        self._canonical = {
            alias.replace("_", "").casefold(): name
            for name, aliases in self.columns.items()
            for alias in (name, *aliases)
        }
        self._last: tuple[Sequence[str], list[str]] | None = None

    def name(self, header: str) -> str:
        snake = header_key(header)
        return self._canonical.get(snake.replace("_", ""), snake)

    def count_known(self, headers: Sequence[str]) -> int:
        return len(self.columns.keys() & map(self.name, headers))

    def checked(self, headers: Sequence[str], where: object) -> list[str]:
        """The checked column names. Cached, as every object of a JSON table repeats its keys."""
        if self._last is None or self._last[0] != headers:
            self._last = headers, self._names(headers, where)
        return self._last[1]

    def _names(self, headers: Sequence[str], where: object) -> list[str]:
        if len(headers) > MAX_COLUMNS:
            raise InputError(f"{where} has more than the limit of {MAX_COLUMNS:,} columns")
        names = [self.name(header) for header in headers]
        seen: dict[str, str] = {}
        for name, header in zip(names, headers, strict=True):
            if name and name in seen:
                raise InputError(
                    f"{where}: the columns '{seen[name]}' and '{header}' both mean '{name}'. "
                    "Rename or remove one."
                )
            seen[name] = header
        others = [name[:40] for name in names if name and name not in self.columns]
        if missing := [self._missing(name, others) for name in self.required if name not in seen]:
            found = ", ".join(name[:40] for name in names[:30] if name) or "none"
            message = f"{where}: {' '.join(missing)} The columns found: {found}"
            raise MissingColumnsError(message, names)
        if self._refuse_typos and (typos := list(find_typos(names, self.columns))):
            raise InputError(f"{where}: {'. '.join(typos)}")
        return names

    def _missing(self, name: str, others: Sequence[str]) -> str:
        spellings = (name, *self.columns[name])
        hints = [hint for word in spellings if (hint := suggestion(word, others)).endswith("?")]
        return "no column " + " or ".join(map(repr, spellings)) + (hints[0] if hints else ".")
