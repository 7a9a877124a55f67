"""The leaderboard, and the top of the page as a reader sees it."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

import mmbench
from mmbench.analysis.comparison import compare_arms
from mmbench.analysis.scored_arms import scored_arms
from mmbench.analysis.summary import summarise
from mmbench.report.figures import Chart, dots
from mmbench.report.group_verdict import temperament_verdict
from mmbench.report.html import write_page
from mmbench.report.tables.results import main_tables
from mmbench.report.text.command_output import summary_text
from mmbench.report.transcripts import browser_data
from mmbench.report.verdict import limits, verdict
from mmbench.runs.storage.read import read_run
from mmbench.stats.differences import benjamini_hochberg
from tests.browser import opened
from tests.mock_run import Clinic
from tests.mock_server import MockServer

MODELS = [f"Qwen2.5-VL-{size}B-Instruct-AWQ" for size in (72, 32, 7, 3)]
VARIANTS = ["rationale-cues+probabilities", "dialogue-image", "image-basic"]
NAMES = [f"{model}/{variant}" for model in MODELS for variant in VARIANTS]
LABELS = ["acne", "hives"]
NOON = 1_750_000_000  # on 2025-06-15


@pytest.fixture(scope="module")
def make(tmp_path_factory):
    """Makes a run in which each arm is right on its first so many cases, or has not played."""
    clinic = Clinic(tmp_path_factory.mktemp("first-screen"))
    with MockServer(clinic.handle) as clinic.server:
        priced = {"model": clinic.spec("doctor"), "prices": {"input": 2, "output": 10}}
        clinic.run(models={"doctor": priced}, doctors=["doctor"], assessor="none", limit=1)
    real = read_run(clinic.out)
    [record], [arm] = real.records, real.manifest.arms.values()
    assert real.times

    def consultation(name, right, number, temperament):
        said = LABELS[(number + (number >= (right or 0))) % 2]
        filed = replace(record.consultation.conclusion, diagnoses=(said,))
        held = replace(record.consultation, conclusion=filed, doctor_hash=name)
        return replace(
            record,
            key=record.key._replace(arm=name, case_id=str(number), temperament=temperament),
            case=replace(record.case, id=str(number), diagnoses=(LABELS[number % 2],)),
            consultation=None if right is None else held,
        )

    def run(rights, cases=range(40), folder="run", choleric=None, **settings):
        moods = {"sanguine": 0} | ({} if choleric is None else {"choleric": choleric})
        records = [
            consultation(name, right and right - fewer, number, mood)
            for name, right in rights.items()
            for number in cases
            for mood, fewer in moods.items()
        ]
        arms = {name: arm.model_copy(update={"name": name}) for name in rights}
        if "reference" in arms:
            arms["reference"].doctor = {"model": "reference"}
        prices = {f"doctor/{n}": price for n in rights for price in real.manifest.prices.values()}
        return replace(
            real,
            folder=Path(folder),
            manifest=real.manifest.model_copy(update={"arms": arms, "prices": prices, **settings}),
            records=records,
            case_hashes={str(number): "" for number in cases},
            usage=[
                each._replace(arm=name) for name in rights if rights[name] for each in real.usage
            ],
            times=[NOON],
            served={},
        )

    return run


def summary_of(*runs):
    return summarise(scored_arms(runs, None))


def page_of(folder, *runs):
    arms = scored_arms(runs, None)
    write_page(summarise(arms), browser_data(arms, {}), folder / "report.html", None)
    return opened(folder / "report.html")


@pytest.mark.parametrize(
    ("rights", "said"),
    [
        (
            {"a": 20, "b": 40},
            r"b leads with 100.0 and is 50.0 points ahead of a; that gap is more than",
        ),
        ({"a": 38, "b": 40, "c": 10}, r"b leads .* could be chance .* beats 1 of the 2 other arms"),
        ({"a": 30, "b": 30, "c": 28}, r"a and b tie for the lead at 75.0. a is not shown"),
        ({"a": None, "b": 30}, r"b scores 75.0 \[.*No other arm has a score"),
        ({"a": None}, "No arm has a score"),
    ],
)
def test_the_verdict_claims_what_was_tested(make, rights, said):
    [ranking] = summary_of(make(rights))["leaderboard"]
    assert re.match(said, verdict(ranking))


def test_one_clear_gap_among_many_arms_is_found(make):
    [ranking] = summary_of(make({**dict.fromkeys("abcdefghijk", 40), "z": 1}))["leaderboard"]
    assert ranking["rows"][-1]["against_leader"]["significant"]


def test_an_arm_that_was_barely_measured_does_not_lead(make):
    run = make({"flaky": 40, "a": 36, "b": 10})
    run.records[5:40] = [replace(record, consultation=None) for record in run.records[5:40]]
    [ranking] = summary_of(run)["leaderboard"]
    assert [(row["name"], row["rank"]) for row in ranking["rows"]][::2] == [
        ("a", 1),
        ("flaky", None),
    ]


def test_a_key_in_extra_body_stays_out_of_the_report(clinic, caplog):
    model = {"model": clinic.spec("doctor"), "extra_body": {"api_key": "SEKRET", "top_k": 5}}
    clinic.run(models={"doctor": model}, doctors=["doctor"], assessor="none", limit=1)
    assert "seems to hold a key" in caplog.text and "top_k" in json.dumps(
        mmbench.write_report(clinic.out)
    )
    assert "SEKRET" not in (clinic.out / "report.html").read_text()


def test_differences_are_those_of_compare_with_p_adjusted_for_every_pair(make):
    arms = scored_arms([make({"a": 30, "b": 40, "c": 20, "d": 10})], None)
    summary = summarise(arms)
    ours = [row["against_leader"] for row in summary["leaderboard"][0]["rows"][1:]]
    theirs = [each["tests"]["f1_weighted"] for each in compare_arms(arms, "b")["comparisons"]]
    for key in ("difference", "interval", "p"):
        assert [test[key] for test in ours] == [test[key] for test in theirs]
    padded = benjamini_hochberg([test["p"] for test in theirs] + [1, 1, 1])
    assert [test["p_adjusted"] for test in ours] == padded[:3]
    assert "b leads with 100.0 and is 25.0 points ahead of a" in summary_text(
        summary | {"report": ""}
    )


def test_the_lowest_leads_where_lower_is_better(make):
    arms = scored_arms([make({"a": 40, "b": 20})], None)
    about = replace(arms[0].main.about, lower_is_better=True)
    arms = [replace(arm, measures={"filed": replace(arm.main, about=about)}) for arm in arms]
    [ranking] = summarise(arms)["leaderboard"]
    assert verdict(ranking).startswith(
        "b leads with 50.0 and is 50.0 points ahead of a; that gap is"
    )


def test_runs_are_ranked_on_the_cases_they_share_and_apart_if_there_are_none(make):
    whole, pilot = make({"a": 20}), make({"b": 16}, range(20), "pilot", max_utterances=3)
    summary = summary_of(whole, pilot, make({"c": 99}, range(50, 54), "other"))
    shared, apart = summary["leaderboard"]
    assert [(r["name"], r["value"], r["cases"]) for r in shared["rows"]] == [
        ("a", 1, 20),
        ("b", pytest.approx(0.8), 20),
    ]
    assert (shared["left_out"], apart["leader"]) == (20, "c")
    assert summary["arms"][0]["filed"]["f1_weighted"] == 0.5
    assert "differ in their cap on utterances" in next(limits(shared, summary))


def test_a_lead_that_rests_on_unmeasured_cases_is_not_called_one(make):
    run = make({"a": 16, "b": 20})
    lost = [r.key.arm == "a" and int(r.case.id) >= 20 for r in run.records]
    records = [
        replace(r, consultation=None) if x else r for r, x in zip(run.records, lost, strict=True)
    ]
    summary = summary_of(replace(run, records=records))
    [ranking] = summary["leaderboard"]
    assert "but is 20.0 points behind b on the 20 cases measured in both" in verdict(ranking)
    assert "20 of 80 consultations lack a score" in limits(ranking, summary)


def test_temperaments_get_a_sentence(make):
    assert temperament_verdict(summary_of(make({"a": 40}, choleric=20))["arms"]).startswith(
        "Weighted F1 differs between temperaments by more than chance. The widest such gap is "
        "50.0 points, for a: 100.0 with sanguine patients, 50.0 with choleric patients."
    )
    few = summary_of(make({"a": 4}, range(4), choleric=2))
    assert re.search("not tested.* 50.0 points", temperament_verdict(few["arms"]))
    crossed = make({"a": 4}, range(4), choleric=2)
    apart = replace(crossed, records=[crossed.records[n] for n in (0, 2, 5, 7)])
    assert "different cases" not in temperament_verdict(few["arms"])
    assert "different cases" in temperament_verdict(summary_of(apart)["arms"])


def test_the_diagnosis_table_of_a_priced_run_has_its_costs(make):
    table = main_tables(summary_of(make({"a": 40}))["arms"])[0]
    assert table.header[-3:] == ["Doctor's cost", "Per consultation", "Not measured"]
    assert table.rows[0][-3].value > 0


def test_long_names_leave_a_figure_its_plot_and_its_legend():
    names = [f"{name}\x07" for name in NAMES[:3]]
    figure = dots({name: dict.fromkeys(names, (2, 1, 3)) for name in names}, "F1")
    Chart("", "", "", figure).image("png")  # a control character would warn of a missing glyph
    legend = figure.legends[0].get_window_extent().transformed(figure.transFigure.inverted())
    assert 0 <= legend.x0 < legend.x1 <= 1 and figure.axes[0].get_position().width > 0.55
    labels = [*figure.legends[0].get_texts(), *figure.axes[0].get_yticklabels()]
    assert not any("\x07" in label.get_text() for label in labels)


@pytest.mark.slow
def test_one_screen_answers_for_twelve_long_names(make, tmp_path, monkeypatch):
    monkeypatch.setattr("mmbench.report.html.charts_of", lambda *_, **__: [])
    rights = dict(zip(NAMES, [30, 38, 36, 28, 26, 24, 20, 18, 14, 10, None], strict=False))
    with page_of(tmp_path, make(rights | {"reference": 22}, choleric=8)) as page:
        page.set_viewport_size({"width": 1280, "height": 800})
        board = page.locator(".board")
        box = board.bounding_box()
        assert box["y"] + box["height"] <= 800
        for text in ["3MDBench", "openai:patient", "2025-06-15", "only 40 cases", "Cost each"]:
            assert text in board.inner_text()
        assert board.locator(".verdict").inner_text().startswith(f"{NAMES[1]} leads with 85.0")
        names = board.locator("tbody .arm").all_inner_texts()
        assert (names[0], names[6], names[-1]) == (NAMES[1], "reference floor", NAMES[10])
        assert board.locator("circle").count() == 11
        assert page.locator("h2:text-is('Temperaments') + .verdict").count() == 1
        aligned = "cells => [...new Set(cells.map(cell => getComputedStyle(cell).textAlign))]"
        assert page.locator(".scroll td:text-is('n/a')").evaluate_all(aligned) == ["right"]

        page.set_viewport_size({"width": 380, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        scrolled = page.locator("#diagnosis").evaluate("t => t.parentNode.scrollLeft = 300")
        assert page.locator("#diagnosis td").first.bounding_box()["x"] >= 0 < scrolled

        page.set_viewport_size({"width": 700, "height": 1000})  # A4 within its margins
        page.emulate_media(media="print")
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert page.locator("#diagnosis-by-temperament").is_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 700


@pytest.mark.slow
def test_several_runs_have_dates_and_one_folded_note_with_a_diff(make, tmp_path, monkeypatch):
    monkeypatch.setattr("mmbench.report.html.charts_of", lambda *_, **__: [])
    old, new = (
        make({name: 30}, folder=name, prompts={"doctor": key}, prompt_texts={key: f"Ask.\n{text}"})
        for name, key, text in [("a", "0" * 16, "Be brief."), ("b", "1" * 16, "Be <b>kind</b>.")]
    )
    with page_of(tmp_path, old, replace(new, times=[NOON + 86400])) as page:
        dates = page.locator(".board tbody td:last-child").all_inner_texts()
        assert dates == ["2025-06-15", "2025-06-16"]
        assert "differ in their prompts" in page.locator(".limits").inner_text()
        assert not page.locator(".diff").is_visible()
        page.click("#unlike summary")
        note = page.locator("#unlike").inner_text()
        assert "-Be brief.\n+Be <b>kind</b>." in note and "0000" not in note
        assert page.locator("h2:text-is('Temperaments')").count() == 0
