"""The benchmarks by name."""

from mmbench.benchmarks.ai_hospital import benchmark as ai_hospital
from mmbench.benchmarks.base import Benchmark
from mmbench.benchmarks.consult_note import benchmark as consult_note
from mmbench.benchmarks.dynamicare import benchmark as dynamicare
from mmbench.benchmarks.mediq import benchmark as mediq
from mmbench.benchmarks.three_md import benchmark as three_md
from mmbench.errors import InputError, suggestion

BENCHMARKS: dict[str, Benchmark] = {
    "3mdbench": three_md,
    "ai-hospital": ai_hospital,
    "consult-note": consult_note,
    "dynamicare": dynamicare,
    "mediq": mediq,
}


def benchmark_named(name: str) -> Benchmark:
    if name not in BENCHMARKS:
        raise InputError(f"unknown benchmark '{name}'{suggestion(name, BENCHMARKS)}")
    return BENCHMARKS[name]
