import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import f1_score

from mmbench.stats.intervals import estimate, leave_one_out
from mmbench.stats.scores import f1, mean

PAIRS = st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from("abcde")), min_size=2)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(PAIRS, st.sampled_from(["weighted", "macro"]))
def test_f1_and_its_jackknife_agree_with_scikit_learn(pairs, average):
    def oracle(pairs):
        truths, names = zip(*pairs, strict=True)
        return f1_score(truths, names, labels=sorted(set(truths)), average=average, zero_division=0)

    score = f1([t for t, _ in pairs], [[n] for _, n in pairs], weighted=average == "weighted")
    assert score.value == pytest.approx(oracle(pairs))
    assert leave_one_out(score)[0] == pytest.approx(oracle(pairs[1:]))
    low, high = estimate(score).interval
    assert 0 <= low <= score.value <= high <= 1


def test_the_interval_of_a_mean_is_students():
    values = np.random.default_rng(0).normal(14, 3, 40)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert estimate(mean(values, highest=np.inf)).interval == pytest.approx(expected)


def test_repeats_of_a_case_do_not_narrow_the_interval():
    values = np.arange(60) % 2
    repeated = mean(np.repeat(values, 4)).by_case(np.repeat(np.arange(60), 4))
    assert estimate(repeated).interval == pytest.approx(estimate(mean(values)).interval)


def test_a_case_counts_once_however_often_it_was_measured():
    assert mean([1, 1, 1, 0]).by_case(["a", "a", "a", "b"]).value == 0.5


def test_all_wrong_is_not_certainty():
    wilson = stats.binomtest(0, 16).proportion_ci(method="wilson")
    assert estimate(mean([0] * 16)).interval == pytest.approx(wilson)


def test_nothing_measured_has_no_value_and_one_case_no_interval():
    assert estimate(mean([])).value is None
    assert (estimate(mean([1])).value, estimate(mean([1])).interval) == (1, None)
