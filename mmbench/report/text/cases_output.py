"""What checking or building a case store found, for the terminal."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from mmbench.analysis.results import (
    JsonResult,
)
from mmbench.report.tables.table import counts
from mmbench.report.text.shortcuts_output import shortcut_lines
from mmbench.report.text.terminal import printable

ODDITIES_SHOWN = 30


def check_text(found: JsonResult) -> str:
    lines = []
    if "cases" in found:
        synthetic = ", synthetic" * found["synthetic"]
        lines = [
            f"{found['cases']} cases, {found['photos']} photos{synthetic}",
            *found["notes"],
            *_counted(found, "splits", "temperaments", "diagnoses"),
            *_oddities(found["oddities"]),
            *shortcut_lines(found["shortcuts"]),
        ]
    lines += [f"Faults: {len(found['faults']) or 'none'}", *(f"  {f}" for f in found["faults"])]
    return "\n".join(map(printable, lines))


def build_text(built: JsonResult) -> str:
    lines = [
        f"{built['cases']} cases from {built['photos']} photos",
        *_counted(built, "splits", "diagnoses", "rejected", "under_minimum", "unknown_labels"),
        f"Review: {built['contact_sheet']}",
    ]
    return "\n".join(map(printable, lines))


def _counted(found: JsonResult, *names: str) -> Iterator[str]:
    for name in filter(found.get, names):
        yield f"{_title(name)}: {counts(found[name], most=50)}"


def _title(key: str) -> str:
    return key.replace("_", " ").capitalize()


def _oddities(oddities: Sequence[JsonResult]) -> Iterator[str]:
    if oddities:
        yield "Oddities, which stop no run:"
    for kind, group in groupby(oddities, key=lambda warning: warning["kind"]):
        found = list(group)
        yield f"  {_title(kind)}: {len(found)}"
        shown = found if len(found) <= ODDITIES_SHOWN else found[:3]
        yield from (f"    case {warning['id']}: {warning['detail']}" for warning in shown)
        if len(shown) < len(found):
            yield f"    and {len(found) - len(shown)} more, which --json lists"
