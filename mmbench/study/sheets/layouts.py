"""Finding the answers in a rating sheet or a survey export, and the question of each."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

from openpyxl.utils import get_column_letter

from mmbench.study.design.create import CODE_LENGTH, CODE_LETTERS
from mmbench.study.sheets.labels import CODE, NOT_ASKED, POSITION, folded, key_among
from mmbench.study.store import Assignment
from mmbench.tables.csv_dialect import HEADER_WITHIN
from mmbench.tables.parse_values import whole
from mmbench.tables.spreadsheet import Grid

# Loose, so that a mistyped code is reported and not passed over.
_CODE = f"[A-Z0-9]{{{CODE_LENGTH - 2},{CODE_LENGTH + 2}}}|(?i:[{CODE_LETTERS}]{{{CODE_LENGTH}}})"
_TAG = re.compile(rf"\[\s*({_CODE})\s+([^\]]+?)\s*\]")
_FINISHED = {"1": True, "true": True, "0": False, "false": False}
_NOT_REAL = re.compile(r"^(1|2|8|9|12|17)$|preview|test|spam")  # Qualtrics' kinds of response
_SEEN_UNANSWERED = "-99"
_QUALTRICS_OWN = re.compile(
    r"(start|end|recorded)date|status|ipaddress|progress|duration.*|finished|response(id|set)"
    r"|recipient.*|external.*|location.*|distributionchannel|userlanguage"
)


class AnswerCell(NamedTuple):
    """One filled cell. With `by_position`, a bare number counts the choices and is no score."""

    place: str
    assignment: Assignment
    key: str
    text: str
    by_position: bool = False


def is_header(cell: str) -> bool:
    return cell.lstrip().startswith("[") or folded(cell) in {CODE, POSITION, "finished"}


class GridReader:
    """Finds the answers in grids of cells, and collects problems and what it leaves out."""

    def __init__(self, work: Mapping[str, Assignment]) -> None:
        self.work = work
        self.keys = {key for one in work.values() for key in one.blinded.asks}
        self.problems: list[str] = []
        self.skipped = Counter[str]()
        self.ignored: list[str] = []  # filled columns and sheets that hold no question

    def cells(self, name: str, grid: Grid) -> Iterator[AnswerCell] | None:
        """The filled cells, or None if the grid has no column of this study."""
        if headers := [at for at, row in enumerate(grid) if self._heads_sheet(row)]:
            return self._sheet(name, grid, headers)
        for at, row in enumerate(grid[:HEADER_WITHIN]):
            if any(code.upper() in self.work for cell in row for code, _ in _TAG.findall(cell)):
                return self._survey(name, grid, at)
        if any(map(any, grid)):
            self.ignored.append(name)
        return None

    def _key(self, header: str) -> str | None:
        if bracketed := re.match(r"\[([^\]]+)\]", header):
            return key_among(self.keys, bracketed[1])
        # A bare 1.1 may be what a spreadsheet made of 1.10.
        return key_among(self.keys, header) if re.search(r"[^\W\d]", header) else None

    def _heads_sheet(self, row: Sequence[str]) -> bool:
        return CODE in map(str.casefold, row) and any(map(self._key, row))

    def _sheet(self, name: str, grid: Grid, headers: list[int]) -> Iterator[AnswerCell]:
        """Read rating sheets. Several may be pasted together, and sorting may move the header."""
        above = [at for at in range(headers[0]) if self.work.keys() & map(str.upper, grid[at])]
        for top, end in zip(headers, [*headers[1:], len(grid)], strict=True):
            yield from self._block(name, grid, top, [*above, *range(top + 1, end)])
            above = []

    def _block(self, name: str, grid: Grid, top: int, rows: list[int]) -> Iterator[AnswerCell]:
        header = grid[top]
        names = [folded(cell) for cell in header]
        keys = {column: key for column, cell in enumerate(header) if (key := self._key(cell))}
        fixed = {column: each for column, each in enumerate(names) if each in {CODE, POSITION}}
        self._refuse_twice(name, top, {**fixed, **keys})
        lacking: set[str] = set()
        unknown: set[int] = set()
        for at in rows:
            cells = self._filled(name, at, grid[at], header)
            given = {c: cells[c] for c in keys if c in cells and folded(cells[c]) != NOT_ASKED}
            code = cells.get(names.index(CODE), "")
            if (one := self.work.get(folded(code).upper())) is None:
                if code or given:
                    place = _place(name, at, names.index(CODE))
                    self.problems.append(f"{place}: '{code[:40]}' is not a code of this study")
                continue
            number = whole(cells.get(names.index(POSITION), "")) if POSITION in names else ""
            if number.isdecimal() and number != str(one.position):
                self.problems.append(
                    f"{_place(name, at, names.index(POSITION))}: {one.code} is response "
                    f"{one.position}, not {number}. Was only a part of the sheet sorted?"
                )
            lacking |= set(one.blinded.asks) - set(keys.values())
            unknown |= cells.keys() - keys.keys() - fixed.keys()
            for column, text in given.items():
                yield AnswerCell(_place(name, at, column, keys[column]), one, keys[column], text)
        self._ignore(name, top, header, unknown)
        # Beside a missing column, an unknown one may be that column under a damaged header.
        for column in sorted(unknown) if lacking else ():
            self.problems.append(
                f"{_place(name, top, column)}: '{header[column][:40]}' is no question, and there "
                f"is no column {', '.join(f'[{key}]' for key in sorted(lacking))}. "
                "Restore that header, or remove this column."
            )

    def _survey(self, name: str, grid: Grid, top: int) -> Iterator[AnswerCell]:
        about, heads = _qualtrics_header(grid) or ({}, range(top, top + 1))
        columns = zip_longest(*(grid[at] for at in heads), fillvalue="")
        header = [" ".join(cells).strip() for cells in columns]
        asked = dict(self._survey_columns(name, top, header))
        self._refuse_twice(name, top, {c: f"{one.code} {key}" for c, (one, key) in asked.items()})
        unknown: set[int] = set()
        for at in range(heads.stop, len(grid)):
            if not (cells := self._filled(name, at, grid[at], header)):
                continue
            unknown |= cells.keys() - asked.keys()
            facts = {fact: whole(cells.get(column, "")) for fact, column in about.items()}
            if about and not self._is_usable(facts, _place(name, at, about["finished"])):
                continue
            for column, (one, key) in asked.items():
                if (text := cells.get(column)) and not (about and whole(text) == _SEEN_UNANSWERED):
                    # The ids of our own survey file come with the scores as recode values.
                    ours = f"{one.code}_" in header[column].upper()
                    by_position = facts.get("finished") == "1" and not ours
                    yield AnswerCell(_place(name, at, column, key), one, key, text, by_position)
        for at in heads if about else ():
            unknown -= {
                c for c, cell in enumerate(grid[at]) if _QUALTRICS_OWN.fullmatch(folded(cell))
            }
        self._ignore(name, top, header, unknown)

    def _ignore(self, name: str, top: int, header: Sequence[str], columns: set[int]) -> None:
        self.ignored += [f"{_place(name, top, c)}: '{header[c][:40]}'" for c in sorted(columns)]

    def _survey_columns(
        self, name: str, top: int, header: Sequence[str]
    ) -> Iterator[tuple[int, tuple[Assignment, str]]]:
        for column, title in enumerate(header):
            if not (tags := {(code.upper(), key) for code, key in _TAG.findall(title)}):
                continue
            (code, written), place = min(tags), _place(name, top, column)
            if len(tags) > 1:
                self.problems.append(f"{place}: the title names more than one question")
            elif (one := self.work.get(code)) is None:
                self.problems.append(f"{place}: '{code}' is not a code of this study")
            elif (key := key_among(one.blinded.asks, written)) is None:
                self.problems.append(f"{place}: '{written[:40]}' is not asked of {code}")
            else:
                yield column, (one, key)

    def _is_usable(self, facts: Mapping[str, str], place: str) -> bool:
        """Whether a Qualtrics response is a real and finished one."""
        if any(_NOT_REAL.search(facts.get(each, "")) for each in ("status", "distributionchannel")):
            self.skipped["skipped_previews"] += 1
            return False
        finished = _FINISHED.get(facts["finished"])
        if finished is None and facts.get("progress"):  # the words follow the account's language
            finished = facts["progress"] == "100"
        if finished is None:
            self.problems.append(f"{place}: Finished must be 1, 0, True or False")
        elif not finished:
            self.skipped["skipped_unfinished"] += 1
        return bool(finished)

    def _filled(
        self, name: str, at: int, row: Sequence[str], header: Sequence[str]
    ) -> dict[int, str]:
        cells = {}
        for column, (title, cell) in enumerate(zip_longest(header, row, fillvalue="")):
            if cell and title:
                cells[column] = cell
            elif cell and column > 0:  # data frames write their index first, with no header
                self.problems.append(
                    f"{_place(name, at, column)}: '{cell[:40]}' has no header. Name the column, "
                    "or put quotes around a cell that holds the separator."
                )
        return cells

    def _refuse_twice(self, name: str, top: int, meanings: Mapping[int, str]) -> None:
        first: dict[str, int] = {}
        for column, meaning in meanings.items():
            if first.setdefault(meaning, column) != column:
                place = _place(name, top, column)
                self.problems.append(f"{place}: a second column for '{meaning}'. Remove one.")


def _qualtrics_header(grid: Grid) -> tuple[dict[str, int], range] | None:
    """Qualtrics' own columns by name, and the header's rows. Old exports name them in row 2."""
    for at, row in enumerate(grid[:HEADER_WITHIN]):
        names = {folded(cell): column for column, cell in enumerate(row)}
        if "finished" not in names or not names.keys() & {"responseid", "status", "startdate"}:
            continue
        end = at + 1
        # Responses are dated, and no header row is.
        while end < min(at + 3, len(grid)) and not any(
            cell[:1].isdigit() or cell.startswith("R_") or folded(cell) in _FINISHED
            for column, cell in enumerate(grid[end])
            if column in {names.get(each) for each in ("finished", "responseid", "startdate")}
        ):
            end += 1
        about = names.keys() & {"finished", "status", "distributionchannel", "progress"}
        start = at - 1 if at and "V1" in grid[at - 1] else at
        return {each: names[each] for each in about}, range(start, end)
    return None


def _place(name: str, row: int, column: int, key: str = "") -> str:
    letters = get_column_letter(column + 1) if column < 18_278 else column + 1  # up to ZZZ
    return f"{name}, row {row + 1}, column {letters}" + f" ({key})" * bool(key)
