"""Playing or rating one consultation. A worker touches no run store."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, partial

from mmbench.agents.assessor import Assessor
from mmbench.agents.matching import EmbeddingMatcher, Matcher, RerankingMatcher
from mmbench.agents.personas import Persona
from mmbench.agents.prompt_templates import Prompts
from mmbench.benchmarks import added_rubrics
from mmbench.benchmarks.context import ConsultationContext
from mmbench.benchmarks.manifest import SCRIPTED, Arm, RunManifest
from mmbench.benchmarks.pressure import pushed_diagnosis
from mmbench.benchmarks.registry import load_benchmark
from mmbench.cases.case import Case
from mmbench.cases.treatments import treated
from mmbench.consultation.transcript import (
    DOCTOR,
    EXAMINER,
    PATIENT,
    Consultation,
    Ending,
    Outcome,
    member_role,
)
from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.errors import StoppedError
from mmbench.models.embedders import Embedder
from mmbench.models.json_reply import Ask
from mmbench.models.types import Model
from mmbench.runs.engine.call_cache import CachedDoctor, CallCache, Defer
from mmbench.runs.engine.jobs import Job
from mmbench.runs.engine.messages import DeferredError, Played, Rated, Recorder, Task, TaskContext
from mmbench.runs.engine.model_pool import LoadedModel, ModelPool, ModelSlot
from mmbench.runs.storage.role_keys import assessor_key, assessor_role, role_key
from mmbench.scoring.audit.flags import Auditor

FAILURES_IN_A_ROW = 16
PATIENT_TASK = "patient"


@dataclass(frozen=True)
class RunContext:
    """What all the tasks of a run have in common."""

    manifest: RunManifest
    prompts: Prompts
    personas: Mapping[str, Persona]
    arm_prompts: Mapping[str, Prompts] = field(default_factory=dict)  # of arms with their own


class Worker:
    def __init__(
        self, run_context: RunContext, preloaded: Mapping[str, LoadedModel] | None = None
    ) -> None:
        self._context, self._manifest = run_context, run_context.manifest
        self._benchmark = load_benchmark(self._manifest.benchmark)
        self._diagnoses = DiagnosisList(self._manifest.diagnoses)
        self._auditor = cache(partial(Auditor, self._diagnoses, self._manifest.end_marker))
        self._pool = ModelPool(preloaded or {})
        self._assessor: str | None = None
        self._failures: Counter[str] = Counter()

    async def prepare(self, slots: Mapping[str, ModelSlot], assessor: str | None) -> None:
        """Load the models. With an `assessor`, each consultation is rated as it ends."""
        await self._pool.load_only(slots)
        self._assessor = assessor

    async def aclose(self) -> None:
        await self._pool.aclose()

    async def do(self, task: Task, record: Recorder, defer: Defer | None = None) -> None:
        try:
            await self._do(TaskContext(task, record, defer))
        except DeferredError:
            self._failures.clear()  # this task goes on, so the failures around it are not in a row
            raise

    async def _do(self, task_context: TaskContext) -> None:
        task, job = task_context.task, task_context.task.job
        if task.consultation:
            await self._rate(task_context, job, task.consultation)
            return
        consultation = await self._play(task_context)
        if self._assessor and consultation.ending.outcome is Outcome.ANSWERED:
            for name in added_rubrics.tasks_of(self._benchmark, self._manifest, job.key.arm):
                await self._rate(task_context, Job(job.number, job.key, task=name), consultation)

    async def _play(self, task_context: TaskContext) -> Consultation:
        job, case = task_context.task.job, task_context.task.case
        manifest = self._manifest.for_arm(job.key.arm)
        call_cache, key = task_context.call_cache(manifest.seed, job.attempt), job.key
        arm = manifest.arms[key.arm]
        doctor = self._pool.model(role_key(arm, DOCTOR))

        def ask(role: str) -> Ask:
            return task_context.ask(call_cache, role, self._pool.model(role_key(arm, role)))

        has_examiner = (
            key.temperament and manifest.examiner and manifest.examiner["model"] != SCRIPTED
        )
        variant = self._benchmark.variants[arm.variant]
        addressees = [PATIENT, *[EXAMINER] * variant.examiner]
        context = ConsultationContext(
            arm,
            variant,
            self._prompts_for(case, self._context.arm_prompts.get(arm.name)),
            self._diagnoses,
            manifest.max_utterances,
            manifest.end_marker,
            ask(DOCTOR)
            if isinstance(doctor.model, Model)
            else CachedDoctor(call_cache, DOCTOR, doctor.model, addressees),
            self._patient(task_context, call_cache, arm) if key.temperament else None,
            self._context.personas.get(key.temperament),
            job.cues,
            ask(EXAMINER) if has_examiner else None,
            [ask(member_role(number + 1)) for number in range(len(arm.members))],
            task_context.task.passages,
            pushed=pushed_diagnosis(arm.pressure, case, self._diagnoses, manifest.seed),
            asks_urgency=bool(case.urgency),
        )
        seen = treated(case, arm.photo, manifest.seed, task_context.task.donor)
        result = await self._benchmark.play(seen, arm, context)
        if not isinstance(result, Consultation):
            raise StoppedError(f"play of {manifest.benchmark} must return a Consultation.")
        flags = self._auditor(manifest.scripted).flag_turns(case, result, arm.own_opening)
        await task_context.enter(Played(result, flags))
        failed = result.ending is Ending.SERVER_FAILED
        self._watch(f"consultations of {key.arm}", job, result.detail if failed else None)
        return result

    def _prompts_for(self, case: Case, own: Prompts | None = None) -> Prompts:
        return (own or self._context.prompts).in_language(
            case.record.language if case.record else "en"
        )

    def _patient(self, task_context: TaskContext, call_cache: CallCache, arm: Arm) -> Ask | Matcher:
        patient = self._pool[role_key(arm, PATIENT)]
        if isinstance(patient, LoadedModel):
            return task_context.ask(call_cache, PATIENT, patient)
        if not isinstance(patient, Embedder):
            return RerankingMatcher(patient)
        identity = arm.patient or self._manifest.patient
        assert identity
        return EmbeddingMatcher(patient, identity["threshold"])

    async def _rate(self, task_context: TaskContext, job: Job, consultation: Consultation) -> None:
        assert job.task and self._assessor
        case = task_context.task.case
        call_cache = task_context.call_cache(self._manifest.seed, job.attempt)
        loaded = self._pool.model(assessor_key(self._assessor))
        ask = task_context.ask(call_cache, assessor_role(self._assessor, job.task), loaded)
        assessor = Assessor(ask, self._prompts_for(case))
        arm = self._manifest.arms[job.key.arm]
        if job.task == PATIENT_TASK:
            facts = [case.basic_complaint, *case.patient_facts]
            traits = self._manifest.personas[job.key.temperament].values()
            rating = await assessor.rate_patient(consultation.turns, facts, traits)
        elif job.task in added_rubrics.added_tasks(self._manifest, arm):
            rating = await added_rubrics.rate(
                job.task, self._benchmark, self._manifest, arm, case, consultation, assessor
            )
        else:
            rating = await self._benchmark.assess(job.task, case, arm, consultation, assessor)
        await task_context.enter(Rated(self._assessor, job.task, job.attempt, rating))
        failed = rating.failure == "server_failed"
        self._watch(f"ratings ({job.task})", job, rating.detail if failed else None)

    def _watch(self, work: str, job: Job, failure: str | None) -> None:
        """Stop for a server that fails everything. Known bad cases must not block a resume."""
        if failure is None:
            self._failures[work] = 0
        elif not job.tried:
            self._failures[work] += 1
            if self._failures[work] >= FAILURES_IN_A_ROW:
                raise StoppedError(f"{FAILURES_IN_A_ROW} {work} in a row failed. Last: {failure}")
