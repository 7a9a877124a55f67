"""Factors: crossing, resuming, and refusing mistakes."""

import json
import sqlite3
import subprocess
from collections import Counter
from contextlib import closing

import pytest

import mmbench
from mmbench.agents.prompt_templates import BUILT_IN
from mmbench.errors import InputError
from mmbench.runs.engine.jobs import Job
from mmbench.runs.planning.config import load_experiment
from mmbench.runs.planning.plan import make_plan
from mmbench.runs.run import _stages, prepare_run, run_experiment
from mmbench.runs.storage.read import earlier_manifest, read_run
from tests.mock_run import CASES, QUESTION, command, doctor, invoke, patient, text_of
from tests.ray_head import ray_head
from tests.runs.engine.test_interruptions import held_after
from tests.runs.test_matching import Reranker
from tests.runs.test_rerun import requests, supply_urls
from tests.scoring.audit.test_fact_checker import embeddings

CAPS = (2, 4, 6)
TWELVE = [
    f"{name}/prompts={prompts}/max_utterances={cap}"
    for name in "ab"
    for prompts in ("default", "socratic")
    for cap in CAPS
]


def socratic(clinic, line="Be SOCRATIC."):
    folder = clinic.folder / "socratic"
    folder.mkdir(exist_ok=True)
    (folder / "doctor_dialogue.jinja").write_text(
        f"{(BUILT_IN / 'doctor_dialogue.jinja').read_text()}\n{line}"
    )
    return folder


def twelve(clinic):
    """Its doctor asks until the cap, and says whether it got the socratic prompt."""

    def asks(body):
        said = doctor(body)
        return said if said.startswith("{") else f"{QUESTION} {'SOCRATIC' in text_of(body)}"

    clinic.players["doctor"] = asks
    return {
        "doctors": [f"{name}={clinic.spec('doctor')}" for name in "ab"],
        "vary": [f"prompts=default,{socratic(clinic)}", "max_utterances=2,4,6"],
        "assessor": "none",
    }


def in_order(rows):
    return sorted(rows, key=lambda row: (row["arm"], row["case_id"]))


def file_format(folder):
    with closing(sqlite3.connect(folder / "run.sqlite")) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


def test_each_of_twelve_arms_has_its_own_prompt_and_cap(clinic):
    assert clinic.run(**twelve(clinic))
    arms = earlier_manifest(clinic.out).arms
    assert list(arms) == TWELVE
    rows = clinic.rows()
    assert len(rows) == 12 * len(CASES)
    for row in rows:
        levels = arms[row["arm"]].levels
        assert len(row["turns"]) == int(levels["max_utterances"])
        assert row["turns"][1]["text"].endswith(str(levels["prompts"] == "socratic"))
    assert file_format(clinic.out) == 3


def test_twelve_arms_survive_a_kill_with_no_stored_call_repeated(clinic):
    settings = twelve(clinic)
    flags = ["run", "--out", clinic.out, "--cases", clinic.store, "--assessor", "none"]
    flags += ["--patient", clinic.spec("patient"), "--concurrency", 4]
    flags += [word for each in settings["doctors"] for word in ("--doctor", each)]
    flags += [word for each in settings["vary"] for word in ("--vary", each)]
    reached, release = held_after(clinic, 70)
    with subprocess.Popen(command(*flags), stderr=subprocess.DEVNULL) as process:
        reached.wait(60)
        process.kill()
    release.set()
    assert reached.is_set()
    with closing(sqlite3.connect(clinic.out / "run.sqlite")) as db:
        (stored,) = db.execute("SELECT count(*) FROM replies").fetchone()
    before = len(clinic.server.requests)
    assert clinic.run(**settings)
    resumed = len(clinic.server.requests) - before
    clinic.run(**settings, out=clinic.folder / "whole")
    whole = len(clinic.server.requests) - before - resumed
    assert stored > 60 and stored + resumed == whole
    assert clinic.rows() == clinic.rows(clinic.folder / "whole")


