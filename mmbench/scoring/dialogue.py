"""Measures of a dialogue: its length, the doctor's questions and the patient's speech."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mmbench.scoring.measure import Mask, Measure, only_if_answered, only_if_any, status_of
from mmbench.scoring.measure_info import Label, MeasureInfo
from mmbench.scoring.record import Record
from mmbench.stats.scores import mean

AVE_Q = MeasureInfo(
    "Questions",
    {"mean": Label("Ave-Q", "score")},
    "mean",
    "The doctor's turns that the patient then answered; a panel's members are added up.",
)
LENGTH = MeasureInfo(
    "Dialogue length",
    {"mean": Label("Utterances", "count", long_title="Utterances")},
    "mean",
    tallies={"sd": "SD"},
    brief=True,
    figure_file="utterances",
)
SPEECH = MeasureInfo(
    "The patient's speech",
    {
        "words": Label("Patient's words a reply", "count", compared=False),
        "questions": Label("Patient's questions", "count", compared=False),
    },
    "words",
    brief=True,
)


def dialogue_measures(
    records: Sequence[Record], *, dialogue: bool, panel: bool
) -> dict[str, Measure | None]:
    """All three measures, where they apply. A panel has several dialogues, so no one length."""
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


class Lengths(Measure):
    """Utterances a dialogue, with their spread as the paper gives it."""

    @classmethod
    def of(cls, records: Sequence[Record]) -> "Lengths":
        counts = [r.consultation.utterances if r.consultation else np.nan for r in records]
        return cls(
            [record.key.case_id for record in records],
            [only_if_answered(status_of(record)) for record in records],
            {"mean": mean(counts, highest=np.inf)},
            about=LENGTH,
        )

    def summary(self, chosen: Mask | None = None) -> dict[str, Any]:
        used = self.measured if chosen is None else chosen & self.measured
        counts = self.scores["mean"].rows[used, 0]
        spread = float(counts.std(ddof=1)) if len(counts) > 1 else None
        return super().summary(chosen) | {"sd": spread}


def patient_speech(records: Sequence[Record]) -> Measure:
    """Words a reply and questions a dialogue, which show whether a persona was acted."""
    stats = [record.consultation for record in records]
    replies = [each.patient_replies if each else 0 for each in stats]
    words = [each.patient_words / max(each.patient_replies, 1) if each else 0 for each in stats]
    questions = [each.patient_questions if each else 0 for each in stats]
    statuses = [only_if_answered(status_of(record)) for record in records]
    return Measure(
        [record.key.case_id for record in records],
        list(map(only_if_any, replies, statuses)),
        {"words": mean(words, highest=np.inf), "questions": mean(questions, highest=np.inf)},
        about=SPEECH,
    )
