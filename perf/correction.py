"""Whether the corrected interval holds the truth, where the assessor is 20 points too kind.

Scores are simulated. They go to the study's own draw and weights, and to `stats.ppi.correct`.
"""

from collections import Counter

import numpy as np

from mmbench.stats.ppi import Sample, Scale, correct
from mmbench.stats.undefined import UndefinedError
from mmbench.study.design.sampling import Candidate, balanced, inclusion_probabilities
from perf.figure import Figure

KINDNESS, YES_OR_NO = 0.2, Scale(0, 1, 1)
SIZES = np.linspace(4, 26, 34).round().astype(int)  # cases of each diagnosis: 510 in all
DIAGNOSES = np.repeat(np.arange(len(SIZES)), SIZES)
RUNS = 2000


def scores(chances, usual, random):
    """People's yes or no, and an assessor's who says yes to those, and to 20 in 100 more."""
    luck = np.where(random.random(len(usual)) < 0.6, usual, random.random(len(usual)))
    return (luck < chances) * 1.0, (luck < chances + KINDNESS) * 1.0


def simulate(ratings, runs, *, paired=False, draw="even", temperaments=1, truth=0.5, seed=1):
    """The share of intervals that hold the truth, and their mean widths.

    Common diagnoses are easier, by 40 points from the rarest to the commonest, so a balanced draw
    favours hard cases. `draw` is "even", "balanced", or "unweighted" for a balanced one taken as
    even. In a pair, the second arm is 10 points worse, and its assessor is not too kind but errs
    on one case in ten.
    """
    random, seen = np.random.default_rng(seed), Counter()
    cases = np.repeat(np.arange(len(DIAGNOSES)), temperaments)
    named = np.arange(len(cases)) % 4
    pool = [Candidate(str(c), int(DIAGNOSES[c]), str(t)) for c, t in zip(cases, named, strict=True)]
    index = {each: n for n, each in enumerate(pool)}
    ease = 0.4 * DIAGNOSES[cases] / DIAGNOSES.max()
    chances = truth + ease - ease.mean()
    target = chances.clip(0, 1).mean() - paired * (chances - 0.1).clip(0, 1).mean()
    weighted = draw == "balanced"
    probabilities = inclusion_probabilities(pool, ratings) if weighted else np.ones(len(pool))
    for run in range(runs):
        usual = random.random(len(DIAGNOSES))[cases]
        people, assessor = scores(chances, usual, random)
        if paired:
            other, _ = scores(chances - 0.1, usual, random)
            people, assessor = (
                people - other,
                assessor - abs(other - (random.random(len(pool)) < 0.1)),
            )
        if draw == "even":
            drawn = random.choice(len(pool), ratings, replace=False)
        else:
            drawn = np.array([index[each] for each in balanced(pool, ratings, seed * runs + run)])
        sample = Sample(
            cases, assessor, drawn, probabilities[drawn], people[drawn], assessor[drawn]
        )
        try:
            found = correct(sample, YES_OR_NO.of_differences if paired else YES_OR_NO)
        except UndefinedError:
            continue
        seen["answered"] += 1
        for name, each in {"corrected": found.corrected, "people": found.people}.items():
            low, high = each.interval
            seen.update({f"{name} holds": int(low <= target <= high), f"{name} width": high - low})
            seen[f"{name} bias"] += each.value - target
    return {name: total / seen["answered"] for name, total in seen.items()} | {
        "answered": seen["answered"] / runs
    }


DESIGNS = {
    "mean, even draw": {},
    "mean, balanced draw": {"draw": "balanced"},
    "mean, balanced draw, four temperaments": {"draw": "balanced", "temperaments": 4},
    "mean of 75%, balanced draw": {"draw": "balanced", "truth": 0.75},
    "difference, even draw": {"paired": True},
    "difference, balanced draw": {"paired": True, "draw": "balanced"},
    "mean, balanced draw without its weights": {"draw": "unweighted"},
}


def figures(quick: bool) -> list[Figure]:
    found = []
    for ratings in (50, 20):
        for name, design in DESIGNS.items():
            seen = simulate(ratings, RUNS // 20 if quick else RUNS, **design)
            title, control = f"{ratings} ratings, {name}", design.get("draw") == "unweighted"
            holds = (
                f"people alone {100 * seen['people holds']:.1f}%, with a bias of "
                f"{100 * seen['people bias']:+.1f}; corrected, the bias is "
                f"{100 * seen['corrected bias']:+.1f} points; refused {1 - seen['answered']:.1%}"
            )
            ours, theirs = (100 * seen[f"{each} width"] for each in ("corrected", "people"))
            widths = f"{ours:.1f} points against {theirs:.1f}"
            found += [
                Figure(
                    title,
                    100 * seen["corrected holds"],
                    "% hold the truth",
                    holds,
                    None if control else 93,
                ),
                Figure(title, ours / theirs, "of the people's width", widths, at_most=1),
            ]
    return found
