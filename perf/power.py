"""Whether the number of cases that `--dry-run` reads off a pilot has the power that it aims at."""

import numpy as np
from scipy.optimize import brentq

from mmbench.stats.differences import ALPHA, permutation_test
from mmbench.stats.power import cases_needed, pilot_variance
from perf.coverage import CLASSES, DOCTORS, World, arms_of, score
from perf.figure import Figure

DIFFERENCE = 0.05  # in weighted F1
PILOTS = (20, 68)  # cases


def simulate(doctor: str, pilot: int, trials: int, difference: float = DIFFERENCE):
    """The share of full runs that find a true difference, and the size that each pilot gave."""
    worse = World(doctor)

    def missing(gain):
        return World(doctor, gain=gain).truth["weighted"] - worse.truth["weighted"] - difference

    worlds = [worse, World(doctor, gain=brentq(missing, 0, 1))]
    random = np.random.default_rng([pilot, list(DOCTORS).index(doctor)])

    def run(cases):
        truths, arms = arms_of(worlds, random.choice(CLASSES, cases, p=worse.shares), 1, random)
        return [score(truths, arm, "weighted").by_case(np.arange(cases)) for arm in arms]

    sizes = [cases_needed(pilot_variance(*run(pilot)).value, difference) for _ in range(trials)]
    return np.mean([permutation_test(*run(size)) <= ALPHA for size in sizes]), sizes


def figures(quick: bool) -> list[Figure]:
    trials, found = 10 if quick else 100, []
    for pilot in PILOTS:
        each = {doctor: simulate(doctor, pilot, trials) for doctor in DOCTORS}
        detail = "; ".join(
            "{} doctor {:.0%}, {:.0f} to {:.0f} cases".format(
                doctor, power, *np.percentile(sizes, [10, 90])
            )
            for doctor, (power, sizes) in each.items()
        )
        power = float(np.mean([power for power, _ in each.values()]))
        name = f"Power at the size that a pilot of {pilot} cases gives"
        found.append(Figure(name, power, f"of {3 * trials} runs", detail, 0.72, 0.9))
    return found
