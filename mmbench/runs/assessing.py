"""`assess`: rate a stored run, without playing any dialogue again."""

from collections.abc import Collection, Sequence
from contextlib import closing
from pathlib import Path

from mmbench.agents.prompting import Prompts
from mmbench.benchmarks.registry import benchmark_named
from mmbench.errors import InputError
from mmbench.models.loading import preflight
from mmbench.models.scheduling import run_to_end, work_through
from mmbench.runs import cast, database, ledger
from mmbench.runs.experiment import Experiment, NamedModel
from mmbench.runs.fact_checking import check_all, describe_checker, to_check
from mmbench.runs.identity import describe_assessor
from mmbench.runs.jobs import Job, to_rate
from mmbench.runs.plan import assessor_of
from mmbench.runs.reading import earlier_setup
from mmbench.runs.reopening import cases_with_photos
from mmbench.runs.resume import merged, refuse_if_changed, setup_changes
from mmbench.runs.worker import Worker
from mmbench.runs.writing import Writer, locked, save_setup


def assess_run(
    folder: Path,
    experiment: Experiment,
    tasks: Sequence[str] | None = None,
    only: Collection[object] | None = None,
) -> bool:
    """`tasks` replace the benchmark's, and `only` holds the keys of the consultations to rate."""
    if (assessor := assessor_of(experiment)) is None:
        raise InputError("name the model to assess with: --assessor MODEL")
    if earlier_setup(folder) is None:
        raise InputError(f"{folder} is not a run that has started")
    prompts = Prompts(experiment.prompts)
    with locked(folder) as db:
        earlier = database.stored_setup(db)
        assert earlier is not None
        benchmark = benchmark_named(earlier.benchmark)
        pinned = earlier.assessors.get(assessor.name)
        identity = describe_assessor(assessor.settings, benchmark, prompts, pinned)
        added = {
            "assessors": {assessor.name: identity},
            "on_trial": [],
            "overridden_prompts": [n for n in prompts.overridden if n in identity["prompts"]],
            "prompt_texts": prompts.texts_by_hash(),
        }
        setup, used = earlier.model_copy(update=added), ledger.in_use(db)
        refuse_if_changed(folder, setup_changes(earlier, setup, used))
        # A second assessor must not undo the first's choice of embedder by naming none.
        named = experiment.model_fields_set & {"embedder", "embedder_prefix", "contradictions"}
        checker = describe_checker(experiment, setup, earlier.fact_checker)
        if earlier.fact_checker not in (None, checker) and not named:
            checker = None
        setup = merged(earlier, setup, used)
        if (tasks or only is not None) and assessor.name not in earlier.full_assessors:
            setup.on_trial = [*setup.on_trial, assessor.name]

        def owed() -> list[Job]:
            jobs = to_rate(db, assessor.name, lambda arm: tasks or benchmark.tasks(setup.arms[arm]))
            return [job for job in jobs if only is None or job.key in only]

        cases = {}
        if jobs := owed():
            preflight(assessor.settings)
            cases = cases_with_photos(setup, experiment)
            needed = {job.key.case_id for job in jobs}
            refuse_if_changed(folder, list(ledger.case_changes(db, cases, needed)))
        with db:
            save_setup(db, setup)
        with closing(Writer(db)) as writer:
            worker = Worker(writer, setup, benchmark, prompts, cases)
            run_to_end(rate_all(worker, assessor, jobs, experiment.concurrency))
            run_to_end(check_all(worker, experiment, checker))
        return not owed() and not to_check(db, checker)


async def rate_all(
    worker: Worker, assessor: NamedModel, jobs: Sequence[Job], concurrency: int
) -> None:
    if jobs:
        async with cast.actor(assessor, worker.setup.assessors[assessor.name], "assessor") as judge:
            await work_through("Assessing", jobs, lambda job: worker.rate(job, judge), concurrency)
