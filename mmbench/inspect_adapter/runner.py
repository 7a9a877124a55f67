"""Running a plan as Inspect's samples, with the worker that `mmbench run` uses."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from typing import Any

from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    Content,
    ContentReasoning,
    ContentText,
    ModelOutput,
    model_roles,
)
from inspect_ai.solver import TaskState
from inspect_ai.util import concurrency

from mmbench.benchmarks.manifest import SCRIPTED, RunManifest
from mmbench.cases.case import Case
from mmbench.cases.photos import photo_problems
from mmbench.consultation.transcript import DOCTOR, PATIENT, Consultation
from mmbench.errors import InputError, InvalidFileError
from mmbench.inspect_adapter.model import RoleModel, chat_message
from mmbench.inspect_adapter.sample_record import SampleRecord
from mmbench.models.types import Message, Picture
from mmbench.runs.engine.jobs import Job
from mmbench.runs.engine.messages import Entry, Note, Played, Rated, Task
from mmbench.runs.engine.model_pool import matching_slot
from mmbench.runs.engine.worker import RunContext, Worker
from mmbench.runs.planning.build_manifest import build_manifest
from mmbench.runs.planning.config import NONE, load_experiment
from mmbench.runs.planning.cues import Cues, check_overlap
from mmbench.runs.planning.plan import make_plan
from mmbench.runs.save_plan import case_row
from mmbench.runs.storage.role_keys import ASSESSOR, assessor_key, role_key
from mmbench.scoring.record import Key

ROLES = (DOCTOR, PATIENT, ASSESSOR)
WITHOUT_MODEL = {PATIENT: SCRIPTED, ASSESSOR: NONE}
log = logging.getLogger("mmbench")


class SampleRunner:
    """Plays and rates samples. It plans with placeholders, as Inspect binds the roles later."""

    def __init__(
        self,
        variant: str | None,
        patient: str | None,
        assessor: str | None,
        omit: Mapping[str, Sequence[str]] | None,
        **settings: Any,
    ) -> None:
        self._plan = plan = make_plan(
            load_experiment(
                models=_placeholders(omit or {}),
                doctors=DOCTOR,
                patient=_role_spec(PATIENT, patient),
                assessor=_role_spec(ASSESSOR, assessor),
                variants=variant,
                **settings,
            )
        )
        if len(plan.arms) > 1:
            raise InputError("a task runs one variant; start one task for each")
        cases = list(plan.cases.values())
        if faults := photo_problems(photo for case in cases for photo in case.photos):
            raise InvalidFileError(plan.store.source, faults)
        [self._arm] = plan.arms.values()
        self._cues: Cues = {}
        if cues := self._arm.cues:
            for note in check_overlap(cues.source, cases, plan.experiment.allow_overlap):
                log.warning(note)
            self._cues = cues.for_cases(
                {c.id: c for c in cases}, plan.store.cases, plan.experiment.seed
            )
        self._manifest = build_manifest(plan, None)
        self._manifest.source.cases = len(cases)
        self._manifest.case_criteria = False  # Inspect would pay for them, and show no score
        self._workers: dict[str, Worker] = {}

    def samples(self) -> MemoryDataset:
        plan = self._plan
        crossed = len(plan.keys) > len(plan.cases)
        samples = [
            Sample(
                plan.cases[key.case_id].basic_complaint,
                target=list(plan.cases[key.case_id].diagnoses),
                id=f"{key.case_id}-{key.temperament}" if crossed else key.case_id,
                metadata={"case_id": key.case_id, "temperament": key.temperament},
            )
            for key in plan.keys
        ]
        return MemoryDataset(samples, name=plan.store.source)

    async def run(self, state: TaskState) -> None:
        plan, bound = self._plan, self._bind_roles()
        manifest = self._manifest_with(bound)
        [arm] = manifest.arms.values()
        case = plan.cases[state.metadata["case_id"]]
        sample = SampleRecord(
            key=Key(arm.name, case.id, state.metadata["temperament"], state.epoch - 1),
            case=case_row(case)[2],
            arm=arm,
            assessor=next(iter(manifest.assessors.values()), None),
            diagnoses=manifest.diagnoses if plan.experiment.diagnoses else None,
            cues=self._cues.get(case.id, ()),
        )
        # Saved at each step, so that a sample cut short by one of Inspect's limits is counted.
        sample.save(state)

        async def record(entry: Entry) -> bool:
            match entry:
                case Played(consultation, _):
                    sample.consultation = consultation
                    sample.save(state)
                    await self._show(state, case, consultation, arm.doctor["model"])
                case Rated(_, task, _, rating):
                    sample.ratings[task] = rating
                    sample.save(state)
                case Note(text):
                    log.warning(text)
            return True

        worker = await self._worker(manifest, bound)
        await worker.do(Task(Job(0, sample.key, cues=sample.cues), case, (), None), record)

    def _bind_roles(self) -> dict[str, RoleModel]:
        """The model of each role. All roles are checked before the first call."""
        plan, roles = self._plan, [DOCTOR]
        for role, word in WITHOUT_MODEL.items():
            waived, bound = getattr(plan.experiment, role) == word, role in model_roles()
            if waived == bound and (role == ASSESSOR or plan.patient):
                raise InputError(
                    f"choose one {role}, since it decides what the scores mean: "
                    f"either --model-role {role}=MODEL or -T {role}={word}"
                )
            if bound:
                roles.append(role)
        models, sampling = plan.experiment.models, plan.benchmark.sampling
        return {
            role: RoleModel(role, each.sampling(sampling[role]), seeded="seed" not in each.omit)
            for role, each in models.items()
            if role in roles
        }

    def _manifest_with(self, bound: Mapping[str, RoleModel]) -> RunManifest:
        real = {role: each.identity for role, each in bound.items()}
        name = self._arm.name.replace(DOCTOR, bound[DOCTOR].loaded.name, 1)
        arm = self._manifest.arms[self._arm.name]
        changes = {
            "arms": {name: arm.model_copy(update={"name": name, "doctor": real[DOCTOR]})},
            "patient": self._manifest.patient and real.get(PATIENT, self._manifest.patient),
            "assessors": {bound[ASSESSOR].loaded.name: real[ASSESSOR]} if ASSESSOR in real else {},
        }
        return self._manifest.model_copy(update=changes)

    async def _worker(self, manifest: RunManifest, bound: Mapping[str, RoleModel]) -> Worker:
        """The worker for these models. Samples share it, so it stops if a server keeps failing."""
        plan, [arm] = self._plan, manifest.arms.values()
        assessor = next(iter(manifest.assessors), None)
        models = manifest.model_dump_json(include={"arms", "patient", "assessors"})
        async with concurrency("mmbench", 1, visible=False):
            if models not in self._workers:
                by_role = {role: each.loaded for role, each in bound.items()}
                preloaded = {
                    assessor_key(loaded.name) if role == ASSESSOR else role_key(arm, role): loaded
                    for role, loaded in by_role.items()
                }
                worker = Worker(RunContext(manifest, plan.prompts, plan.personas), preloaded)
                slots = {}
                if plan.scripted and plan.patient and manifest.patient:
                    slots[PATIENT] = matching_slot(plan.patient.model, manifest.patient)
                await worker.prepare(slots, assessor)
                self._workers[models] = worker
                lines = plan.benchmark.paper_differences(manifest, assessor)
                log.warning("\n  ".join(["This run differs from the paper's protocol:", *lines]))
        return self._workers[models]

    async def _show(
        self, state: TaskState, case: Case, consultation: Consultation, doctor: str
    ) -> None:
        """Put the dialogue into the log viewer, from the doctor's side. No model reads it."""
        shown = case.photos if self._plan.benchmark.variants[self._arm.variant].photo else ()
        pictures = [await Picture.hashed(await asyncio.to_thread(each.load)) for each in shown]
        messages: list[ChatMessage] = []
        for turn in consultation.turns:
            if turn.speaker == DOCTOR:
                private = filter(None, [turn.reasoning, turn.rationale])
                content: list[Content] = [ContentReasoning(reasoning=text) for text in private]
                said = ChatMessageAssistant(content=[*content, ContentText(text=turn.text)])
                messages.append(said)
                state.output = ModelOutput.from_content(doctor, turn.text)
            else:
                heard = Message.showing(turn.text, () if messages else pictures)
                messages.append(await chat_message(heard))
        state.messages = messages


def _placeholders(omit: Mapping[str, Sequence[str]]) -> dict[str, dict[str, object]]:
    """Models that are planned with, and never called."""
    if not isinstance(omit, Mapping) or not set(omit) <= set(ROLES):
        raise InputError("omit goes by role, as in -T 'omit={doctor: [top_p]}'")
    return {role: {"model": f"openai:{role}", "omit": omit.get(role, ())} for role in ROLES}


def _role_spec(role: str, given: str | None) -> str:
    if given not in (None, WITHOUT_MODEL[role]):
        raise InputError(
            f"-T {role} can only be '{WITHOUT_MODEL[role]}'; for a model, "
            f"pass --model-role {role}=MODEL"
        )
    return given or role
