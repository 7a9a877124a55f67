"""Several photos, weights, a profile, urgency and criteria: in stores, runs and studies."""

import base64
import csv
import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import mmbench
from mmbench.analysis.scored_arms import scored_arms
from mmbench.api.stores import open_cases
from mmbench.cases.case import PointCriterion
from mmbench.cases.treatments import treated
from mmbench.cnn import predict
from mmbench.cnn.dataset import labelled
from mmbench.errors import InputError
from mmbench.models.types import Picture
from mmbench.report import transcripts
from mmbench.runs.planning import plan
from mmbench.runs.planning.config import load_experiment
from mmbench.runs.reload_photos import photos_shown
from mmbench.runs.storage.database import case_content
from mmbench.runs.storage.read import read_run
from mmbench.study.blinded_item import BlindedItem
from mmbench.study.design.create import DrawnResponse, create_study, raters_from
from mmbench.study.sheets.export import _booklet
from mmbench.study.store import Design, Origin, Study
from mmbench.tables.write import write_table
from tests.mock_run import photos_of, text_of

PROFILE = "I am 61 years old."
RICH = {
    "image_2": "second.png",
    "image_3": "third.png",
    "weights": "0.25; 0.75",
    "profile": PROFILE,
    "urgency": "Routine to soon",
    "criteria": json.dumps([{"criterion": "Asks about fever", "points": 5, "tags": ["history"]}]),
}


def rewrite(folder, every=None, **first):
    """Add cells to the first row of a store, and those of `every` to all."""
    for name, colour in [("second.png", "green"), ("third.png", "blue")]:
        Image.new("RGB", (40, 30), colour).save(folder / name)
    with (folder / "cases.csv").open(encoding="utf-8") as file:
        rows = [row | (every or {}) for row in csv.DictReader(file)]
    write_table([rows[0] | first, *rows[1:]], folder / "cases.csv", "csv")
    return folder


@pytest.fixture
def store(clinic):
    return rewrite(clinic.store, diagnosis="eczema; psoriasis", **RICH)


def urls(photos):
    return [Picture(photo.load()).data_url for photo in photos]


def about_first(clinic, role):
    return [body for body in clinic.sent(role) if "My elbow" in text_of(body)]


def test_rich_columns_are_read_and_other_cases_keep_their_content(store):
    first, second, *_ = open_cases(store).cases
    assert [photo.name for photo in first.photos][1:] == ["second.png", "third.png"]
    assert (first.diagnoses, first.weights) == (("psoriasis", "eczema"), (0.75, 0.25))
    assert (first.top_diagnoses, first.profile) == (("psoriasis",), PROFILE)
    assert first.urgency == ("routine", "soon")
    assert first.criteria == (PointCriterion("Asks about fever", 5, ("history",)),)
    assert set(first.metadata) == {"note", "profile", "urgency"}
    assert len(case_content(second)) == 5
    found = mmbench.check_cases(store)
    assert (found["photos"], found["faults"], found["oddities"]) == (6, [], [])


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_an_export_reads_back_the_same(store, tmp_path, format):
    mmbench.export_cases(store, tmp_path / "copy", format=format)
    before, after = (open_cases(each).cases for each in (store, tmp_path / "copy"))
    assert [(case_content(c), c.metadata) for c in after] == [
        (case_content(c), c.metadata) for c in before
    ]


def test_a_workbook_may_list_its_photos_in_one_cell(store):
    from openpyxl import Workbook

    book = Workbook()
    book.active.append(["image", "basic_complaint", "complaints", "diagnosis", "Weights"])
    book.active.append(['["third.png", "second.png"]', "It itches.", "", "eczema", 0.8])
    book.save(store / "book.xlsx")
    [case] = open_cases(store / "book.xlsx").cases
    assert [photo.name for photo in case.photos] == ["third.png", "second.png"]
    assert case.weights == (0.8,)


@pytest.mark.parametrize(
    ("column", "good", "bad", "cause"),
    [
        ("image_2", "second.png", "gone.png", "gone.png"),
        ("weights", "1", "0.5; 0.5", "a number from 0 to 1"),
        ("urgency", "soon", "emergancy", "unknown urgency"),
        ("criteria", RICH["criteria"], '[{"criterion": "A", "points": 11}]', "from -10 to 10"),
    ],
)
def test_one_bad_cell_is_a_fault_and_its_column_stays_metadata(clinic, column, good, bad, cause):
    store = rewrite(clinic.store, {column: good}, **{column: bad})
    [fault] = mmbench.check_cases(store)["faults"]
    assert f"'{column}' is not used" in fault
    assert cause in fault
    second = open_cases(store).cases[1]
    assert (len(case_content(second)), second.metadata[column]) == (5, good)


