"""How the dialogues went: their length, their questions, and each reply as judged."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mmbench.consultation.rubric import Rubric
from mmbench.scoring.measure import (
    Mask,
    Measure,
    only_if_answered,
    only_if_any,
    rated_status,
    status_of,
)
from mmbench.scoring.measure_info import Label, MeasureInfo
from mmbench.scoring.record import Record
from mmbench.stats.scores import mean, pooled

AVE_Q = MeasureInfo(
    "Questions",
    {"mean": Label("Ave-Q", "score")},
    "mean",
    "The doctor's turns that the patient then answered; a panel's members are added up.",
)


def dialogue_measures(
    records: Sequence[Record], *, dialogue: bool, panel: bool
) -> dict[str, Measure | None]:
    """A panel's several dialogues have no one length."""
    single = dialogue and not panel
    return {
        "ave_q": _questions(records) if dialogue else None,
        "utterances": Lengths.of(records) if single else None,
        "patient_speech": patient_speech(records) if single else None,
    }


def _questions(records: Sequence[Record]) -> Measure:
    asked = [r.consultation.doctor_questions if r.consultation else 0 for r in records]
    return Measure(
        [record.case.id for record in records],
        [only_if_answered(status_of(record)) for record in records],
        {"mean": mean(asked, highest=np.inf)},
        about=AVE_Q,
    )


def reply_measure(records: Sequence[Record], assessor: str, rubric: Rubric) -> Measure:
    """A criterion that is asked of each reply is pooled over replies, of which some have none."""
    ratings = [record.rating(assessor, rubric.name) for record in records]
    scores, labels = {}, {}
    for criterion in rubric.criteria:
        given = [criterion.scores_in(rating.scores) if rating else [] for rating in ratings]
        low, high = min(criterion.scale), max(criterion.scale)
        scores[criterion.id] = pooled([*map(sum, given)], [*map(len, given)], low, high)
        labels[criterion.id] = (
            Label(criterion.title)
            if (low, high) == (0, 1)
            else Label(f"{criterion.title}, {low} to {high}", "score")
        )
    note = "Means over all the replies that were rated."
    return Measure(
        [record.case.id for record in records],
        [only_if_answered(rated_status(record, assessor, rubric.name)) for record in records],
        scores,
        about=MeasureInfo(rubric.title, labels, rubric.criteria[0].id, note, judged=True),
    )


class Lengths(Measure):
    """Utterances a dialogue, with their spread as the paper gives it."""

    @classmethod
    def of(cls, records: Sequence[Record]) -> "Lengths":
        counts = [r.consultation.utterances if r.consultation else np.nan for r in records]
        return cls(
            [record.key.case_id for record in records],
            [only_if_answered(status_of(record)) for record in records],
            {"mean": mean(counts, highest=np.inf)},
        )

    def summary(self, chosen: Mask | None = None) -> dict[str, Any]:
        used = self.measured if chosen is None else chosen & self.measured
        counts = self.scores["mean"].rows[used, 0]
        spread = float(counts.std(ddof=1)) if len(counts) > 1 else None
        return super().summary(chosen) | {"sd": spread}


def patient_speech(records: Sequence[Record]) -> Measure:
    """Words a reply and questions a dialogue, which show whether a persona was acted."""
    consultations = [record.consultation for record in records]
    replies = [
        consultation.patient_replies if consultation else 0 for consultation in consultations
    ]
    words = [
        consultation.patient_words / max(consultation.patient_replies, 1) if consultation else 0
        for consultation in consultations
    ]
    questions = [
        consultation.patient_questions if consultation else 0 for consultation in consultations
    ]
    statuses = [only_if_answered(status_of(record)) for record in records]
    return Measure(
        [record.key.case_id for record in records],
        list(map(only_if_any, replies, statuses)),
        {"words": mean(words, highest=np.inf), "questions": mean(questions, highest=np.inf)},
    )
