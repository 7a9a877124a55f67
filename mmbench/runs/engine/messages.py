"""What passes between the run's one writer and a worker, which may be on another machine."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from mmbench.cases.case import Case
from mmbench.cases.photos import Photo
from mmbench.cases.references import Passage
from mmbench.consultation.rubric import Rating
from mmbench.consultation.transcript import Consultation
from mmbench.errors import MmbenchError
from mmbench.models.json_reply import Ask
from mmbench.models.types import Model
from mmbench.runs.engine.call_cache import CachedModel, CallCache, CallRecord, Defer
from mmbench.runs.engine.jobs import Job
from mmbench.runs.engine.model_pool import LoadedModel
from mmbench.scoring.record import Flag


@dataclass(frozen=True)
class Task:
    """A job with all that the run holds for it. `consultation` is the one to rate."""

    job: Job
    case: Case
    paid: Sequence[CallRecord]
    consultation: Consultation | None
    passages: tuple[Passage, ...] = ()
    donor: Case | None = None  # where the photo is swapped

    @property
    def photos(self) -> list[Photo]:
        """The files that a worker on another machine must be sent."""
        return [photo for case in (self.case, self.donor) if case for photo in case.photos]

    def with_photos(self, copies: Mapping[Photo, Photo]) -> "Task":
        def moved(case: Case) -> Case:
            return case.with_photos([copies[photo] for photo in case.photos])

        return replace(self, case=moved(self.case), donor=self.donor and moved(self.donor))


class Played(NamedTuple):
    result: Consultation
    flags: tuple[Flag, ...]


class Rated(NamedTuple):
    assessor: str
    task: str
    attempt: int
    rating: Rating


class Note(NamedTuple):
    text: str


Entry = CallRecord | Played | Rated | Note
# Returns once the entry is on the disk, with whether the budget allows another call.
Recorder = Callable[[Entry], Awaitable[bool]]


class BudgetExceededError(MmbenchError):
    """Raised before a call once `--max-cost` is reached. Calls already sent are still stored."""


class DeferredError(MmbenchError):
    """Raised for a call that waits for a batch. Its task is done again once that is back."""


@dataclass
class TaskContext:
    """A worker's side of one task."""

    task: Task
    record: Recorder
    defer: Defer | None = None
    _within_budget: bool = True

    async def enter(self, entry: Entry) -> None:
        self._within_budget = await self.record(entry)

    def check_budget(self) -> None:
        if not self._within_budget:
            raise BudgetExceededError

    def call_cache(self, seed: int, attempt: int) -> CallCache:
        return CallCache(seed, self.task.job.key, attempt, self.task.paid, self)

    def ask(self, call_cache: CallCache, role: str, loaded: LoadedModel) -> Ask:
        assert isinstance(loaded.model, Model)
        truncates = Note(
            f"The prompt tokens of {loaded.name} stopped growing as a dialogue grew, so its "
            "server probably truncates prompts. Raise the server's context length."
        )
        warn = partial(self.enter, truncates)
        return CachedModel(call_cache, role, loaded.model, loaded.sampling, warn, self.defer)
