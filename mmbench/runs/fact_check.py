"""The fact check: what the patient said against the case's facts."""

import asyncio
import logging
import sqlite3
from contextlib import AsyncExitStack, aclosing
from dataclasses import replace
from functools import partial
from typing import Any

from mmbench.agents.assessor import Assessor
from mmbench.benchmarks.manifest import Identity, RunManifest
from mmbench.benchmarks.registry import load_benchmark
from mmbench.cases.case import Case
from mmbench.consultation.roles import ConsultationAbortedError
from mmbench.consultation.transcript import Ending
from mmbench.errors import InputError, StoppedError
from mmbench.files import digest
from mmbench.models.backends import identify, preflight
from mmbench.models.hf.nli import InferenceModel
from mmbench.models.json_reply import UnusableReplyError
from mmbench.models.settings import NamedModel
from mmbench.models.types import CallFailedError
from mmbench.optional import LOCAL_MODELS, installed
from mmbench.runs.engine import model_pool
from mmbench.runs.engine.jobs import Job
from mmbench.runs.engine.messages import TaskContext
from mmbench.runs.engine.scheduler import Scheduler
from mmbench.runs.planning.config import BY_ASSESSOR, NONE, Experiment
from mmbench.runs.storage.role_keys import ASSESSOR, CONTRADICTIONS
from mmbench.scoring.audit.fact_checker import FactChecker, Infer
from mmbench.scoring.record import FactCheck, Key

VERBATIM = {"method": "verbatim"}
# Each setting of the check, with the parts of its identity that it decides.
_DECIDES = {
    "embedder": ("embedder",),
    "embedder_prefix": ("prefix",),
    "contradictions": ("nli", "judge"),
}
log = logging.getLogger("mmbench")


def checking_models(experiment: Experiment, scripted: bool) -> dict[str, NamedModel]:
    """The models of the fact check. A scripted patient is checked word for word, with none."""
    if scripted or NONE in (experiment.assessor, experiment.embedder):
        return {}
    models = {"embedder": experiment.model(experiment.embedder)}
    if experiment.contradictions not in {NONE, BY_ASSESSOR}:
        models["nli"] = experiment.model(experiment.contradictions)
    return models


def _has_check(experiment: Experiment, manifest: RunManifest) -> bool:
    assessed = experiment.assessor != NONE and bool(manifest.patients)
    return assessed and not load_benchmark(manifest.benchmark).plays_records


def _lacks_torch(experiment: Experiment, manifest: RunManifest, before: Identity | None) -> bool:
    """Whether a check that this command did not ask for needs a local model, and none can run."""
    if experiment.model_fields_set & _DECIDES.keys() or installed(*LOCAL_MODELS):
        return False
    stored = [(before or {}).get(role) for role in ("embedder", "nli")]
    specs = [each["model"] for each in stored if each] or [experiment.embedder]
    local = any(spec.startswith("hf:") for spec in specs)
    return local and not manifest.scripted and _has_check(experiment, manifest)


def _describe_checker(
    experiment: Experiment, manifest: RunManifest, earlier: Identity | None
) -> Identity | None:
    if not _has_check(experiment, manifest):
        return None
    if manifest.scripted:
        return dict(VERBATIM)
    if not (models := checking_models(experiment, scripted=False)):
        return None
    identity: dict[str, Any] = {"prefix": experiment.embedder_prefix}
    for role, model in models.items():
        preflight(model.settings)
        identity[role] = identify(model.settings, (earlier or {}).get(role))
    if experiment.contradictions == BY_ASSESSOR:
        identity["judge"] = manifest.assessors[str(experiment.assessor_name)]
    return identity


def _declined(experiment: Experiment, earlier: RunManifest | None) -> bool:
    """Whether this command says `--embedder none`, or the last one that named an embedder did."""
    if experiment.model_fields_set & _DECIDES.keys():
        return experiment.embedder == NONE
    return earlier is not None and earlier.no_fact_check


def checker_to_run(
    experiment: Experiment, manifest: RunManifest, earlier: RunManifest | None
) -> Identity | None:
    """The fact checker to use. Only a setting that the command names replaces the earlier one.

    None if that check stands and its models are out of this command's reach, or if the user
    wants none, which is noted in the manifest for later commands.
    """
    before = earlier.fact_checker if earlier else None
    noted = manifest
    if earlier and manifest.patients:  # one check serves all arms, also those not named now
        whole = {
            "arms": earlier.arms | manifest.arms,
            "patient": manifest.patient or earlier.patient,
        }
        manifest = manifest.model_copy(update=whole)
    noted.no_fact_check = _declined(experiment, earlier) and not manifest.scripted
    if noted.no_fact_check:
        return None
    if _lacks_torch(experiment, manifest, before):
        log.warning(
            "The check of the patient's facts is skipped: its embedder needs torch, which is not "
            "installed. The doctor's diagnoses and ratings do not depend on it. To add it later, "
            "repeat this command with a served --embedder, or after `pip install .`"
        )
        return None
    if before is None or before == VERBATIM or manifest.scripted:
        return _describe_checker(experiment, manifest, None)
    named = experiment.model_fields_set & _DECIDES.keys()
    if not named and not _reference(experiment, before.get("embedder")):
        return None
    checker = _describe_checker(_as_before(experiment, manifest, before), manifest, before)
    if checker is None or checker == before:
        return checker
    changed = {
        setting
        for setting, parts in _DECIDES.items()
        if any(checker.get(part) != before.get(part) for part in parts)
    }
    if not changed & named:
        return None
    for setting in sorted(changed - named - {"embedder_prefix"}):
        raise InputError(
            f"this replaces the run's fact check, whose '{setting}' cannot be found from here; "
            f"name that too, with --{setting}"
        )
    return checker


