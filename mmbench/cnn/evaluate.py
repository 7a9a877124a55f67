"""`cnn eval`: a checkpoint's scores on labelled photos."""

import logging
from collections import Counter
from typing import Any

from mmbench.cnn.checkpoint import Checkpoint
from mmbench.cnn.dataset import Labelled
from mmbench.cnn.predict import mean_probabilities, top_cues
from mmbench.stats.calibration import calibration_error
from mmbench.stats.intervals import CASES_PER_CLASS, estimate
from mmbench.stats.scores import Floats, f1, mean

log = logging.getLogger("mmbench")


def evaluate(checkpoint: Checkpoint, cases: Labelled) -> dict[str, Any]:
    card = checkpoint.card
    if learned := sum(checkpoint.learned(cases.photos)):
        seen = f"was trained or validated on {learned} of these photos or near-copies"
        log.warning("%s %s, so its scores run high.", checkpoint.folder, seen)
    if lacking := sorted(set(cases.truths) - set(card.labels)):
        log.warning("%s lacks %s; those photos are misses.", checkpoint.folder, ", ".join(lacking))
    return {
        "checkpoint": str(checkpoint.folder),
        "network": card.network,
        "learned_photos": learned,
        "lacking": lacking,
        **scores_of(mean_probabilities(checkpoint, cases.groups), card.labels, cases.diagnoses),
    }


def scores_of(shares: Floats, labels: list[str], truths: list[str]) -> dict[str, Any]:
    ranked = [[cue.diagnosis for cue in top_cues(row, labels)] for row in shares]
    first = [names[:1] for names in ranked]
    right = [names == [truth] for truth, names in zip(truths, first, strict=True)]
    among_top = [truth in names for truth, names in zip(truths, ranked, strict=True)]
    estimates = {
        "f1_macro": estimate(f1(truths, first, weighted=False)),
        "f1_weighted": estimate(f1(truths, first, weighted=True)),
        "accuracy": estimate(mean(right)),
        "top3_accuracy": estimate(mean(among_top)),
    }
    pairs = Counter((truth, names[0]) for truth, names in zip(truths, first, strict=True))
    support, predicted = Counter(truths), Counter(names[0] for names in first)
    classes = sorted({*labels, *truths})
    return {
        "cases": len(truths),
        **{name: each.value for name, each in estimates.items()},
        "calibration_error": calibration_error(shares.max(axis=1), right),
        "intervals": {name: each.interval for name, each in estimates.items()},
        "macro_interval_approximate": len(truths) < CASES_PER_CLASS * len(support),
        "per_class": {
            name: {
                "cases": support[name],
                "precision": pairs[name, name] / predicted[name] if predicted[name] else None,
                "recall": pairs[name, name] / support[name],
                "f1": 2 * pairs[name, name] / (support[name] + predicted[name]),
            }
            for name in sorted(support)
        },
        "confusion": {
            "labels": classes,
            "counts": [[pairs[truth, guess] for guess in classes] for truth in classes],
        },
    }
