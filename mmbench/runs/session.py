"""Opening a run's writer and workers, in this process or on Ray."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager

from mmbench.cases.references import References
from mmbench.models.settings import NamedModel
from mmbench.runs.engine.icd_links import Linking
from mmbench.runs.engine.scheduler import Executor, LocalExecutor, Scheduler
from mmbench.runs.engine.worker import RunContext, Worker
from mmbench.runs.engine.writer import Writer
from mmbench.runs.planning.budget import Budget
from mmbench.runs.planning.config import Experiment


@contextmanager
def open_session(
    db: sqlite3.Connection,
    run_context: RunContext,
    experiment: Experiment,
    budget: Budget,
    models: Iterable[NamedModel],
    linking: Linking | None,
    references: Mapping[str, References] | None = None,
) -> Iterator[Scheduler]:
    with ExitStack() as stack:
        executor: Executor = LocalExecutor(Worker(run_context))
        if experiment.ray:
            from mmbench.runs.ray.cluster import connected

            manifest = run_context.manifest
            plug_ins = [manifest.benchmark, *(arm.photo for arm in manifest.arms.values())]
            stack.enter_context(connected(experiment.ray, models, plug_ins))
            from mmbench.runs.ray.executor import RayExecutor

            executor = RayExecutor(run_context, experiment.workers)
        writer = stack.enter_context(closing(Writer(db)))
        yield Scheduler(
            writer, run_context, budget, executor, experiment.concurrency, linking, references or {}
        )
