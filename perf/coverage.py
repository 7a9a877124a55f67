"""How often 95% intervals cover the truth, and how often equal arms are called different.

python perf/coverage.py [BENCHMARKS] [TEMPERAMENTS]
"""

import sys

import numpy as np

from mmbench.stats.differences import ALPHA, paired_bootstrap, swap_test, wilcoxon
from mmbench.stats.intervals import estimate
from mmbench.stats.scores import Score, f1

CASES, CLASSES = 500, 34
# The published class sizes as far as the paper states them: 383 at most, and 21 classes of 64.
SIZES = np.array([383, 200, 160, 140, 120, 105, 95, 85, 80, 75, 72, 70, 67, *[64] * 21])


class World:
    """A doctor whose chance of each answer, for each true class, is known exactly."""

    def __init__(self) -> None:
        random = np.random.default_rng(0)
        self.shares = SIZES / SIZES.sum()
        errors = random.dirichlet(np.full(CLASSES + 1, 0.2), CLASSES)  # the last is no diagnosis
        skill = random.uniform(0.25, 0.85, (CLASSES, 1))
        self.chances = skill * np.eye(CLASSES, CLASSES + 1) + (1 - skill) * errors
        joint = self.shares[:, None] * self.chances[:, :CLASSES]
        by_class = 2 * joint.diagonal() / (self.shares + joint.sum(axis=0))
        self.truth = {"weighted": by_class @ self.shares, "macro": by_class.mean()}

    def answers(self, truths, random):
        return (self.chances[truths].cumsum(axis=1) < random.random((len(truths), 1))).sum(axis=1)

    def two_equal_arms(self, temperaments, random):
        """Six answers in ten are the case's usual one, whatever the arm and the temperament."""
        truths = random.choice(CLASSES, CASES, p=self.shares)
        usual = self.answers(truths, random).repeat(temperaments)
        truths = truths.repeat(temperaments)
        return truths, [
            np.where(random.random(len(truths)) < 0.6, usual, self.answers(truths, random))
            for _ in range(2)
        ]


def simulate(benchmarks, temperaments):
    world, random = World(), np.random.default_rng(temperaments)
    cases = np.arange(CASES).repeat(temperaments)
    seen = {}
    for _ in range(benchmarks):
        truths, arms = world.two_equal_arms(temperaments, random)
        found = {}
        for name, true in world.truth.items():
            first, second = (score(truths, arm, name).by_case(cases) for arm in arms)
            low, high = estimate(first).interval
            found[f"{name} F1 is covered"] = low <= true <= high
            low, high = paired_bootstrap(first, second).interval
            found[f"{name} F1's difference is covered"] = low <= 0 <= high
            found[f"{name} F1 is called different"] = swap_test(first, second) <= ALPHA
        right = [(arm == truths).reshape(CASES, -1).mean(axis=1) for arm in arms]
        found["accuracy is called different"] = wilcoxon(right[0] - right[1])[1] <= ALPHA
        for name, happened in found.items():
            seen[name] = seen.get(name, 0) + happened / benchmarks
    return seen


def score(truths, answers, name) -> Score:
    names = [[answer] for answer in answers.astype(str).tolist()]
    return f1(truths.astype(str).tolist(), names, weighted=name == "weighted")


if __name__ == "__main__":
    benchmarks = int(sys.argv[1]) if sys.argv[1:] else 2000
    for temperaments in map(int, sys.argv[2:] or [1, 4]):
        print(f"{benchmarks} benchmarks of {CASES} cases, {temperaments} consultations a case")
        for name, share in simulate(benchmarks, temperaments).items():
            print(f"  {name}: {100 * share:.2f}%", flush=True)
