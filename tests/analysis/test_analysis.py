"""Runs whose right figures were worked out beforehand."""

import json
import re

import pytest

import mmbench
from mmbench.errors import InputError
from tests import mock_run as play
from tests.mock_run import invoke, text_of

LABELS = ["acne", "hives"]
TEMPERAMENTS = ["sanguine", "choleric"]


def doctor_who(is_right):
    def answer(body):
        number = int(re.search(r"Visit (\d+)", text_of(body))[1])
        return json.dumps({"diagnoses": [LABELS[(number + (not is_right(number, body))) % 2]]})

    return answer


@pytest.fixture
def run(clinic):
    rows = [
        f"{n},Visit {n}.,It aches.,{LABELS[n % 2]},{TEMPERAMENTS[n // 2 % 2]},{1 + (n >= 30)}\n"
        for n in range(40)
    ]
    table = clinic.folder / "forty.csv"
    table.write_text(
        "id,basic_complaint,complaints,diagnosis,temperament,Skin Type\n" + "".join(rows)
    )
    clinic.players |= {
        "good": doctor_who(lambda number, body: True),
        "half": doctor_who(lambda number, body: number < 20),
        "fussy": doctor_who(lambda number, body: "Listen" not in text_of(body) or number < 10),
        "patient": lambda body: (
            "Listen. Why? [END]" if "impatient" in text_of(body) else "Bye. [END]"
        ),
        "rude": lambda body: "Listen. [END]",
    }

    def play_with(*names, **settings):
        usual = {"cases": table, "variants": ["dialogue"], "assessor": "none"}
        assert clinic.run(doctors=[clinic.spec(name) for name in names], **usual | settings)

    return play_with


def test_a_real_difference_is_found_and_twins_are_pointed_out(clinic, run):
    clinic.players["twin"] = clinic.players["good"]
    run("half", "good", "twin")
    result = json.loads(invoke("compare", clinic.out, "--json").stdout)
    better, _, twins = result["comparisons"]
    f1 = better["tests"]["f1_weighted"]
    assert (better["first"], better["cases"], f1["difference"]) == ("good/dialogue", 40, 0.5)
    assert f1["significant"] and 0.3 < f1["interval"][0] < 0.5 < f1["interval"][1] < 0.7
    assert f1["detectable"] == pytest.approx(3.56 * (0.25 / 40) ** 0.5, rel=0.1)
    assert better["tests"]["accuracy"]["p"] == 2 / 2**20
    assert not any(test["significant"] for test in twins["tests"].values())
    assert result["warnings"] == [
        "good/dialogue and twin/dialogue gave identical replies in 40 of 40 consultations. "
        "Check that they really differ."
    ]
    assert len(mmbench.compare(clinic.out, baseline="half/dialogue")["comparisons"]) == 2


def test_runs_are_compared_on_the_cases_that_are_alike_in_both(clinic, run):
    run("good")
    with pytest.raises(InputError, match="only one arm"):
        mmbench.compare(clinic.out)
    table = clinic.folder / "forty.csv"
    table.write_text(table.read_text().replace("Visit 39.", "Visit 39 again."))
    run("half", out=clinic.folder / "other")
    result = mmbench.compare([clinic.out, clinic.folder / "other"])
    [pair] = result["comparisons"]
    assert (pair["cases"], pair["left_out"]) == (39, 1)
    assert pair["tests"]["accuracy"]["difference"] == pytest.approx(-19 / 39)
    assert "39 alike" in result["warnings"][0]


def test_a_ranking_that_turns_under_another_patient_is_named(clinic, run):
    run("half", "fussy", repeats=2)
    run("half", "fussy", patient=clinic.spec("rude"), out=clinic.folder / "rude")
    result = mmbench.compare([clinic.out, clinic.folder / "rude"])
    [ranking] = result["rankings"]
    assert (ranking["holds"], ranking["reversed"]) == (False, [["half/dialogue", "fussy/dialogue"]])
    assert ranking["f1_weighted"]["fussy/dialogue"] == pytest.approx([0.6, 0.25])
    assert (result["repeats"][0]["f1_weighted"], result["repeats"][0]["sd"]) == ([0.5, 0.5], 0)
    shown = " ".join(invoke("compare", clinic.out, clinic.folder / "rude").stdout.split())
    assert (
        shown.index("differ in their patient")
        < shown.index("WEIGHTED F1")
        < shown.index("not hold")
    )


