"""`run`: play and rate all that an experiment asks for and the run still lacks."""

import logging
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AsyncExitStack, closing
from functools import partial
from pathlib import Path

from mmbench.agents.scripted_patient import Matcher
from mmbench.benchmarks.setup import Setup
from mmbench.consultation.transcript import Outcome
from mmbench.models.loading import preflight
from mmbench.models.scheduling import run_to_end, work_through
from mmbench.runs import cast, ledger
from mmbench.runs.assessing import rate_all
from mmbench.runs.cast import Actor
from mmbench.runs.experiment import Experiment
from mmbench.runs.fact_checking import check_all, describe_checker, to_check
from mmbench.runs.identity import describe
from mmbench.runs.jobs import Job, to_play, to_rate
from mmbench.runs.plan import Plan, make_plan
from mmbench.runs.reading import earlier_setup
from mmbench.runs.worker import Worker
from mmbench.runs.writing import Writer, locked

log = logging.getLogger("mmbench")


def run_experiment(experiment: Experiment, out: Path) -> bool:
    """Start or resume the run in `out`. True if nothing is left that could be tried again."""
    earlier = earlier_setup(out)
    if earlier and earlier.source.store == experiment.cases and not experiment.cases_revision:
        experiment = experiment.model_copy(update={"cases_revision": earlier.source.revision})
    plan = make_plan(experiment)
    setup = describe(plan, earlier)
    checker = describe_checker(experiment, setup, earlier.fact_checker if earlier else None)
    with locked(out) as db:
        setup = ledger.enter(db, out, plan, setup)
        plays, ratings = _left(db, plan, setup)
        if plays or ratings or to_check(db, checker):
            _announce(plan, setup, plays)
            with closing(Writer(db)) as writer:
                worker = Worker(writer, setup, plan.benchmark, plan.prompts, plan.cases)
                run_to_end(_work(worker, plan, plays, ratings))
                run_to_end(check_all(worker, experiment, checker))
        return not any([*_left(db, plan, setup), to_check(db, checker)])


def _left(db: sqlite3.Connection, plan: Plan, setup: Setup) -> tuple[list[Job], list[Job]]:
    plays = to_play(db, plan.keys)
    if plan.assessor is None:
        return plays, []
    planned = set(plan.keys)
    owed = to_rate(db, plan.assessor.name, lambda arm: plan.benchmark.tasks(setup.arms[arm]))
    return plays, [job for job in owed if job.key in planned]


def _announce(plan: Plan, setup: Setup, plays: Sequence[Job]) -> None:
    needed = [plan.arms[name].doctor for name in {job.key.arm for job in plays}]
    for model in [*needed, plan.patient if plays else None, plan.assessor]:
        if model:
            preflight(model.settings)
    assessor = plan.assessor.name if plan.assessor else None
    lines = [
        "This run differs from the paper's protocol:",
        *plan.benchmark.differences(setup, assessor),
    ]
    log.info("\n  ".join(lines))
    log.info("%d of %d consultations are left to play.", len(plays), len(plan.keys))


async def _work(worker: Worker, plan: Plan, plays: Sequence[Job], ratings: list[Job]) -> None:
    """Local doctors take turns, and a local assessor comes last, so that each has the memory."""
    stages: dict[str, list[Job]] = defaultdict(list)
    for job in plays:
        doctor = plan.arms[job.key.arm].doctor.settings
        stages[doctor.model if doctor.backend == "hf" else ""].append(job)
    async with AsyncExitStack() as loaded:
        patient = judge = None
        if any(job.key.temperament for job in plays):
            patient = await _patient(loaded, plan, worker.setup)
        if plays and plan.assessor and plan.assessor.settings.backend != "hf":
            identity = worker.setup.assessors[plan.assessor.name]
            judge = await loaded.enter_async_context(
                cast.actor(plan.assessor, identity, "assessor")
            )
        for jobs in stages.values():
            ratings = ratings + await _play_all(worker, plan, jobs, patient, judge)
    if plan.assessor:
        await rate_all(worker, plan.assessor, ratings, plan.experiment.concurrency)


async def _patient(loaded: AsyncExitStack, plan: Plan, setup: Setup) -> Actor | Matcher:
    assert plan.patient and setup.patient
    if not plan.scripted:
        return await loaded.enter_async_context(cast.actor(plan.patient, setup.patient, "patient"))
    embedder = cast.embedder(plan.patient, setup.patient["embedder"])
    return Matcher(await loaded.enter_async_context(embedder), setup.patient["threshold"])


async def _play_all(
    worker: Worker,
    plan: Plan,
    jobs: Sequence[Job],
    patient: Actor | Matcher | None,
    judge: Actor | None,
) -> list[Job]:
    """Returns the ratings that are now owed. With a judge at hand, they are made at once."""
    owed = []

    async def play(doctors: dict[str, Actor], job: Job) -> None:
        result = await worker.play(job, plan, doctors[job.key.arm], patient)
        if result.ending.outcome is Outcome.ANSWERED:
            for task in plan.benchmark.tasks(worker.setup.arms[job.key.arm]):
                rating = Job(job.number, job.key, task=task)
                if judge:
                    await worker.rate(rating, judge)
                else:
                    owed.append(rating)

    async with AsyncExitStack() as loaded:
        by_settings: dict[str, Actor] = {}
        doctors = {}
        for name in dict.fromkeys(job.key.arm for job in jobs):
            model = plan.arms[name].doctor
            if (spec := model.settings.model_dump_json()) not in by_settings:
                actor = cast.actor(model, worker.setup.arms[name].doctor, "doctor")
                by_settings[spec] = await loaded.enter_async_context(actor)
            doctors[name] = by_settings[spec]
        await work_through("Consulting", jobs, partial(play, doctors), plan.experiment.concurrency)
    return owed
