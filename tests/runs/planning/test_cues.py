import re
import shutil

import pytest
from PIL import Image, ImageOps

import mmbench
from mmbench.errors import InputError
from mmbench.report.text.command_output import summary_text
from tests import mock_run as play
from tests.mock_run import text_of


@pytest.fixture
def run_cued(clinic, painted, checkpoint):
    def follower(body):
        first = re.search(r"1\. (\w+)", text_of(body))[1]
        return f'{{"diagnoses": ["{first}"]}} Rest.'

    clinic.players["doctor"] = follower
    usual = {
        "cases": painted,
        "variants": ["rationale-cues"],
        "cues": checkpoint,
        "assessor": "none",
    }
    return lambda **settings: clinic.run(**usual | settings)


def test_a_checkpoint_predicts_each_photo_once_over_all_arms_and_jobs(
    clinic, run_cued, monkeypatch
):
    from mmbench.cnn import predict

    sizes, real = [], predict.probabilities
    monkeypatch.setattr(predict, "probabilities", lambda c, p: sizes.append(len(p)) or real(c, p))
    doctors = [f"{name}={clinic.spec('doctor')}" for name in "ab"]
    for limit in (3, 8, 8):
        assert run_cued(doctors=doctors, limit=limit, repeats=2)
    assert sizes == [3, 5]
    assert clinic.arm()["filed"]["accuracy"] == clinic.arm()["cues_alone"]["accuracy"] == 1
    assert summary_text(mmbench.write_report(clinic.out)).count("CNN alone") == 1


def test_probabilities_are_shown_only_when_asked_for(clinic, run_cued):
    run_cued(limit=1)
    assert "%" not in text_of(clinic.sent("doctor")[-1])
    run_cued(limit=1, cue_probabilities=True)
    share = clinic.rows()[-1]["cues"][0]["probability"]
    assert f"({100 * share:.0f}%)" in text_of(clinic.sent("doctor")[-1])


def test_a_cues_file_gives_what_its_checkpoint_does(clinic, run_cued, painted, checkpoint):
    mmbench.predict_cues(checkpoint, cases=painted, out=clinic.folder / "cues.csv")
    run_cued(cues=clinic.folder / "cues.csv", out=clinic.folder / "from-file")
    run_cued()
    assert clinic.rows(clinic.folder / "from-file") == clinic.rows()


def test_shuffled_cues_are_another_cases_whatever_the_limit(clinic, run_cued):
    arm = {"doctor": clinic.spec("doctor"), "variant": "rationale-cues"}
    arms = {"arms": [arm, arm | {"shuffle_cues": True}], "doctors": None, "variants": None}
    run_cued(**arms, limit=2)
    run_cued(**arms)
    run_cued(**arms, out=clinic.folder / "at-once")

    def cues(name, out=None):
        rows = sorted(clinic.rows(out), key=lambda row: row["case_id"])
        return [str(row["cues"]) for row in rows if row["arm"] == f"doctor/rationale-cues{name}"]

    own, shuffled = cues(""), cues("+shuffled")
    assert sorted(own) == sorted(shuffled) and not any(map(str.__eq__, own, shuffled))
    assert shuffled == cues("+shuffled", clinic.folder / "at-once")
    assert clinic.arm(1)["filed"]["accuracy"] < 0.6


@pytest.mark.parametrize("through_file", [False, True])
def test_a_near_copy_of_a_training_photo_is_refused(
    clinic, run_cued, painted, checkpoint, through_file
):
    store = shutil.copytree(painted, clinic.folder / "leaky")
    ImageOps.mirror(Image.open(store / "c01.png")).resize((150, 125)).save(store / "c41.png")
    cues = clinic.folder / "cues.jsonl" if through_file else checkpoint
    mmbench.predict_cues(checkpoint, cases=store, out=clinic.folder / "cues.jsonl")
    with pytest.raises(InputError, match="photo of case c41, or a near-copy"):
        run_cued(cases=store, cues=cues)
    assert not clinic.server.requests
    assert run_cued(cases=store, cues=cues, allow_overlap=True)
    assert "learned from photos of this run" in clinic.warnings()


def test_a_cues_file_for_other_photos_with_the_same_ids_is_refused(
    clinic, run_cued, painted, checkpoint
):
    mmbench.predict_cues(checkpoint, cases=painted, out=clinic.folder / "cues.csv")
    store = shutil.copytree(painted, clinic.folder / "other")
    shutil.copy(store / "c48.png", store / "c41.png")
    with pytest.raises(InputError, match="c41 has another photo"):
        run_cued(cases=store, cues=clinic.folder / "cues.csv")


def test_diagnoses_that_the_checkpoint_lacks_bring_a_warning(clinic, run_cued):
    run_cued(cases=clinic.store)
    assert "lacks shingles." in clinic.warnings()


def test_another_checkpoint_is_refused_on_resume(clinic, run_cued, painted):
    run_cued(limit=1)
    mmbench.train_cnn(painted / "tiny.toml", cases=painted, out=clinic.folder / "b", epochs=1)
    with pytest.raises(InputError, match="cues source"):
        run_cued(cues=clinic.folder / "b")


def test_the_use_of_cues_against_arithmetic(clinic):
    # The doctor says eczema (right), psoriasis (wrong), shingles (right) and caries (right).
    cues = ["eczema; acne", "psoriasis; eczema", "acne; hives", "acne; caries"]
    rows = [f"{case[0]},{each}\n" for case, each in zip(play.CASES, cues, strict=True)]
    (clinic.folder / "cues.csv").write_text("id,cues\n" + "".join(rows))
    clinic.run(variants=["rationale-cues"], cues=clinic.folder / "cues.csv")
    arm = clinic.arm()
    right, wrong = arm["a_cue_right"], arm["all_cues_wrong"]
    assert (right["cases"], right["follows_right"], right["follows_wrong"]) == (3, 2 / 3, 1 / 3)
    assert (wrong["cases"], wrong["recovers"], wrong["follows_wrong"]) == (1, 1, 0)
    assert arm["cues_alone"]["accuracy"] == 0.25
