import json
import re

import numpy as np
import pytest

import mmbench
from mmbench.errors import InputError
from mmbench.stats.differences import by_jackknife
from mmbench.stats.power import cases_needed, detectable, pilot_variance
from mmbench.stats.scores import mean
from perf.power import simulate
from tests.mock_run import invoke, text_of, write_store


def test_the_size_is_that_of_the_textbook_formula():
    # (z(0.995) + z(0.8))^2 * 0.25 / 0.05^2 = 1167.9, and t adds z(0.995)^2 / 2 = 3.3.
    assert (cases := cases_needed(0.25, 0.05)) == pytest.approx(1171.2, abs=1)
    assert detectable(0.25, cases) <= 0.05 < detectable(0.25, cases - 1)


def test_at_a_large_pilots_own_size_it_is_what_compare_detects():
    first, second = map(mean, np.random.default_rng(0).random((2, 600)) < 0.6)
    expected = by_jackknife(first, second, paired=True).detectable()
    assert detectable(pilot_variance(first, second).value, 600) == pytest.approx(expected, rel=0.01)


def test_arms_that_agree_on_a_pilot_may_yet_differ():
    variance = pilot_variance(*[mean([0, 1] * 10)] * 2)
    assert variance.value == pytest.approx(1 / 21)
    assert variance.high > 5 * variance.value


def test_a_pilots_number_of_cases_has_about_the_power_aimed_at():
    power, _ = simulate("middling", pilot=34, trials=40, difference=0.2)
    assert 0.6 <= power <= 0.95


def test_a_dry_run_assumes_until_it_has_a_pilot(clinic):
    cases = [(f"c{n}", "eczema", "sanguine", f"spot{n}", "") for n in range(40)]
    store = write_store(clinic.folder / "more", cases)
    wrong = set()

    def erring(body):  # on the first five cases that it sees
        if len(wrong) < 5:
            wrong.add(re.search(r"spot\d+ ", text_of(body))[0])
        errs = any(spot in text_of(body) for spot in wrong)
        return json.dumps({"diagnoses": ["acne" if errs else "eczema"]})

    clinic.players |= {"a": lambda _: '{"diagnoses": ["eczema"]}', "b": erring}
    settings = {
        "cases": store,
        "doctors": [clinic.spec("a"), clinic.spec("b")],
        "variants": ["image-all"],
        "assessor": "none",
    }
    before = mmbench.dry_run(**settings, out=clinic.out)
    assert before["power"]["pilot_cases"] is None
    assert before["power"]["cases_needed_range"] == [471, 1872]
    assert "5.0 points in F1 or accuracy needs 471 to 1,872 cases" in " ".join(str(before).split())
    clinic.run(**settings, limit=20)
    after = mmbench.dry_run(**settings, out=clinic.out, difference=0.1)
    power = after["power"]
    assert (power["cases"], power["pilot_cases"], len(power["pairs"])) == (40, 20, 1)
    # F1 is 2r / (1 + r) here, whose slope at r = 0.75 is 0.65.
    variance = (20 * 0.65**2 * 0.75 * 0.25 * 20 / 19 + 1) / 21
    assert power["detectable"] == pytest.approx(detectable(variance, 40), rel=0.03)
    assert power["cases_needed_range"][0] < power["cases_needed"] < power["cases_needed_range"][1]
    assert "the pilot's 20 cases" in " ".join(str(after).split())


def test_a_difference_is_a_share_and_needs_a_dry_run(clinic):
    with pytest.raises(InputError, match=r"5 points of F1 are 0\.05"):
        mmbench.dry_run(out=clinic.out, difference=5)
    refused = invoke(*clinic.flags(), "--difference", "0.05")
    assert (refused.returncode, clinic.server.requests) == (2, [])
    assert "is for --dry-run" in refused.stderr
    one = invoke(*clinic.flags(), "--dry-run", "--limit", "1", "--difference", "0.1", "--json")
    assert json.loads(one.stdout)["power"]["detectable"] is None
