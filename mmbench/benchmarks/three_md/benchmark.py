"""3MDBench (Sviridov et al. 2025, arXiv:2504.13861)."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from mmbench.benchmarks.base import Benchmark, Measures
from mmbench.benchmarks.collaboration import collaboration_measures
from mmbench.benchmarks.context import ConsultationContext, Variant
from mmbench.benchmarks.manifest import ORIGINAL, Arm, Identity, RunManifest
from mmbench.benchmarks.paper_differences import (
    cap_differences,
    collaboration_differences,
    doctor_differences,
    prompt_differences,
    sampling_differences,
)
from mmbench.benchmarks.records import Records
from mmbench.benchmarks.three_md import open_ended_scores, weighted_scores
from mmbench.benchmarks.three_md.cue_scores import cue_use, cues_alone
from mmbench.benchmarks.three_md.mini_cex import MINI_CEX, MINI_CEX_INFO
from mmbench.cases.case import Case
from mmbench.consultation.transcript import Consultation
from mmbench.diagnoses.diagnosis_list import load_diagnoses
from mmbench.diagnoses.icd.link import ICD_10
from mmbench.scoring.diagnosis import FILED, TOLD, disagreement, filed, told
from mmbench.scoring.dialogue import lengths, patient_speech
from mmbench.scoring.measure import rubric_measure
from mmbench.scoring.predictions import score_predictions

PUBLISHED_STORE = "hf:univanxx/3mdbench"
PUBLISHED_CASES = 2996
PAPER_MODELS = {
    "patient": "Llama-3-8B-Instruct",
    "assessor": "llava-onevision-qwen2-72b-ov-chat-hf",
}


class ThreeMDBench(Benchmark):
    """A photo and a dialogue, scored on the diagnosis and on Mini-CEX."""

    title = "3MDBench"
    variants = {
        "image-basic": Variant(dialogue=False),
        "image-all": Variant(dialogue=False, all_complaints=True),
        "dialogue": Variant(photo=False),
        "dialogue-image": Variant(),
        "rationale": Variant(rationale=True),
        "rationale-cues": Variant(rationale=True, cues=True),
    }
    default_variant = "dialogue-image"
    rubrics = (MINI_CEX,)
    default_cases = PUBLISHED_STORE
    score_options = ("diagnoses",)

    def check_case(self, case: Case, variant: str) -> str | None:
        if problem := super().check_case(case, variant):
            return problem
        if self.variants[variant].photo and case.photo is None:
            return "has no photo, which every variant but 'dialogue' needs"
        return None

    async def play(self, case: Case, arm: Arm, context: ConsultationContext) -> Consultation:
        prompt = "doctor_dialogue" if context.variant.dialogue else "doctor_single_reply"
        return await context.consult(case, prompt)

    def code_system(self, arm: Arm) -> str | None:
        return ICD_10 if arm.open_ended else None

    def assessor_tasks(self, arm: Arm) -> Sequence[str]:
        if arm.panel:  # it tells the patient nothing as one
            return ()
        return (TOLD, MINI_CEX.name) if self.variants[arm.variant].dialogue else (TOLD,)

    def measures(self, records: Records, arm: Arm) -> Measures:
        assessor, diagnoses = None if arm.panel else records.assessor, records.diagnoses
        dialogue = self.variants[arm.variant].dialogue and not arm.panel
        conduct = {
            "mini_cex": rubric_measure(records, assessor, MINI_CEX, MINI_CEX_INFO)
            if assessor and dialogue
            else None,
            "utterances": lengths(records) if dialogue else None,
            "patient_speech": patient_speech(records) if dialogue else None,
            **collaboration_measures(records, arm),
        }
        if any(record.case.weights for record in records):
            return {**weighted_scores.measures(records, assessor, diagnoses), **conduct}
        if arm.open_ended:
            return {**open_ended_scores.measures(records, assessor, diagnoses), **conduct}
        on_file = filed(records, diagnoses)
        as_told = told(records, assessor, diagnoses) if assessor else None
        return {
            TOLD: as_told,
            FILED: None if arm.imported else on_file,
            "disagreement": disagreement(as_told, on_file)
            if as_told and not arm.imported
            else None,
            **conduct,
            "cues_alone": cues_alone(records, diagnoses) if arm.cues else None,
            **(cue_use(records, as_told or on_file) if arm.cues else {}),
        }

    def paper_differences(self, manifest: RunManifest, assessor: str | None) -> list[str]:
        lines = list(_case_differences(manifest))
        if not all(arm.open_ended for arm in manifest.arms.values()):
            lines.append(
                "Names become labels through mmbench's synonyms, not the authors' substrings, "
                "in F1 by the paper's rule (f1_paper) too."
            )
        if all(arm.imported for arm in manifest.arms.values()):
            unknown = (
                "It was imported from files that record no prompt, model, sampling or variant."
            )
            return [*lines, unknown]
        return [*lines, *_agent_differences(manifest, assessor)]

    def score_file(self, path: Path, **options: Path) -> dict[str, Any]:
        return score_predictions(path, load_diagnoses(options.get("diagnoses")))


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
    if treatments := sorted({arm.photo for arm in manifest.arms.values()} - {ORIGINAL}):
        yield f"Photos are treated with {', '.join(treatments)}; the paper's are not."
    if any(arm.open_ended for arm in manifest.arms.values()):
        yield (
            "Open-ended doctors get no list, and are scored by ICD-10 category, "
            "or by name where labels have weights."
        )
    if manifest.patients:
        talking = [a for a in manifest.arms.values() if ThreeMDBench.variants[a.variant].dialogue]
        if not all(arm.own_opening for arm in talking):
            where = " in some arms" * any(arm.own_opening for arm in talking)
            yield (
                f"The opening is the basic complaint word for word{where}, "
                "not put in the patient's voice."
            )
        if any(arm.tell_cap for arm in talking):
            yield "With tell_cap, the doctor is told how many replies it has."
        for patient in manifest.patients:
            yield from _model_differences("patient", patient)
        yield from cap_differences(manifest, ThreeMDBench.max_utterances)
    if assessor:
        yield from _model_differences("assessor", manifest.assessors[assessor])
    else:
        yield "There is no assessor, so only the filed diagnosis is scored; the paper's is told."
    yield from doctor_differences(manifest, ThreeMDBench.sampling, "paper")
    if any(
        ThreeMDBench.variants[arm.variant].rationale and not arm.reference
        for arm in manifest.arms.values()
    ):
        yield "The doctor's rationale is written in a call of its own before each utterance."
    if any(arm.cues for arm in manifest.arms.values()):
        yield "The cues come from your classifier, not the authors' EfficientNetV2-XL."


def _model_differences(role: str, identity: Identity) -> Iterator[str]:
    model = identity["model"]
    if not model.casefold().endswith(PAPER_MODELS[role].casefold()):
        yield f"The {role} is {model}, not {PAPER_MODELS[role]}."
    yield from sampling_differences(role, identity, ThreeMDBench.sampling, "paper")
