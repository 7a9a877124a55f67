"""Shortcuts that were planted in made-up cases, and those known to be in real ones."""

import csv
import json
from dataclasses import replace
from random import Random

import pytest

import mmbench
from mmbench.cases.case import Case
from mmbench.curation.duplicates import GROUP_COLUMNS
from mmbench.report.text.shortcuts_output import shortcut_lines
from mmbench.scoring.audit import leakage
from tests import mock_run as play
from tests.mock_run import invoke

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def made(count=150, basic=lambda n: "It hurts.", more=lambda n: (), label=None, **columns):
    """Case n has the diagnosis n % 3, unless `label` gives it another."""
    return [
        Case(
            str(n),
            basic(n),
            more(n),
            (label(n) if label else "abc"[n % 3],),
            metadata={name: cell for name, of in columns.items() if (cell := str(of(n)))},
        )
        for n in range(count)
    ]


def found_in(cases):
    return leakage.shortcuts(cases, GROUP_COLUMNS)


def said_of(found):
    return " ".join(" ".join(shortcut_lines(found)).split())


def noise(n):
    return Random(n).random()


@pytest.mark.parametrize("places", [["My arm", "My leg", "My eye"], ["手臂", "大腿", "眼睛"]])
def test_the_complaint_that_holds_the_answer_is_found(places):
    found = found_in(made(more=lambda n: (f"{places[n % 3]}{'痛' if n % 2 else '痒'}{n}",)))
    assert found["all_complaints"] == {"accuracy": 1, "f1_weighted": 1, "gives_away": True}
    assert found["commonest"] == {
        "diagnosis": "a",
        "accuracy": pytest.approx(1 / 3),
        "f1_weighted": pytest.approx(1 / 6),
    }
    assert not found["basic_complaint"]["gives_away"]
    assert "100% of the diagnoses right from all complaints alone" in said_of(found)


@pytest.mark.parametrize("text", ["", " ", "?", "It hurts."])
def test_a_text_that_says_nothing_scores_as_guessing_does(text):
    found = found_in(made(basic=lambda n: text, label=lambda n: "ab"[n % 5 > 0]))
    assert found["basic_complaint"]["accuracy"] == found["commonest"]["accuracy"] == 0.8
    assert "no shortcut was found" in said_of(found)


def test_each_kind_of_column_is_read_as_what_it_is():
    columns = found_in(
        made(
            clinic=lambda n: f"clinic {n % 6}",
            age=lambda n: f"{7 + 4 * (n % 3) + noise(n):.5f}",  # no value comes twice
            size=lambda n: ["", "NA", noise(n)][n % 3],
            smoker=lambda n: "" if n % 3 else ["yes", "no"][n % 2],
            file=lambda n: f"img_{n}_{'xyz'[n % 3]}.jpg",
            luck=noise,
            serial=lambda n: f"s{noise(n)}",
        )
    )["columns"]
    accuracy = {name: scores["accuracy"] for name, scores in columns.items()}
    assert min(accuracy[name] for name in ("clinic", "age", "size", "file")) > 0.97
    assert accuracy["smoker"] == pytest.approx(2 / 3)
    assert {name for name in columns if not columns[name]["gives_away"]} == {"luck", "serial"}


@pytest.mark.parametrize("column", ["group", "patient_id", "patientid"])
def test_a_patient_seen_twice_is_no_shortcut(column):
    visits = {"basic": lambda n: f"Call me p{n % 75}."}
    assert found_in(made(**visits))["basic_complaint"]["gives_away"]
    found = found_in(made(**visits, **{column: lambda n: n % 75}))
    assert (found["grouped_by"], found["basic_complaint"]["gives_away"]) == ([column], False)


