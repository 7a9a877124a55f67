"""Which cases a run cannot play, and why."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path

from mmbench.agents.personas import known_personas, load_personas
from mmbench.benchmarks import BENCHMARKS
from mmbench.benchmarks.base import Benchmark
from mmbench.benchmarks.registry import load_benchmark
from mmbench.cases.case import Case
from mmbench.errors import InputError, suggestion

IDS_SHOWN = 10
OWN = "case"  # as a temperament, each case's own
NO_TEMPERAMENT = "has no temperament; give it one, or pass --temperament all or NAME"


def fixed_temperaments(chosen: str | Sequence[str], own_personas: Path | None) -> list[str]:
    """The temperaments that every case is played with; none where each has only its own."""
    choices = {OWN: [OWN], "all": list(load_personas(own_personas))}
    choices |= {name: [name] for name in known_personas(own_personas)}
    found: list[str] = []
    for choice in map(str.strip, chosen.split(",") if isinstance(chosen, str) else chosen):
        if choice.casefold() not in choices:
            raise InputError(f"unknown temperament '{choice}'{suggestion(choice, choices)}")
        found += [name for name in choices[choice.casefold()] if name not in found]
    return [] if found == [OWN] else found


def case_problems(
    cases: Iterable[Case],
    benchmark: Benchmark,
    variants: Collection[str],
    temperaments: Sequence[str],
    further: Callable[[Case], Iterable[str | None]] = lambda _: (),
) -> list[str]:
    """One line for each fault, with the cases that have it. `temperaments` are the fixed ones."""
    talking = any(benchmark.variants[variant].dialogue for variant in variants)
    needs_temperament = talking and OWN in (temperaments or [OWN]) and not benchmark.plays_records
    having: dict[str, list[str]] = {}
    for case in cases:
        found = [benchmark.check_case(case, variant) for variant in variants]
        if needs_temperament and case.temperament is None and case.record is None:
            found.append(NO_TEMPERAMENT)
        for fault in dict.fromkeys(filter(None, [*found, *further(case)])):
            having.setdefault(fault, []).append(case.id)
    return [_line(fault, ids) for fault, ids in having.items()]


def _line(fault: str, ids: Sequence[str]) -> str:
    if len(ids) == 1:
        return f"case {ids[0]} {fault}"
    more = f" and {len(ids) - IDS_SHOWN:,} more" * (len(ids) > IDS_SHOWN)
    return f"each of {len(ids):,} cases {fault} (cases {', '.join(ids[:IDS_SHOWN])}{more})"


def refusals(
    cases: Sequence[Case], name: str | None, variants: Sequence[str], temperaments: Sequence[str]
) -> Iterator[str]:
    """What `run` would refuse, by default with the benchmark that can play the most cases."""

    def refused(name: str) -> int:
        each = load_benchmark(name)
        return sum(bool(each.check_case(case, each.default_variant)) for case in cases)

    name = name or min(BENCHMARKS.built_in, key=refused)
    benchmark = load_benchmark(name)
    chosen = list(benchmark.variants if "all" in variants else variants)
    for variant in chosen:
        if variant not in benchmark.variants:
            hint = suggestion(variant, benchmark.variants)
            raise InputError(f"{benchmark.title} has no variant '{variant}'{hint}")
    for fault in case_problems(
        cases, benchmark, chosen or [benchmark.default_variant], temperaments
    ):
        yield f"a run of {name} would be refused: {fault}"
