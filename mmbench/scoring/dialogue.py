"""Measures of a dialogue: its length, its questions, the patient's speech, a panel's rounds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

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
PAPER_ROUNDS = 4


def dialogue_measures(
    records: Sequence[Record], *, dialogue: bool, panel: bool
) -> dict[str, Measure | None]:
    """All three measures, where they apply. A panel has several dialogues, so no one length."""
    single = dialogue and not panel
    asked = [r.consultation.doctor_questions if r.consultation else 0 for r in records]
    return {
        "ave_q": _mean_count(records, asked, AVE_Q) if dialogue else None,
        "utterances": lengths(records) if single else None,
        "patient_speech": patient_speech(records) if single else None,
    }


def _mean_count(
    records: Sequence[Record], counts: ArrayLike, about: MeasureInfo, kind: type[Measure] = Measure
) -> Measure:
    statuses = [only_if_answered(status_of(record)) for record in records]
    scores = {"mean": mean(counts, highest=np.inf)}
    return kind([record.key.case_id for record in records], statuses, scores, about=about)


def lengths(records: Sequence[Record]) -> Measure:
    counts = [r.consultation.utterances if r.consultation else np.nan for r in records]
    return _mean_count(records, counts, LENGTH, _Lengths)


class _Lengths(Measure):
    """Utterances a dialogue, with their spread as the paper gives it."""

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


def panel_rounds(records: Sequence[Record]) -> Measure:
    """How long a panel took to agree."""
    statuses, held, agreed = [], [], []
    for record in records:
        consultation, status = record.consultation, only_if_answered(status_of(record))
        count = consultation.rounds if consultation else None
        statuses.append(only_if_any(count is not None, status))
        held.append(count or 0)
        agreed.append(bool(consultation and consultation.consensus))
    scores = {"mean": mean(held, highest=np.inf), "consensus": mean(agreed)}
    labels = {"mean": Label("Rounds", "score"), "consensus": Label("Consensus")}
    for number in range(max([PAPER_ROUNDS, *held]) + 1):
        name = f"by_round_{number}"
        scores[name] = mean(np.logical_and(agreed, np.less_equal(held, number)))
        labels[name] = Label(f"By round {number}" if number else "At once", compared=False)
    note = "The mean rounds of discussion, and the share of panels that had agreed by each."
    about = MeasureInfo("Rounds to consensus", labels, "mean", note)
    return Measure([record.case.id for record in records], statuses, scores, about=about)
