"""How often 95% intervals cover the truth, and how often equal arms are called different.

python perf/coverage.py [BENCHMARKS] [TEMPERAMENTS]    500 cases
python perf/coverage.py pilots [BENCHMARKS]            1 to 15 cases a diagnosis, for each doctor
"""

import sys
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from mmbench.cases.case import Case
from mmbench.cases.subset import pick
from mmbench.stats.differences import (
    ALPHA,
    by_jackknife,
    paired_bootstrap,
    permutation_test,
    wilcoxon,
)
from mmbench.stats.intervals import estimate
from mmbench.stats.scores import Score, f1, mean

CASES, CLASSES = 500, 34
# The published class sizes as far as the paper states them: 383 at most, and 21 classes of 64.
SIZES = np.array([383, 200, 160, 140, 120, 105, 95, 85, 80, 75, 72, 70, 67, *[64] * 21])
# The least and the greatest skill on a diagnosis, and the share of errors that name none.
DOCTORS = {"weak": (0.05, 0.35, 0.5), "middling": (0.25, 0.85, 0.0), "strong": (0.8, 0.98, 0.0)}
SCORES = ("weighted", "macro", "paper", "accuracy")
HEDGES = 0.2  # the share of answers with a second name, which only the paper's F1 accepts


class Design(NamedTuple):
    classes: int
    cases_a_class: int
    drawn: str  # "in proportion", "at random" or "one of each"


PILOTS = [
    Design(34, 1, "one of each"),
    *(
        Design(classes, each, drawn)
        for classes, sizes in {34: (1, 2, 5, 15), 5: (1, 3, 15)}.items()
        for each in sizes
        for drawn in ("in proportion", "at random")
    ),
]


class World:
    """A doctor whose chance of each answer, for each true class, is known exactly.

    With `gain`, the same doctor puts that share of its errors right.
    """

    def __init__(self, doctor="middling", classes=CLASSES, gain=0.0) -> None:
        random = np.random.default_rng(0)
        self.sizes = SIZES[np.linspace(0, CLASSES - 1, classes).astype(int)]
        self.shares = self.sizes / self.sizes.sum()
        least, greatest, silent = DOCTORS[doctor]
        errors = random.dirichlet(np.full(classes + 1, 0.2), classes)  # the last is no diagnosis
        errors = (1 - silent) * errors + silent * np.eye(classes + 1)[-1]
        skill = gain + (1 - gain) * random.uniform(least, greatest, (classes, 1))
        self.chances = skill * np.eye(classes, classes + 1) + (1 - skill) * errors
        joint = self.shares[:, None] * self.chances[:, :classes]
        by_class = 2 * joint.diagonal() / (self.shares + joint.sum(axis=0))
        named = joint + HEDGES * joint.sum(axis=1, keepdims=True) / classes
        support = named.sum(axis=1)
        self.truth = {
            "weighted": by_class @ self.shares,
            "macro": by_class.mean(),
            "paper": 2 * named.diagonal() / (support + named.sum(axis=0)) @ support / support.sum(),
            "accuracy": joint.trace(),
        }

    def answers(self, truths, luck):
        return (self.chances[truths].cumsum(axis=1) < luck[:, None]).sum(axis=1)

    def drawer(self, design, random):
        """A function that gives one benchmark's true classes."""
        count, classes = design.classes * design.cases_a_class, np.arange(design.classes)
        if design.drawn == "at random":
            return lambda: random.choice(classes, count, p=self.shares)
        if design.drawn == "one of each":
            return lambda: classes
        store = [Case(str(n), "", (), (str(c),)) for n, c in enumerate(classes.repeat(self.sizes))]
        picked = np.array([int(case.diagnoses[0]) for case in pick(store, count, seed=0)])
        return lambda: picked


def arms_of(worlds, truths, temperaments, random):
    """Six answers in ten come of the case's usual luck, whatever the arm and the temperament."""
    usual = random.random(len(truths)).repeat(temperaments)
    truths, count = truths.repeat(temperaments), len(usual)
    lucks = (np.where(random.random(count) < 0.6, usual, random.random(count)) for _ in worlds)
    return truths, [world.answers(truths, luck) for world, luck in zip(worlds, lucks, strict=True)]


