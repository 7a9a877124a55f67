"""The benchmarks by name."""

from mmbench.benchmarks import three_md
from mmbench.benchmarks.base import Benchmark
from mmbench.errors import InputError, suggestion

BENCHMARKS: dict[str, Benchmark] = {"3mdbench": three_md}


def benchmark_named(name: str) -> Benchmark:
    if name not in BENCHMARKS:
        raise InputError(f"unknown benchmark '{name}'{suggestion(name, BENCHMARKS)}")
    return BENCHMARKS[name]
