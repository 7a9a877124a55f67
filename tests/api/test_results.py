"""Results in Python: their frames, their text, and doctors given as classes."""

import asyncio
import json
import pickle
import subprocess
import sys

import pytest

import mmbench
from tests import mock_run as play


class AlwaysEczema:
    async def reply(self, intake, turns):
        return "It is eczema. Rest."

    async def conclude(self, intake, turns):
        return mmbench.Conclusion(("eczema",))


def run(clinic, **settings):
    roles = {"patient": clinic.spec("patient"), "assessor": clinic.spec("judge")}
    doctors = [clinic.spec("doctor"), AlwaysEczema]
    given = {"cases": clinic.store, "doctors": doctors, "embedder": "none"} | roles | settings
    return mmbench.run(out=clinic.out, **given)


def test_a_run_inside_an_event_loop_gives_its_scores_as_a_frame(clinic):
    async def cell():
        return run(clinic)

    result = asyncio.run(cell())
    scores = result.frame().set_index(["arm", "measure", "score"])
    assert result.ok
    assert scores.index.is_unique
    assert scores.value["doctor", "told", "accuracy"] == 0.75
    assert scores.value["AlwaysEczema", "filed", "accuracy"] == 0.5
    assert scores.value["AlwaysEczema", "filed", "f1_weighted"] == pytest.approx(1 / 3)
    assert scores.value["doctor", "mini_cex", "4.1"] == 2
    row = scores.loc["doctor", "told", "accuracy"]
    assert [row.low, row.high] == list(result["arms"][0]["told"]["intervals"]["accuracy"])
    assert (row.cases, row.not_measured) == (4, 0)

    groups = result.frame("by_temperament").query("arm == 'doctor' and measure == 'told'")
    right = groups.query("score == 'accuracy'").set_index("group").value.to_dict()
    assert right == {"choleric": 0, "melancholic": 1, "phlegmatic": 1, "sanguine": 1}
    costs = result.frame("costs").set_index(["arm", "role"])
    assert costs.calls["doctor", "doctor"] == len(clinic.sent("doctor"))
    assert costs.cost.isna().all()
    with pytest.raises(mmbench.InputError, match="did you mean 'by_temperament'"):
        result.frame("temperament")


