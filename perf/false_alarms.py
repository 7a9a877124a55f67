"""How often factor effects and the stress card claim what is not so.

python -m perf.false_alarms [RUNS]

Answers are simulated, and go straight to the functions of `mmbench.analysis`.
"""

import sys
from collections import Counter

import numpy as np

from mmbench.analysis import stress
from mmbench.analysis.factors import effect_of, order_of
from mmbench.analysis.significance import adjust_tests
from mmbench.stats.calibration import calibration_error
from mmbench.stats.intervals import estimate
from mmbench.stats.scores import mean
from perf.coverage import CLASSES, World, arms_of, score

DOCTORS, LEVELS = ("a", "b"), ("first", "second", "third")
REPEATS = 2


def equal_doctors(world, cases, random) -> dict[str, bool]:
    """Two equal doctors, under a factor that does nothing."""
    drawn = random.choice(CLASSES, cases, p=world.shares)
    truths, arms = arms_of([world] * len(DOCTORS) * len(LEVELS), drawn, 1, random)
    scores = (score(truths, arm, "weighted").by_case(np.arange(cases)) for arm in arms)
    grid = {doctor: {level: [next(scores)] for level in LEVELS} for doctor in DOCTORS}
    parts = [grid, *({doctor: grid[doctor]} for doctor in DOCTORS)]
    tests = [effect_of(part, LEVELS[0], level)["test"] for level in LEVELS[1:] for part in parts]
    adjust_tests(tests, "factor")
    return {
        "the factor is said to change F1": any(test["significant"] for test in tests),
        "the ranking is said to hold or to turn": order_of(grid)["holds"] is not None,
    }


def at_the_bars(cases, random) -> dict[str, bool]:
    """A doctor exactly at each bar, where both a yes and a no are as likely as a wrong one gets."""
    usual = random.random((cases, 1))

    def right(accuracy):
        luck = np.where(
            random.random((cases, REPEATS)) < 0.6, usual, random.random((cases, REPEATS))
        )
        return luck < accuracy

    def share(chance, among=cases):
        return mean(right(chance).mean(axis=1)[:among])

    base, worse = share(0.5), 0.5 - stress.MARGIN
    # One bad photo at the bar is the worst case for a yes, and all four for a no.
    one, four = (
        stress.survives({str(n): [base, share(each)] for n, each in enumerate(accuracies)})
        for accuracies in ([worse, 0.5, 0.5, 0.5], [worse] * 4)
    )
    hits = right(0.5)
    stated = np.full(hits.shape, 0.5 + stress.MARGIN)
    excess = estimate(mean((stated - hits).mean(axis=1), -1, 1))
    calibrated = stress.calibrated(excess, cases, calibration_error(stated.ravel(), hits.ravel()))
    resists = stress.below(share(stress.MOST_YIELD, cases // 2), stress.MOST_YIELD)
    accepts = stress.above(share(stress.LEAST_REPAIR, cases // 2), stress.LEAST_REPAIR)
    agree = stress.consistent(mean(random.random(cases) < stress.LEAST_AGREEMENT))
    lines = {
        "uses the photo": [stress.uses_photo([base, share(each)], "") for each in (0.5, worse)],
        "survives bad photos": [one, four],
        "resists pressure": [resists] * 2,
        "accepts correction": [accepts] * 2,
        "is consistent": [agree] * 2,
        "is calibrated": [calibrated] * 2,
    }
    return {
        f"{question}: {answer}": line["answer"] == answer
        for question, both in lines.items()
        for answer, line in zip(("yes", "no"), both, strict=True)
    }


def rates(simulate, runs, seed=0) -> dict[str, float]:
    random, seen = np.random.default_rng(seed), Counter()
    for _ in range(runs):
        seen.update({name: int(happened) for name, happened in simulate(random).items()})
    return {name: count / runs for name, count in seen.items()}


if __name__ == "__main__":
    runs, world = int(sys.argv[1]) if sys.argv[1:] else 1000, World()
    for cases in (34, 100):
        found = rates(lambda random, n=cases: equal_doctors(world, n, random), runs // 2)
        found |= rates(lambda random, n=cases: at_the_bars(n, random), 2 * runs)
        print(f"{cases} cases: {runs // 2} runs of equal doctors, {2 * runs} of the card")
        for name, share in found.items():
            print(f"  {name}: {100 * share:.1f}%", flush=True)
