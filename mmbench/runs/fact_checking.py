"""The part of an assessment that needs an embedder: what the patient said against the facts."""

import asyncio
import sqlite3
from collections.abc import Sequence
from contextlib import AsyncExitStack, aclosing
from functools import partial
from typing import Any

from mmbench.agents.assessor import Assessor
from mmbench.benchmarks.setup import Identity, Setup
from mmbench.consultation.roles import BrokenOffError
from mmbench.consultation.transcript import PATIENT, Ending
from mmbench.errors import StoppedError
from mmbench.files import digest
from mmbench.models.asking import UnusableReplyError
from mmbench.models.base import CallFailedError
from mmbench.models.inference import InferenceModel
from mmbench.models.loading import identify, preflight
from mmbench.models.scheduling import work_through
from mmbench.runs import cast
from mmbench.runs.experiment import BY_ASSESSOR, NONE, Experiment, NamedModel
from mmbench.runs.jobs import Job
from mmbench.runs.worker import Worker
from mmbench.scoring.factuality import FactChecker, Infer
from mmbench.scoring.records import FactCheck, Key

ROLE = "contradictions"


def checking_models(experiment: Experiment, scripted: bool) -> dict[str, NamedModel]:
    """Those to load. What the scripted patient told is found by its very words, with none."""
    if scripted or NONE in (experiment.assessor, experiment.embedder):
        return {}
    models = {"embedder": experiment.model(experiment.embedder)}
    if experiment.contradictions not in {NONE, BY_ASSESSOR}:
        models["nli"] = experiment.model(experiment.contradictions)
    return models


def describe_checker(
    experiment: Experiment, setup: Setup, earlier: Identity | None
) -> Identity | None:
    if experiment.assessor == NONE or setup.patient is None:
        return None
    if setup.scripted:
        return {"method": "verbatim"}
    if not (models := checking_models(experiment, scripted=False)):
        return None
    identity: dict[str, Any] = {"prefix": experiment.embedder_prefix}
    for role, model in models.items():
        preflight(model.settings)
        identity[role] = identify(model.settings, (earlier or {}).get(role))
    if experiment.contradictions == BY_ASSESSOR:
        identity["judge"] = setup.assessors[str(experiment.assessor_name)]
    return identity


def to_check(db: sqlite3.Connection, checker: Identity | None) -> list[Job]:
    """Finished dialogues that this checker has not seen. Its findings replace another's."""
    if checker is None:
        return []
    rows = db.execute(
        """SELECT id, arm, case_id, temperament, repeat FROM consultations
           WHERE ending IN ('completed', 'cap') AND temperament != ''
           AND id NOT IN (SELECT consultation FROM facts WHERE checker = ?)""",
        (digest(checker),),
    )
    return [Job(number, Key(*key)) for number, *key in rows]


async def check_all(worker: Worker, experiment: Experiment, identity: Identity | None) -> None:
    jobs = await worker.writer.using(partial(to_check, checker=identity))
    if identity is None or (not jobs and worker.setup.fact_checker == identity):
        return
    models = checking_models(experiment, worker.setup.scripted)
    async with AsyncExitStack() as loaded:
        checker = nli = judge = None
        if models:
            embedder = cast.embedder(models["embedder"], identity["embedder"])
            try:
                checker = await FactChecker.fitted(
                    await loaded.enter_async_context(embedder), experiment.embedder_prefix
                )
            except CallFailedError as error:
                raise StoppedError(f"the embedder failed: {error}") from None
        if "nli" in models:
            made = await asyncio.to_thread(InferenceModel, models["nli"].settings, identity["nli"])
            nli = await loaded.enter_async_context(aclosing(made))
        if "judge" in identity:
            actor = cast.actor(
                experiment.model(str(experiment.assessor)), identity["judge"], "assessor"
            )
            judge = await loaded.enter_async_context(actor)

        # Only now that it works, so that a mistyped model does not blank the earlier check.
        worker.setup.fact_checker = identity
        await worker.writer.save_setup(worker.setup)

        async def check(job: Job) -> None:
            infer: Infer | None = nli.infer if nli else None
            if judge:
                role = f"{ROLE}/{judge.name}"
                infer = Assessor(await worker.ask_for(job, role, judge), worker.prompts).infer
            if found := await _checked(worker, job, checker, infer):
                await worker.writer.save_facts(job.number, digest(identity), found)

        await work_through("Checking facts", jobs, check, experiment.concurrency)


async def _checked(
    worker: Worker, job: Job, checker: FactChecker | None, infer: Infer | None
) -> FactCheck | None:
    """None where a server failed, so that the check is still owed."""
    case = await worker.writer.case(job.key.case_id)
    replies: Sequence[str] = (await worker.writer.consultation(job.number)).said_by(PATIENT)[1:]
    facts = case.additional_complaints
    if checker is None:
        return FactCheck(drawn_out=tuple(any(fact in said for said in replies) for fact in facts))
    try:
        return await checker.check(case.basic_complaint, facts, replies, infer)
    except UnusableReplyError as error:
        return FactCheck(failure=str(error))
    except BrokenOffError as broken:
        return FactCheck(failure=broken.detail) if broken.ending is Ending.FILTERED else None
    except CallFailedError:
        return None
