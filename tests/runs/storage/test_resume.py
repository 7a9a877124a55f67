import asyncio
import shutil
import sqlite3
from contextlib import closing, nullcontext

import pytest
from PIL import Image

import mmbench
from mmbench.agents import prompt_templates
from mmbench.benchmarks.three_md.benchmark import ThreeMDBench
from mmbench.consultation import rubric
from mmbench.errors import InputError, StoppedError
from mmbench.models.backends import load_model
from mmbench.models.settings import ModelSettings
from mmbench.report.text.command_output import summary_text
from tests import mock_run as play
from tests.mock_server import MockServer, Response, error


def test_a_finished_run_loads_no_model_and_makes_no_call(clinic, monkeypatch):
    clinic.run()
    clinic.server.requests.clear()
    monkeypatch.delattr("mmbench.runs.engine.model_pool.load_model")
    assert clinic.run()
    assert play.invoke(*clinic.flags()).returncode == 0
    assert not clinic.server.requests


def test_a_finished_run_loads_no_embedder(clinic, monkeypatch):
    clinic.players["embed"] = lambda body: Response(
        json={"data": [{"embedding": [1, len(text)]} for text in body["input"]]}
    )
    assert clinic.run(embedder=clinic.spec("embed"), limit=1) and clinic.sent("embed")
    monkeypatch.delattr("mmbench.runs.engine.model_pool.load_embedder")
    assert clinic.run(embedder=clinic.spec("embed"), limit=1)


def test_seeds_depend_on_the_run_seed_and_not_on_scheduling(clinic):
    def seeds(name, **settings):
        clinic.server.requests.clear()
        clinic.run(out=clinic.folder / name, repeats=2, **settings)
        return sorted(request.body["seed"] for request in clinic.server.requests)

    one_by_one = seeds("a", concurrency=1)
    assert seeds("b", concurrency=8) == one_by_one
    assert len(set(one_by_one)) == 56
    assert not set(seeds("c", seed=1)) & set(one_by_one)


def edit_complaint(clinic):
    table = clinic.store / "cases.csv"
    table.write_text(table.read_text().replace("nine days", "two years"))


def edit_photo(clinic):
    Image.new("RGB", (9, 9)).save(clinic.store / "snap-caries-3.jpg")


def edit_prompt(clinic):
    (clinic.folder / "prompts").mkdir()
    (clinic.folder / "prompts" / "doctor_dialogue.jinja").write_text("Be brief.")
    return {"prompts": clinic.folder / "prompts"}


def edit_persona(clinic):
    traits = "".join(
        f'{t} = "x"\n' for t in ["symptoms", "questions", "style", "treatment", "emotion"]
    )
    (clinic.folder / "sanguine.toml").write_text(f"[traits]\n{traits}")
    return {"personas": clinic.folder / "sanguine.toml"}


def warmer_doctor(clinic):
    models = {"doctor": {"model": clinic.spec("doctor"), "temperature": 1.0}}
    return {"doctors": ["doctor"], "models": models}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda clinic: {"seed": 5}, "seed: was 0, now 5"),
        (lambda clinic: {"max_utterances": 6}, "max_utterances: was 28, now 6"),
        (lambda clinic: {"patient": clinic.spec("other")}, "patient model: was openai:patient"),
        (lambda clinic: {"assessor": f"judge={clinic.spec('other')}"}, "assessor 'judge' model"),
        (warmer_doctor, "arm 'doctor' doctor temperature: was 0.6, now 1.0"),
        (edit_complaint, "case id-007 additional_complaints"),
        (edit_photo, "case id-010 photo_sha256"),
        (
            edit_prompt,
            "Cannot resume .*: doctor_dialogue.jinja has changed since the run began. Restore it",
        ),
        (edit_persona, "persona sanguine"),
    ],
)
def test_a_change_is_refused_by_name_and_leaves_the_run_as_it_was(clinic, change, named):
    clinic.run()
    before = (clinic.out / "run.sqlite").read_bytes()
    with pytest.raises(InputError, match=named):
        clinic.run(repeats=2, **change(clinic) or {})
    assert (clinic.out / "run.sqlite").read_bytes() == before