def test_shards_give_the_same_twelve_arms(clinic):
    settings = twelve(clinic)
    for shard in ("1/2", "2/2"):
        assert clinic.run(**settings, shard=shard)
    clinic.run(**settings, out=clinic.folder / "whole")
    assert list(read_run(clinic.out).manifest.arms) == TWELVE
    assert in_order(clinic.rows()) == in_order(clinic.rows(clinic.folder / "whole"))


@pytest.mark.slow
def test_ray_gives_the_same_twelve_arms(clinic):
    settings = twelve(clinic)
    with ray_head() as address:
        assert clinic.run(**settings, ray=address, workers=2)
    clinic.run(**settings, out=clinic.folder / "local")
    assert list(earlier_manifest(clinic.out).arms) == TWELVE
    assert clinic.rows() == clinic.rows(clinic.folder / "local")


def test_a_run_without_factors_is_stored_as_the_release_stored_it(clinic):
    clinic.run(limit=1)
    stored = json.loads(earlier_manifest(clinic.out).model_dump_json())
    assert "arm_personas" not in stored and file_format(clinic.out) == 2
    assert list(stored["arms"]["doctor"]) == [
        *("name", "variant", "doctor", "cues", "collaboration", "members", "open_ended"),
        "references",
    ]


def test_adding_factors_and_levels_plays_only_what_is_new(clinic, monkeypatch):
    def levels():
        return {name: arm.levels for name, arm in earlier_manifest(clinic.out).arms.items()}

    clinic.run(max_utterances=6)
    first = requests(clinic)
    clinic.run(vary="max_utterances=6,8")
    assert levels() == {
        "doctor": {"max_utterances": "6"},
        "doctor/max_utterances=8": {"max_utterances": "8"},
    }
    clinic.run(vary="max_utterances=6,8,10")
    clinic.run(max_utterances=6, vary=f"prompts=default,{socratic(clinic)}")
    assert levels()["doctor/prompts=socratic"] == {"prompts": "socratic", "max_utterances": "6"}
    assert levels()["doctor/max_utterances=8"] == {"prompts": "default", "max_utterances": "8"}
    assert len(later := requests(clinic)) == 3 * len(first)
    clinic.run(max_utterances=6)
    clinic.run(vary=["prompts=default", "max_utterances=8,10"])
    assert not clinic.server.requests and len(levels()) == 4
    assert " differ in their " not in clinic.warnings()

    supply_urls(clinic, monkeypatch, file := clinic.out / "experiment.toml")
    assert run_experiment(load_experiment(file), clinic.folder / "again")
    assert requests(clinic) == sorted(first + later)
    assert {n: a.levels for n, a in earlier_manifest(file.parents[1] / "again").arms.items()} == (
        levels()
    )


def test_vary_may_take_the_place_of_the_prompts_flag(clinic):
    clinic.run(prompts=socratic(clinic), limit=1)
    requests(clinic)
    clinic.run(vary=f"prompts={socratic(clinic)}", limit=1)
    assert not clinic.server.requests


def test_a_run_with_own_prompts_can_gain_the_default_as_its_control(clinic):
    clinic.run(prompts=socratic(clinic), limit=1)
    requests(clinic)
    assert clinic.run(vary=f"prompts=default,{socratic(clinic)}", limit=1)
    assert clinic.sent("doctor") and "SOCRATIC" not in str(clinic.sent("doctor"))
    [factor] = mmbench.write_report(clinic.out)["factors"]
    assert factor["levels"] == ["default", "socratic"]


def test_a_level_under_another_name_is_not_paid_for_again(clinic):
    clinic.run(vary="photo=original,blank", limit=1)
    requests(clinic)
    clinic.run(vary="photo=default,blank", limit=1)
    assert not clinic.server.requests


def test_an_effect_pairs_only_arms_that_differ_in_nothing_else(clinic):
    def right_if_asked_how_sure(body):
        if "probability" in json.dumps(body.get("response_format", "")):
            return json.dumps({"diagnoses": ["eczema"], "probability": 0.5})
        return '{"diagnoses": ["acne"]}' if "response_format" in body else doctor(body)

    clinic.players["doctor"] = right_if_asked_how_sure
    clinic.run(vary="photo=original,blank", assessor="none")
    clinic.run(vary="pressure=none,doubt", confidence=True, assessor="none")
    for factor in mmbench.write_report(clinic.out)["factors"]:
        assert [effect["test"]["difference"] for effect in factor["effects"]] == [0]


