"""Describing a plan in the terms that a run records."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from mmbench.agents.matching import RERANKING_RULE
from mmbench.agents.prompt_templates import Prompts
from mmbench.benchmarks.base import Benchmark
from mmbench.benchmarks.manifest import (
    OPTIONS,
    SCRIPTED,
    Arm,
    Cueing,
    Identity,
    RunManifest,
    Source,
    persona_part,
)
from mmbench.benchmarks.registry import load_metrics
from mmbench.consultation.rubric import rubric_hashes
from mmbench.models.backends import backend_of, identify
from mmbench.models.custom.backend import source_digest
from mmbench.models.settings import ModelSettings, NamedModel
from mmbench.plugins import PY
from mmbench.runs.planning.arms import PlannedPatient
from mmbench.runs.planning.budget import prices_of
from mmbench.runs.planning.plan import ASSESSOR_PROMPTS, Plan
from mmbench.runs.planning.rubrics import check_quoted, rubrics_to_add
from mmbench.runs.storage.role_keys import EMBEDDER, RERANKER


def build_manifest(plan: Plan, earlier: RunManifest | None) -> RunManifest:
    """Describe a plan. A hub model keeps the revision that `earlier` recorded."""
    experiment, prompts = plan.experiment, plan.prompts
    earlier_arms = earlier.arms if earlier else {}
    # Hashing local weights is slow, so the arms of one doctor share the result.
    doctors: dict[str, Identity] = {}
    arms = {}

    def doctor(model: NamedModel, pinned: Identity | None) -> Identity:
        if training := plan.training.get(model.settings.model):
            return training.identity(experiment.seed)
        if (spec := model.settings.model_dump_json()) not in doctors:
            doctors[spec] = _model(model.settings, plan.benchmark, "doctor", pinned)
        return doctors[spec]

    patients: dict[str, Identity] = {}

    def patient(planned: PlannedPatient | None, own: Identity | None) -> Identity | None:
        if planned is None:
            return None
        if (
            spec := f"{planned.scripted}{planned.model.settings.model_dump_json()}"
        ) not in patients:
            model = SCRIPTED if planned.scripted else planned.model.settings.public_spec
            known = [
                each for each in (earlier.patients if earlier else ()) if each["model"] == model
            ]
            patients[spec] = _patient(plan, planned, own or next(iter(known), None))
        return patients[spec]

    shared_patient = patient(plan.patient, earlier.patient if earlier else None)
    for name, arm in sorted(plan.arms.items(), key=lambda item: item[0] not in earlier_arms):
        # A new level keeps the revision of the levels before it, or it would differ in that too.
        kin = (each for each in earlier_arms.values() if each.is_level_of(arm.stem))
        before = earlier_arms.get(name) or next(kin, None)
        pinned_members = dict(enumerate(before.members if before else ()))
        arms[name] = Arm(
            name=name,
            variant=arm.variant,
            doctor=doctor(arm.doctor, before.doctor if before else None),
            collaboration=arm.collaboration,
            members=[doctor(each, pinned_members.get(n)) for n, each in enumerate(arm.members)],
            open_ended=arm.open_ended,
            references=arm.references.digest if arm.references else None,
            **{key: getattr(arm.settings, key) for key in OPTIONS},
            levels=arm.settings.levels,
            prompts=_dialogue_prompts(arm.prompts) if arm.prompts else {},
            overridden_prompts=arm.prompts.overridden if arm.prompts else [],
            max_utterances=arm.settings.max_utterances,
            patient=patient(arm.patient, before.patient if before else None),
        )
        if cues := arm.cues:
            arms[name].cues = Cueing(
                source=cues.source.id, shuffled=cues.shuffled, probabilities=cues.probabilities
            )
    assessors = {}
    if plan.assessor:
        name, settings = plan.assessor
        pinned = earlier.assessors.get(name) if earlier else None
        assessors[name] = describe_assessor(settings, plan.benchmark, prompts, pinned)
    added = rubrics_to_add(experiment, plan.benchmark, arms.values(), earlier)
    check_quoted(added.values(), plan.store.cases)
    own_patients = {arm.patient.scripted for arm in plan.arms.values() if arm.patient}
    every_prompts = (*plan.arm_prompts.values(), prompts)
    own_code = own_code_of(plan.models.values())
    for spec in (experiment.benchmark, *(arm.photo for arm in arms.values())):
        if spec.startswith(PY):
            own_code[spec] = source_digest(spec.removeprefix(PY))
    return RunManifest(
        mmbench_version=version("mmbench"),
        benchmark=experiment.benchmark,
        seed=experiment.seed,
        max_utterances=plan.max_utterances,
        end_marker=experiment.end_marker,
        source=Source(
            store=plan.store.source,
            revision=plan.store.revision,
            split=plan.store.split,
            photo_root=str(experiment.photo_root.resolve()) if experiment.photo_root else None,
            abbreviations=dict(plan.abbreviations),
            rich_columns=plan.store.rich,
            max_photos=experiment.max_photos,
        ),
        diagnoses=list(plan.diagnoses.entries),
        arms={name: arms[name] for name in plan.arms},
        patient=shared_patient,
        examiner=_examiner(plan, earlier.examiner if earlier else None),
        personas=_personas(plan, plan.patient.scripted) if plan.patient else {},
        arm_personas={persona_part(each): _personas(plan, each) for each in sorted(own_patients)},
        temperament_choices=sorted(experiment.temperament) if plan.patients else [],
        assessors=assessors,
        rubrics={name: rubric_hashes(*plan.benchmark.rubrics) for name in assessors},
        added_rubrics=added,
        case_urgency=any(case.urgency for case in plan.cases.values()),
        case_criteria=any(case.criteria for case in plan.cases.values()),
        prompts=_dialogue_prompts(prompts),
        overridden_prompts=prompts.overridden,
        prompt_texts={
            h: text for each in every_prompts for h, text in each.texts_by_hash().items()
        },
        own_code=own_code,
        metrics=list(load_metrics(experiment.metrics)),
        **prices_of(plan.models),
        shard=plan.shard,
    )


def own_code_of(models: Iterable[NamedModel]) -> dict[str, str | None]:
    """A hash of the source of each `py:` model, by its spec."""
    code = {each.public_spec: backend_of(each).user_code(each) for _, each in models}
    return {spec: source_digest(target) for spec, target in code.items() if target}


def describe_assessor(
    settings: ModelSettings, benchmark: Benchmark, prompts: Prompts, pinned: Identity | None
) -> Identity:
    """An assessor's identity. It includes its prompts, so that two assessors may differ in them."""
    identity = _model(settings, benchmark, "assessor", pinned)
    return identity | {"prompts": prompts.hashes(*ASSESSOR_PROMPTS, "retry")}


