"""A family of scores over the same observations, with the outcome of each."""

from collections import Counter
from collections.abc import Mapping, Sequence, Sized
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmbench.consultation.rubric import Rubric
from mmbench.consultation.transcript import Ending, Outcome
from mmbench.scoring.measure_info import MeasureInfo
from mmbench.scoring.record import NOT_RUN, Record
from mmbench.stats.intervals import estimate
from mmbench.stats.scores import Score, mean

Mask = NDArray[np.bool_]
NOT_ASSESSED = "not_assessed"
MAX_EXCESS_OF_MISSES = 0.05  # by which their share may exceed that among all who were played
_ASSESSOR_FAILED = "assessor_"


class Status(NamedTuple):
    outcome: Outcome
    reason: str = ""

    @property
    def assessor_failed(self) -> bool:
        """By its own answer. A call that never got one is not the assessor's doing."""
        return self.reason.startswith(_ASSESSOR_FAILED) and "server_failed" not in self.reason


ANSWERED = Status(Outcome.ANSWERED)
NOT_APPLICABLE = Status(Outcome.NOT_APPLICABLE)
_BY_ENDING: dict[Ending | None, Status] = {
    None: Status(Outcome.NOT_MEASURED, NOT_RUN),
    **{ending: Status(ending.outcome, ending.value) for ending in Ending},
}


@dataclass(frozen=True)
class Measure:
    """Every score has a row for every observation. Only the rows of measured ones are used.

    One with an `about` gets its own table and tests. `tallies` are counts to be added up.
    """

    case_ids: Sequence[str]
    statuses: Sequence[Status]
    scores: Mapping[str, Score] = field(default_factory=dict)
    about: MeasureInfo | None = field(default=None, kw_only=True)
    tallies: Mapping[str, Sequence[int]] = field(default_factory=dict, kw_only=True)

    @property
    def lead(self) -> str:
        """The score that stands for the whole measure."""
        return self.about.lead if self.about else next(iter(self.scores))

    @cached_property
    def cases(self) -> NDArray[np.str_]:
        return np.asarray(self.case_ids, dtype=np.str_)

    @cached_property
    def _case_numbers(self) -> NDArray[np.intp]:
        """In the order of the ids, and much quicker to sort."""
        return np.unique(self.cases, return_inverse=True)[1]

    @cached_property
    def measured(self) -> Mask:
        counted = {Outcome.ANSWERED, Outcome.NOT_ANSWERED}
        return np.array([status.outcome in counted for status in self.statuses], dtype=bool)

    @cached_property
    def _missed_and_lost(self) -> tuple[Mask, Mask]:
        """Those not answered, and those not measured for a reason that spares the former."""
        missed = [status.outcome is Outcome.NOT_ANSWERED for status in self.statuses]
        even = (NOT_RUN, Ending.FILTERED, Ending.SERVER_FAILED)  # these take misses too
        lost = [s.outcome is Outcome.NOT_MEASURED and s.reason not in even for s in self.statuses]
        return np.array(missed, dtype=bool), np.array(lost, dtype=bool)

    def is_remnant(self, chosen: Mask | None = None) -> bool:
        """Whether so many answers were lost that misses, which need no rating, weigh too much."""
        missed, lost, measured = (
            int(np.sum(each, where=True if chosen is None else chosen))
            for each in (*self._missed_and_lost, self.measured)
        )
        if not missed or (lost < 2 and missed < measured):
            return False
        return missed / measured - missed / (measured + lost) > MAX_EXCESS_OF_MISSES

    def usable(self, chosen: Mask | None = None) -> Mask:
        """The chosen observations that enter a score: the measured ones, unless a remnant."""
        used = self.measured if chosen is None else chosen & self.measured
        return np.zeros_like(used) if self.is_remnant(chosen) else used

    def by_case(self, name: str, chosen: Mask) -> Score:
        """A case's temperaments and repeats are averaged, so that each case counts once."""
        used = self.usable(chosen)
        return self.scores[name].among(used).by_case(self._case_numbers[used])

    @property
    def description(self) -> dict[str, Any] | None:
        return asdict(self.about) if self.about else None

    def counted(self, name: str, chosen: Mask) -> Score:
        """The same, less the cases that hold nothing to pool, which would narrow an interval."""
        score = self.by_case(name, chosen)
        return score.among(np.flatnonzero(score.rows.any(axis=1))) if self.about else score

    def verdicts(self) -> list[str]:
        """Each observation by its lead score, in a word or two."""
        score = self.scores[self.lead]
        words = {score.lowest: "wrong", score.highest: "right"}
        return [
            words.get(value, "partly right") if measured else "not measured"
            for value, measured in zip(score.value_of(score.rows), self.measured, strict=True)
        ]

    def summary(self, chosen: Mask | None = None) -> dict[str, Any]:
        """Each score under its name, with the intervals and the counts of what was left out."""
        chosen = np.ones(len(self.statuses), dtype=bool) if chosen is None else chosen
        estimates = {name: estimate(self.counted(name, chosen)) for name in self.scores}
        statuses = [self.statuses[index] for index in np.flatnonzero(chosen).tolist()]
        outcomes = Counter(status.outcome for status in statuses)
        reasons = Counter(s.reason for s in statuses if s.outcome is Outcome.NOT_MEASURED)
        used = self.usable(chosen)
        return {
            "cases": len(np.unique(self._case_numbers[used])),
            **{name: each.value for name, each in estimates.items()},
            "intervals": {name: each.interval for name, each in estimates.items()},
            **{name: int(np.sum(each, where=used)) for name, each in self.tallies.items()},
            **{outcome.value: outcomes[outcome] for outcome in Outcome},
            "not_measured_reasons": dict(reasons),
        }


def status_of(record: Record) -> Status:
    """The outcome that follows from how the consultation ended."""
    return _BY_ENDING[record.consultation.ending if record.consultation else None]


def rated_status(record: Record, assessor: str, task: str) -> Status:
    """The same, for a score that also needs the assessor to have done its part."""
    status = status_of(record)
    if status.outcome is not Outcome.ANSWERED:
        return status
    rating = record.rating(assessor, task)
    if rating is None:
        return Status(Outcome.NOT_MEASURED, NOT_ASSESSED)
    if rating.failure:
        return Status(Outcome.NOT_MEASURED, _ASSESSOR_FAILED + rating.failure)
    return status


def missed_unless(answer: Sized, status: Status) -> Status:
    """A consultation that ran its course and named nothing is not answered."""
    if status.outcome is Outcome.ANSWERED and not answer:
        return Status(Outcome.NOT_ANSWERED)
    return status


def only_if_answered(status: Status) -> Status:
    """A doctor who gave up has a missed diagnosis, but no whole dialogue to rate or count."""
    if status.outcome is Outcome.NOT_ANSWERED:
        return Status(Outcome.NOT_APPLICABLE, status.reason)
    return status


def only_if_any(held: object, status: Status) -> Status:
    """A whole dialogue may still hold nothing to measure, such as no reply of the patient."""
    return NOT_APPLICABLE if status.outcome is Outcome.ANSWERED and not held else status


def rubric_measure(records: Sequence[Record], assessor: str, rubric: Rubric) -> Measure:
    ratings = [record.rating(assessor, rubric.name) for record in records]
    given = [rating.scores if rating else {} for rating in ratings]
    return Measure(
        [record.key.case_id for record in records],
        [only_if_answered(rated_status(record, assessor, rubric.name)) for record in records],
        {
            each.id: mean([s.get(each.id, np.nan) for s in given], min(each.scale), max(each.scale))
            for each in rubric.criteria
        },
    )
