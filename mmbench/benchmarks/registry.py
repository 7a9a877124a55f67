"""Finding benchmarks and metrics by name."""

import inspect
from collections.abc import Iterable
from pathlib import Path
from typing import Any, cast

from jinja2 import TemplateError

from mmbench.agents.prompt_templates import Prompts
from mmbench.benchmarks import BENCHMARKS, METRICS
from mmbench.benchmarks.base import Benchmark, Measures
from mmbench.benchmarks.context import ConsultationContext
from mmbench.benchmarks.manifest import Arm
from mmbench.benchmarks.records import Metric, Records
from mmbench.cases.case import Case
from mmbench.consultation.transcript import Consultation, Outcome
from mmbench.errors import InputError
from mmbench.plugins import PY, failure


def load_benchmark(name: str) -> Benchmark:
    """Import a benchmark that the user named. For a name read from a run, see `find_benchmark`."""
    kind = BENCHMARKS.load(name)
    if not isinstance(kind, type) or not issubclass(kind, Benchmark):
        raise InputError(f"the benchmark {name} must be a class that extends mmbench.Benchmark")
    try:
        benchmark = kind()
    except Exception as error:
        raise failure(name, f"{kind.__name__}()", error) from error
    if not inspect.iscoroutinefunction(benchmark.play):
        raise InputError(f"{name}: `play` must be defined with `async def`")
    if not isinstance(benchmark.rubrics, list | tuple) or not callable(benchmark.assessor_tasks):
        raise InputError(f"{name}: `rubrics` must be a list, and `assessor_tasks` a method")
    if benchmark.default_variant not in benchmark.variants:
        raise InputError(f"{name}: set `default_variant` to one of its `variants`")
    if any(each.name in ("patient", "told") or "/" in each.name for each in benchmark.rubrics):
        raise InputError(f"{name}: a rubric's name cannot be 'patient' or 'told', or hold a slash")
    benchmark.title = benchmark.title or kind.__name__
    benchmark.sampling = {**Benchmark.sampling, **benchmark.sampling}
    return benchmark


def find_benchmark(stored: str, named: str | None = None) -> Benchmark:
    """The benchmark of a stored run. A `py:` name is imported only if the user `named` it again."""
    allowed = stored == named if stored.startswith(PY) else stored in BENCHMARKS.targets
    return load_benchmark(stored) if allowed else MissingBenchmark(stored)


class MissingBenchmark(Benchmark):
    """Stands in for a stored run's benchmark that is not at hand, with the default measures."""

    def __init__(self, name: str) -> None:
        self.title = name
        self.advice = f"this run's benchmark, {name}, is not installed; install its package"
        if name.startswith(PY):
            self.advice = (
                "this run's benchmark is custom code, which is imported only if you name it; "
                f"if you trust it, pass --benchmark {name}"
            )

    async def play(self, case: Case, arm: Arm, context: ConsultationContext) -> Consultation:
        raise InputError(self.advice)

    def measures(self, records: Records, arm: Arm) -> Measures:
        # Its doctors may have been asked for something other than a diagnosis.
        names = set(records.diagnoses.names)
        listed = [names & {*records.diagnoses.read(r.filed[:1])} for r in records if r.filed]
        if arm.open_ended or not records.has_listed_truths or 2 * listed.count(set()) > len(listed):
            share = records.measure("Answered", lambda _, c: c.ending.outcome is Outcome.ANSWERED)
            return {"responses": share}
        return records.diagnosis_measures()


def require(benchmark: Benchmark) -> Benchmark:
    """Refuse the stand-in, for a command that needs the benchmark itself."""
    if isinstance(benchmark, MissingBenchmark):
        raise InputError(benchmark.advice)
    return benchmark


def load_prompts(benchmark: Benchmark | type[Benchmark], overrides: Path | None) -> Prompts:
    """The shared prompts, under the benchmark's own, under the user's `overrides`."""
    own = [Path(benchmark.prompts)] if benchmark.prompts else []
    if own and not own[0].is_dir():
        raise InputError(f"the prompt folder of {benchmark.title}, {own[0]}, does not exist")
    # Those of every built-in benchmark, so that one folder of overrides serves them all.
    built_in = sorted(Path(__file__).parent.glob("*/prompts"))
    try:
        return Prompts(overrides, [*built_in, *own])
    except TemplateError as error:
        raise InputError(f"a prompt of {benchmark.title} is no valid template: {error}") from None


def load_metrics(given: Iterable[str | Metric]) -> dict[str, Metric]:
    """The metrics that the user named or passed, by the names that a run stores."""
    metrics: dict[str, Metric] = {}
    for each in given:
        if isinstance(each, str):
            name, metric = each, METRICS.load(each)
        else:
            source = each if inspect.isroutine(each) else type(each)
            name, metric = f"{PY}{source.__module__}:{source.__name__}", each
        if not callable(metric):
            raise InputError(f"the metric {name} must be a function of a case and a consultation")
        if any(metric_title(n) == metric_title(name) and m != metric for n, m in metrics.items()):
            raise InputError(f"two metrics are called '{metric_title(name)}'; rename one")
        metrics[name] = cast(Metric, metric)
    return metrics


def metric_title(name: str) -> str:
    return name.rpartition(":")[2]


def score_file(path: Path, name: str, **options: Path | None) -> dict[str, Any]:
    """Score a file of answers by the benchmark of this name."""
    benchmark, given = load_benchmark(name), {k: v for k, v in options.items() if v}
    for option in given.keys() - benchmark.score_options:
        raise InputError(f"--{option.replace('_', '-')} has no effect on {name}; leave it out")
    return benchmark.score_file(path, **given)