def test_a_large_store_is_sampled_and_the_order_of_rows_has_no_effect(monkeypatch):
    monkeypatch.setattr(leakage, "MAX_SAMPLE", 200)
    cases = made(2000, lambda n: f"w{int(9 * noise(n)) + n % 3}", patient=lambda n: n % 900 or "")
    found = found_in(cases)
    assert (found["cases"], found["sampled_from"]) == (200, 2000)
    assert "200 cases, a seeded sample of 2,000" in said_of(found)
    Random(1).shuffle(cases)
    assert found_in(replace(case, id=str(n)) for n, case in enumerate(cases)) == found


def test_many_columns_make_a_smaller_sample_and_a_short_table():
    columns = {f"c{k}": lambda n, k=k: "xyz"[(n // (k + 1)) % 3] for k in range(299)}
    found = found_in(made(600, **columns, **{"a\x1b[2J": lambda n: n % 3}))
    assert (found["cases"], len(found["columns"])) == (500, 300)
    assert "column a [2J 100.0 100.0 *" in said_of(found) and "and 290 more" in said_of(found)


def test_rare_diagnoses_are_left_out_and_are_no_misses():
    found = found_in(made(basic=lambda n: f"w{n % 3}", label=lambda n: str(n % 3 if n > 9 else -n)))
    assert (found["left_out"], found["basic_complaint"]["accuracy"]) == (9, 1)


@pytest.mark.parametrize(
    ("cases", "why"),
    [
        (made(29), "it takes 30 cases"),
        ([replace(case, diagnoses=()) for case in made()], "the store has 0"),
        (made(label=lambda n: "a"), "the same diagnosis"),
        (made(label=str), "only one case"),
        (made(group=lambda n: n % 3), "only one value of group"),
    ],
)
def test_where_it_cannot_tell_it_says_why(cases, why):
    found = found_in(cases)
    [line] = shortcut_lines(found)
    assert why in line and (found["basic_complaint"], found["columns"]) == (None, {})


@pytest.mark.parametrize("store", ["starter", "starter-records", "starter-scenarios"])
def test_the_shipped_stores_are_too_small(store):
    checked = mmbench.check_cases(store)
    assert checked.ok and "Shortcuts: cannot tell" in str(checked)


def test_a_shortcut_is_no_fault_and_a_report_gives_the_same_figure(clinic):
    play.write_store(clinic.store, [(f"c{n}", *play.CASES[n % 4][1:]) for n in range(32)])
    done = invoke("cases", "check", clinic.store, "--json")
    found = json.loads(done.stdout)["shortcuts"]
    assert (done.returncode, found["columns"]["note"]["accuracy"]) == (0, 1)
    clinic.run(variants=["image-basic"], assessor="none")
    [audited] = mmbench.write_report(clinic.out)["audit"]["basic_complaint"].values()
    assert audited == {"cases": 32, "accuracy": 1, "commonest": 0.5}
    assert found["basic_complaint"]["accuracy"] == audited["accuracy"]


def test_the_real_photos_give_their_diagnoses_away(test_data):
    found = mmbench.check_cases(test_data / "photos")["shortcuts"]
    assert (found["cases"], found["grouped_by"]) == (543, ["group"])
    assert found["basic_complaint"]["f1_weighted"] == pytest.approx(0.74, abs=0.04)
    assert found["all_complaints"]["f1_weighted"] > 0.99
    assert list(found["columns"])[:2] == ["original_label", "source"]
    assert found["columns"]["source"]["gives_away"]


def test_real_blanks_give_the_answer_away(test_data):
    with (test_data / "pad-ufes-20" / "metadata.csv").open() as file:
        rows = list(csv.DictReader(file))
    columns = {
        "patient_id": lambda n: rows[n]["patient_id"],
        "gender": lambda n: rows[n]["gender"],
        "asked": lambda n: bool(rows[n]["gender"]),
    }
    found = found_in(made(len(rows), label=lambda n: rows[n]["diagnostic"], **columns))["columns"]
    assert found["gender"]["gives_away"] and not found["patient_id"]["gives_away"]
    assert found["gender"]["accuracy"] == pytest.approx(found["asked"]["accuracy"], abs=0.01)
