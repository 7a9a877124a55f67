"""What the readers of published records have in common."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mmbench.cases.complaints import sentences
from mmbench.cases.formats.outlines import flat
from mmbench.errors import InputError


class CaseWarning(NamedTuple):
    """Something to know about a case that can be run all the same."""

    id: str
    kind: str
    detail: str


@dataclass(frozen=True)
class Converted:
    """A published record as a row of our own table. Only what a reader copies gets into it."""

    cells: Mapping[str, Any]
    oddities: Mapping[str, str] = field(default_factory=dict)  # the detail of each kind


def part(record: Mapping[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(value := record.get(key), dict):
        raise InputError(f"'{key}' is missing" if value is None else f"'{key}' must be an object")
    return value


def part_or_empty(record: Mapping[str, Any], key: str) -> dict[str, Any]:
    """Files write an empty part as {}, [], "" or null, or leave it out."""
    return part(record, key) if flat(record.get(key)) else {}


def text_of(record: Mapping[str, Any], key: str) -> str:
    if not (text := flat(record.get(key))):
        raise InputError(f"'{key}' is missing or empty")
    return text


def section_facts(heading: str, value: object) -> list[str]:
    """Short facts that keep their heading, without which "None." would say nothing."""
    if isinstance(value, dict):
        parts = [flat({key: item}) for key, item in value.items()]
    else:
        parts = list(map(flat, value)) if isinstance(value, list) else sentences(flat(value))
    return [f"{heading}: {' '.join(text.split())}" for text in parts if text]
