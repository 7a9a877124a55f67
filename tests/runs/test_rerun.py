"""The experiment file that a run keeps in its folder."""

import json
import shutil
import tomllib
from importlib.resources import files
from pathlib import Path

import pytest

from mmbench.agents.prompt_templates import BUILT_IN
from mmbench.errors import InputError
from mmbench.files import Settings
from mmbench.runs.assess import assess_run
from mmbench.runs.planning.config import Experiment, load_experiment
from mmbench.runs.planning.variables import variables_in
from mmbench.runs.rerun.portable import Portable
from mmbench.runs.run import run_experiment
from mmbench.runs.storage.read import earlier_manifest
from mmbench.settings_paths import FromFolder, rewritten
from tests.mock_run import CASES, invoke


class OwnDoctor:
    async def generate(self, request):
        return '{"diagnoses": ["acne"]}'


def supply_urls(clinic, monkeypatch, file):
    for name in variables_in(tomllib.loads(file.read_text())):
        if name.endswith("__URL"):
            monkeypatch.setenv(name, clinic.server.url)


def requests(clinic):
    sent = sorted(json.dumps(each.body, sort_keys=True) for each in clinic.server.requests)
    clinic.server.requests.clear()
    return sent


def test_a_moved_copy_repeats_every_command(clinic, monkeypatch, tmp_path):
    own = tmp_path / "own"
    own.mkdir()
    (own / "patient.jinja").write_text((BUILT_IN / "patient.jinja").read_text() + "\nBe OWN.")
    (own / ".env").write_text("private")
    clinic.run(prompts=own)
    clinic.run(prompts=own, doctors=[f"b={clinic.spec('doctor')}"], variants="image-basic")
    first = requests(clinic)
    assert any("Be OWN." in each for each in first)
    shutil.rmtree(own)
    copy = clinic.out.rename(tmp_path / "copy")
    file = copy / "experiment.toml"
    text = file.read_text()
    assert not list(copy.rglob(".env"))
    assert "differs" not in text
    supply_urls(clinic, monkeypatch, file)

    assert run_experiment(load_experiment(file), tmp_path / "new")
    assert requests(clinic) == first
    assert earlier_manifest(tmp_path / "new") == earlier_manifest(copy)
    assert run_experiment(load_experiment(file), copy)
    assert requests(clinic) == []
    assert tomllib.loads(file.read_text()) == tomllib.loads(text)


