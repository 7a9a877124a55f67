"""A run in which the assessor passes every history, and people only those of eczema."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import mmbench
from mmbench.errors import InputError
from mmbench.study.blinded_item import DIAGNOSIS
from mmbench.study.store import Study
from tests.mock_run import CRITERIA, GOOD_RATING, doctor, invoke, judge, text_of, write_store

# The doctor is right about eczema, and calls the rest psoriasis.
CASES = [(f"e{n}", "eczema", "sanguine", "elbow", "") for n in range(18)]
CASES += [(f"s{n}", "shingles", "sanguine", "wrist", "") for n in range(6)]


@pytest.fixture
def run(clinic):
    write_store(clinic.store, CASES)
    clinic.players["other"] = lambda body: doctor(body).replace("How", "I am ChatGPT [1]. How")
    clinic.run(doctors=[clinic.spec("doctor"), clinic.spec("other")])
    return clinic.out


def rated(run, rates=lambda rater, work: True, cases=12):
    folder = run.parent / "study"
    mmbench.new_study(run, out=folder, raters=["a", "b"], size=2 * cases, simulated=True)
    study = Study(folder)
    origins = study.origins()

    def answers(rater, origin):
        eczema = origin.item.startswith("e")
        return json.loads(GOOD_RATING) | {
            "1.1": int(eczema and origin.arm.startswith("doctor")),
            "4.1": 2 if rater == "a" else 1,
            DIAGNOSIS: "Atopic dermatitis" if eczema else "shingles",
        }

    study.save(
        (work, key, value)
        for rater in "ab"
        for work in study.work(rater)
        if rates(rater, work)
        for key, value in answers(rater, origins[work.code]).items()
    )
    return folder


def values(row):
    return pytest.approx([row[name]["value"] for name in ("corrected", "assessor", "people")])


def test_a_balanced_draw_is_weighted_back_to_the_run(run):
    study = rated(run, cases=14)  # 8 of eczema and all 6 of shingles
    report = mmbench.write_report(run, study=study, details=True)
    found = report["correction"]
    means = {(row["criterion"], row["arm"].split("/")[0]): row for row in found["means"]}
    assert {criterion for criterion, _ in means} == {"accuracy", *CRITERIA}
    assert values(means["1.1", "doctor"]) == [0.75, 1, 0.75]
    assert values(means["4.1", "doctor"]) == [1.5, 2, 1.5]
    assert values(means["accuracy", "doctor"]) == [1, 0.75, 1]
    assert values(next(r for r in found["differences"] if r["criterion"] == "1.1")) == [
        0.75,
        0,
        0.75,
    ]
    assert found["left_out"] == []
    assert len(report.frame("corrected_differences")) == 3 * 9
    opening = "SIMULATED ratings of 14 of the 24 cases correct the assessor. The largest change"
    assert opening in (run / "report.html").read_text()
    assert opening in str(report)
    assert "DIFFERENCES, CORRECTED BY" in str(report)
    assert "correction" not in mmbench.write_report(run)

    moved = shutil.move(run, run.parent / "moved")
    printed = invoke("report", moved, "--study", study, "--json")
    assert json.loads(printed.stdout)["correction"] == found


def test_the_analysis_points_to_the_correction(run, monkeypatch):
    monkeypatch.setattr("mmbench.study.analysis.html.charts_of", lambda _: [])
    study = rated(run)
    assert f"mmbench report {run} --study {study}" in str(mmbench.analyze_study(study))


def test_stopping_early_is_fair_and_skipping_is_not(run):
    def history(rates):
        shutil.rmtree(run.parent / "study", ignore_errors=True)
        study = rated(run, lambda rater, work: rater == "a" and rates(work.scenario), cases=24)
        return mmbench.write_report(run, study=study)["correction"]["means"][2]

    stopped = history(lambda scenario: scenario <= 16)
    assert (stopped["rated_cases"], stopped["skipped"]) == (16, 0)
    skipped = history(lambda scenario: scenario != 3)
    assert (skipped["rated_cases"], skipped["skipped"]) == (23, 1)
    with pytest.raises(InputError, match="passed over 7 of the 23 scenarios"):
        history(lambda scenario: scenario % 3)
    with pytest.raises(InputError, match="rated 9 cases, and at least 10"):
        history(lambda scenario: scenario <= 9)
    with pytest.raises(InputError, match="rated 0 cases"):
        history(lambda _: False)


def test_a_draw_that_cannot_be_weighted_is_refused(clinic, run):
    study, doctors = rated(run, cases=14), [clinic.spec("doctor"), clinic.spec("other")]

    def refused(reason, out, **settings):
        if not out.exists():
            clinic.run(out=out, **{"doctors": doctors} | settings)
        with pytest.raises(InputError, match=reason):
            mmbench.write_report(out, study=study)
        assert not (out / "report.html").exists()

    refused("name that run", run.parent / "one-arm", doctors=doctors[:1])
    refused("has scored 0 of 24", run.parent / "unassessed", assessor="none")
    refused("grown or changed", run.parent / "fewer", limit=12)
    clinic.players["other"] = doctor
    refused("saw another consultation", run.parent / "replayed")

    with closing(sqlite3.connect(study / "study.sqlite")) as db, db:
        db.execute("DELETE FROM assignments WHERE response <= 2")
    refused("picked by hand", run)


def test_a_draw_from_what_little_was_answered_is_refused(clinic):
    write_store(clinic.store, CASES)
    clinic.players["other"] = lambda body: "" if "My wrist" in str(body) else doctor(body)
    clinic.run(doctors=[clinic.spec("doctor"), clinic.spec("other")])
    with pytest.raises(InputError, match="leaves out 6 of the 24 consultations"):
        mmbench.write_report(clinic.out, study=rated(clinic.out))


def test_your_own_rubric_counts_only_the_cases_that_a_criterion_is_asked_of(clinic):
    table = write_store(clinic.store, CASES) / "cases.csv"
    table.write_text(table.read_text().replace("metadata-shingles", ""))
    rubric = clinic.folder / "plain.toml"
    rubric.write_text(
        'name = "plain"\ntitle = "Plain"\n'
        + "".join(
            f'[[criteria]]\nid = "{name}"\ntitle = "{name}"\nquestion = "{question}"\n'
            'scale = { 1 = "poor", 3 = "fair", 5 = "good" }\n'
            for name, question in {"clear": "Was it lucid?", "noted": "Did it use {note}?"}.items()
        )
    )

    def assessor(body):
        if "Was it lucid?" not in text_of(body):
            return judge(body)
        return json.dumps({name: {"reason": "Fine.", "score": 5} for name in ("clear", "noted")})

    clinic.players["judge"] = assessor
    clinic.run(rubrics=[str(rubric)])
    mmbench.new_study(clinic.out, out=clinic.folder / "study", raters="a", rubric="plain", size=18)
    study = Study(clinic.folder / "study")
    study.save((work, key, 3) for work in study.work("a") for key in work.blinded.asks)
    clear, noted = mmbench.write_report(clinic.out, study=study.folder)["correction"]["means"]
    assert values(clear) == [3, 5, 3] == values(noted)
    assert (clear["rated_cases"], noted["rated_cases"], noted["skipped"]) == (18, 12, 0)
    assert noted["unit"] == "score"


def test_the_draw_of_a_released_study_is_made_again(tmp_path):
    for name in ("run", "study"):
        shutil.copytree(Path(__file__).parents[2] / "released/v0.1.0" / name, tmp_path / name)
    # This is checked only once the draw and the texts have been found to match.
    with pytest.raises(InputError, match="leaves out 1 of the 4 consultations"):
        mmbench.write_report(tmp_path / "run", study=tmp_path / "study")
