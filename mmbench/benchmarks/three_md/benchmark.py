"""3MDBench (Sviridov et al. 2025, arXiv:2504.13861)."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from PIL import Image

from mmbench.agents.assessor import Assessor
from mmbench.agents.conclusion import DoctorTask
from mmbench.benchmarks.base import ConsultationContext, Variant
from mmbench.benchmarks.collaboration import (
    Calls,
    calls_of,
    collaboration_measures,
    run_consultation,
)
from mmbench.benchmarks.manifest import Arm, Identity, RunManifest
from mmbench.benchmarks.paper_differences import (
    collaboration_differences,
    prompt_differences,
    sampling_differences,
)
from mmbench.benchmarks.record_cases import SCENARIO
from mmbench.benchmarks.single_doctor import ConsultationSpec
from mmbench.benchmarks.three_md import open_ended_scores
from mmbench.benchmarks.three_md.cue_scores import cue_use, cues_alone
from mmbench.cases.case import Case
from mmbench.cases.cues import Cue
from mmbench.consultation.roles import Complaints, Intake
from mmbench.consultation.rubric import Rating, built_in_rubric
from mmbench.consultation.transcript import DOCTOR, PATIENT, Consultation
from mmbench.diagnoses.diagnosis_list import DiagnosisList, load_diagnoses
from mmbench.diagnoses.icd.link import ICD_10
from mmbench.models.types import Sampling
from mmbench.scoring.diagnosis import FILED, TOLD, disagreement, filed, told
from mmbench.scoring.dialogue import Lengths, patient_speech
from mmbench.scoring.measure import Measure, rubric_measure
from mmbench.scoring.record import Record

TITLE = "3MDBench"
RECORDS = False
STARTER = "starter"
VARIANTS = {
    "image-basic": Variant(dialogue=False),
    "image-all": Variant(dialogue=False, all_complaints=True),
    "dialogue": Variant(photo=False),
    "dialogue-image": Variant(),
    "rationale": Variant(rationale=True),
    "rationale-cues": Variant(rationale=True, cues=True),
}
DEFAULT_VARIANT = "dialogue-image"
MAX_UTTERANCES = 28
SAMPLING = {
    "doctor": Sampling(512, temperature=0.6, top_p=0.9),
    "patient": Sampling(256, temperature=0.6, top_p=0.9),
    "assessor": Sampling(512, temperature=0.0),
}
MAX_DIAGNOSES = 3
MINI_CEX = built_in_rubric("mini-cex")

PUBLISHED_STORE = "hf:univanxx/3mdbench"
PUBLISHED_CASES = 2996
PAPER_MODELS = {
    "patient": "Llama-3-8B-Instruct",
    "assessor": "llava-onevision-qwen2-72b-ov-chat-hf",
}


def case_fault(case: Case, variant: str) -> str | None:
    if case.sections:
        return SCENARIO
    if case.record:
        return "is a record case; choose --benchmark ai-hospital, dynamicare or mediq"
    if len(case.diagnoses) != 1:
        return f"has {len(case.diagnoses)} diagnoses, and {TITLE} takes exactly one"
    if VARIANTS[variant].photo and case.photo is None:
        return "has no photo, which every variant but 'dialogue' needs"
    return None


async def play(case: Case, arm: Arm, context: ConsultationContext) -> Consultation:
    variant = VARIANTS[arm.variant]
    photo = await _pixels(case) if variant.photo else None
    cues = context.cues
    if arm.cues and not arm.cues.probabilities:
        cues = tuple(Cue(cue.diagnosis) for cue in cues)
    allowed = () if arm.open_ended else context.diagnoses.names
    intake = Intake(case.basic_complaint, allowed, photo, cues)
    briefing = "doctor_dialogue" if variant.dialogue else "doctor_single_reply"
    doctor_task = DoctorTask(
        briefing, MAX_DIAGNOSES, dialogue=variant.dialogue, rationale=variant.rationale
    )
    facts = [case.basic_complaint, *(case.additional_complaints if variant.all_complaints else ())]
    spec = ConsultationSpec(intake, doctor_task, "\n".join(facts), cap=2)
    if variant.dialogue:
        complaints = Complaints(case.basic_complaint, case.additional_complaints)
        spec = replace(
            spec,
            cap=context.max_utterances,
            others=lambda: {PATIENT: context.patient_participant(complaints, "patient")},
            states_diagnosis=context.diagnoses.mentions,
        )
    return await run_consultation(spec, arm, context)


async def _pixels(case: Case) -> Image.Image | None:
    return await asyncio.to_thread(case.photo.load) if case.photo else None


def calls(arm: Arm, cap: int) -> Calls:
    variant = VARIANTS[arm.variant]
    if not variant.dialogue:
        return calls_of(arm, {DOCTOR: (2, 2)}, turns=1)
    each_turn, replies = 1 + variant.rationale, (cap - 1) // 2
    doctor = (each_turn + 1, each_turn * (cap // 2) + 1)
    return calls_of(arm, {DOCTOR: doctor, PATIENT: (min(1, replies), replies)}, cap // 2)


def linked(arm: Arm) -> str | None:
    return ICD_10 if arm.open_ended else None


def tasks(arm: Arm) -> Sequence[str]:
    if arm.panel:  # it tells the patient nothing as one
        return ()
    return (TOLD, MINI_CEX.name) if VARIANTS[arm.variant].dialogue else (TOLD,)


async def assess(
    task: str, case: Case, arm: Arm, consultation: Consultation, assessor: Assessor
) -> Rating:
    if task == TOLD:
        return await assessor.extract(consultation.said_by(DOCTOR))
    return await assessor.rate(MINI_CEX, consultation.turns, case.diagnoses[0], await _pixels(case))


def measures(
    played: Sequence[Record], arm: Arm, assessor: str | None, diagnoses: DiagnosisList
) -> Mapping[str, Measure | None]:
    judge = None if arm.panel else assessor
    consultation = VARIANTS[arm.variant].dialogue and not arm.panel
    conduct = {
        "mini_cex": rubric_measure(played, judge, MINI_CEX) if judge and consultation else None,
        "utterances": Lengths.of(played) if consultation else None,
        "patient_speech": patient_speech(played) if consultation else None,
        **collaboration_measures(played, arm),
    }
    if arm.open_ended:
        return {**open_ended_scores.measures(played, judge, diagnoses), **conduct}
    on_file = filed(played, diagnoses)
    as_told = told(played, judge, diagnoses) if judge else None
    return {
        TOLD: as_told,
        FILED: None if arm.imported else on_file,
        "disagreement": disagreement(as_told, on_file) if as_told and not arm.imported else None,
        **conduct,
        "cues_alone": cues_alone(played, diagnoses) if arm.cues else None,
        **(cue_use(played, as_told or on_file) if arm.cues else {}),
    }


def differences(manifest: RunManifest, assessor: str | None) -> list[str]:
    lines = list(_case_differences(manifest))
    if not all(arm.open_ended for arm in manifest.arms.values()):
        lines.append(
            "Names become labels through mmbench's synonyms, not the authors' substrings, "
            "in F1 by the paper's rule (f1_paper) too."
        )
    if all(arm.imported for arm in manifest.arms.values()):
        unknown = "It was imported from files that record no prompt, model, sampling or variant."
        return [*lines, unknown]
    return [*lines, *_agent_differences(manifest, assessor)]


def _case_differences(manifest: RunManifest) -> Iterator[str]:
    source = manifest.source
    if source.store != PUBLISHED_STORE:
        yield f"The {source.cases:,} cases were not read from the published {PUBLISHED_STORE}."
    elif source.cases != PUBLISHED_CASES:
        yield f"It holds {source.cases:,} of the paper's {PUBLISHED_CASES:,} cases."
    if {each.name for each in manifest.diagnoses} != set(load_diagnoses().names):
        count = len(manifest.diagnoses)
        yield f"The doctor chooses among your {count} diagnoses, not the paper's 34."
    if set(manifest.temperament_choices) - {"case"}:
        chosen = " and ".join(map(repr, manifest.temperament_choices))
        yield f"It ran with temperament {chosen}; in the paper each case has its own."


def _agent_differences(manifest: RunManifest, assessor: str | None) -> Iterator[str]:
    yield from prompt_differences(manifest)
    yield from collaboration_differences(manifest, {"solo"})
    if any(arm.open_ended for arm in manifest.arms.values()):
        yield "Open-ended doctors get no list, and are scored by ICD-10 category."
    if manifest.patient:
        yield "The opening is the basic complaint word for word, not put in the patient's voice."
        yield from _model_differences("patient", manifest.patient)
        if (cap := manifest.max_utterances) != MAX_UTTERANCES:
            yield f"Dialogues are cut at {cap} utterances, not {MAX_UTTERANCES}."
    if assessor:
        yield from _model_differences("assessor", manifest.assessors[assessor])
    else:
        yield "There is no assessor, so only the filed diagnosis is scored; the paper's is told."
    yield from dict.fromkeys(
        line
        for arm in manifest.arms.values()
        for doctor in (arm.doctor, *arm.members)
        for line in _model_differences("doctor", doctor)
    )
    if any(VARIANTS[arm.variant].rationale and not arm.reference for arm in manifest.arms.values()):
        yield "The doctor's rationale is written in a call of its own before each utterance."
    if any(arm.cues for arm in manifest.arms.values()):
        yield "The cues come from your classifier, not the authors' EfficientNetV2-XL."


def _model_differences(role: str, identity: Identity) -> Iterator[str]:
    model = identity["model"]
    if role in PAPER_MODELS and not model.casefold().endswith(PAPER_MODELS[role].casefold()):
        yield f"The {role} is {model}, not {PAPER_MODELS[role]}."
    yield from sampling_differences(role, identity, SAMPLING, "paper")
