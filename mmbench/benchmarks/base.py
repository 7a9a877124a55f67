"""What a benchmark provides, and what the runner hands it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from mmbench.agents.assessor import Assessor
from mmbench.agents.matching import Matcher
from mmbench.agents.patient import EXAMINER_MARKER, ModelPatient
from mmbench.agents.personas import CHINESE_PHRASES, Persona
from mmbench.agents.prompt_templates import Prompts
from mmbench.agents.scripted_patient import ScriptedPatient
from mmbench.benchmarks.manifest import Arm, RunManifest
from mmbench.cases.case import Case
from mmbench.cases.cues import Cue
from mmbench.cases.references import Passage
from mmbench.consultation.roles import Complaints, Doctor, Participant, Patient
from mmbench.consultation.rubric import Rating
from mmbench.consultation.transcript import DOCTOR, Consultation, Ending
from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.models.json_reply import Ask
from mmbench.models.types import Sampling
from mmbench.scoring.measure import Measure
from mmbench.scoring.record import Record


@dataclass(frozen=True)
class Variant:
    """What the doctor gets to see and do."""

    photo: bool = True
    dialogue: bool = True
    all_complaints: bool = False
    rationale: bool = False
    cues: bool = False
    examiner: bool = False
    references: bool = False
    colleagues: bool = True  # whether a team or a panel can play it


@dataclass(frozen=True)
class ConsultationContext:
    """All but the case that one consultation is played with. A scripted examiner is None."""

    prompts: Prompts
    diagnoses: DiagnosisList
    max_utterances: int
    end_marker: str
    doctor: Ask | Doctor
    patient: Ask | Matcher | None = None
    persona: Persona | None = None
    cues: tuple[Cue, ...] = ()
    examiner: Ask | None = None
    members: Sequence[Ask] = ()
    passages: tuple[Passage, ...] = ()

    def patient_participant(
        self,
        complaints: Complaints,
        briefing: str,
        may_leave: bool = True,
        orders: Callable[[str], str] | None = None,
    ) -> Participant:
        """With `orders`, which finds those in a doctor's message, it can turn to the examiner."""
        assert self.patient is not None and self.persona is not None
        patient: Patient
        if isinstance(self.patient, Matcher):
            phrases = CHINESE_PHRASES if self.prompts.language == "zh" else {}
            script = self.persona.script.model_copy(update=phrases)
            patient = ScriptedPatient(self.patient, complaints, script, may_leave, orders)
        else:
            patient = ModelPatient(
                self.patient,
                self.prompts,
                complaints,
                self.persona,
                self.end_marker if may_leave else None,
                briefing,
                EXAMINER_MARKER if orders else None,
            )
        return Participant(patient.reply, DOCTOR, Ending.PATIENT_FAILED)


class Benchmark(Protocol):
    """A module with these names."""

    TITLE: str
    RECORDS: bool  # whether it plays record cases, or photo cases with a list of diagnoses
    STARTER: str  # the store of synthetic cases that ships for it
    VARIANTS: dict[str, Variant]
    DEFAULT_VARIANT: str
    MAX_UTTERANCES: int
    SAMPLING: dict[str, Sampling]

    def case_fault(self, case: Case, variant: str) -> str | None:
        """Why this case cannot be played in this variant, if it cannot."""

    async def play(self, case: Case, arm: Arm, context: ConsultationContext) -> Consultation: ...

    def calls(self, arm: Arm, cap: int) -> Mapping[str, tuple[int, int]]:
        """The fewest and the most calls of each role in a consultation that runs its course."""

    def linked(self, arm: Arm) -> str | None:
        """The system of codes that this arm's diagnoses are linked to, if any."""

    def tasks(self, arm: Arm) -> Sequence[str]:
        """What an assessor does with each of this arm's consultations."""

    async def assess(
        self, task: str, case: Case, arm: Arm, consultation: Consultation, assessor: Assessor
    ) -> Rating: ...

    def measures(
        self, played: Sequence[Record], arm: Arm, assessor: str | None, diagnoses: DiagnosisList
    ) -> Mapping[str, Measure | None]:
        """The headline comes first among those that are not None."""

    def differences(self, manifest: RunManifest, assessor: str | None) -> list[str]:
        """How a run departs from the paper's protocol, in sentences."""
