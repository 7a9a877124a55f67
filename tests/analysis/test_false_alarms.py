"""The rules of factor effects and of the stress card, on simulated answers."""

import numpy as np
import pytest

from mmbench.analysis import stress
from mmbench.analysis.factors import effect_of, order_of
from mmbench.stats.intervals import estimate
from mmbench.stats.scores import mean
from perf.coverage import World
from perf.false_alarms import at_the_bars, equal_doctors, rates


def right_on(count, cases=100):
    return mean(np.arange(cases) < count)


def grid(**doctors):
    return {
        name: {level: [right_on(n)] for level, n in zip("xy", counts, strict=True)}
        for name, counts in doctors.items()
    }


def test_equal_doctors_raise_few_false_alarms():
    world = World()
    found = rates(lambda random: equal_doctors(world, 34, random), 25)
    assert max(found.values()) <= 1 / 25


def test_a_doctor_at_the_bars_seldom_gets_a_yes_or_a_no():
    found = rates(lambda random: at_the_bars(100, random), 150)
    assert len(found) == 12
    assert 0 < np.mean(list(found.values())) <= 0.025
    assert max(found.values()) <= 0.06  # 2.5%, and what chance adds in so few runs


def test_no_sign_of_a_loss_is_not_yet_survival():
    def answer(cases):
        return stress.survives({"blur": [right_on(20, cases)] * 2})["answer"]

    assert [answer(cases) for cases in (30, 43, 44)] == ["not shown", "not shown", "yes"]


def test_the_worst_photo_decides():
    found = stress.survives({p: [right_on(80), right_on(n)] for p, n in {"a": 80, "b": 40}.items()})
    assert (found["answer"], found["photo"], found["value"]) == ("no", "b", pytest.approx(0.4))


def test_errors_of_confidence_that_cancel_are_not_calibration():
    excess = estimate(mean([0.3, -0.3] * 100, -1, 1))
    answers = [stress.calibrated(excess, 200, ece)["answer"] for ece in (0.3, 0.02)]
    assert answers == ["not shown", "yes"]


@pytest.mark.parametrize(
    ("a", "b", "holds"),
    [((80, 70), (50, 40), True), ((80, 30), (50, 60), False), ((80, 49), (50, 50), None)],
)
def test_a_ranking_holds_or_turns_only_by_more_than_chance(a, b, holds):
    order = order_of(grid(a=a, b=b))
    assert (order["holds"], order["apart"]) == (holds, [["a", "b"]])
    assert order["reversed"] == [["a", "b", "y"]] * (holds is False)


def test_a_pooled_effect_is_the_mean_of_the_doctors():
    effect = effect_of(grid(a=(80, 50), b=(50, 40)), "x", "y")
    assert (effect["doctor"], effect["test"]["cases"]) == (None, 100)
    assert effect["test"]["difference"] == pytest.approx(-0.2)
