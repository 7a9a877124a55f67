"""Finding the entries of a medical record that answer an order."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from mmbench.agents.examiner.orders import Order
from mmbench.agents.examiner.terms import (
    NAMED,
    PLACES,
    SPECIFIC,
    UNKNOWN,
    Names,
    names_of,
    of_kind,
    terms_in,
    with_wholes,
)
from mmbench.cases.medical_record import Examination

IMAGING = {"ct", "mri", "x ray", "ultrasound"}
SHARED_LETTERS = 6
SHARED_CHARACTERS = 2
_VALUE_FOLLOWS = re.compile(r"[^\d,;.\uff0c\uff1b\u3002]{0,8}\d")


@dataclass(frozen=True)
class _Entry:
    steps: tuple[Names, ...]  # the specific terms at each step of its path
    names: Names
    implied: Names
    is_physical: bool
    is_imaging: bool

    def innermost(self, *kinds: str) -> Names:
        found = (of_kind(step, *kinds) for step in reversed(self.steps))
        return next(filter(None, found), frozenset())


@lru_cache(4096)
def _entry(name: str) -> _Entry:
    # "General" says nothing in a request, but in a record it heads the general examination.
    path = ["general exam" if step.casefold() == "general" else step for step in name.split(": ")]
    steps = tuple(names_of(terms_in(step), *SPECIFIC) for step in path)
    names = frozenset().union(*steps)
    is_site = bool(names) and names == of_kind(names, "site")
    examined = is_site or names_of(terms_in(name), "examine", "manoeuvre", "bedside")
    is_imaging = bool(names_of(terms_in(name), "imaging"))
    is_test = is_imaging or of_kind(names, "method", "test", "specimen")
    is_physical = bool(examined) and not is_test
    return _Entry(tuple(filter(None, steps)), names, with_wholes(names), is_physical, is_imaging)


def entries_for(order: Order, record: Sequence[Examination]) -> list[Examination]:
    """The entries for a test or its parts, or else the entry that includes the test."""
    for fits in (_is_part, _is_whole, _gives_value):
        if found := [each for each in record if fits(order, each)]:
            return found
    return []


def doubtful_entries(order: Order, record: Sequence[Examination]) -> list[Examination]:
    """All that a model may choose from when `entries_for` finds nothing."""
    if order.kind == UNKNOWN:
        return [each for each in record if order.possibly and _is_spelled_alike(order, each)]
    if order.unknown_places:
        return [each for each in record if order.names <= _entry(each.name).names]
    return []


def _is_part(order: Order, examination: Examination) -> bool:
    entry = _entry(examination.name)
    if order.kind == UNKNOWN:
        asked = order.names | order.places
        is_step = any(step <= asked and step & order.names for step in entry.steps)
        return is_step or (order.surely and order.names <= entry.names)
    if order.kind == "method":
        return order.names | order.unknown_places <= entry.names and _same_place(order, entry)
    if order.kind == "site":
        here = order.places & entry.implied if order.places else order.manoeuvres & entry.names
        return bool(here) and _same_manoeuvre(order, entry)
    if order.kind == "specimen":
        return bool(order.names & entry.implied) and not of_kind(entry.names, "method")
    return order.names <= entry.implied and _same_specimen(order, entry)


def _is_whole(order: Order, examination: Examination) -> bool:
    """Whether the entry includes the order, as a blood count includes haemoglobin."""
    entry = _entry(examination.name)
    if order.kind == "site":
        sites = entry.innermost("site", "bedside")
        covers = sites & with_wholes(order.places) or not entry.names
        return bool(covers) and _same_manoeuvre(order, entry)
    if order.kind == "method":
        is_unnamed = entry.is_imaging and not of_kind(entry.names, "method", "test")
        is_here = order.places and of_kind(entry.names, "site") and _same_place(order, entry)
        return bool(is_unnamed and is_here) and order.names <= IMAGING
    if order.kind not in NAMED:
        return False
    if not entry.steps:
        return order.kind == "bedside" and entry.is_physical
    wholes = with_wholes(order.names)
    is_leaf = entry.steps[-1] & (wholes if order.kind == "bedside" else of_kind(wholes, "test"))
    is_same_kind = entry.is_physical == (order.kind == "bedside")
    return bool(is_leaf) and is_same_kind and _same_specimen(order, entry)


def _gives_value(order: Order, examination: Examination) -> bool:
    """Whether the result's text gives the value, as in "potassium 5.9"."""
    entry, result = _entry(examination.name), examination.result
    if order.kind not in NAMED or of_kind(entry.names, "method"):
        return False
    return _same_specimen(order, entry) and any(
        term.name in order.names and _VALUE_FOLLOWS.match(result, term.end)
        for term in terms_in(result)
    )


def _is_spelled_alike(order: Order, examination: Examination) -> bool:
    words = names_of(terms_in(examination.name), UNKNOWN)
    return bool(_fragments(order.names) & _fragments(words))


def _fragments(words: Names) -> set[str]:
    found = set()
    for word in words:
        size = SHARED_LETTERS if word.isascii() else SHARED_CHARACTERS
        found |= {word[at : at + size] for at in range(max(1, len(word) - size + 1))}
    return found


def _same_manoeuvre(order: Order, entry: _Entry) -> bool:
    done = of_kind(entry.names, "manoeuvre")
    return entry.is_physical and bool(not order.manoeuvres or not done or order.manoeuvres & done)


def _same_place(order: Order, entry: _Entry) -> bool:
    places = of_kind(entry.names, *PLACES)
    if not order.places or not places:
        return True
    return bool(order.places & entry.implied or places & with_wholes(order.places))


def _same_specimen(order: Order, entry: _Entry) -> bool:
    """Whether the specimens agree: white cells in urine are no part of a blood count."""
    asked = of_kind(with_wholes(order.names | order.places), "specimen") - {"blood"}
    held = of_kind(entry.implied, "specimen") - {"blood"}
    return bool(asked & held) or asked == held
