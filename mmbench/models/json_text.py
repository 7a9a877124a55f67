"""Finding JSON objects in a text, among code fences and other words."""

import json
import re
from typing import Any, NamedTuple

FALSE_STARTS = 200  # each may cost a pass over the whole text
DEEPEST = 32
_START = re.compile(r'\{\s*["}]')


class JsonMatch(NamedTuple):
    value: dict[str, Any]
    start: int
    end: int


def json_objects(text: str) -> list[JsonMatch]:
    """Find the outermost JSON objects. A text that is full of broken JSON has none."""
    decoder = json.JSONDecoder(strict=False)
    found, position, false_starts = [], 0, 0
    while start := _START.search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            position, false_starts = start.start() + 1, false_starts + 1
            if false_starts > FALSE_STARTS:
                return []
        else:
            if _is_shallow(value, DEEPEST):
                found.append(JsonMatch(value, start.start(), position))
    return found


def _is_shallow(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    inner = value.values() if isinstance(value, dict) else value
    return levels > 0 and all(_is_shallow(each, levels - 1) for each in inner)