def _dialogue_prompts(prompts: Prompts) -> dict[str, str]:
    return {n: h for n, h in prompts.hashes("").items() if not n.startswith(ASSESSOR_PROMPTS)}


def _personas(plan: Plan, scripted: bool) -> dict[str, dict[str, Any]]:
    temperaments = {key.temperament for key in plan.keys}
    return {
        name: (persona.script if scripted else persona.traits).model_dump(mode="json")
        for name, persona in plan.personas.items()
        if name in temperaments
    }


def _patient(plan: Plan, patient: PlannedPatient, pinned: Identity | None) -> Identity:
    if not patient.scripted:
        return _model(patient.model.settings, plan.benchmark, "patient", pinned)
    rule: Identity
    kind, rule = RERANKER, {"rule": RERANKING_RULE}
    if plan.experiment.matches_by_embedding:
        kind, rule = EMBEDDER, {"threshold": plan.experiment.scripted_threshold}
    matching = identify(patient.model.settings, (pinned or {}).get(kind))
    return {"model": SCRIPTED, kind: matching, **rule}


def _examiner(plan: Plan, pinned: Identity | None) -> Identity | None:
    if plan.examiner:
        return _model(plan.examiner.settings, plan.benchmark, "examiner", pinned)
    needed = any(plan.benchmark.variants[arm.variant].examiner for arm in plan.arms.values())
    return {"model": SCRIPTED} if needed else None


def _model(
    settings: ModelSettings, benchmark: Benchmark, role: str, pinned: Mapping[str, object] | None
) -> Identity:
    return identify(settings, pinned) | asdict(settings.sampling(benchmark.sampling[role]))
