"""The fact checks of an arm, as scores."""

from collections.abc import Callable, Sequence

from mmbench.consultation.transcript import Outcome
from mmbench.scoring.measure import (
    NOT_ASSESSED,
    Measure,
    Status,
    only_if_answered,
    only_if_any,
    status_of,
)
from mmbench.scoring.record import FactCheck, Record
from mmbench.stats.scores import mean


def _status(record: Record) -> Status:
    status = only_if_answered(status_of(record))
    if status.outcome is not Outcome.ANSWERED:
        return status
    if record.facts is None:
        return Status(Outcome.NOT_MEASURED, NOT_ASSESSED)
    return Status(Outcome.NOT_MEASURED, "check_failed") if record.facts.failure else status


def _share(records: Sequence[Record], marks_of: Callable[[FactCheck], Sequence[bool]]) -> Measure:
    """A consultation with nothing to mark has no share."""
    marks = [marks_of(record.facts) if record.facts else () for record in records]
    return Measure(
        [record.key.case_id for record in records],
        list(map(only_if_any, marks, map(_status, records))),
        {"share": mean([sum(each) / max(len(each), 1) for each in marks])},
    )


def fact_measures(records: Sequence[Record], scripted: bool) -> dict[str, Measure | None]:
    """The scripted patient cannot stray from the facts, so factuality does not apply to it."""

    def faithful(check: FactCheck) -> list[bool]:
        return [verdict == "faithful" for verdict in check.verdicts if verdict != "small_talk"]

    return {
        "factuality": None if scripted else _share(records, faithful),
        "factuality_paper": None if scripted else _share(records, lambda check: check.by_paper),
        "drawn_out": _share(records, lambda check: check.drawn_out),
    }
