"""Tables and summaries as plain text."""

import shutil
import textwrap
from collections.abc import Iterable

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.console import Console
from rich.text import Text

from mmbench.report.tables.table import Cell, Number, Table

WIDTH = 100  # of what is laid out alike on every screen
CUT = "..."


def printable(text: object) -> str:
    """A model's text must not steer the terminal."""
    return "".join(char if char.isprintable() else " " for char in str(text))


def wrapped(text: str) -> str:
    width = min(shutil.get_terminal_size().columns, 120)
    return textwrap.fill(printable(text), width, break_long_words=False, break_on_hyphens=False)


def folded(text: str, most: int | None = None) -> list[str]:
    """At `most` so many lines of WIDTH columns, of which a Chinese character takes two."""
    lines = [line.plain.rstrip() for line in Text(printable(text)).wrap(Console(), WIDTH)]
    if most and len(lines) > most:
        last = set_cell_size(" ".join(lines[most - 1 :]), WIDTH - len(CUT))
        lines[most - 1 :] = [last.rstrip() + CUT]
    return lines


def shortened(name: str, width: int) -> str:
    """A name without its middle, if it is wider than that."""
    if cell_len(name) <= width:
        return name
    half = (width - len(CUT)) // 2
    return chop_cells(name, half)[0] + CUT + chop_cells(name[::-1], half)[0][::-1]


def table_text(table: Table) -> str:
    """Numbers are never cut or folded. A table too wide for the screen is turned on its side."""
    lines = [[_cell(cell) for cell in row] for row in (table.header, *table.rows)]
    text, turned = _aligned(lines), _aligned([list(c) for c in zip(*lines, strict=True)])
    if len(text[0]) > shutil.get_terminal_size((120, 24)).columns and len(turned[0]) < len(text[0]):
        text = turned
    note = [wrapped(table.note)] if table.note else []
    return "\n".join([printable(table.title.upper()), *(line.rstrip() for line in text), *note])


def _cell(cell: Cell) -> str:
    return str(cell) if isinstance(cell, Number) else printable(cell)


def _aligned(lines: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)) for line in lines]


def text_of(warnings: Iterable[str], tables: Iterable[Table]) -> str:
    blocks = [*map(wrapped, warnings), *(table_text(table) for table in tables if table.rows)]
    return "\n\n".join(blocks)