def test_local_weights_may_move_but_not_change(clinic, monkeypatch):
    served = ModelSettings(model=clinic.spec("doctor"))
    monkeypatch.setattr(
        "mmbench.runs.engine.model_pool.load_model",
        lambda settings, identity: load_model(served if settings.weights else settings, identity),
    )
    (folder := clinic.folder / "weights").mkdir()
    (folder / "model.safetensors").write_bytes(b"before")
    assert clinic.run(doctors=[f"local=hf:{folder}"], limit=1)
    moved = folder.rename(clinic.folder / "moved")
    assert clinic.run(doctors=[f"local=hf:{moved}"], limit=2)
    (moved / "model.safetensors").write_bytes(b"after")
    with pytest.raises(InputError, match="arm 'local' doctor revision"):
        clinic.run(doctors=[f"local=hf:{moved}"])


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda clinic: {"patient": clinic.spec("other")}, "patient (model: openai:patient"),
        (lambda clinic: {"assessor": clinic.spec("second")}, "assessor (model: openai:judge"),
        (edit_prompt, "prompts (doctor_dialogue"),
        (edit_complaint, "cases: 4 and 4, 0 alike"),
        (edit_persona, "personas (sanguine"),
    ],
)
def test_such_a_change_in_another_run_is_named_in_the_summary(clinic, change, named):
    clinic.players |= {"other": play.patient, "second": play.judge}
    clinic.run()
    clinic.run(out=clinic.folder / "changed", **change(clinic) or {})
    shown = " ".join(
        summary_text(mmbench.write_report([clinic.out, clinic.folder / "changed"])).split()
    )
    assert shown.count("differ in their") == 1
    assert f"NOT COMPARABLE: the arms differ in their {named}" in shown


@pytest.mark.parametrize("other", ["acne,0.9", "warts,0.5"])
def test_other_cues_are_refused(clinic, other):
    cues = clinic.folder / "cues.csv"
    cues.write_text(
        "id,cues,probabilities\n" + "".join(f"{case[0]},warts,0.9\n" for case in play.CASES)
    )
    clinic.run(variants=["rationale-cues"], cues=cues)
    cues.write_text(cues.read_text().replace("id-009,warts,0.9", f"id-009,{other}"))
    with pytest.raises(InputError, match="cues of case id-009"):
        clinic.run(variants=["rationale-cues"], cues=cues)


def test_a_pilot_grows_into_the_full_run_without_paying_twice(clinic):
    clinic.run(limit=2)
    pilot = clinic.rows()
    assert clinic.run(variants=["dialogue-image", "dialogue"], temperament="all", repeats=2)
    assert len(clinic.rows()) == 4 * 2 * 4 * 2
    assert all(row in clinic.rows() for row in pilot)
    assert len(clinic.server.requests) == 64 * 7
    assert (clinic.arm()["cases"], clinic.arm()["consultations"]) == (4, 32)


def test_the_server_and_the_store_may_move(clinic):
    clinic.run(limit=2)
    moved = shutil.move(clinic.store, clinic.folder / "elsewhere")
    with MockServer(clinic.handle) as second:
        assert clinic.run(doctors=[f"openai:doctor@{second.url}"], cases=moved)
    assert len(second.requests) == 6


def test_a_refused_setting_can_be_mended_in_the_same_folder(clinic):
    refusal = error(400, "Unsupported value: 'temperature'", param="temperature")
    clinic.players["doctor"] = lambda body: refusal if "temperature" in body else play.doctor(body)
    with pytest.raises(StoppedError, match="omit"):
        clinic.run()
    models = {"doctor": {"model": clinic.spec("doctor"), "omit": ["temperature"]}}
    assert clinic.run(doctors=["doctor"], models=models)
    differences = mmbench.write_report(clinic.out)["runs"][0]["differences"]
    assert "The doctor openai:doctor has temperature unset (paper: 0.6)." in differences


