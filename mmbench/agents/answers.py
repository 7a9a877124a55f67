"""Reading the diagnoses in a model's JSON answer."""

from typing import Any

from mmbench.models.asking import UnusableReplyError


def parse_diagnoses(found: dict[str, Any]) -> tuple[str, ...]:
    names = found.get("diagnoses")
    if isinstance(names, str):
        names = [names]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise UnusableReplyError('"diagnoses" was not a list of names')
    return tuple(name.strip() for name in names if name.strip())