def _as_before(experiment: Experiment, manifest: RunManifest, checker: Identity) -> Experiment:
    """The experiment, with the settings that it omits taken from `checker`."""
    assessor = manifest.assessors.get(experiment.assessor_name or "")
    same_assessor = assessor is not None and assessor == checker.get("judge")
    kept = {
        "embedder": _reference(experiment, checker.get("embedder")),
        "contradictions": BY_ASSESSOR
        if same_assessor
        else _reference(experiment, checker.get("nli")),
    }
    omitted = _DECIDES.keys() - experiment.model_fields_set
    filled = experiment.model_copy(update={k: v for k, v in kept.items() if v and k in omitted})
    # A prefix is one embedder's instruction, and would mislead another.
    if "embedder_prefix" in omitted and _is_model(filled, filled.embedder, checker.get("embedder")):
        return filled.model_copy(update={"embedder_prefix": checker["prefix"]})
    return filled


def _reference(experiment: Experiment, model: Identity | None) -> str | None:
    """Find a stored model on the hub or in the experiment; a run keeps no URL or path."""
    if model is None:
        return None
    spec: str = model["model"]
    names = [n for n, each in experiment.models.items() if each.public_spec == spec]
    if spec.startswith("hf:") and spec != "hf:local":
        names.append(spec)
    return next((name for name in names if _is_model(experiment, name, model)), None)


def _is_model(experiment: Experiment, reference: str, model: Identity | None) -> bool:
    if model is None or reference == NONE:
        return False
    return identify(experiment.model(reference).settings, model) == model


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


async def load_checkers(
    loaded: AsyncExitStack, experiment: Experiment, manifest: RunManifest, identity: Identity
) -> tuple[FactChecker | None, InferenceModel | None]:
    """The check's embedder, with its threshold fitted, and its NLI model. `loaded` closes them."""
    experiment = _as_before(experiment, manifest, identity)
    models = checking_models(experiment, identity == VERBATIM)
    checker = nli = None
    if models:
        model = models["embedder"]
        try:
            embedder = await model_pool.open_embedder(model, identity["embedder"], loaded)
            checker = await FactChecker.fitted(embedder, experiment.embedder_prefix)
        except CallFailedError as error:
            raise StoppedError(f"the embedder failed: {error}") from None
    if "nli" in models:
        made = await asyncio.to_thread(InferenceModel, models["nli"].settings, identity["nli"])
        nli = await loaded.enter_async_context(aclosing(made))
    return checker, nli


async def check_all(
    scheduler: Scheduler, experiment: Experiment, identity: Identity | None
) -> None:
    manifest = scheduler.run_context.manifest
    jobs = await scheduler.writer.using(partial(to_check, checker=identity))
    if identity is None or (not jobs and manifest.fact_checker == identity):
        return
    async with AsyncExitStack() as loaded:
        checker, nli = await load_checkers(loaded, experiment, manifest, identity)
        assessor = None
        if "judge" in identity:
            model = experiment.model(str(experiment.assessor))
            assessor = await loaded.enter_async_context(
                model_pool.open_model(model, identity["judge"], ASSESSOR)
            )

        # Only now that it works, so that a mistyped model does not blank the earlier check.
        manifest.fact_checker = identity
        await scheduler.writer.save_manifest(manifest)

        async def check(job: Job) -> None:
            case = await scheduler.writer.case(job.key.case_id)
            infer: Infer | None = nli.infer if nli else None
            if assessor:
                task_context = TaskContext(
                    await scheduler.task(job, case), partial(scheduler.record, job)
                )
                ask = task_context.ask(
                    task_context.call_cache(manifest.seed, 0),
                    f"{CONTRADICTIONS}/{assessor.name}",
                    assessor,
                )
                infer = Assessor(ask, scheduler.run_context.prompts).infer
            consultation = await scheduler.writer.consultation(job.number)
            replies = consultation.patient_replies
            if manifest.arms[job.key.arm].own_opening:  # a model wrote it, so it may stray too
                replies = [consultation.turns[0].text, *replies]
            scripted = manifest.for_arm(job.key.arm).scripted
            if found := await _checked(case, replies, None if scripted else checker, infer):
                await scheduler.writer.save_facts(job.number, digest(identity), found)

        models = checking_models(_as_before(experiment, manifest, identity), identity == VERBATIM)
        at_once = scheduler.concurrency(models.values())
        await scheduler.each("Checking facts", jobs, check, at_once, pays=assessor is not None)


async def _checked(
    case: Case, replies: list[str], checker: FactChecker | None, infer: Infer | None
) -> FactCheck | None:
    """Check one consultation. None if a server failed, so that it is tried again."""
    facts = case.additional_complaints
    if checker is None:
        return FactCheck(drawn_out=tuple(any(fact in said for said in replies) for fact in facts))
    try:
        found = await checker.check(case.basic_complaint, case.patient_facts, replies, infer)
        # The profile is no invention, and no complaint to draw out either.
        return replace(found, drawn_out=found.drawn_out[: len(facts)])
    except UnusableReplyError as error:
        return FactCheck(failure=str(error))
    except ConsultationAbortedError as broken:
        return FactCheck(failure=broken.detail) if broken.ending is Ending.FILTERED else None
    except CallFailedError:
        return None
