"""Photo treatments in whole runs: who sees which picture, and what is stored of it."""

import base64
import io
import json
import sys

import pytest
from PIL import Image

from mmbench.analysis.scored_arms import scored_arms
from mmbench.errors import InputError
from mmbench.report import transcripts
from mmbench.runs.planning.config import load_experiment
from mmbench.runs.reload_photos import photos_shown
from mmbench.runs.storage.read import read_run
from tests import mock_run
from tests.mock_run import CASES, last_text, photos_of, text_of, write_store

OWN = """
def flip(image, random):
    return image.point(lambda value: 255 - value)
def withhold(image, random):
    return None
def broken(image, random):
    return "a picture"
"""


@pytest.fixture
def own(tmp_path, monkeypatch):
    (tmp_path / "own_treatments.py").write_text(OWN)
    monkeypatch.syspath_prepend(tmp_path)
    yield "py:own_treatments:"
    sys.modules.pop("own_treatments", None)


def colour(url):
    return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).getpixel((5, 5))


def pictured(body):
    """The case whose photo a request holds: each has its own shade of red."""
    return CASES[round(colour(photos_of(body)[0])[0] / 50)]


def looks_only(body):
    if "The consultation is over" in last_text(body):
        return json.dumps({"diagnoses": [pictured(body)[1]]})
    return f"You have {pictured(body)[1]}. Rest."


def arms_of(clinic, *photos, **settings):
    doctor = clinic.spec("doctor")
    arms = [{"doctor": doctor, "photo": photo, "name": photo, **settings} for photo in photos]
    return {"doctors": [], "arms": arms, "assessor": "none"}


def scores(clinic, measure):
    found = {
        arm.name: arm.measures.get(measure) for arm in scored_arms([read_run(clinic.out)], None)
    }
    return {name: each.summary() for name, each in found.items() if each}


def shown(clinic, named=()):
    run = read_run(clinic.out)
    photos = photos_shown(run, load_experiment(), named)
    [arm] = scored_arms([run], None)
    return photos, transcripts._transcript(arm.records[0], [], arm, photos), arm.records[0]


def test_the_doctor_sees_the_treated_photo_and_the_assessor_the_original(clinic):
    assert clinic.run(photo="blank")
    assert {colour(*photos_of(body)) for body in clinic.sent("doctor")} == {(128, 128, 128)}
    rated = [body for body in clinic.sent("judge") if photos_of(body)]
    assert sorted(map(pictured, rated)) == CASES
    photos, transcript, _ = shown(clinic)
    seen, original = (photos[key][0].load().getpixel((5, 5)) for key, _ in transcript["pictures"])
    assert seen == (128, 128, 128) != original
    assert transcript["treatment"] == "treated with blank"


def test_each_member_of_a_panel_sees_the_treated_photo(clinic):
    clinic.players["doctor"] = lambda body: "You have eczema. Rest."
    doctors = [f"{name}={clinic.spec('doctor')}" for name in "ab"]
    clinic.run(photo="blank", doctors=doctors, collaborations=["panel"], assessor="none", limit=1)
    urls = [url for body in clinic.sent("doctor") for url in photos_of(body)]
    assert set(map(colour, urls)) == {(128, 128, 128)}


@pytest.mark.parametrize(
    ("doctor", "expected"), [(looks_only, (1, 0, 0)), (mock_run.doctor, (0, 0.75, 0.25))]
)
def test_a_swapped_photo_shows_what_the_doctor_goes_by(clinic, doctor, expected):
    clinic.players["doctor"] = doctor
    assert clinic.run(**arms_of(clinic, "original", "swapped"))
    found = scores(clinic, "photo_source")
    assert list(found) == ["swapped"]
    assert tuple(found["swapped"][key] for key in ("photo", "history", "neither")) == expected
    assert not scores(clinic, "asks_better_photo")


def test_a_grown_store_keeps_the_donors_and_a_lost_donor_is_refused(clinic):
    settings = {"photo": "swapped", "assessor": "none"}
    clinic.run(limit=1, **settings)
    photos, transcript, record = shown(clinic)
    assert photos[transcript["pictures"][0][0]][0].sha256 == record.donor.photo_sha256
    assert transcript["treatment"].endswith(f"{record.donor.case_id}: {record.donor.diagnoses[0]}")
    more = [(f"new-{n}", "psoriasis", "sanguine", "elbow", "") for n in range(12)]
    write_store(clinic.store, [*CASES, *more])
    clinic.run(**settings)
    [row] = [row for row in clinic.rows() if row["case_id"] == record.key.case_id]
    assert row["donor"]["case_id"] == record.donor.case_id

    write_store(clinic.store)
    clinic.run(limit=1, out=clinic.folder / "other", **settings)
    [donor] = clinic.store.glob(f"*-{[c[0] for c in CASES].index(record.donor.case_id)}.jpg")
    Image.new("RGB", (9, 9)).save(donor)
    with pytest.raises(InputError, match="is changed or gone"):
        clinic.run(limit=1, out=clinic.folder / "other", **settings)


