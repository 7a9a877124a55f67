import json

import numpy as np
import pytest

from mmbench.stats.ppi import Sample, Scale, correct, powered_mean
from mmbench.stats.undefined import UndefinedError
from mmbench.study.design.sampling import Candidate, balanced, inclusion_probabilities
from perf.correction import simulate


@pytest.mark.parametrize(
    ("name", "reliance"), [("humans_only", 0), ("ppi", 1), ("ppi_tuned", None)]
)
def test_the_worked_example(test_data, name, reliance):
    example = json.loads((test_data / "stats" / "ppi.json").read_text())
    pairs = [
        (int(key[5]), int(key[-1])) for key, n in example["labelled"].items() for _ in range(n)
    ]
    others = [int(key[-1]) for key, n in example["unlabelled"].items() for _ in range(n)]
    found = powered_mean(*zip(*pairs, strict=True), others, reliance=reliance)
    assert found.value == pytest.approx(example[name]["estimate"], abs=1e-12)
    assert found.interval == pytest.approx(example[name]["interval"], abs=1e-12)
    assert found.reliance == pytest.approx(
        example["lambda_tuned"] if reliance is None else reliance
    )


@pytest.mark.parametrize("paired", [False, True])
def test_fifty_ratings_correct_an_assessor_that_is_20_points_too_kind(paired):
    seen = simulate(50, 500, draw="balanced", paired=paired)
    assert seen["answered"] == 1
    assert seen["corrected holds"] >= 0.93
    assert seen["corrected width"] < seen["people width"]
    assert abs(seen["corrected bias"]) < 0.015


def test_the_chances_are_those_of_the_draw():
    cases = (
        [("acne", "a")] * 6 + [("acne", "ab")] * 2 + [("stye", "b"), ("wart", "b"), ("corn", "a")]
    )
    pool = [Candidate(str(n), name, t) for n, (name, some) in enumerate(cases) for t in some]
    draws = [balanced(pool, 3, seed) for seed in range(1500)]
    seen = [np.mean([each in drawn for drawn in draws]) for each in pool]
    assert inclusion_probabilities(pool, 3) == pytest.approx(seen, abs=0.04)
    assert max(seen) > 3 * min(seen)


def sample(cases, drawn, probabilities):
    ones = np.ones(len(drawn))
    return Sample(np.array(cases), np.ones(len(cases)), np.array(drawn), probabilities, ones, ones)


def test_ratings_that_all_agree_leave_room_for_doubt():
    found = correct(sample(range(100), range(20), np.ones(20)), Scale(0, 1, 1))
    assert found.corrected.value == pytest.approx(1)
    assert found.corrected.interval[0] < 0.025 ** (1 / 20)  # the exact binomial bound


def test_too_few_cases_are_refused_however_many_consultations_they_have():
    with pytest.raises(UndefinedError, match="rated 5 cases"):
        correct(sample(np.arange(100) // 4, range(20), np.ones(20)), Scale(0, 1, 1))
    with pytest.raises(UndefinedError, match=r"20 rated cases count as 1\.4"):
        correct(sample(range(200), range(20), np.array([0.01] + [1] * 19)), Scale(0, 1, 1))