def simulate(benchmarks, temperaments):
    world, random = World(), np.random.default_rng(temperaments)
    cases = np.arange(CASES).repeat(temperaments)
    seen = {}
    for _ in range(benchmarks):
        drawn = random.choice(CLASSES, CASES, p=world.shares)
        truths, arms = arms_of([world, world], drawn, temperaments, random)
        found = {}
        for name in ("weighted", "macro"):
            first, second = (score(truths, arm, name).by_case(cases) for arm in arms)
            low, high = estimate(first).interval
            found[f"{name} F1 is covered"] = low <= world.truth[name] <= high
            low, high = paired_bootstrap(first, second).interval
            found[f"{name} F1's difference is covered"] = low <= 0 <= high
            found[f"{name} F1 is called different"] = permutation_test(first, second) <= ALPHA
        right = [(arm == truths).reshape(CASES, -1).mean(axis=1) for arm in arms]
        found["accuracy is called different"] = wilcoxon(right[0] - right[1])[1] <= ALPHA
        for name, happened in found.items():
            seen[name] = seen.get(name, 0) + happened / benchmarks
    return seen


def simulate_pilot(benchmarks, design, temperaments, doctor):
    """For each interval, the share that cover the truth and their mean width.

    The differences are of weighted F1: from an equal arm, and from a better one by bootstrap, by
    jackknife, and by jackknife on other cases.
    """
    world, better = World(doctor, design.classes), World(doctor, design.classes, gain=0.3)
    random = np.random.default_rng([*design[:2], temperaments, list(DOCTORS).index(doctor)])
    draw, gap = world.drawer(design, random), world.truth["weighted"] - better.truth["weighted"]
    cases = np.arange(design.classes * design.cases_a_class).repeat(temperaments)
    seen = defaultdict(list)
    for _ in range(benchmarks):
        truths, arms = arms_of([world, world, better], draw(), temperaments, random)
        first, equal, second = (score(truths, arm, "weighted").by_case(cases) for arm in arms)
        others, (answers,) = arms_of([better], draw(), temperaments, random)
        group = score(others, answers, "weighted").by_case(cases)
        scores = {
            "weighted": first,
            "macro": score(truths, arms[0], "macro").by_case(cases),
            "paper": hedged(truths, arms[0], design.classes, random).by_case(cases),
            "accuracy": mean(truths == arms[0]).by_case(cases),
        }
        found = {name: (estimate(scores[name]), world.truth[name]) for name in SCORES} | {
            "equal": (paired_bootstrap(first, equal), 0),
            "better": (paired_bootstrap(first, second), gap),
            "jackknife": (by_jackknife(first, second, paired=True), gap),
            "unpaired": (by_jackknife(first, group, paired=False), gap),
        }
        for name, (result, true) in found.items():
            if result.interval:  # the paper's F1 has none where at most one case names anything
                low, high = np.clip(result.interval, -1, 1)
                seen[name].append((low <= true <= high, high - low))
    return {name: np.mean(each, axis=0) for name, each in seen.items()}


def score(truths, answers, name) -> Score:
    names = [[answer] for answer in answers.astype(str).tolist()]
    return f1(truths.astype(str).tolist(), names, weighted=name == "weighted")


def hedged(truths, answers, classes, random) -> Score:
    """The paper's F1, which skips an answer with no name and counts each name of the others."""
    counts = (answers < classes) * (1 + (random.random(len(answers)) < HEDGES))
    both = np.column_stack([answers, random.integers(classes, size=len(answers))])
    names = [pair[:n] for pair, n in zip(both.astype(str).tolist(), counts, strict=True)]
    return f1(truths.astype(str).tolist(), names, weighted=True)


def print_pilots(benchmarks):
    print(f"Percent covered (mean width), of {benchmarks} benchmarks for each of three doctors")
    for design in PILOTS:
        for temperaments in (1, 4):
            found = [simulate_pilot(benchmarks, design, temperaments, each) for each in DOCTORS]
            means = {name: 100 * np.mean([each[name] for each in found], 0) for name in found[0]}
            cells = [f"{name} {share:.1f} ({width:.1f})" for name, (share, width) in means.items()]
            title = "{} diagnoses x {} cases, {}".format(*design)
            print(f"{title}, {temperaments} a case:", *cells, sep="  ", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["pilots"]:
        print_pilots(int(sys.argv[2]) if sys.argv[2:] else 150)
        sys.exit()
    benchmarks = int(sys.argv[1]) if sys.argv[1:] else 2000
    for temperaments in map(int, sys.argv[2:] or [1, 4]):
        print(f"{benchmarks} benchmarks of {CASES} cases, {temperaments} consultations a case")
        for name, share in simulate(benchmarks, temperaments).items():
            print(f"  {name}: {100 * share:.2f}%", flush=True)
