"""In plain sentences, whether scores differ between temperaments or other groups of cases."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from mmbench.analysis.groups import MIN_TO_TEST, UNSET
from mmbench.analysis.results import (
    ArmSummary,
    Confounds,
    GroupContrast,
    GroupSummary,
    infos_of,
    measures_in,
    value_in,
)
from mmbench.report.tables.table import Number
from mmbench.report.verdict import gap_text, plural
from mmbench.stats.differences import ALPHA


class _Grouping(NamedTuple):
    """A way to group an arm's cases. `kind` names the groups, and `phrase` words one of them."""

    kind: str
    phrase: Callable[[str], str]
    groups: Callable[[ArmSummary], Mapping[str, GroupSummary]]
    tests: Callable[[ArmSummary], Sequence[GroupContrast]]
    caveats: Callable[[Sequence[ArmSummary]], Iterator[str]]


def temperament_verdict(arms: Sequence[ArmSummary]) -> str:
    """What changed with the temperament, and by how much, for each kind of headline."""
    by = _Grouping(
        "temperaments",
        lambda group: f"with {group} patients",
        lambda arm: arm["by_temperament"],
        lambda arm: arm["temperament_tests"],
        _different_cases,
    )
    return _verdict(arms, by)


def column_verdict(arms: Sequence[ArmSummary], column: str) -> str:
    """The same for a column of the cases, with anything else that sets its groups apart."""

    def caveats(alike: Sequence[ArmSummary]) -> Iterator[str]:
        found = (arm["by_metadata"][column]["confounds"] for arm in alike)
        yield from dict.fromkeys(line for each in found for line in _confounds(column, each))

    by = _Grouping(
        f"groups by {column}",
        lambda group: f"where {column} is {group}",
        lambda arm: arm["by_metadata"][column]["groups"],
        lambda arm: arm["by_metadata"][column]["tests"],
        caveats,
    )
    return (
        _verdict(arms, by) or f"All cases are in one group by {column}, so there is no gap to test."
    )


def _verdict(arms: Sequence[ArmSummary], by: _Grouping) -> str:
    kinds: dict[tuple[str, str], list[ArmSummary]] = {}
    for arm in arms:
        if len(by.groups(arm)) > 1:
            about = infos_of(arm)[arm["headline"]]
            key = arm["benchmark_title"], about.title_of(about.primary_score)
            kinds.setdefault(key, []).append(arm)
    return " ".join(
        f"{benchmark}: " * (len(kinds) > 1)
        + " ".join([*_gaps(title, alike, by), *by.caveats(alike)])
        for (benchmark, title), alike in kinds.items()
    )


def _different_cases(arms: Sequence[ArmSummary]) -> Iterator[str]:
    if any(map(_groups_share_no_case, arms)):
        yield "The temperaments had different cases, which may explain a gap."


def _confounds(column: str, found: Confounds) -> Iterator[str]:
    if (p := found["diagnoses_p"]) is not None and p <= ALPHA:
        yield "The groups hold different diagnoses, which may explain a gap or hide one."
    if (p := found["not_given_p"]) is not None and p <= ALPHA:
        never = " or ".join(found["always_given"][:3])
        yield (
            f"A blank {column} goes with the diagnosis"
            + f" (none of the {found['not_given']:,} blank cases has {never})" * bool(never)
            + ", so the cases that give it do not stand for all."
        )


def _groups_share_no_case(arm: ArmSummary) -> bool:
    groups = (measures_in(group)[arm["headline"]] for group in arm["by_temperament"].values())
    return 0 < sum(each["cases"] for each in groups) == measures_in(arm)[arm["headline"]]["cases"]


def _gaps(title: str, arms: Sequence[ArmSummary], by: _Grouping) -> Iterator[str]:
    about = infos_of(arms[0])[arms[0]["headline"]]
    lead, unit = about.primary_score, about.labels[about.primary_score].unit
    contrasts = [(arm["name"], each) for arm in arms for each in by.tests(arm)]
    tested = len({name for name, _ in contrasts})
    found = [(name, each) for name, each in contrasts if each["tests"][lead].get("significant")]
    if found:
        changed = f" in {len({name for name, _ in found})} of {tested} arms" * (tested > 1)
        yield f"{title} differs between {by.kind} by more than chance{changed}."
    elif contrasts and all(each["equivalence"]["equivalent"] for _, each in contrasts):
        margin = gap_text(contrasts[0][1]["equivalence"]["margin"], unit)
        yield f"{title} is the same, within {margin}, for the {by.kind} that were tested."
    elif contrasts:
        yield f"{title} is not shown to differ between {by.kind}, nor to be the same."
    else:
        yield f"{title} was not tested, which needs two {by.kind} with {MIN_TO_TEST} cases each."

    sides: list[tuple[str, dict[str, float | None]]] = [
        (name, {c["first"]: c["tests"][lead]["first"], c["second"]: c["tests"][lead]["second"]})
        for name, c in found or contrasts
    ]
    for arm in () if contrasts else arms:
        groups = {
            n: measures_in(g)[arm["headline"]] for n, g in by.groups(arm).items() if n != UNSET
        }
        sides.append((arm["name"], {n: value_in(each, lead) for n, each in groups.items()}))
    spans = [
        (known[-1][0] - known[0][0], name, known[-1], known[0])
        for name, values in sides
        if len(known := sorted((v, group) for group, v in values.items() if v is not None)) > 1
    ]
    if spans and (widest := max(spans, key=lambda span: span[0]))[0]:
        gap, name, *ends = widest
        high, low = (f"{Number(value, unit=unit)} {by.phrase(group)}" for value, group in ends)
        which = "such gap" if found else "gap"
        yield f"The widest {which} is {gap_text(gap, unit)}, for {name}: {high}, {low}."
    others = Counter(
        other
        for arm in arms
        for other in dict.fromkeys(
            test["title"]
            for each in by.tests(arm)
            for score, test in each["tests"].items()
            if score != lead and test.get("significant")
        )
    )
    if others:
        named = [f"{other} ({plural(count, 'arm')})" for other, count in others.most_common(3)]
        more = f", and {len(others) - 3} more" * (len(others) > 3)
        yield f"Other scores that differ by more than chance: {', '.join(named)}{more}."
