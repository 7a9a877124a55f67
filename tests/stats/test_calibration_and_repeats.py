"""Worked values of pass^k and of the scores of calibration."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from mmbench.agents.json_fields import as_probability
from mmbench.scoring.calibration import Calibration
from mmbench.scoring.measure import ANSWERED
from mmbench.stats.calibration import auroc, expected_error
from mmbench.stats.repeats import pass_k
from mmbench.stats.scores import mean


def pass_values(tries):
    tasks = [task for task, each in enumerate(tries) for _ in each]
    right = [{"+": True, "-": False, "?": None}[mark] for mark in "".join(tries)]
    used = np.array([each is not None for each in right])
    cases = np.array(tasks)[used]
    return {k: s.among(used).by_case(cases).value for k, s in pass_k(tasks, right).items()}


def test_pass_k_of_the_worked_example():
    expected = {1: 0.625, 2: (2 + 1 / 6) / 4, 3: 0.5, 4: 0.5}
    assert pass_values(["++++", "++++", "----", "+-+-"]) == pytest.approx(expected)


def test_a_repeat_that_was_not_measured_is_no_failure():
    assert pass_values(["++?", "++-"]) == pytest.approx({1: 5 / 6, 2: 2 / 3, 3: 0})


def test_calibration_error_and_auroc_of_a_worked_example():
    stated, right = [0.9, 0.9, 0.6, 0.3], [True, False, True, False]
    assert expected_error(stated, right).value == pytest.approx((0.8 + 0.4 + 0.3) / 4)
    assert auroc(stated, right).value == 2.5 / 4
    assert np.isnan(auroc(stated, [True] * 4).value)


def test_auroc_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    stated = random.random(600).round(1)
    right = random.random(600) < stated
    assert auroc(stated, right).value == pytest.approx(roc_auc_score(right, stated))


def test_a_pilot_that_is_all_right_does_not_prove_underconfidence():
    stated, right = np.tile([0.85, 0.9], 5), np.ones(10, dtype=bool)
    scores = {"overconfidence": mean(stated - right, lowest=-1)}
    ids = list("abcdefghij")
    measure = Calibration(ids, [ANSWERED] * 10, scores, probabilities=stated, right=right)
    low, high = measure.summary()["intervals"]["overconfidence"]
    assert low < -0.125 < 0 < high


@pytest.mark.parametrize("written", [80, "80%", "80 %", 0.8, "0.8"])
def test_a_probability_as_models_write_it(written):
    assert as_probability(written) == 0.8


@pytest.mark.parametrize("written", [None, "", "high", True, -1, 150, "nan", [0.8, 0.1]])
def test_what_is_no_probability_is_missing(written):
    assert as_probability(written) is None
