"""Whether the probability that a doctor files matches how often its first diagnosis is right."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mmbench.consultation.transcript import Outcome
from mmbench.scoring.diagnosis import Answers
from mmbench.scoring.measure import Mask, Measure, Status, only_if_answered
from mmbench.scoring.measure_info import Label, MeasureInfo
from mmbench.scoring.record import Record
from mmbench.stats.calibration import auroc, coverage_curve, expected_error, reliability_bins
from mmbench.stats.intervals import NEAR_THE_END, wilson
from mmbench.stats.scores import Floats, mean

CALIBRATION = "calibration"
NO_PROBABILITY = Status(Outcome.NOT_MEASURED, "no_probability")
INFO = MeasureInfo(
    "Calibration",
    {
        "brier": Label("Brier score", "score"),
        "ece": Label("ECE", compared=False),
        "auroc": Label("AUROC", "score", compared=False),
        "overconfidence": Label("Overconfidence"),
    },
    "brier",
    "Of the probability filed for the first diagnosis. Overconfidence is the mean probability "
    "minus the accuracy. ECE, the expected calibration error over ten bins, runs high on few "
    f"cases and has no interval. AUROC has one from {NEAR_THE_END} right and as many wrong cases.",
    lower_is_better=True,
)


@dataclass(frozen=True)
class Calibration(Measure):
    """Filed probabilities against whether each diagnosis was right."""

    probabilities: Floats = field(kw_only=True)
    right: Mask = field(kw_only=True)

    def summary(self, chosen: Mask | None = None) -> dict[str, Any]:
        summary, used = super().summary(chosen), self.usable(chosen)
        # The jackknife fails for a sum of absolute values, which chance alone lifts above zero.
        intervals = summary["intervals"] | {"ece": None}
        if not used.any():
            return summary
        _, index, sizes = np.unique(self.cases[used], return_inverse=True, return_counts=True)
        given, right, weights = self.probabilities[used], self.right[used], 1 / sizes[index]
        accuracy = float(np.average(right, weights=weights))
        if round(len(sizes) * min(accuracy, 1 - accuracy), 6) < NEAR_THE_END:
            intervals["auroc"] = None
            # Cases that are nearly all right, or all wrong, hide how uncertain the accuracy is.
            if ends := intervals["overconfidence"]:
                stated = float(np.average(given, weights=weights))
                low, high = wilson(accuracy, len(sizes))
                intervals["overconfidence"] = (
                    min(ends[0], stated - high),
                    max(ends[1], stated - low),
                )
        if chosen is None:
            summary["reliability"] = reliability_bins(given, right, weights)
            summary["coverage"] = coverage_curve(given, right, weights)
        return summary | {"intervals": intervals}


def calibration(records: Sequence[Record], filed: Answers) -> Calibration:
    """A diagnosis without a probability is not measured. With no diagnosis, it does not apply."""
    statuses, stated = [], []
    for record, status in zip(records, map(only_if_answered, filed.statuses), strict=True):
        conclusion = record.consultation.conclusion if record.consultation else None
        probability = conclusion.probability if conclusion else None
        lacking = status.outcome is Outcome.ANSWERED and probability is None
        statuses.append(NO_PROBABILITY if lacking else status)
        stated.append(probability or 0.0)  # its status keeps a missing one out of every score
    given = np.array(stated, dtype=np.float64)
    right = np.array([verdict == "right" for verdict in filed.verdicts()], dtype=bool)
    scores = {
        "brier": mean((given - right) ** 2),
        "ece": expected_error(given, right),
        "auroc": auroc(given, right),
        "overconfidence": mean(given - right, lowest=-1),
    }
    return Calibration(
        filed.case_ids, statuses, scores, about=INFO, probabilities=given, right=right
    )
