"""Reading cells that hold a list, or the text of one."""

import ast
import json
import re
from contextlib import suppress

from mmbench.errors import InputError
from mmbench.tables.read import Row, cell_text

_QUOTED = re.compile(r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\"""")
_LIST_START = re.compile(r"""(?:array\()?\[\s*(?:['"\]]|np\.str_|null|None)|\('.*',.*\)$""")
_LIST_SYNTAX = re.compile(r"(?:array|np\.str_|dtype=\w*|None|nan|[\[\](),\s])*+")


def parse_list(value: object) -> list[str] | None:
    """The items of a list, or of one printed by Python, JSON or numpy. Otherwise None."""
    if isinstance(value, str) and _LIST_START.match(value.strip()):
        value = _printed_list(value.strip())
    if not isinstance(value, list | tuple):
        return None
    if any(isinstance(item, list | tuple | dict | bytes) for item in value):
        raise InputError("a list may hold only text")
    return [text for item in value if (text := cell_text(item))]


def _printed_list(text: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    # Item by item: evaluating numpy's form, which has no commas, would glue its items together.
    text = re.sub(r"dtype='[^']*'\)$", ")", text)
    rest = _QUOTED.sub("", text)
    if _LIST_SYNTAX.fullmatch(rest) and rest.endswith(("]", ")")):
        with suppress(ValueError, SyntaxError):
            return [ast.literal_eval(item) for item in _QUOTED.findall(text)]
    raise InputError(f"{text[:40]!r} begins like a list, but is cut off or wrongly quoted")


def cell_items(row: Row, column: str) -> list[str]:
    """The items of a cell that holds a list; otherwise its one text."""
    try:
        items = parse_list(row.cells.get(column))
    except InputError as error:
        raise InputError(f"{row.place}: {error}") from None
    return [row.text(column)] if items is None else items


def split_items(row: Row, column: str) -> tuple[str, ...]:
    """A cell's items, also where semicolons or line breaks separate them. None is empty."""
    items = (item for text in cell_items(row, column) for item in re.split(r"[;\uff1b\n]", text))
    return tuple(filter(None, (" ".join(item.split()) for item in items)))
