"""`cnn eval`: a checkpoint's scores on labelled photos."""

import logging
from collections import Counter
from typing import Any

import numpy as np

from mmbench.cnn.checkpoint import Checkpoint
from mmbench.cnn.dataset import Labelled
from mmbench.cnn.predict import CUES_SHOWN, probabilities
from mmbench.stats.calibration import calibration_error
from mmbench.stats.intervals import CASES_PER_CLASS, estimate
from mmbench.stats.scores import Floats, f1, mean

log = logging.getLogger("mmbench")


def evaluate(checkpoint: Checkpoint, cases: Labelled) -> dict[str, Any]:
    card = checkpoint.card
    if learned := sum(checkpoint.learned(cases.photos)):
        log.warning(
            "%s was trained or validated on %d of these photos or near-copies, so its scores "
            "run high.",
            *(checkpoint.folder, learned),
        )
    if lacking := sorted(set(cases.truths) - set(card.labels)):
        log.warning("%s lacks %s; those photos are misses.", checkpoint.folder, ", ".join(lacking))
    return {
        "checkpoint": str(checkpoint.folder),
        "network": card.network,
        "learned_photos": learned,
        "lacking": lacking,
        **scores_of(probabilities(checkpoint, cases.photos), card.labels, cases.truths),
    }


def scores_of(shares: Floats, labels: list[str], truths: list[str]) -> dict[str, Any]:
    ranked = [[labels[i] for i in np.argsort(-row, kind="stable")[:CUES_SHOWN]] for row in shares]
    first = [names[:1] for names in ranked]
    right = [names == [truth] for truth, names in zip(truths, first, strict=True)]
    estimates = {
        "f1_macro": estimate(f1(truths, first, weighted=False)),
        "f1_weighted": estimate(f1(truths, first, weighted=True)),
        "accuracy": estimate(mean(right)),
        "top3_accuracy": estimate(
            mean([t in names for t, names in zip(truths, ranked, strict=True)])
        ),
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
