"""Opening a run's writer and workers, in this process or on Ray."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager

from mmbench.cases.references import References
from mmbench.errors import InputError
from mmbench.models.settings import NamedModel
from mmbench.runs.engine.batches import Batches
from mmbench.runs.engine.icd_links import Linking
from mmbench.runs.engine.scheduler import Executor, LocalExecutor, Scheduler
from mmbench.runs.engine.worker import RunContext, Worker
from mmbench.runs.engine.writer import Writer
from mmbench.runs.planning.budget import Budget
from mmbench.runs.planning.config import Experiment
from mmbench.runs.storage.batches import open_batches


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
    owed = open_batches(db)
    if owed and experiment.ray:
        raise InputError("this run has batches to collect; resume it without --ray")
    with ExitStack() as stack:
        writer, batches = stack.enter_context(closing(Writer(db))), None
        if experiment.batch or owed:
            batches = Batches(writer, run_context.manifest, budget, experiment.batch)
        executor: Executor = LocalExecutor(Worker(run_context), batches)
        if experiment.ray:
            from mmbench.runs.ray.cluster import connected

            manifest = run_context.manifest
            plug_ins = [manifest.benchmark, *(arm.photo for arm in manifest.arms.values())]
            stack.enter_context(connected(experiment.ray, models, plug_ins))
            from mmbench.runs.ray.executor import RayExecutor

            executor = RayExecutor(run_context, experiment.workers)
        at_once = experiment.concurrency
        yield Scheduler(
            writer, run_context, budget, executor, at_once, linking, references or {}, batches
        )