def test_a_mistyped_model_leaves_no_arm_or_assessor_behind(clinic):
    clinic.players["typo"] = lambda body: error(404, "The model does not exist")
    for mistake in ({"doctors": [clinic.spec("typo")]}, {"assessor": clinic.spec("typo")}):
        with pytest.raises(StoppedError):
            clinic.run(**mistake)
    assert clinic.run()
    report = mmbench.write_report(clinic.out)
    assert [arm["name"] for arm in report["arms"]] == ["doctor"]
    assert (report["runs"][0]["assessor"], report["arms"][0]["not_measured"]) == ("judge", 0)


def test_assessors_live_side_by_side_and_repeat_no_dialogue(clinic):
    clinic.run(assessor="none")
    assert (clinic.arm()["told"], clinic.arm()["headline"]) == (None, "filed")
    clinic.server.requests.clear()
    clinic.players["harsh"] = lambda body: play.judge(body).replace('"4.1": 2', '"4.1": 0')
    for name in ("judge", "harsh", "judge"):
        assert mmbench.assess(clinic.out, embedder="none", assessor=clinic.spec(name)).ok
    assert len(clinic.server.requests) == len(clinic.sent("judge") + clinic.sent("harsh")) == 16
    assert clinic.arm()["mini_cex"]["4.1"] == 2
    assert clinic.arm(assessor="harsh")["mini_cex"]["4.1"] == 0
    with pytest.raises(InputError, match="did you mean 'harsh'"):
        clinic.arm(assessor="hersh")


def test_assess_needs_the_same_photos_wherever_they_are(clinic):
    clinic.run(assessor="none")
    shutil.copytree(clinic.store, clinic.folder / "copy")
    edit_photo(clinic)
    with pytest.raises(InputError, match="id-010 photo_sha256"):
        mmbench.assess(clinic.out, embedder="none", assessor=clinic.spec("judge"))
    shutil.rmtree(clinic.store)
    with pytest.raises(InputError, match="--cases"):
        mmbench.assess(clinic.out, embedder="none", assessor=clinic.spec("judge"))
    assert mmbench.assess(
        clinic.out, embedder="none", assessor=clinic.spec("judge"), cases=clinic.folder / "copy"
    ).ok


def test_no_key_url_or_photo_is_stored(clinic, monkeypatch):
    monkeypatch.setenv("CLINIC_KEY", "sk-SECRET")
    secrets = {"api_key_env": "CLINIC_KEY", "headers": {"x": "SECRET"}, "query": {"k": "SECRET"}}
    clinic.run(doctors=["d"], models={"d": {"model": clinic.spec("doctor"), **secrets}})
    mmbench.write_report(clinic.out)
    for path in clinic.out.rglob("*.*"):
        assert not any(word in path.read_bytes() for word in [b"SECRET", b"127.0.0.1", b"/jpeg"])


def test_the_run_keeps_a_rollback_journal_and_a_version(clinic):
    clinic.run(limit=1)
    with closing(sqlite3.connect(clinic.out / "run.sqlite")) as db:
        assert db.execute("PRAGMA journal_mode").fetchone() == ("delete",)
        assert db.execute("PRAGMA user_version").fetchone() == (2,)
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="newer mmbench"):
        clinic.run()


def test_a_run_works_inside_a_running_event_loop(clinic):
    async def notebook_cell():
        return clinic.run()

    assert asyncio.run(notebook_cell())


def test_a_store_that_lacks_a_played_case_is_refused(clinic):
    clinic.run()
    fewer = play.write_store(clinic.folder / "fewer", play.CASES[:3])
    with pytest.raises(InputError, match="case id-010 is no longer in the store"):
        clinic.run(cases=fewer)


def test_a_run_that_was_started_too_large_can_shrink(clinic):
    spent = error(429, "quota", code="insufficient_quota")
    clinic.players["doctor"] = lambda b: spent if len(clinic.sent("doctor")) > 3 else play.doctor(b)
    with pytest.raises(StoppedError):
        clinic.run(repeats=9, concurrency=1)
    clinic.players["doctor"] = play.doctor
    assert clinic.run(limit=2)
    assert clinic.arm()["endings"] == {"completed": 2}


