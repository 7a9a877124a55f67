"""Intervals on few cases a diagnosis."""

import numpy as np
import pytest
from scipy import stats

from mmbench.stats.differences import by_jackknife, paired_bootstrap
from mmbench.stats.intervals import estimate, jackknife, leave_one_out
from mmbench.stats.scores import f1, mean
from perf.coverage import Design, World, arms_of, score, simulate_pilot

NAMES = [str(n) for n in range(34)]


def one_case_each(answers):
    return f1(NAMES, [[answer] for answer in answers], weighted=True)


@pytest.mark.parametrize(
    ("drawn", "temperaments", "doctor"),
    [("one of each", 1, "weak"), ("one of each", 4, "middling"), ("at random", 4, "middling")],
)
def test_a_pilots_intervals_cover_the_truth_and_still_say_something(drawn, temperaments, doctor):
    found = simulate_pilot(400, Design(34, 1, drawn), temperaments, doctor)
    assert min(share for share, _ in found.values()) >= 0.92
    assert found["weighted"][1] < 0.45


def test_a_pilots_score_lies_well_inside_its_interval():
    found = estimate(one_case_each(NAMES[:20] + NAMES[:14]))
    low, high = found.interval
    assert low + 0.1 < found.value < high - 0.1


def test_a_doctor_who_names_nothing_when_unsure_is_given_its_full_precision():
    low, high = estimate(one_case_each(NAMES[:14] + [""] * 20)).interval
    recall = 0.5  # 14 of 34 is an ordinary draw from it
    assert low < recall < 2 * recall / (1 + recall) < high


def test_equal_scores_with_unequal_biases_widen_a_difference():
    silent = one_case_each(NAMES[:12] + [""] * 22)
    guessing = one_case_each(NAMES[:17] + NAMES[:17])
    _, error = jackknife(0, leave_one_out(silent) - leave_one_out(guessing))
    assert by_jackknife(silent, guessing, paired=True).error > 1.5 * error


@pytest.mark.parametrize("gain", [0.03, 0.06, 0.09, 0.12, 0.2])
def test_a_gain_on_a_few_cases_is_covered(gain):
    covered = 0
    for won in range(35):
        low, high = paired_bootstrap(mean(np.arange(34) < won), mean(np.zeros(34))).interval
        covered += stats.binom.pmf(won, 34, gain) * (low <= gain <= high)
    assert covered >= 0.92


def test_500_cases_get_the_plain_jackknife():
    world, random = World(), np.random.default_rng(0)
    truths, arms = arms_of([world, world], random.choice(34, 500, p=world.shares), 1, random)
    first, second = (score(truths, arm, "weighted") for arm in arms)
    centre, error = jackknife(first.value, leave_one_out(first))
    assert estimate(first).interval == pytest.approx(stats.t.interval(0.95, 499, centre, error))
    _, error = jackknife(0, leave_one_out(first) - leave_one_out(second))
    found = by_jackknife(first, second, paired=True)
    assert (found.error, found.dof) == (pytest.approx(error), 499)


def test_so_do_500_cases_of_which_many_are_skipped():
    truths = [NAMES[n % 34] for n in range(500)]
    answers = [[[truth], ["0"], []][n % 3] for n, truth in enumerate(truths)]
    found = f1(truths, answers, weighted=True)
    centre, error = jackknife(found.value, leave_one_out(found))
    assert estimate(found).interval == pytest.approx(stats.t.interval(0.95, 499, centre, error))
