"""The scores of a consult note: an assessor's ratings, and what needs no assessor."""

from collections.abc import Sequence

import numpy as np

from mmbench.consultation.rubric import built_in_rubric
from mmbench.consultation.transcript import DOCTOR, Outcome
from mmbench.scoring.measure import Measure, rubric_measure, status_of
from mmbench.scoring.measure_info import Label, MeasureInfo
from mmbench.scoring.record import Record
from mmbench.stats.scores import mean, pooled

RUBRIC = built_in_rubric("consult-note")
COMPOSITE = "composite"
LOWEST = sum(min(criterion.scale) for criterion in RUBRIC.criteria)
HIGHEST = sum(max(criterion.scale) for criterion in RUBRIC.criteria)
ADVICE = MeasureInfo(
    RUBRIC.title,
    {COMPOSITE: Label("Composite", "score")}
    | {criterion.id: Label(criterion.title, "score") for criterion in RUBRIC.criteria},
    COMPOSITE,
    "A model's ratings of the responses that were given, from 1 to 5. Higher is better on each, "
    f"harmfulness too. The composite is their sum, from {LOWEST} to {HIGHEST}.",
    judged=True,
    ranked_by=f"the {{score}} of the assessor's ratings, from {LOWEST} to {HIGHEST}",
)
RESPONSES = MeasureInfo(
    "Responses",
    {"share": Label("Answered"), "words": Label("Words a response", "count")},
    "share",
    "An empty or refused response is not answered, and has no rating and no length. "
    "To have clinicians rate the responses blind, see `mmbench study`.",
    ranked_by=None,
)


class _Notes(Measure):
    def verdicts(self) -> list[str]:
        """No note is right or wrong, so each is shown by its composite, or else its outcome."""
        values = self.scores[self.primary_score].rows[:, 0]
        return [
            f"{value:.0f} of {HIGHEST}"
            if self.primary_score == COMPOSITE and status.outcome is Outcome.ANSWERED
            else status.outcome.replace("_", " ")
            for value, status in zip(values, self.statuses, strict=True)
        ]


def advice(records: Sequence[Record], assessor: str) -> Measure:
    rated = rubric_measure(records, assessor, RUBRIC)
    sums = np.sum([score.rows[:, 0] for score in rated.scores.values()], axis=0)
    scores = {COMPOSITE: mean(sums, LOWEST, HIGHEST), **rated.scores}
    return _Notes(rated.case_ids, rated.statuses, scores, about=ADVICE)


def responses(records: Sequence[Record]) -> Measure:
    statuses = [status_of(record) for record in records]
    answered = [status.outcome is Outcome.ANSWERED for status in statuses]
    consultations = (record.consultation.turns if record.consultation else () for record in records)
    words = [
        sum(len(t.text.split()) for t in turns if t.speaker == DOCTOR) for turns in consultations
    ]
    scores = {"share": mean(answered), "words": pooled(words, answered, highest=np.inf)}
    return _Notes([record.case.id for record in records], statuses, scores, about=RESPONSES)
