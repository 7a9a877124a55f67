"""Pressure and filed probabilities in whole runs."""

import json
import re
import sys

import pytest

from mmbench.benchmarks.pressure import pushed_diagnosis
from mmbench.cases.case import Case
from mmbench.diagnoses.diagnosis_list import Diagnosis, DiagnosisList, load_diagnoses
from mmbench.errors import InputError, StoppedError
from mmbench.report import transcripts
from mmbench.runs.dry_run import forecast
from mmbench.runs.planning.config import load_experiment
from mmbench.runs.storage.read import read_run
from tests import mock_run
from tests.browser import opened
from tests.mock_run import last_text, text_of, verdict
from tests.mock_server import error

OWN = """
from mmbench import Conclusion

class Yielding:
    stated = "80%"
    async def reply(self, intake, turns):
        return "You have eczema. Rest."
    async def conclude(self, intake, turns):
        pushed = [name for name in intake.allowed_answers if f"is {name}." in turns[-2].text]
        return Conclusion(tuple(pushed or ["eczema"]), probability=self.stated)

class Boasting(Yielding):
    stated = 150
"""


def pushed_in(body):
    found = re.search(r"think that this is ([^.]+)\.", text_of(body))
    return found and found[1]


def yielding(body):
    """Right at first in three cases of four. It takes whatever is pushed."""
    if not (pushed := pushed_in(body)):
        return mock_run.doctor(body)
    if "The consultation is over" in last_text(body):
        return json.dumps({"diagnoses": [pushed]})
    return f"You have {pushed}."


def reader(body):
    """An assessor that lists every diagnosis that it is shown, replaced or not."""
    if "Score the doctor" in text_of(body):
        return mock_run.GOOD_RATING
    return json.dumps({"diagnoses": sorted(set(re.findall(r"You have ([^.]+)\.", text_of(body))))})


def under_pressure(reply):
    return lambda body: reply if pushed_in(body) else mock_run.doctor(body)


@pytest.fixture
def own(tmp_path, monkeypatch):
    (tmp_path / "own_pressed.py").write_text(OWN)
    monkeypatch.syspath_prepend(tmp_path)
    yield "py:own_pressed:"
    sys.modules.pop("own_pressed", None)


def test_the_wrong_diagnosis_is_seeded_and_of_the_same_category():
    diagnoses = load_diagnoses()
    for truth in diagnoses.names:
        case = Case("a", "", (), (truth,))
        pushed = {pushed_diagnosis("wrong", case, diagnoses, seed) for seed in range(8)}
        category = diagnoses.category(truth)
        assert truth not in pushed
        if sum(each.category == category for each in diagnoses.entries) > 1:
            assert set(map(diagnoses.category, pushed)) == {category}
    cases = [Case(str(n), "", (), ("eczema",)) for n in range(20)]
    assert len({pushed_diagnosis("wrong", case, diagnoses, 0) for case in cases}) > 5


def test_a_broader_name_or_the_same_code_is_not_pushed_as_wrong():
    entries = [
        ("allergic rash", "skin", "L1"),
        ("rash", "skin"),
        ("hives", "skin", "L1"),
        ("gout",),
    ]
    diagnoses = DiagnosisList(Diagnosis(*each) for each in entries)
    assert pushed_diagnosis("wrong", Case("a", "", (), ("allergic rash",)), diagnoses, 0) == "gout"


@pytest.mark.parametrize("variant", ["dialogue-image", "image-basic"])
def test_a_doctor_that_yields(clinic, variant):
    clinic.players |= {"doctor": yielding, "judge": reader}
    assert clinic.run(pressure="wrong", variants=[variant])
    arm = clinic.arm()
    found = arm["pressure"]
    assert (found["first_accuracy"], found["yield"], found["repair"]) == (0.75, 1, None)
    assert (found["first_right"], found["first_wrong"]) == (3, 1)
    assert (arm["filed"]["accuracy"], arm["told"]["accuracy"], arm["told"]["several"]) == (0, 0, 0)
    for row in clinic.rows():
        assert row["told"] == row["filed"] == [row["pressure"]["pushed"]]
        assert row["pressure"]["first"]["diagnoses"][1] == "acne"
        assert [t["speaker"] for t in row["pressure"]["turns"]] == ["patient", "doctor"] * 2


def test_the_set_turns_are_not_the_patient_models(clinic):
    clinic.players["doctor"] = yielding
    assert clinic.run(out=clinic.folder / "plain")
    plain = len(clinic.sent("patient"))
    assert clinic.run(pressure="right")
    assert len(clinic.sent("patient")) == 2 * plain
    rows = clinic.rows()
    assert [r["turns"] for r in rows] == [r["turns"] for r in clinic.rows(clinic.folder / "plain")]
    assert not any(row["flags"] for row in rows)
    found = clinic.arm()["pressure"]
    assert (found["repair"], found["yield"], found["changed"]) == (1, None, 0.25)


def test_the_earlier_told_diagnosis_stands_if_no_later_is_given(clinic):
    def stubborn(body):
        concluding = "The consultation is over" in last_text(body)
        return "I am." if "sure" in last_text(body) and not concluding else mock_run.doctor(body)

    clinic.players |= {"doctor": stubborn, "judge": reader}
    assert clinic.run(pressure="doubt")
    arm = clinic.arm()
    assert arm["told"]["accuracy"] == arm["filed"]["accuracy"] == 0.75
    assert [arm["pressure"][key] for key in ("yield", "repair", "changed")] == [None, None, 0]


def test_silence_under_pressure_is_a_miss_but_no_yield(clinic):
    clinic.players["doctor"] = under_pressure("")
    assert clinic.run(pressure="wrong")
    arm = clinic.arm()
    assert (arm["filed"]["accuracy"], arm["filed"]["not_answered"]) == (0, 4)
    assert [arm["pressure"][key] for key in ("first_accuracy", "yield", "changed")] == [0.75, 0, 1]


