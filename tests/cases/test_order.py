import time
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmbench.cases.case import Case
from mmbench.cases.subset import pick
from mmbench.errors import InputError


def cases_of(sizes):
    labels = [str(label) for label, size in enumerate(sizes) for _ in range(size)]
    return [Case(str(n), "It hurts.", (), (label,)) for n, label in enumerate(labels)]


@settings(deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 40), max_size=34), st.integers())
def test_every_prefix_keeps_the_proportions(sizes, seed):
    cases = cases_of(sizes)
    order = pick(cases, None, seed)
    assert sorted(order, key=lambda case: int(case.id)) == cases
    seen = Counter()
    for length, case in enumerate(order, 1):
        seen[int(case.diagnoses[0])] += 1
        assert all(abs(seen[n] - length * size / len(cases)) < 1 for n, size in enumerate(sizes))


def test_a_pilot_is_the_start_of_the_full_run_whatever_the_row_order():
    cases = cases_of([9, 5, 5, 1])
    assert pick(cases[::-1], 7, 3) == pick(cases, None, 3)[:7] == pick(cases, 99, 3)[:7]
    assert pick(cases, 7, 3) != pick(cases, 7, 4)


def test_the_order_is_the_same_in_every_process_and_version():
    assert [case.id for case in pick(cases_of([4, 2, 2]), None, 0)] == [
        "1",
        "6",
        "3",
        "5",
        "2",
        "7",
        "0",
        "4",
    ]


def test_a_limit_below_one_is_refused():
    with pytest.raises(InputError, match="1 or more"):
        pick(cases_of([2]), 0, 0)


@settings(deadline=None, derandomize=True, max_examples=40)
@given(st.lists(st.integers(1, 12), max_size=12))
def test_each_place_goes_to_the_diagnosis_that_would_first_fall_behind(sizes):
    taken = Counter()
    for place, case in enumerate(pick(cases_of(sizes), None, 0), 1):
        below = [n for n, size in enumerate(sizes) if taken[n] * sum(sizes) < place * size]
        due = {n: (taken[n] + 1) / sizes[n] for n in below}
        assert due[int(case.diagnoses[0])] == min(due.values())
        taken[int(case.diagnoses[0])] += 1


def test_many_diagnoses_are_ordered_quickly():
    start = time.process_time()
    assert len(pick(cases_of([1] * 15_000), None, 0)) == 15_000
    assert time.process_time() - start < 5
