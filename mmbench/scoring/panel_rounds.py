"""How long a panel took to agree."""

from collections.abc import Sequence

import numpy as np

from mmbench.scoring.measure import Measure, only_if_answered, only_if_any, status_of
from mmbench.scoring.measure_info import Label, MeasureInfo
from mmbench.scoring.record import Record
from mmbench.stats.scores import mean

PAPER_ROUNDS = 4


def rounds(records: Sequence[Record]) -> Measure:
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