def test_a_result_is_what_its_command_prints(clinic, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    run(clinic)
    for result, command in [
        (mmbench.compare(clinic.out), "compare"),
        (mmbench.write_report(clinic.out), "report"),
    ]:
        assert json.loads(play.invoke(command, clinic.out, "--json").stdout) == json.loads(
            json.dumps(result)
        )
        assert play.invoke(command, clinic.out).stdout == f"{result}\n"
        assert pickle.loads(pickle.dumps(result)).frame().equals(result.frame())


def test_a_comparison_names_both_sides(clinic):
    run(clinic)
    tests = mmbench.compare(clinic.out, baseline="doctor").frame().set_index(["measure", "score"])
    scores = mmbench.write_report(clinic.out).frame().set_index(["measure", "score"])
    assert set(tests.index) <= set(scores.index)
    row = tests.loc["told", "f1_weighted"]
    assert (row["first"], row["second"], row.cases) == ("AlwaysEczema", "doctor", 4)
    assert (row.first_value, row.second_value) == (0, pytest.approx(5 / 6))
    assert row.difference == pytest.approx(-5 / 6)
    assert not row.significant


def test_what_was_not_measured_is_nan_and_the_run_is_not_ok(clinic):
    clinic.players["judge"] = lambda body: "I would rather not say."
    result = run(clinic, doctors=AlwaysEczema)
    told = result.frame().query("measure == 'told'")
    assert not result.ok
    assert told.value.isna().all()
    assert set(told.not_measured) == {4}


def test_consultations_calls_and_cases_are_frames(clinic):
    run(clinic, doctors=clinic.spec("doctor"))
    talks = mmbench.read_run(clinic.out).set_index("case_id")
    assert talks.told["id-008"] == ["psoriasis"]
    assert talks.turns["id-008"][1]["text"] == play.QUESTION
    assert len(mmbench.read_run(clinic.out, calls=True)) == len(clinic.server.requests)
    assert list(mmbench.read_cases(clinic.store).id) == [case[0] for case in play.CASES]
    counts = mmbench.check_cases(clinic.store).frame().set_index("diagnosis").cases.to_dict()
    assert counts == {"eczema": 2, "shingles": 1, "caries": 1}


def test_a_dry_run_and_scored_predictions_are_frames(clinic):
    roles = {"doctors": "openai:x", "patient": "scripted", "assessor": "none"}
    left = mmbench.dry_run(out=clinic.out, cases=clinic.store, variants="image-basic", **roles)
    assert left.frame()[["role", "left", "fewest_calls"]].values.tolist() == [["doctor", 4, 8]]
    table = clinic.folder / "predictions.csv"
    table.write_text("id,diagnosis,prediction\n1,acne,acne\n2,acne,eczema\n")
    assert mmbench.score(table).frame().set_index("score").value["accuracy"] == 0.5


def test_the_cnns_results_are_frames(painted, checkpoint):
    epochs = mmbench.train_cnn(painted / "tiny.toml", cases=painted, out=checkpoint).frame()
    assert epochs.validation_f1_macro.max() == 1
    result = mmbench.evaluate_cnn(checkpoint, cases=painted)
    assert set(result.frame().value) == set(result.frame("by_diagnosis").recall) == {1}
    first = mmbench.predict_cues(checkpoint, cases=painted).frame().query("rank == 1")
    truths = mmbench.read_cases(painted, split="test").diagnoses.str[0]
    assert list(first.diagnosis) == list(truths)
    assert first.probability.between(1 / 3, 1).all()


def test_a_doctor_that_could_not_be_found_again_is_refused(clinic):
    class Hidden(AlwaysEczema):
        pass

    with pytest.raises(mmbench.InputError, match="define Hidden at the top"):
        run(clinic, doctors=Hidden)
    with pytest.raises(mmbench.InputError, match="give the class itself"):
        run(clinic, doctors=AlwaysEczema())


def test_a_script_tells_its_progress_and_notices_that_its_doctor_was_edited(clinic):
    def said_by(answer, limit):
        script = clinic.folder / "script.py"
        script.write_text(
            "import mmbench\n"
            "class Mine:\n"
            f"    async def reply(self, intake, turns): return {answer!r}\n"
            "    async def conclude(self, intake, turns): return ['acne']\n"
            f"print(mmbench.run(out={str(clinic.out)!r}, cases={str(clinic.store)!r}, doctors=Mine,"
            f" variants='image-basic', assessor='none', limit={limit})['warnings'])"
        )
        return subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)

    assert "1 of 1 consultations are left to play" in said_by("Acne.", 1).stderr
    assert "py:__main__:Mine" not in said_by("Acne.", 2).stdout
    assert "py:__main__:Mine" in said_by("Eczema.", 3).stdout


def test_a_class_may_be_named_and_a_keyword_that_would_be_passed_over_is_refused(clinic):
    assert set(run(clinic, doctors={"v2": AlwaysEczema}).frame().arm) == {"v2"}
    clinic.server.requests.clear()
    with pytest.raises(mmbench.InputError, match="has no setting 'limit'"):
        mmbench.assess(clinic.out, assessor=f"second={clinic.spec('judge')}", limit=2)
    assert not clinic.server.requests


def test_a_faulty_keyword_is_not_blamed_on_the_file(tmp_path):
    (file := tmp_path / "sound.toml").write_text("limit = 3")
    with pytest.raises(mmbench.InputError, match=r"the settings cannot be used:\s+repeats"):
        mmbench.run(file, out=tmp_path / "run", repeats=0)


def test_a_stores_own_category_stands_beside_ours(clinic):
    table = clinic.store / "cases.csv"
    table.write_text(table.read_text().replace(",note", ",category"))
    run(clinic, doctors=AlwaysEczema, assessor="none")
    result = mmbench.write_report(clinic.out, by="category")
    assert "dermatology" in set(result.frame("by_category").group)
    assert "metadata-caries" in set(result.frame("by_category_column").group)