def test_a_run_made_by_flags_keeps_its_personas_and_cues(clinic, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("shy.toml").write_text((files("mmbench._personas") / "sanguine.toml").read_text())
    Path("cues.csv").write_text("id,cues\n" + "".join(f"{c[0]},acne\n" for c in CASES))
    more = ("--personas", "shy.toml", "--temperament", "shy", "--cues", "cues.csv", "--limit", 1)
    clinic.players["doctor"] = lambda body: json.dumps({"diagnoses": ["acne"], "disputes": []})
    panel = ("--doctor", f"b={clinic.spec('doctor')}", "--collaboration", "panel-no-disputes")
    done = invoke(*clinic.flags(), *more, *panel, "--variant", "rationale-cues")
    assert done.returncode == 0, done.stderr
    first = requests(clinic)
    Path("shy.toml").unlink()
    Path("cues.csv").unlink()
    supply_urls(clinic, monkeypatch, clinic.out.rename("copy") / "experiment.toml")
    assert invoke("run", "copy/experiment.toml", "--out", "new").returncode == 0
    assert requests(clinic) == first
    assert earlier_manifest(Path("new")) == earlier_manifest(Path("copy"))


def test_secrets_and_addresses_must_be_supplied(clinic, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", clinic.server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "hush0")
    model = {
        "model": clinic.spec("doctor").replace("//", "//me:hush1@") + "?k=hush2",
        "headers": {"X-Team": "hush3"},
        "query": {"v": "hush4"},
        "extra_body": {"top_k": 5, "stop": None, "vendor": {"api_key": "hush5"}},
    }
    clinic.run(models={"m": model}, doctors="m", patient="openai:patient", limit=1)
    for path in clinic.out.rglob("*.toml"):
        assert "hush" not in path.read_text()
        assert "127.0.0.1" not in path.read_text()
    file = clinic.out / "experiment.toml"
    with pytest.raises(InputError, match=r"MMBENCH_M__URL.*MMBENCH_PATIENT__URL"):
        load_experiment(file)
    supply_urls(clinic, monkeypatch, file)
    assert "m" not in load_experiment(file, doctors="reference").models
    for name in ("HEADERS_X_TEAM", "QUERY_V", "EXTRA_BODY_VENDOR_API_KEY"):
        monkeypatch.setenv(f"MMBENCH_M__{name}", "hush5")
    assert load_experiment(file).models["m"].extra_body == model["extra_body"]


def test_further_assessors_and_uneven_arms_are_stated(clinic, monkeypatch):
    clinic.run(limit=2)
    clinic.run(limit=1, doctors={"own": OwnDoctor}, variants="image-basic")
    strict = load_experiment(assessor=f"strict={clinic.spec('judge')}")
    assess_run(clinic.out, strict)
    file = clinic.out / "experiment.toml"
    text = file.read_text()
    assert "own/image-basic had 1 consultations of 2" in text
    assert f"  - py:{__name__}:OwnDoctor" in text
    assert "mmbench assess NEW --experiment inputs/assessor-strict.toml" in text
    supply_urls(clinic, monkeypatch, file)
    assert load_experiment(file).limit == 2
    again = load_experiment(clinic.out / "inputs/assessor-strict.toml")
    assert again.model(again.assessor) == strict.model(strict.assessor)


def test_a_shard_repeats_itself_and_spares_the_users_file(clinic, monkeypatch):
    folder = clinic.out / "shard-1-of-2"
    folder.mkdir(parents=True)
    (folder / "experiment.toml").write_text("seed = 0")
    clinic.run(shard="1/2")
    assert (folder / "experiment.toml").read_text() == "seed = 0"
    file = folder / "experiment.rerun.toml"
    supply_urls(clinic, monkeypatch, file)
    file.write_text(edited := file.read_text() + "# mine\n")
    assert requests(clinic)
    assert run_experiment(load_experiment(file), clinic.out)
    assert requests(clinic) == []
    assert file.read_text() == edited


def test_hub_models_and_the_store_are_pinned(clinic, monkeypatch):
    snapshot = clinic.store.rename(clinic.folder / ("a" * 40))
    monkeypatch.setattr("mmbench.cases.formats.locate._download", lambda *_: snapshot)
    monkeypatch.setattr("mmbench.models.hf.download._commit", lambda *_: "b" * 40)
    monkeypatch.setattr("mmbench.runs.run.jobs_left", lambda *_: ([], []))
    clinic.run(cases="hf:some/cases", doctors="hf:some/model", patient="scripted", assessor="none")
    again = load_experiment(clinic.out / "experiment.toml")
    assert again.cases_revision == "a" * 40
    assert not again.matches_by_embedding
    for reference in (again.arms[0].doctor, again.reranker):
        assert again.model(reference).settings.revision == "b" * 40


def test_paths_in_nested_tables_are_copied_and_found(tmp_path):
    class Level(Settings):
        rubric: Path

    class Outer(Settings):
        levels: dict[str, Level]

    (tmp_path / "mine.toml").write_text("x = 1")
    given, out = Outer(levels={"a": Level(rubric=tmp_path / "mine.toml")}), tmp_path / "out"
    table = Portable(Experiment(), out, out / "inputs").table(given, [])
    moved = out.rename(tmp_path / "moved")
    found = Outer(**rewritten(table, FromFolder(moved).rules(Outer))).levels["a"].rubric
    assert found.is_relative_to(moved)
    assert found.read_text() == "x = 1"
