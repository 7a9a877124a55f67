"""What each release stored opens whole. The folders here are never changed."""

import json
import shutil
from pathlib import Path

import pytest

import mmbench
from mmbench.study.store import Study
from tests.released.write import contents, settings_of

RELEASES = sorted(Path(__file__).parent.glob("v*"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def stored(request, tmp_path):
    return Path(shutil.copytree(request.param, tmp_path / "moved"))


def within(then, now):
    """Later releases may add fields, and lose none."""
    if isinstance(then, dict):
        return {key: within(value, now[key]) for key, value in then.items()}
    if isinstance(then, list):
        return [within(*pair) for pair in zip(then, now, strict=True)]
    return now


def test_every_transcript_rating_reply_and_case_is_there(stored):
    then = json.loads((stored / "contents.json").read_text())
    assert len(then["run"]["talks"]) == 8
    assert within(then, contents(stored)) == then


def test_the_runs_give_their_scores(stored):
    scores = mmbench.write_report(stored / "run").frame().set_index(["arm", "measure", "score"])
    assert scores.value["doctor/image-basic", "told", "accuracy"] == 3 / 4
    assert scores.value["doctor/rationale-cues", "told", "accuracy"] == pytest.approx(2 / 3)
    assert scores.not_measured["doctor/rationale-cues", "told", "accuracy"] == 1
    assert scores.value["doctor/rationale-cues", "mini_cex", "4.1"] == 2
    [arm] = mmbench.write_report(stored / "hospital")["arms"]
    assert arm["filed"]["f1"] == 0.4


@pytest.mark.real_model
def test_the_run_resumes_and_pays_only_for_what_had_failed(stored, clinic):
    assert mmbench.run(**settings_of(stored, clinic.server.url)).ok
    assert clinic.server.requests
    assert not [each for each in clinic.server.requests if "elbow" in json.dumps(each.body)]
    talks = mmbench.read_run(stored / "run")
    assert set(talks.ending) == {"completed"}


def test_the_checkpoint_gives_the_cues_that_it_gave(stored):
    talks = mmbench.read_run(stored / "run").query("variant == 'rationale-cues'")
    now = mmbench.predict_cues(stored / "checkpoint", cases=stored / "cases").frame()
    assert len(talks) == 4
    for case_id, cues in zip(talks.case_id, talks.cues, strict=True):
        ours = now[now.id == case_id]
        assert list(ours.diagnosis) == [cue["diagnosis"] for cue in cues]
        assert list(ours.probability) == pytest.approx([c["probability"] for c in cues], abs=0.01)


def test_the_study_keeps_its_ratings_and_photos(stored):
    means = mmbench.analyze_study(stored / "study").frame().set_index("criterion")
    assert (means.n["4.1"], means["mean"]["4.1"], means["mean"]["1.2"]) == (6, 2, 0)
    study = Study(stored / "study")
    assert all(study.photos("simulated-1", work.code) for work in study.work("simulated-1"))