def test_columns_that_only_share_a_name_or_hold_unused_photos_are_oddities(clinic, caplog):
    cells = {"urgency": "high", "weights": "72", "criteria": "adult", "closeup": "second.png"}
    found = mmbench.check_cases(rewrite(clinic.store, cells))
    assert found["faults"] == []
    assert {each["detail"].split("'")[1] for each in found["oddities"]} == set(cells)
    assert clinic.run(limit=1, assessor="none")
    assert "'criteria' is not used" in caplog.text


def test_photos_reach_doctor_assessor_and_report_and_the_profile_only_the_patient(clinic, store):
    rewrite(store, urgency="", criteria="")  # the mock assessor rates neither
    assert clinic.run()
    wanted = urls(open_cases(store).cases[0].photos)
    assert {tuple(photos_of(body)) for body in about_first(clinic, "doctor")} == {tuple(wanted)}
    assert wanted in map(photos_of, about_first(clinic, "judge"))
    assert {PROFILE in text_of(body) for body in about_first(clinic, "patient")} == {True}
    assert not any(PROFILE in text_of(body) for body in clinic.sent("doctor"))
    run = read_run(clinic.out)
    [arm], photos = scored_arms([run], None), photos_shown(run, load_experiment(), ())
    [record] = [each for each in arm.records if each.key.case_id == "id-007"]
    held = dict(transcripts.browser_data([arm], photos)["pictures"])
    shown = transcripts._transcript(record, [], arm, photos)["pictures"]
    assert [held[key] for key, _ in shown] == wanted
    assert shown[2][1] == "The patient's photo (3 of 3)"
    with closing(sqlite3.connect(clinic.out / "run.sqlite")) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (3,)


def test_max_photos_limits_them_and_is_fixed_on_resume(clinic, store):
    rewrite(store, urgency="", criteria="")
    assert clinic.run(max_photos=2)
    for role in ("doctor", "judge"):
        assert max(len(photos_of(body)) for body in clinic.sent(role)) == 2
    assert max(map(len, photos_shown(read_run(clinic.out), load_experiment(), ()).values())) == 2
    with pytest.raises(InputError, match="max_photos"):
        clinic.run()


def test_a_run_that_began_without_rich_columns_resumes_without_them(clinic, caplog):
    rewrite(clinic.store, **RICH | {"weights": "1"})
    real = plan.open_store
    with pytest.MonkeyPatch.context() as patch:  # as version 0.1.0 read a store
        patch.setattr(plan, "open_store", lambda *a, **k: real(*a, **k | {"rich_columns": False}))
        assert clinic.run()
    paid = len(clinic.server.requests)
    caplog.clear()
    assert clinic.run(repeats=2)
    assert len(clinic.server.requests) == 2 * paid
    assert max(len(photos_of(body)) for body in clinic.sent("doctor")) == 1
    assert "the run began without it" in caplog.text
    assert len(photos_shown(read_run(clinic.out), load_experiment(), ())) == 4


def test_a_treatment_takes_every_photo_and_the_first_keeps_its_seed(store):
    first, second, *_ = open_cases(store).cases
    blank = treated(first, "blank", 0).photos
    assert [photo.load().getpixel((0, 0)) for photo in blank] == [(128, 128, 128)] * 3
    assert len({photo.seed for photo in blank}) == 3
    assert blank[0] == treated(replace(first, more_photos=()), "blank", 0).photo
    assert treated(first, "swapped", 0, second).photos == second.photos
    assert treated(second, "swapped", 0, first).photos == first.photos


def test_the_cnn_learns_from_each_photo_and_answers_with_their_mean(store, monkeypatch):
    data = labelled(open_cases(store).cases[:2], "store")
    assert (len(data.photos), data.truths) == (4, ["psoriasis"] * 3 + ["eczema"])
    rows = np.array([[0.6, 0.4], [0.1, 0.9], [0.2, 0.8], [1, 0]])
    monkeypatch.setattr(predict, "probabilities", lambda *_: rows)
    assert predict.mean_probabilities(None, data.groups) == pytest.approx(
        np.array([[0.3, 0.7], [1, 0]])
    )


def test_a_rater_gets_every_photo_in_order(store, tmp_path):
    photos = open_cases(store).cases[0].photos
    drawn = DrawnResponse(Origin(item="1", system="s"), BlindedItem(), photos)
    design = Design(title="t", rubric=None, seed=0)
    create_study(tmp_path / "study", design, [[drawn]], raters_from(["a"]))
    study = Study(tmp_path / "study")
    [work] = study.work("a")
    wanted = [base64.b64decode(url.split(",")[1]) for url in urls(photos)]
    assert (work.photo_count, study.photos("a", work.code)) == (3, wanted)
    assert _booklet(study, "a", [work]).count('<use href="#photo-') == 3
    with closing(sqlite3.connect(tmp_path / "study" / "study.sqlite")) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (2,)