@pytest.mark.parametrize("key", ["prompts", "max_utterances", "patient"])
def test_a_level_that_was_played_cannot_change(clinic, key):
    def run(value):
        clinic.run(limit=1, factors={"f": {"one": {key: value}}})

    clinic.players["other"] = patient
    run({"prompts": socratic(clinic), "max_utterances": 6, "patient": clinic.spec("patient")}[key])
    edited = socratic(clinic, "Be BRIEF.")
    named = {"prompts": "doctor_dialogue.jinja has changed"}.get(key, key)
    with pytest.raises(InputError, match=f"arm 'doctor/f=one' {named}"):
        run({"prompts": edited, "max_utterances": 8, "patient": clinic.spec("other")}[key])


def test_each_patient_plays_its_arm_at_its_own_price(clinic, monkeypatch):
    clinic.players["other"] = lambda body: patient(body).replace("Nine", "Ten")
    models = {
        "cheap": {"model": clinic.spec("patient"), "prices": {"input": 1, "output": 1}},
        "dear": {"model": clinic.spec("other"), "prices": {"input": 50, "output": 50}},
    }
    settings = {"models": models, "patient": None, "vary": "patient=cheap,dear", "limit": 2}
    clinic.run(**settings)
    said = {(row["arm"], row["turns"][2]["text"]) for row in clinic.rows()}
    assert said == {("doctor/patient=cheap", "Nine days."), ("doctor/patient=dear", "Ten days.")}
    cheap, dear = mmbench.write_report(clinic.out)["arms"]
    for arm, price in ((cheap, 1), (dear, 50)):
        used = arm["tokens"]["patient"]
        tokens = sum(count for name, count in used.items() if name != "calls")
        assert arm["cost"]["by_role"]["patient"] == pytest.approx(tokens * price / 1e6)
    first = requests(clinic)
    supply_urls(clinic, monkeypatch, file := clinic.out / "experiment.toml")
    run_experiment(load_experiment(file), clinic.folder / "again")
    assert requests(clinic) == first


def test_a_dry_run_counts_each_arm_by_its_cap(clinic):
    words = [*clinic.flags(), "--vary", "max_utterances=4,8", "--dry-run", "--json"]
    rows = json.loads(invoke(*words).stdout)["roles"]
    assert [row["most_calls"] for row in rows if row["role"] == "patient"] == [4 * 1, 4 * 3]


