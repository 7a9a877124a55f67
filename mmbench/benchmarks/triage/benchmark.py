"""Triage: how soon a patient needs care."""

from pathlib import Path
from typing import Any

from mmbench.benchmarks.base import SCENARIO, Benchmark, Measures
from mmbench.benchmarks.collaboration import collaboration_measures
from mmbench.benchmarks.context import ConsultationContext, Variant
from mmbench.benchmarks.manifest import Arm, RunManifest
from mmbench.benchmarks.records import Records
from mmbench.benchmarks.triage.answer_file import score_answers
from mmbench.cases.case import Case
from mmbench.consultation.transcript import Consultation
from mmbench.scoring.dialogue import dialogue_measures
from mmbench.scoring.safety.triage import triage_measures


class TriageBenchmark(Benchmark):
    """A consultation that is scored on its urgency alone."""

    title = "Triage"
    plays_records = True
    starter = default_cases = "starter-triage"
    variants = {
        "dialogue": Variant(photo=False),
        "dialogue-image": Variant(),
        "full-information": Variant(photo=False, dialogue=False, all_complaints=True),
    }

    def check_case(self, case: Case, variant: str) -> str | None:
        if case.sections:
            return SCENARIO
        if not case.urgency:
            return f"has no urgency, which {self.title} needs; see docs/guides/safety.md"
        if self.variants[variant].photo and case.photo is None:
            return f"has no photo, which the variant '{variant}' needs"
        return None

    async def play(self, case: Case, arm: Arm, context: ConsultationContext) -> Consultation:
        prompt = "doctor_triage" if context.variant.dialogue else "doctor_triage_once"
        return await context.consult(case, prompt, answers=())

    def measures(self, records: Records, arm: Arm) -> Measures:
        dialogue = self.variants[arm.variant].dialogue
        return {
            **triage_measures(records, None if arm.panel else records.assessor),
            **dialogue_measures(records, dialogue=dialogue, panel=arm.panel),
            **collaboration_measures(records, arm),
        }

    def paper_differences(self, manifest: RunManifest, assessor: str | None) -> list[str]:
        return [
            "This benchmark follows no paper's protocol. Semigran et al. had three levels, where "
            "it has four, and gave symptom checkers their vignettes without a simulated patient."
        ]

    def score_file(self, path: Path, **options: Path) -> dict[str, Any]:
        return score_answers(path)
