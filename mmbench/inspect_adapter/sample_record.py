"""What a sample keeps in Inspect's log: enough to score it with no model and no case store."""

from typing import Self

from inspect_ai.solver import TaskState
from pydantic import BaseModel

from mmbench.benchmarks.manifest import Arm, Identity
from mmbench.cases.cues import Cue
from mmbench.consultation.rubric import Rating
from mmbench.consultation.transcript import Consultation
from mmbench.diagnoses.diagnosis_list import Diagnosis
from mmbench.errors import InputError
from mmbench.runs.storage import database
from mmbench.runs.storage.role_keys import ASSESSOR
from mmbench.scoring.record import Key, Record
from mmbench.scoring.transcript_stats import TranscriptStats

STORE_KEY = "mmbench"


class SampleRecord(BaseModel):
    """One sample's record. `case` is JSON, as in a run; `diagnoses` is the user's own list."""

    key: Key
    case: str
    arm: Arm
    assessor: Identity | None = None
    diagnoses: list[Diagnosis] | None = None
    cues: tuple[Cue, ...] = ()
    consultation: Consultation | None = None
    ratings: dict[str, Rating] = {}

    @classmethod
    def of(cls, state: TaskState) -> Self:
        if STORE_KEY not in state.store:
            raise InputError(f"sample {state.sample_id} was not played by mmbench")
        return cls.model_validate(state.store.get(STORE_KEY))

    def save(self, state: TaskState) -> None:
        state.store.set(STORE_KEY, self.model_dump(mode="json"))

    def record(self) -> Record:
        consultation = self.consultation and database.CONSULTATION.dump_json(self.consultation)
        return Record(
            self.key,
            database.case_from_json(self.key.case_id, self.case),
            TranscriptStats.from_json(consultation) if consultation else None,
            {ASSESSOR: self.ratings},
            self.cues,
        )