def test_local_patients_take_turns(clinic, monkeypatch):
    monkeypatch.setattr(
        "mmbench.runs.planning.build_manifest.identify",
        lambda settings, pinned: {"model": settings.public_spec},
    )
    settings = {"cases": clinic.store, "doctors": clinic.spec("doctor"), "assessor": "none"}
    chosen = load_experiment(**settings, vary="patient=hf:x/one,hf:x/two,scripted")
    plan, manifest, _ = prepare_run(chosen, clinic.out)
    assert [manifest.for_arm(name).scripted for name in plan.arms] == [False, False, True]
    monkeypatch.setattr("mmbench.runs.run.to_play", lambda *_: [])
    monkeypatch.setattr("mmbench.runs.run.jobs_left", lambda *_: ([], []))
    stages = _stages(None, plan, manifest, [Job(n, key) for n, key in enumerate(plan.keys)])
    local = [
        [slot.model.name for slot in stage.slots.values() if slot.model.settings.weights]
        for stage in stages
        if stage.jobs
    ]
    assert local == [["one"], ["two"], [plan.patients["doctor/patient=scripted"].model.name]]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"vary": "presure=none,wrong"}, "did you mean 'pressure'"),
        ({"vary": "pressure=none,wrogn"}, "did you mean 'wrong'"),
        ({"vary": "photo=original,swaped"}, "did you mean 'swapped'"),
        ({"vary": "patient=scriptd"}, "did you mean 'scripted'"),
        ({"vary": "variant=dialog"}, "did you mean 'dialogue'"),
        ({"vary": "max_utterances=4,many"}, "max_utterances.many.*integer"),
        ({"vary": "photo"}, "as in photo=original,swapped"),
        ({"vary": "photo=blank,blank"}, "two levels called 'blank'"),
        ({"vary": "temperament=choleric"}, "--temperament A,B"),
        ({"vary": ["photo=blank", "photo=dark"]}, "two factors set 'photo'"),
        ({"factors": {"f": {"x": {"promts": "p"}}}}, "did you mean 'prompts'"),
        ({"factors": {"f": {"x": {"photo": "dark"}}}, "vary": "photo=blank"}, "both set 'photo'"),
        ({"factors": {"f": {}}}, "has no level"),
        ({"factors": {"f": {"x/y": {}}}}, "cannot name"),
        ({"variants": "dialogue", "vary": "variant=rationale"}, "keep one of the two"),
        ({"variants": "image-all", "vary": "max_utterances=4,6"}, "has no dialogue"),
        ({"temperament": "choleric,sanguin"}, "did you mean 'sanguine'"),
    ],
)
def test_a_mistake_is_refused_before_any_call(clinic, settings, message):
    with pytest.raises(InputError, match=message):
        clinic.run(**settings)
    assert not clinic.server.requests and not clinic.out.exists()


def test_an_assessors_prompt_cannot_vary(clinic):
    (socratic(clinic) / "assessor_extract.jinja").write_text("Name it: {{ utterances }}")
    with pytest.raises(InputError, match="one assessor rates all arms alike"):
        clinic.run(vary=f"prompts=default,{socratic(clinic)}")


def test_a_files_paths_start_from_its_folder_and_flags_add_factors(clinic):
    file = clinic.folder / "e.toml"
    for text in ('[factors.prompts]\nsocratic.prompts = "socratic"', 'vary = "prompts=socratic"'):
        file.write_text(text)
        factors = load_experiment(file, vary={"tell_cap": [False, True]}).factors
        assert factors["prompts"]["socratic"].prompts == clinic.folder / "socratic"
        assert {name: level.tell_cap for name, level in factors["tell_cap"].items()} == {
            "false": False,
            "true": True,
        }


@pytest.mark.parametrize("given", ["case,Choleric", ["case", "choleric"]])
def test_temperament_takes_a_list(clinic, given):
    settings = {"doctors": "openai:d", "patient": "openai:p", "assessor": "none"}
    plan = make_plan(load_experiment(**settings, cases=clinic.store, temperament=given))
    assert Counter(key.temperament for key in plan.keys) == Counter(
        choleric=4, sanguine=1, melancholic=1, phlegmatic=1
    )


def test_a_scripted_and_a_model_patient_each_get_their_own_fact_check(clinic, monkeypatch):
    monkeypatch.setattr("mmbench.runs.engine.model_pool.load_reranker", lambda *_: Reranker())
    monkeypatch.setattr("mmbench.models.hf.backend.pin", lambda _, source, *__: (source, ""))
    monkeypatch.setattr("mmbench.scoring.audit.fact_checker._best_threshold", lambda high, low: 0.5)
    clinic.players["embed"] = embeddings
    settings = {"embedder": clinic.spec("embed"), "reranker": "hf:lab/rank", "limit": 2}
    assert clinic.run(**settings, patient="scripted")
    assert clinic.run(**settings, patient=None, vary=f"patient=scripted,{clinic.spec('patient')}")
    requests(clinic)
    assert clinic.run(**settings, patient="scripted")  # must not replace the model's check
    assert not clinic.server.requests
    checked = {(row["arm"], bool(row["facts"].get("verdicts"))) for row in clinic.rows()}
    assert checked == {("doctor", False), ("doctor/patient=patient", True)}
    arms = mmbench.write_report(clinic.out)["arms"]
    assert {arm["name"]: arm["scripted_patient"] for arm in arms} == {
        "doctor": True,
        "doctor/patient=patient": False,
    }