def test_a_pilot_with_another_temperament_is_pointed_out(clinic):
    clinic.run(limit=2, temperament="sanguine")
    clinic.run()
    assert "not all played with as many temperaments" in clinic.warnings()
    assert "'case' and 'sanguine'" in str(
        mmbench.write_report(clinic.out)["runs"][0]["differences"]
    )


def test_a_prompt_that_a_later_release_adds_does_not_bar_a_resume(clinic):
    clinic.run(limit=1)
    with sqlite3.connect(clinic.out / "run.sqlite") as db:
        paths = "$.assessors.judge.prompts.assessor_report", "$.prompts.team_vote"
        db.execute("UPDATE setup SET body = json_remove(body, ?, ?)", paths)
    assert clinic.run()


def test_a_resumed_run_keeps_its_order_whichever_talks_had_begun(clinic):
    clinic.run()
    rows = clinic.rows()
    with sqlite3.connect(clinic.out / "run.sqlite") as db:
        db.execute("UPDATE consultations SET ending = NULL, body = NULL WHERE id = 2")
        for table in ("replies", "ratings"):
            db.execute(f"DELETE FROM {table} WHERE consultation = 2")
    clinic.run()
    assert clinic.rows() == rows


@pytest.mark.parametrize("name", ["team_vote.zh", "doctor_think", "assessor_report", "retry"])
def test_a_prompt_that_the_run_never_used_may_change(clinic, name):
    clinic.run(limit=2)
    (clinic.folder / "prompts").mkdir()
    (clinic.folder / "prompts" / f"{name}.jinja").write_text("Something else.")
    assert clinic.run(prompts=clinic.folder / "prompts")
    assert len(clinic.server.requests) == 4 * 7


@pytest.mark.parametrize(
    ("name", "advises_a_name"),
    [("doctor_conclude", False), ("patient_start", False), ("assessor_extract", True)],
)
def test_a_used_prompt_may_not_and_the_advice_works(clinic, name, advises_a_name):
    clinic.run(limit=2)
    (folder := clinic.folder / "prompts").mkdir()
    (folder / f"{name}.jinja").write_text("Something else.")
    with pytest.raises(InputError, match=f"{name}.jinja has changed") as refusal:
        clinic.run(prompts=folder)
    assert ("NAME=" in str(refusal.value)) == advises_a_name
    if advises_a_name:
        assert clinic.run(prompts=folder, assessor=f"second={clinic.spec('judge')}")


def test_a_run_keeps_its_own_copy_of_a_prompt_that_a_release_edits(clinic, monkeypatch):
    clinic.run(limit=2)
    edited = shutil.copytree(prompt_templates.BUILT_IN, clinic.folder / "release")
    for name in ("doctor_dialogue", "assessor_rate"):
        (edited / f"{name}.jinja").write_text("EDITED")
    monkeypatch.setattr(prompt_templates, "BUILT_IN", edited)
    assert clinic.run()
    assert len(clinic.server.requests) == 4 * 7
    assert "EDITED" not in str([each.body for each in clinic.server.requests])


@pytest.mark.parametrize(("name", "refused"), [("mini-cex", True), ("report-grades", False)])
def test_a_changed_rubric_is_refused_if_ratings_rest_on_it(clinic, monkeypatch, name, refused):
    clinic.run(limit=2)
    usual = rubric.built_in_rubric

    def edited(wanted):
        found = usual(wanted)
        return found.model_copy(update={"criteria": found.criteria[wanted == name :]})

    monkeypatch.setattr(rubric, "built_in_rubric", edited)
    monkeypatch.setattr(ThreeMDBench, "rubrics", [rubric.built_in_rubric("mini-cex")])
    for again in (clinic.run, lambda: mmbench.assess(clinic.out, assessor=clinic.spec("judge"))):
        with (
            pytest.raises(InputError, match="rubric mini-cex has changed")
            if refused
            else nullcontext()
        ):
            again()


def test_no_embedder_is_remembered(clinic, monkeypatch):
    monkeypatch.delattr("mmbench.runs.fact_check.identify")
    clinic.run(limit=2)
    assert clinic.run(embedder=None)
    assert mmbench.assess(clinic.out, assessor=f"second={clinic.spec('judge')}").ok
