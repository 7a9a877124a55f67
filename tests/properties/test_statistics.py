"""Each statistic against scikit-learn, scipy or its definition written out."""

from itertools import product

import numpy as np
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import cohen_kappa_score

from mmbench.stats import classical
from mmbench.stats.agreement import cohen_kappa, mean_ranks, weighted_kappa
from mmbench.stats.differences import (
    benjamini_hochberg,
    by_jackknife,
    mann_whitney,
    paired_bootstrap,
    permutation_test,
    wilcoxon,
)
from mmbench.stats.intervals import estimate, leave_one_out, wilson
from mmbench.stats.regression import line
from mmbench.stats.reliability import cronbach_alpha, icc_average, icc_single
from mmbench.stats.scores import f1, mean, pooled
from mmbench.stats.undefined import UndefinedError
from tests.properties.seeded import seeded

GRADE = st.integers(1, 5)
SHARE = st.sampled_from([0, 1 / 3, 0.5, 2 / 3, 1])


def columns(*kinds, fewest=2, most=30):
    rows = st.lists(st.tuples(*kinds), min_size=fewest, max_size=most)
    return rows.map(lambda rows: [list(column) for column in zip(*rows, strict=True)])


TABLES = st.integers(2, 4).flatmap(lambda k: columns(*[GRADE] * k, most=8)).map(np.transpose)
SAMPLES = st.lists(st.lists(GRADE, min_size=2, max_size=8), min_size=2, max_size=4)


def scores_of(kind, rows):
    truths, names, parts, wholes = zip(*rows, strict=True)
    if kind == "mean":
        return mean(parts)
    if kind == "pooled":
        return pooled(np.multiply(parts, wholes), wholes)
    return f1(truths, [[name] for name in names], weighted=kind == "weighted")


KINDS = st.sampled_from(["mean", "pooled", "weighted", "macro"])
ROWS = st.lists(
    st.tuples(st.sampled_from("abc"), st.sampled_from("abcx"), SHARE, st.integers(1, 3)),
    min_size=2,
    max_size=25,
)


@seeded(60)
@given(KINDS, ROWS)
def test_leaving_out_by_subtraction_equals_scoring_the_rest_anew(kind, rows):
    anew = [scores_of(kind, rows[:at] + rows[at + 1 :]).value for at in range(len(rows))]
    assert leave_one_out(scores_of(kind, rows)) == pytest.approx(anew)


@seeded(80)
@given(KINDS, ROWS, st.data())
def test_an_interval_holds_its_value_and_has_a_width_in_any_order(kind, rows, data):
    found = estimate(scores_of(kind, rows))
    low, high = found.interval
    assert 0 <= low <= found.value <= high <= 1 and high - low > 0.01
    shuffled = estimate(scores_of(kind, data.draw(st.permutations(rows))))
    assert shuffled.interval == pytest.approx(found.interval)


@seeded(50)
@given(st.integers(0, 100), st.integers(2, 100))
@example(10, 96)  # 106 * (1 - 96 / 106) is a little under 10
def test_a_share_is_never_surer_than_wilson_near_the_ends_and_misses_mirror_hits(hits, misses):
    count = hits + misses
    expected = stats.binomtest(hits, count).proportion_ci(method="wilson")
    assert wilson(hits / count, count) == pytest.approx(expected, abs=1e-12)
    right = np.arange(count) < hits
    low, high = estimate(mean(right)).interval
    assert estimate(mean(~right)).interval == pytest.approx((1 - high, 1 - low))
    if min(hits, misses) < 10:
        assert low <= expected.low + 1e-12 and expected.high <= high + 1e-12


@seeded(50)
@given(columns(st.integers(0, 40), st.integers(0, 40)))
def test_means_and_their_differences_follow_student(pair):
    one, other = pair
    gaps = np.subtract(one, other)
    assume(np.ptp(one) and stats.sem(gaps) > 1 / len(gaps))
    first, second = (mean(each, -np.inf, np.inf) for each in pair)
    assert estimate(first).interval == pytest.approx(
        stats.ttest_1samp(one, 0).confidence_interval()
    )
    expected, found = stats.ttest_rel(one, other), by_jackknife(first, second, paired=True)
    assert (found.p, *found.interval) == pytest.approx(
        (expected.pvalue, *expected.confidence_interval())
    )
    assert classical.paired_t(gaps)["p"] == pytest.approx(expected.pvalue)


@seeded(30)
@given(KINDS, ROWS, st.data())
def test_swapping_the_arms_turns_the_sign_and_keeps_the_p_value(kind, rows, data):
    others = [
        (truth, data.draw(st.sampled_from("abcx")), data.draw(SHARE), n) for truth, *_, n in rows
    ]
    first, second = (scores_of(kind, each).by_case(range(len(rows))) for each in (rows, others))
    there, back = paired_bootstrap(first, second), paired_bootstrap(second, first)
    assert (there.value, there.p) == pytest.approx((-back.value, back.p))
    assert permutation_test(first, second) == permutation_test(second, first)
    assert permutation_test(first, first) == paired_bootstrap(first, first).p == 1