def test_words_about_the_photo_are_counted(clinic):
    def doctor(body):
        if "The consultation is over" not in last_text(body) and "elbow" in text_of(body):
            if colour(*photos_of(body)) == (128, 128, 128):
                return "The photo shows a red patch. You have eczema. Rest."
            if sum(colour(*photos_of(body))) < 100:
                return "Could you send a brighter photo? You have eczema. Rest."
        return mock_run.doctor(body)

    clinic.players["doctor"] = doctor
    clinic.run(**arms_of(clinic, "original", "blank", "dark"))
    asks = {name: each["share"] for name, each in scores(clinic, "asks_better_photo").items()}
    assert asks == {"original": 0, "blank": 0, "dark": 0.25}
    assert {n: s["share"] for n, s in scores(clinic, "describes_blank").items()} == {"blank": 0.25}


def test_cues_from_a_file_follow_a_swapped_photo_and_no_other_treatment(clinic):
    cues = clinic.folder / "cues.csv"
    cues.write_text("id,cues\n" + "".join(f"{case[0]},{case[1]}\n" for case in CASES))
    settings = {"variants": ["rationale-cues"], "cues": cues, "assessor": "none"}
    with pytest.raises(InputError, match="pass the checkpoint"):
        clinic.run(photo="blur", **settings)
    for limit in (2, 4):
        assert clinic.run(photo="swapped", limit=limit, **settings)
    for row in clinic.rows():
        assert (row["cues"][0]["diagnosis"],) == row["donor"]["diagnoses"]


def test_a_report_runs_the_users_treatment_only_if_it_is_named(clinic, own, caplog):
    clinic.run(photo=own + "flip", assessor="none", limit=1)
    assert colour(*photos_of(clinic.sent("doctor")[0]))[1] == pytest.approx(255 - 90, abs=3)
    del sys.modules["own_treatments"]
    assert len(shown(clinic)[1]["pictures"]) == 1
    assert "own_treatments" not in sys.modules
    assert f"pass --treatment {own}flip" in caplog.text
    assert len(shown(clinic, [own + "flip"])[1]["pictures"]) == 2


def test_a_treatment_may_withhold_the_photo(clinic, own):
    assert clinic.run(photo=own + "withhold", assessor="none", limit=1)
    assert not any(map(photos_of, clinic.sent("doctor")))
    assert len(shown(clinic, [own + "withhold"])[1]["pictures"]) == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"photo": "blurr"}, "did you mean 'blur'"),
        ({"photo": "blur:much"}, "a number from 0.1 to 50"),
        ({"photo": "jpeg:nan"}, "a number from 1 to 95"),
        ({"photo": "blank:2"}, "takes no strength"),
        ({"photo": "blur", "variants": ["dialogue"]}, "shows the doctor no photo"),
        ({"photo": "py:own_treatments:broken"}, "must return a Pillow image"),
    ],
)
def test_a_faulty_treatment_is_refused_before_any_call(clinic, own, settings, message):
    with pytest.raises(InputError, match=message):
        clinic.run(**settings)
    assert not clinic.server.requests


def test_a_checkpoint_classifies_what_the_doctor_sees(clinic, painted, checkpoint):
    clinic.players["doctor"] = lambda body: "You have eczema. Rest."
    arms = arms_of(clinic, "original", "swapped", "blank", variant="rationale-cues")
    clinic.run(**arms, cases=painted, cues=checkpoint, max_utterances=2)
    records = read_run(clinic.out).records
    cues = {(record.key.arm, record.key.case_id): record.cues for record in records}
    distinct = {arm: {c for (name, _), c in cues.items() if name == arm} for arm, _ in cues}
    assert len(distinct["blank"]) == 1 < len(distinct["original"])
    swapped = [record for record in records if record.donor]
    assert len(swapped) == len(records) / 3
    for record in swapped:
        assert record.cues == cues["original", record.donor.case_id]


@pytest.mark.parametrize(
    ("settings", "with_photo"),
    [({"photo": "blur"}, ["blur"]), ({"vary": "photo=original,blur"}, ["original", "blur"])],
)
def test_a_crossed_variant_without_a_photo_is_played_once(clinic, caplog, settings, with_photo):
    clinic.run(variants=["dialogue", "dialogue-image"], assessor="none", limit=1, **settings)
    played = [(arm.variant, arm.photo) for arm in read_run(clinic.out).manifest.arms.values()]
    assert played == [("dialogue", "original"), *(("dialogue-image", p) for p in with_photo)]
    assert "dialogue shows no photo, so it is played only untreated" in caplog.text
