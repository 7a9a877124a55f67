"""Playing or rating one consultation. A worker touches no run store."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from mmbench.agents.assessor import Assessor
from mmbench.agents.matching import EmbeddingMatcher, Matcher, RerankingMatcher
from mmbench.agents.personas import Persona
from mmbench.agents.prompt_templates import Prompts
from mmbench.benchmarks.base import Scene
from mmbench.benchmarks.manifest import SCRIPTED, Setup
from mmbench.benchmarks.registry import benchmark_named
from mmbench.cases.case import Case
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
from mmbench.runs.engine.call_cache import Journal, JournalledDoctor
from mmbench.runs.engine.jobs import Job
from mmbench.runs.engine.messages import Played, Rated, Recorder, Tab, Task
from mmbench.runs.engine.model_pool import Actor, Cast, Part
from mmbench.runs.storage.role_keys import assessor_part, assessor_role, part_of
from mmbench.scoring.audit.flags import Auditor

FAILURES_IN_A_ROW = 16
PATIENT_TASK = "patient"


@dataclass(frozen=True)
class Briefing:
    """What all the tasks of a run have in common."""

    setup: Setup
    prompts: Prompts
    personas: Mapping[str, Persona]


class Worker:
    def __init__(self, briefing: Briefing, guests: Mapping[str, Actor] | None = None) -> None:
        self._briefing, self._setup = briefing, briefing.setup
        self._benchmark = benchmark_named(self._setup.benchmark)
        self._diagnoses = DiagnosisList(self._setup.diagnoses)
        self._auditor = Auditor(self._diagnoses, self._setup.end_marker, self._setup.scripted)
        self._cast = Cast(guests or {})
        self._judge: str | None = None
        self._failures: Counter[str] = Counter()

    async def prepare(self, parts: Mapping[str, Part], judge: str | None) -> None:
        """With a judge among the parts, each consultation is rated as it ends."""
        await self._cast.change_to(parts)
        self._judge = judge

    async def aclose(self) -> None:
        await self._cast.aclose()

    async def do(self, task: Task, record: Recorder) -> None:
        tab, job = Tab(task, record), task.job
        if task.talk:
            await self._rate(tab, job, task.talk)
            return
        talk = await self._play(tab)
        if self._judge and talk.ending.outcome is Outcome.ANSWERED:
            for name in self._benchmark.tasks(self._setup.arms[job.key.arm]):
                await self._rate(tab, Job(job.number, job.key, task=name), talk)

    async def _play(self, tab: Tab) -> Consultation:
        setup, job, case = self._setup, tab.task.job, tab.task.case
        journal, key = tab.journal(setup.seed, job.attempt), job.key
        doctor = self._cast.actor(part_of(key.arm, DOCTOR))
        arm = setup.arms[key.arm]

        def ask(role: str) -> Ask:
            return tab.ask(journal, role, self._cast.actor(part_of(key.arm, role)))

        has_examiner = key.temperament and setup.examiner and setup.examiner["model"] != SCRIPTED
        addressees = [PATIENT, *[EXAMINER] * self._benchmark.VARIANTS[arm.variant].examiner]
        scene = Scene(
            self._prompts_for(case),
            self._diagnoses,
            setup.max_utterances,
            setup.end_marker,
            ask(DOCTOR)
            if isinstance(doctor.player, Model)
            else JournalledDoctor(journal, DOCTOR, doctor.player, addressees),
            self._patient(tab, journal) if key.temperament else None,
            self._briefing.personas.get(key.temperament),
            job.cues,
            ask(EXAMINER) if has_examiner else None,
            [ask(member_role(number + 1)) for number in range(len(arm.members))],
            tab.task.passages,
        )
        result = await self._benchmark.play(case, arm, scene)
        await tab.enter(Played(result, self._auditor.in_talk(case, result)))
        failed = result.ending is Ending.SERVER_FAILED
        self._watch(f"consultations of {key.arm}", job, result.detail if failed else None)
        return result

    def _prompts_for(self, case: Case) -> Prompts:
        return self._briefing.prompts.in_language(case.chart.language if case.chart else "en")

    def _patient(self, tab: Tab, journal: Journal) -> Ask | Matcher:
        patient = self._cast[PATIENT]
        if isinstance(patient, Actor):
            return tab.ask(journal, PATIENT, patient)
        if not isinstance(patient, Embedder):
            return RerankingMatcher(patient)
        assert self._setup.patient
        return EmbeddingMatcher(patient, self._setup.patient["threshold"])

    async def _rate(self, tab: Tab, job: Job, talk: Consultation) -> None:
        assert job.task and self._judge
        journal, case = tab.journal(self._setup.seed, job.attempt), tab.task.case
        judge = self._cast.actor(assessor_part(self._judge))
        ask = tab.ask(journal, assessor_role(self._judge, job.task), judge)
        assessor = Assessor(ask, self._prompts_for(case))
        if job.task == PATIENT_TASK:
            facts = [case.basic_complaint, *case.additional_complaints]
            traits = self._setup.personas[job.key.temperament].values()
            rating = await assessor.rate_patient(talk.turns, facts, traits)
        else:
            arm = self._setup.arms[job.key.arm]
            rating = await self._benchmark.assess(job.task, case, arm, talk, assessor)
        await tab.enter(Rated(self._judge, job.task, job.attempt, rating))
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