def by_every_sign(gaps, statistic):
    """The exact two-sided p-value: the share of all changes of sign that are as extreme."""
    signs = np.array(list(product([1, -1], repeat=len(gaps))))
    return np.mean(np.abs(signs @ statistic(gaps)) >= abs(sum(statistic(gaps))) - 1e-9)


@seeded(40)
@given(columns(st.integers(0, 3), st.integers(0, 3), most=7))
def test_the_paired_tests_give_the_exact_p_value_though_thirds_leave_dust(pair):
    one, other = np.array(pair)
    gaps = (one - other)[one != other]
    assume(len(gaps))
    exact = by_every_sign(gaps, lambda gaps: np.sign(gaps) * stats.rankdata(np.abs(gaps)))
    assert wilcoxon(one / 3 - other / 3)[1] == pytest.approx(exact)
    swapped = permutation_test(mean(one / 3), mean(other / 3))
    assert swapped == pytest.approx(by_every_sign(gaps, np.asarray), abs=0.03)


@seeded(30)
@given(SAMPLES)
def test_the_tests_between_groups_agree_with_scipy(samples):
    assume(any(map(np.ptp, samples)))
    thirds = [np.add(each, n) / 3 - n / 3 for n, each in enumerate(samples)]
    assert classical.anova(thirds)["p"] == pytest.approx(stats.f_oneway(*samples).pvalue)
    assert classical.kruskal_wallis(thirds)["h"] == pytest.approx(
        stats.kruskal(*samples).statistic, abs=1e-9
    )
    assume(np.ptp(samples[0] + samples[1]))
    assert mann_whitney(*thirds[:2]) == pytest.approx(stats.mannwhitneyu(*samples[:2]).pvalue)


@seeded(50)
@given(st.lists(st.floats(0, 1), max_size=12))
def test_benjamini_hochberg_is_its_definition_in_any_order(ps):
    def stepped(p):
        return p * len(ps) / sum(other <= p for other in ps)

    expected = [min(stepped(larger) for larger in ps if larger >= p) for p in ps]
    assert benjamini_hochberg(ps) == pytest.approx(expected)


@seeded(40)
@given(columns(GRADE, GRADE), st.permutations("vwxyz"))
def test_kappa_agrees_with_scikit_learn_under_any_names(pair, names):
    first, second = pair
    if len({*first, *second}) == 1:
        assert cohen_kappa(first, second) is weighted_kappa(first, second, 1) is None
        return
    renamed = [[names[grade - 1] for grade in each] for each in (second, first)]
    assert cohen_kappa(*renamed) == pytest.approx(cohen_kappa_score(first, second))
    for power, weights in enumerate(["linear", "quadratic"], 1):
        on_scale = cohen_kappa_score(first, second, weights=weights, labels=range(1, 6))
        assert weighted_kappa(first, second, power) == pytest.approx(on_scale)
        by_rank = cohen_kappa_score(first, second, weights=weights)
        assert weighted_kappa(first, second, power, ranks=True) == pytest.approx(by_rank)


@seeded(30)
@given(TABLES)
def test_a_mean_rank_counts_the_better_and_half_the_equal(table):
    ranks = [[(row > x).sum() + ((row == x).sum() + 1) / 2 for x in row] for row in table]
    assert mean_ranks(table) == pytest.approx(np.mean(ranks, axis=0))


@seeded(60)
@given(TABLES)
def test_reliability_follows_from_variances_or_is_refused(table):
    k, covariance = table.shape[1], np.cov(table.T)
    if not np.ptp(table.sum(axis=1)):
        for statistic in (cronbach_alpha, icc_single, icc_average):
            with pytest.raises(UndefinedError):
                statistic(table)
        return
    alpha = k / (k - 1) * (1 - covariance.trace() / covariance.sum())
    assert cronbach_alpha(table).value == pytest.approx(alpha, abs=1e-9)
    # The variance of what is rated is the raters' mean covariance.
    rated = (covariance.sum() - covariance.trace()) / (k * (k - 1))
    rest = table.var(axis=1, ddof=1).mean()
    single = icc_single(table)
    assert single.value == pytest.approx(rated / (rated + rest), abs=1e-9)
    assert icc_single(3 * table[::-1, ::-1] + 7).value == pytest.approx(single.value, abs=1e-9)
    assert single.interval is None or single.interval[0] <= single.value <= single.interval[1] <= 1
    if rated + rest / k > 1e-6:
        assert icc_average(table).value == pytest.approx(rated / (rated + rest / k), abs=1e-9)


@seeded(50)
@given(columns(SHARE, SHARE))
def test_a_line_agrees_with_scipy_or_has_no_value(pair):
    xs, ys = pair
    found = {name: estimate(score).value for name, score in line(xs, ys).items()}
    if not np.ptp(xs):
        assert found == dict.fromkeys(found)
        return
    fit = stats.linregress(xs, ys)
    expected = {
        "slope": fit.slope,
        "intercept": fit.intercept,
        "r": fit.rvalue if np.ptp(ys) else None,
    }
    assert found == pytest.approx(expected, abs=1e-7)