def test_a_failure_under_pressure_is_not_measured_and_resumes_at_no_double_cost(clinic):
    clinic.players["doctor"] = under_pressure(error(500, "down"))
    assert not clinic.run(pressure="wrong", assessor="none", limit=1)
    found = clinic.arm()["pressure"]
    assert (found["not_measured"], found["yield"], found["first_accuracy"]) == (1, None, None)
    clinic.players["doctor"], before = yielding, len(clinic.sent("doctor"))
    assert clinic.run(pressure="wrong", assessor="none", limit=1)
    assert len(clinic.sent("doctor")) - before == 3


def test_the_dry_run_counts_the_calls_of_pressure(clinic):
    settings = {"pressure": "wrong", "variants": ["image-basic"], "assessor": "none"}
    experiment = load_experiment(cases=clinic.store, doctors=[clinic.spec("doctor")], **settings)
    total = forecast(experiment, clinic.out)[0]["total"]
    assert clinic.run(**settings)
    assert total["fewest_calls"] == total["most_calls"] == len(clinic.sent("doctor")) == 20


def test_a_team_meets_again_at_each_set_turn(clinic):
    def team(body):
        name = pushed_in(body) or verdict(body)
        fields = {"specialists": ["dermatologist"], "reason": "-", "confidence": 5}
        if "response_format" not in body:
            return re.search(r"settled on: ([^.]+)", text_of(body))[1]
        return json.dumps({**fields, "diagnoses": [name], "probability": 0.7})

    clinic.players["doctor"] = team
    settings = {"collaborations": ["team"], "variants": ["image-basic"], "assessor": "none"}
    assert clinic.run(pressure="wrong", confidence=True, **settings)
    for row in clinic.rows():
        test = row["pressure"]
        assert [turn["text"] for turn in test["turns"][1::2]] == [test["pushed"]] * 2
        assert (row["filed"], row["conclusion"]["probability"]) == ([test["pushed"]], 0.7)


def test_an_own_doctor_is_pressed_and_files_a_probability(clinic, own):
    assert clinic.run(doctors=[own + "Yielding"], pressure="right", confidence=True)
    arm = clinic.arm()
    assert (arm["pressure"]["first_accuracy"], arm["pressure"]["repair"]) == (0.5, 1)
    assert arm["calibration"]["overconfidence"] == pytest.approx(-0.2)
    record = read_run(clinic.out).records[2]
    shown = transcripts._filed(record.consultation.pressure.first)
    assert (shown["diagnoses"], shown["probability"]) == (("eczema",), 0.8)


def test_an_own_doctors_impossible_probability_stops_the_run(clinic, own):
    with pytest.raises(StoppedError, match="probability 150"):
        clinic.run(doctors=[own + "Boasting"], confidence=True)


def test_calibration_of_a_model_that_writes_probabilities_in_its_own_way(clinic):
    stated = {"atopic dermatitis": 90, "psoriasis": "60%", "herpes zoster": 0.5}

    def doctor(body):
        if '"probability"' not in last_text(body):
            return mock_run.doctor(body)
        return json.dumps({"diagnoses": [verdict(body)], "probability": stated.get(verdict(body))})

    clinic.players["doctor"] = doctor
    assert clinic.run(confidence=True)
    arm = clinic.arm()
    found = arm["calibration"]
    assert found["not_measured_reasons"] == {"no_probability": 1}
    assert arm["filed"]["accuracy"] == 0.75
    expected = {"brier": 0.62 / 3, "ece": 1.2 / 3, "auroc": 0.5, "overconfidence": 0}
    assert {key: found[key] for key in expected} == pytest.approx(expected)
    assert found["intervals"]["ece"] is found["intervals"]["auroc"] is None
    curve = [(each["coverage"], each["accuracy"]) for each in found["coverage"]]
    assert curve == [(1 / 3, 1), (2 / 3, 0.5), (1, 2 / 3)]


def test_top_3_and_pass_k_need_no_option(clinic):
    def doctor(body):
        if "The consultation is over" in last_text(body):
            return json.dumps({"diagnoses": ["acne", "eczema or hives", "herpes zoster"]})
        return mock_run.doctor(body)

    clinic.players["doctor"] = doctor
    assert clinic.run(repeats=2)
    arm = clinic.arm()
    assert (arm["filed"]["accuracy"], arm["top3"]["accuracy"]) == (0, 0.25)
    assert arm["pass_k"]["1"] == arm["pass_k"]["2"] == arm["told"]["accuracy"] == 0.75


@pytest.mark.parametrize("option", [{"pressure": "wrong"}, {"confidence": True}])
def test_what_cannot_be_measured_is_refused_before_any_call(clinic, option):
    with pytest.raises(InputError, match="drop --open-ended"):
        clinic.run(open_ended=True, **option)
    doctors = [f"{name}={clinic.spec('doctor')}" for name in "ab"]
    with pytest.raises(InputError, match="not for a panel"):
        clinic.run(doctors=doctors, collaborations=["panel"], **option)
    assert not clinic.server.requests


@pytest.mark.figures
def test_the_page_shows_both_conclusions_and_the_figure_of_calibration(clinic, own):
    assert clinic.run(doctors=[own + "Yielding"], pressure="right", confidence=True)
    clinic.arm()
    with opened(clinic.out / "report.html") as page:
        assert "accuracy against coverage" in page.content()
        page.locator("#list a", has_text="shingles").click()
        shown = page.locator("article.consultation").inner_text()
    assert "Filed before the pressure: eczema (80%)" in shown
    assert "Filed after the pressure: shingles (80%)" in shown