def test_crossed_temperaments_are_tested_in_pairs_and_can_be_equivalent(clinic, run):
    run("fussy", temperament="all")
    arm = clinic.arm(margin=0.25)
    tests = {(each["first"], each["second"]): each for each in arm["temperament_tests"]}
    unlike, alike = tests["choleric", "sanguine"], tests["melancholic", "sanguine"]
    assert unlike["paired"] and unlike["tests"]["f1_weighted"]["difference"] == -0.75
    assert unlike["tests"]["accuracy"]["significant"] and not unlike["equivalence"]["equivalent"]
    assert alike["equivalence"]["equivalent"] and not alike["tests"]["f1_weighted"]["significant"]
    assert not any(
        t["equivalence"]["equivalent"] for t in clinic.arm(margin=0.01)["temperament_tests"]
    )
    speech = arm["by_temperament"]["choleric"]["patient_speech"]
    assert (speech["words"], speech["questions"]) == (2, 1)


def test_any_column_breaks_the_scores_down_with_small_groups_marked(clinic, run):
    run("half")
    arm = clinic.arm(by=["Skin Type"])
    assert not arm["temperament_tests"][0]["paired"]
    groups = arm["by_metadata"]["Skin Type"]["groups"]
    assert [groups[name]["filed"]["accuracy"] for name in "12"] == [2 / 3, 0]
    page = (clinic.out / "report.html").read_text()
    assert "<td>2 (small)</td>" in page and "<td>1</td>" in page
    with pytest.raises(InputError, match="did you mean 'skin_type'"):
        clinic.arm(by=["skintype"])


def test_a_case_flagged_in_one_arm_is_left_out_of_all_in_the_sensitivity_check(clinic):
    clinic.players["pushy"] = lambda body: play.doctor(body) + " [END]" * ("wrist" in text_of(body))
    clinic.players["judge"] = clinic.players["doctor"] = lambda body: (
        play.doctor(body) if body["messages"][0]["role"] == "system" else play.judge(body)
    )
    clinic.run(
        doctors=[clinic.spec("doctor"), clinic.spec("pushy")], assessor=clinic.spec("doctor")
    )
    arms = mmbench.write_report(clinic.out)["arms"]
    assert [arm["flags"]["doctor_oversteps"] for arm in arms] == [0, 1]
    assert [(a["told"]["accuracy"], a["without_flagged"]["accuracy"]) for a in arms] == [
        (0.75, 1)
    ] * 2
    assert clinic.warnings().count("the doctor's own model") == 1
    assert [row["flags"] for row in clinic.rows() if row["flags"]] == [
        [{"kind": "doctor_oversteps", "turn": 1}]
    ]


def test_arms_with_other_temperaments_are_pointed_out_and_paired_on_those_shared(clinic, run):
    run("good", temperament="sanguine")
    run("fussy", temperament="choleric")
    unlike = "good/dialogue and fussy/dialogue differ in their temperaments (sanguine against chol"
    assert unlike in " ".join(mmbench.compare(clinic.out)["warnings"])
    assert "NOT COMPARABLE" in str(mmbench.write_report(clinic.out))
    run("fussy", temperament="sanguine")  # where it is as good, unlike with a choleric patient
    [pair] = mmbench.compare(clinic.out)["comparisons"]
    assert pair["tests"]["accuracy"]["difference"] == 0


def test_arms_of_one_folder_with_other_cases_are_pointed_out(clinic, run):
    run("good", limit=4)
    run("half")
    assert "differ in their cases: 4 and 40, 4 alike" in clinic.warnings()


@pytest.mark.parametrize("nudge", [1e-12, 0.004])
def test_a_tie_is_not_a_ranking_that_turns(clinic, run, monkeypatch, nudge):
    run("half", "good")
    run("half", "good", patient=clinic.spec("rude"), out=clinic.folder / "rude")
    scores = 40, [0.5, 0.9, 0.7 + nudge, 0.7]
    monkeypatch.setattr("mmbench.analysis.comparison._on_common_cases", lambda *_: scores)
    [ranking] = mmbench.compare([clinic.out, clinic.folder / "rude"])["rankings"]
    assert (ranking["holds"], ranking["reversed"]) == (None, [])


def test_the_headline_is_adjusted_apart_from_the_other_scores(clinic, run):
    clinic.players["near"] = doctor_who(lambda number, body: number < 32)
    run("near", "good")
    result = mmbench.compare(clinic.out)
    tests = dict(result["comparisons"][0]["tests"])
    lead = tests.pop("f1_weighted")
    assert (lead["p_adjusted"], lead["family"], lead["family_size"]) == (lead["p"], "headline", 1)
    assert {(t["family"], t["family_size"]) for t in tests.values()} == {("secondary", len(tests))}
    shown = " ".join(str(result).split())
    assert "one test of the headline" in shown and f"{len(tests)} tests of these other" in shown


def test_a_comparison_that_pairs_nothing_is_not_ok(clinic, run):
    run("good", limit=2)
    table = clinic.folder / "forty.csv"
    table.write_text(table.read_text().replace("It aches.", "It burns."))
    run("half", limit=2, out=clinic.folder / "other")
    done = invoke("compare", clinic.out, clinic.folder / "other")
    assert done.returncode == 1 and "no measured case in common" in " ".join(done.stdout.split())
