import json

import numpy as np
import pytest
from scipy import stats

from mmbench.stats.differences import (
    benjamini_hochberg,
    by_jackknife,
    paired_bootstrap,
    permutation_test,
    wilcoxon,
)
from mmbench.stats.scores import mean
from perf.coverage import simulate


@pytest.fixture
def examples(test_data):
    return json.loads((test_data / "stats/reference.json").read_text())["examples"]


def test_wilcoxon_gives_the_published_example(examples):
    darwin = examples["wilcoxon_darwin"]
    assert wilcoxon(darwin["data"]) == pytest.approx(tuple(darwin["published"].values()), abs=1e-12)


def test_benjamini_hochberg_gives_the_published_example(examples):
    example = examples["benjamini_hochberg_1995"]
    adjusted = benjamini_hochberg(example["data"])
    assert sum(p <= 0.05 for p in adjusted) == example["published"]["rejected_at_05"]
    assert adjusted == pytest.approx(example["recomputed"]["adjusted"])


def test_a_few_cases_that_all_point_one_way_prove_little():
    first, second = mean([1] * 5 + [0] * 11), mean([0] * 16)
    assert wilcoxon([1] * 5 + [0] * 11) == (0, 2 / 32)
    assert permutation_test(first, second) == pytest.approx(2 / 32, abs=0.01)
    assert (wilcoxon([0, 0]), permutation_test(first, first)) == ((0, 1), 1)


def test_differences_of_means_agree_with_students_tests():
    random = np.random.default_rng(0)
    one = random.normal(0, 1, 400)
    other = one + random.normal(0.05, 0.5, 400)
    expected = stats.ttest_rel(one, other)
    paired = by_jackknife(mean(one), mean(other), paired=True)
    assert paired.p == pytest.approx(expected.pvalue)
    assert paired.p_of_equivalence(0.1) == pytest.approx(
        stats.ttest_1samp(one - other, -0.1, alternative="greater").pvalue
    )
    unpaired = by_jackknife(mean(one), mean(other), paired=False)
    assert unpaired.p == pytest.approx(stats.ttest_ind(one, other).pvalue, abs=0.005)
    resampled = paired_bootstrap(mean(one), mean(other))
    assert resampled.interval == pytest.approx(expected.confidence_interval(), abs=0.005)
    assert paired.detectable() == pytest.approx((2.576 + 0.842) * paired.error, rel=0.01)


def test_arms_that_agree_on_a_few_cases_are_not_shown_to_be_equivalent():
    same = mean([0, 1] * 6)
    assert by_jackknife(same, same, paired=True).p_of_equivalence(0.05) > 0.2


def test_simulated_intervals_cover_the_truth_and_equal_arms_rarely_differ():
    shares = simulate(60, temperaments=4)
    assert min(share for name, share in shares.items() if "covered" in name) > 0.85
    assert max(share for name, share in shares.items() if "different" in name) < 0.06


@pytest.mark.parametrize("gaps", [[1, 1, 2, -2, 3, 3, 3, 4], [0.5, -1, 2, 3, -4], [1, -1, 2, -2]])
def test_few_pairs_get_scipys_exact_answer(gaps):
    assert wilcoxon(gaps) == pytest.approx(tuple(stats.wilcoxon(gaps)))
