"""The class that every benchmark extends."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmbench.agents.assessor import Assessor
from mmbench.benchmarks.collaboration import Calls, calls_of
from mmbench.benchmarks.context import ConsultationContext, Variant, load_photos
from mmbench.benchmarks.manifest import Arm, RunManifest
from mmbench.benchmarks.pressure import SET_TURNS
from mmbench.benchmarks.records import Records
from mmbench.cases.case import Case
from mmbench.consultation.rubric import Rating, Rubric
from mmbench.consultation.transcript import DOCTOR, PATIENT, Consultation
from mmbench.errors import InputError
from mmbench.models.types import Sampling
from mmbench.scoring.measure import Measure
from mmbench.scoring.record import TOLD

Measures = Mapping[str, Measure | None]
SCENARIO = "is a scenario; use --benchmark consult-note"
NO_RECORD = "is no record case; see docs/reference/records.md, or use --benchmark 3mdbench"


class Benchmark(ABC):
    """A way to play cases and score them. Extend it with a `title`, `play` and `measures`.

    One object serves many consultations at once, so it keeps no state about any.
    """

    title: str = ""  # its name in reports and messages
    prompts: Path | None = None  # a folder of templates, searched before the shared ones
    rubrics: Sequence[Rubric] = ()  # for the assessor; people get the first in a study
    variants: Mapping[str, Variant] = {"dialogue": Variant()}
    default_variant: str = "dialogue"
    max_utterances: int = 28
    sampling: Mapping[str, Sampling] = {
        "doctor": Sampling(512, temperature=0.6, top_p=0.9),
        "patient": Sampling(256, temperature=0.6, top_p=0.9),
        "examiner": Sampling(256, temperature=0.0),
        "assessor": Sampling(512, temperature=0.0),
    }
    plays_records: bool = False  # or else photo cases, with a diagnosis from the run's list
    starter: str = "starter"  # the store that `--cases starter` opens
    default_cases: str = "starter"
    score_options: Sequence[str] = ()  # which of `diagnoses` and `icd_table` `score_file` takes

    @abstractmethod
    async def play(self, case: Case, arm: Arm, context: ConsultationContext) -> Consultation:
        """Hold one consultation, usually with `await context.consult(case, PROMPT)`."""

    @abstractmethod
    def measures(self, records: Records, arm: Arm) -> Measures:
        """Score one arm. The first measure that is not None is the headline."""

    def check_case(self, case: Case, variant: str) -> str | None:
        """Say why a case cannot be played, as in "has no photo", or return None."""
        if self.plays_records:
            return None if case.record else NO_RECORD
        if case.sections:
            return SCENARIO
        if case.record and case.urgency:
            return "is a record case with an urgency; choose --benchmark triage"
        if case.record:
            return "is a record case; choose --benchmark ai-hospital, dynamicare or mediq"
        if len(case.diagnoses) != 1 and not case.weights:
            return f"has {len(case.diagnoses)} diagnoses, and {self.title} takes exactly one"
        return None

    def call_bounds(self, arm: Arm, cap: int) -> Calls:
        """The fewest and most calls of each role, by default those of one `context.consult`."""
        variant = self.variants[arm.variant]
        each_turn, replies = 1 + variant.rationale, (cap - 1) // 2
        concluding = 1 if arm.pressure == "none" else 2 + each_turn * len(SET_TURNS)
        if not variant.dialogue:
            return calls_of(arm, {DOCTOR: (each_turn + concluding,) * 2}, turns=1)
        doctor = (each_turn + concluding, each_turn * (cap // 2) + concluding)
        return calls_of(arm, {DOCTOR: doctor, PATIENT: (min(1, replies), replies)}, cap // 2)

    def code_system(self, arm: Arm) -> str | None:
        """The system of codes that this arm's diagnoses are linked to, if any."""
        return None

    def assessor_tasks(self, arm: Arm) -> Sequence[str]:
        """The assessor's tasks: rubrics' names, or "told". A panel has no one dialogue to rate."""
        return () if arm.panel else [rubric.name for rubric in self.rubrics]

    async def assess(
        self, task: str, case: Case, arm: Arm, consultation: Consultation, assessor: Assessor
    ) -> Rating:
        """Do one of `assessor_tasks`: read off the told diagnosis, or fill in a rubric."""
        if task == TOLD:
            return await assessor.told(consultation)
        [rubric] = [each for each in self.rubrics if each.name == task]
        if any(criterion.each for criterion in rubric.criteria):
            raise InputError(f"the rubric {task} uses `each`, so {self.title} must define `assess`")
        truth = case.truth
        return await assessor.rate(rubric, consultation.turns, truth, await load_photos(case))

    def paper_differences(self, manifest: RunManifest, assessor: str | None) -> list[str]:
        """How a run departs from the paper's protocol, in sentences."""
        return []

    def score_file(self, path: Path, **options: Path) -> dict[str, Any]:
        """Score a file of answers that were made elsewhere, for `mmbench score`."""
        raise InputError(f"{self.title} cannot score a file of answers; use `mmbench run`")
