import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import constants

from mmbench.errors import InputError
from mmbench.models.backends import fetch_model, identify, preflight
from mmbench.models.settings import ModelSettings
from mmbench.models.types import ModelUnavailableError
from tests.mock_server import MockServer
from tests.models.support import load

URL = "http://127.0.0.1:8000/v1"


def test_a_served_identity_holds_only_what_changes_replies():
    settings = ModelSettings(
        model=f"openai:doc@{URL}",
        revision="june",
        extra_body={"top_k": 3},
        image_detail="low",
        temperature=1,
        headers={"a": "b"},
        query={"c": "d"},
        api_key_env="KEY",
        response_format="none",
        system_messages=False,
        timeout=1,
    )
    assert identify(settings) == {
        "model": "openai:doc",
        "revision": "june",
        "extra_body": {"top_k": 3},
        "image_detail": "low",
        "image_size": 1536,
    }
    assert identify(ModelSettings(model="py:mine:Doc")) == {"model": "py:mine:Doc"}


def test_a_folder_is_known_by_its_contents(tmp_path):
    first = tmp_path / "first"
    first.mkdir()
    for name in ("model.safetensors", "config.json", "chat_template.jinja"):
        (first / name).write_text("1")
    identity = identify(ModelSettings(model=f"hf:{first}"))
    assert identity["model"] == "hf:local"

    moved = shutil.copytree(first, tmp_path / "moved")
    (moved / "README.md").write_text("notes")
    settings = ModelSettings(model=f"hf:{moved}", device="cpu")
    assert identify(settings) == identity

    revisions = {identity["revision"]}
    for name in ("model.safetensors", "chat_template.jinja"):
        (moved / name).write_text("22")
        revisions.add(identify(settings, pinned=identity)["revision"])
    assert len(revisions) == 3
    with pytest.raises(InputError, match="changed after"):
        fetch_model(settings, identity)


def test_pickled_weights_are_refused(tmp_path):
    (tmp_path / "pytorch_model.bin").write_text("1")
    with pytest.raises(InputError, match="no safetensors"):
        identify(ModelSettings(model=f"hf:{tmp_path}"))


def test_a_resumed_run_keeps_its_commits_without_the_hub(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    settings = ModelSettings(model="hf:lab/doc", adapter="lab/lora")
    pinned = {"model": "hf:lab/doc", "revision": "a" * 40}
    pinned |= {"adapter": "lab/lora", "adapter_revision": "b" * 40}
    assert identify(settings, pinned) == pinned | {"dtype": "auto", "image_size": 1536}
    chosen = settings.model_copy(update={"revision": "c" * 40})
    assert identify(chosen, pinned)["revision"] == "c" * 40
    with pytest.raises(InputError, match="'lab/other' is not a folder, is not downloaded"):
        identify(ModelSettings(model="hf:lab/other"), pinned)


def test_a_download_that_breaks_off_stops_the_run_with_its_cause(monkeypatch):
    def snapshot_download(*_, local_files_only, **__):
        raise FileNotFoundError if local_files_only else RuntimeError("CAS service error")

    monkeypatch.setattr("huggingface_hub.snapshot_download", snapshot_download)
    with pytest.raises(ModelUnavailableError, match=r"could not be downloaded.*CAS service error"):
        fetch_model(ModelSettings(model="hf:lab/doc"), {"revision": "a" * 40})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "openai:doc"}, "OPENAI_API_KEY holds no key"),
        ({"model": f"openai:doc@{URL}", "api_key_env": "NO_SUCH_KEY"}, "NO_SUCH_KEY"),
        ({"model": f"openai:doc@{URL}", "api_key_env": "sk-secret"}, "must name an environment"),
        ({"model": f"openai:doc@{URL}", "api_key_header": "api-key"}, "needs 'api_key_env'"),
        ({"model": f"openai:doc@{URL}", "headers": {"a": "secret\n"}}, "not plain ASCII"),
        ({"model": f"openai:doc@{URL}", "extra_body": {"stream": True}}, "must not hold stream"),
        ({"model": f"openai:doc@{URL}", "dtype": "float16"}, "'dtype' has no effect"),
        ({"model": "openai:doc@http://127.0.0.1:port"}, "base URL must look like"),
        ({"model": "hf:lab/doc", "image_detail": "low"}, "'image_detail' has no effect"),
        ({"model": "hf:./no/such/folder"}, "neither a folder nor a hub id"),
        ({"model": "py:no_such_module:Doc"}, "no module 'no_such_module'"),
    ],
)
def test_preflight_names_the_fault(settings, message):
    with pytest.raises(InputError, match=message) as caught:
        preflight(ModelSettings(**settings))
    assert "secret" not in str(caught.value)


MINE = """
class Doc:
    def __init__(self, name="class"): self.name = name
    def __call__(self): raise AssertionError
    async def reply(self): ...
instance = Doc("instance")
def factory(): return Doc("factory")
def needy(argument): ...
"""


def test_the_users_code_is_found_in_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("my_doctors.py").write_text(MINE)
    Path("my_broken.py").write_text("import absent_library")
    names = [load(f"py:my_doctors:{name}").name for name in ("Doc", "instance", "factory")]
    assert names == ["class", "instance", "factory"]
    for target, message in {
        "my_doctors:factroy": "did you mean 'factory'",
        "my_doctors:needy": "TypeError.*argument",
        "my_broken:Doc": "No module named 'absent_library'",
    }.items():
        with pytest.raises(InputError, match=message):
            load(f"py:{target}")


def test_served_models_never_import_torch():
    script = """
import sys
import mmbench.models.embedders, mmbench.models.backends
assert "openai" not in sys.modules
from tests.models.support import call
print(call(sys.argv[1]).text, "torch" in sys.modules)
"""
    with MockServer(lambda body: "Hi") as server:
        command = [sys.executable, "-c", script, server.url]
        output = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    assert output == "Hi False\n"
