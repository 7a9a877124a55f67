"""What the readers of published records have in common."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mmbench.cases.complaints import sentences
from mmbench.cases.formats.outlines import flat
from mmbench.errors import InputError


class CaseWarning(NamedTuple):
    """Something odd about a case that can still be run."""

    id: str
    kind: str
    detail: str


@dataclass(frozen=True)
class Converted:
    """A published record as a row of our own table, with any warnings about it."""

    cells: Mapping[str, Any]
    warnings: Mapping[str, str] = field(default_factory=dict)  # the detail of each kind


def object_at(record: Mapping[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(value := record.get(key), dict):
        raise InputError(f"'{key}' is missing" if value is None else f"'{key}' must be an object")
    return value


def object_or_empty(record: Mapping[str, Any], key: str) -> dict[str, Any]:
    """Like `object_at`, but {}, [], "", null or a missing key give an empty object."""
    return object_at(record, key) if flat(record.get(key)) else {}


def text_of(record: Mapping[str, Any], key: str) -> str:
    if not (text := flat(record.get(key))):
        raise InputError(f"'{key}' is missing or empty")
    return text


def facts_of(heading: str, value: object) -> list[str]:
    """Split a section into facts. Each keeps the heading, or "None." would say nothing."""
    if isinstance(value, dict):
        parts = [flat({key: item}) for key, item in value.items()]
    else:
        parts = list(map(flat, value)) if isinstance(value, list) else sentences(flat(value))
    return [f"{heading}: {' '.join(text.split())}" for text in parts if text]
