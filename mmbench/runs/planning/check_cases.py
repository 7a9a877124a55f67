"""Which cases a run cannot play, and why."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from mmbench.benchmarks.base import Benchmark
from mmbench.benchmarks.registry import BENCHMARKS, benchmark_named
from mmbench.cases.case import Case
from mmbench.errors import InputError, suggestion

IDS_SHOWN = 10
NO_TEMPERAMENT = "has no temperament; give it one, or pass --temperament all or NAME"


def fixed_temperaments(choice: str, personas: Collection[str]) -> list[str]:
    """The temperaments that every case is played with; none where each keeps its own."""
    choices = {"case": [], "all": list(personas)} | {name: [name] for name in personas}
    if choice.casefold() not in choices:
        raise InputError(f"unknown temperament '{choice}'{suggestion(choice, choices)}")
    return choices[choice.casefold()]


def case_faults(
    cases: Iterable[Case],
    benchmark: Benchmark,
    variants: Collection[str],
    temperaments: Sequence[str],
    further: Callable[[Case], Iterable[str | None]] = lambda _: (),
) -> list[str]:
    """One line for each fault, with the cases that have it. `temperaments` are the fixed ones."""
    talking = any(benchmark.VARIANTS[variant].dialogue for variant in variants)
    needs_temperament = talking and not temperaments and not benchmark.RECORDS
    having: dict[str, list[str]] = {}
    for case in cases:
        found = [benchmark.case_fault(case, variant) for variant in variants]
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
        each = BENCHMARKS[name]
        return sum(bool(each.case_fault(case, each.DEFAULT_VARIANT)) for case in cases)

    name = name or min(BENCHMARKS, key=refused)
    benchmark = benchmark_named(name)
    chosen = list(benchmark.VARIANTS if "all" in variants else variants)
    for variant in chosen:
        if variant not in benchmark.VARIANTS:
            hint = suggestion(variant, benchmark.VARIANTS)
            raise InputError(f"{benchmark.TITLE} has no variant '{variant}'{hint}")
    for fault in case_faults(cases, benchmark, chosen or [benchmark.DEFAULT_VARIANT], temperaments):
        yield f"a run of {name} would be refused: {fault}"
