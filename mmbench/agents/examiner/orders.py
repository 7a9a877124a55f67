"""Parsing a request into the tests that it orders, by rules and without the record."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from mmbench.agents.examiner.terms import (
    NAMED,
    PLACES,
    SPECIFIC,
    UNKNOWN,
    Names,
    Term,
    names_of,
    of_kind,
    pattern,
    terms_in,
    with_wholes,
)
from mmbench.cases.complaints import sentences

MAX_UNKNOWN_NAME_LENGTH = 3
Terms = Sequence[Term]


@dataclass(frozen=True)
class Order:
    """One test or examination that was asked for. `kind` is that of the term that names it.

    Words outside the vocabulary may be no test at all. `surely` means that they are shaped like a
    test's name, and `possibly` that they are what the sentence asks for.
    """

    label: str
    kind: str
    names: Names = frozenset()
    places: Names = frozenset()
    manoeuvres: Names = frozenset()
    unknown_places: Names = frozenset()
    surely: bool = True
    possibly: bool = True


def orders_of(request: str) -> list[Order]:
    return list(dict.fromkeys(o for each in sentences(request) for o in _sentence_orders(each)))


def _sentence_orders(sentence: str) -> Iterator[Order]:
    clauses = [
        _without_reason(clause)
        for clause in pattern("clause_end").split(sentence)
        if not pattern("telling").search(clause)
    ]
    read = [terms_in(clause) for clause in clauses]
    is_ordering = bool(pattern("ordering").search(sentence))
    for index, (clause, terms) in enumerate(zip(clauses, read, strict=True)):
        known = list(_named_orders(clause, terms))
        if names_of(terms, "sweeping"):
            yield from known
            continue
        neighbours = [*reversed(read[:index]), *read[index + 1 :]]
        known = known or list(_place_orders(clause, terms, neighbours))
        yield from known
        if names_of(terms, UNKNOWN):
            order = _unknown_order(clause, terms, is_ordering)
            yield replace(order, surely=False, possibly=False) if known else order


def _without_reason(clause: str) -> str:
    """Drop a clause's reason, unless it names the test: "bloods to check the sodium"."""
    clause = pattern("aside").split(clause)[0]
    ordered = pattern("purpose").split(clause)[0]
    kinds = {term.kind for term in terms_in(ordered)}
    return ordered if "test" in kinds or {"method", "site"} <= kinds else clause


def _named_orders(clause: str, terms: Terms) -> Iterator[Order]:
    places = [term for term in terms if term.kind in PLACES]
    named = [term for term in terms if term.kind in (*NAMED, "method")]
    # In "Urinalysis: WBC" the panel only says where to look.
    colon = max(clause.rfind(":"), clause.rfind("\uff1a"))
    headings = [
        term for term in named if term.kind in NAMED and term.end <= colon < named[-1].start
    ]
    specimens = of_kind(with_wholes(names_of(headings, *NAMED)), "specimen")
    for term in (term for term in named if term not in headings):
        unknown = _unknown_places(clause, term, terms) if term.kind == "method" else []
        yield Order(
            _span(clause, [term, *(places or unknown)]),
            term.kind,
            frozenset({term.name}),
            names_of(places, *PLACES) | specimens,
            unknown_places=names_of([] if places else unknown, UNKNOWN),
        )


def _unknown_places(clause: str, method: Term, terms: Terms) -> list[Term]:
    """Unknown words that say where to look, as in "mastoid CT" or "CT of the mastoid"."""
    return [
        term
        for term in terms
        if term.kind == UNKNOWN
        and (
            (term.end <= method.start and not clause[term.end : method.start].strip())
            or pattern("of_the").fullmatch(clause[method.end : term.start])
        )
    ]


def _place_orders(clause: str, terms: Terms, neighbours: Sequence[Terms]) -> Iterator[Order]:
    label = _span(clause, [term for term in terms if term.kind in (*PLACES, "manoeuvre")])
    sites, manoeuvres = names_of(terms, "site"), names_of(terms, "manoeuvre")
    specimens = names_of(terms, "specimen") - {"blood"}
    is_bare = not names_of(terms, UNKNOWN)
    if manoeuvres and not sites:  # "palpate and percuss the abdomen"
        sites = next(filter(None, (names_of(other, "site") for other in neighbours)), sites)
    if manoeuvres or (sites and names_of(terms, "examine")):
        yield Order(label, "site", places=sites, manoeuvres=manoeuvres)
    elif specimens and is_bare and names_of(terms, "examine", "marker"):
        yield Order(label, "specimen", specimens)
    elif is_bare and (places := names_of(terms, *PLACES)):
        yield from _borrowed(label, places, neighbours)


def _borrowed(label: str, places: Names, neighbours: Sequence[Terms]) -> Iterator[Order]:
    """Give a bare place its neighbour's method, as in "CT of the chest and abdomen"."""
    for terms in neighbours:
        if not names_of(terms, *PLACES) or names_of(terms, "sweeping"):
            continue
        if methods := names_of(terms, "method"):
            for method in sorted(methods):
                yield Order(f"{label} ({method})", "method", frozenset({method}), places)
            return
        if names_of(terms, "site") and names_of(terms, "examine", "manoeuvre"):
            yield Order(label, "site", places=places, manoeuvres=names_of(terms, "manoeuvre"))
            return


def _unknown_order(clause: str, terms: Terms, is_ordering: bool) -> Order:
    unknown = names_of(terms, UNKNOWN)
    markers = [
        after
        for term, after in pairwise(terms)
        if term.kind == UNKNOWN
        and after.kind == "marker"
        and not clause[term.end : after.start].strip()
        and not pattern("heap").fullmatch(clause[after.start : after.end])
    ]
    surely = bool(markers) or any(pattern("test_ending").search(name) for name in unknown)
    is_plain = len(unknown) <= MAX_UNKNOWN_NAME_LENGTH and not pattern("heap").search(clause)
    return Order(
        _span(clause, [*markers, *(term for term in terms if term.kind in SPECIFIC)]),
        UNKNOWN,
        unknown,
        names_of(terms, *PLACES),
        surely=surely,
        possibly=surely or (is_ordering and is_plain),
    )


def _span(clause: str, terms: Terms) -> str:
    return clause[min(t.start for t in terms) : max(t.end for t in terms)] if terms else ""
