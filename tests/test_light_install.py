import importlib.util
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import mmbench
from mmbench.errors import InputError
from mmbench.optional import require_packages

ROOT = Path(__file__).parents[1]
HEAVY = {
    *("accelerate", "albumentations", "llguidance", "num2words", "peft"),
    *("sentence-transformers", "timm", "torch", "torchvision", "transformers"),
}
WITHOUT_HEAVY = f"""
import sys
from importlib.machinery import PathFinder

class Light(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name.replace("_", "-") not in {sorted(HEAVY | {"cv2", "safetensors", "tokenizers"})}:
            return PathFinder.find_spec(name, path, target)

sys.meta_path[sys.meta_path.index(PathFinder)] = Light
from mmbench.cli.main import main
main()
"""


@pytest.fixture
def no_torch(monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name, *a: None if name == "torch" else find(name, *a)
    )


def test_the_light_requirements_follow_pyproject():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    light = [each for each in project["dependencies"] if re.match(r"[\w-]+", each)[0] not in HEAVY]
    lines = (ROOT / "requirements-light.txt").read_text().splitlines()
    listed = [line for line in lines if not line.startswith("#")]
    assert sorted(listed) == sorted([*light, *project["optional-dependencies"]["providers"]])


def test_a_served_run_reaches_its_report_without_the_heavy_packages(clinic):
    roles = {"doctor": "doctor", "patient": "patient", "assessor": "judge"}
    words = [f"--{role}={clinic.spec(name)}" for role, name in roles.items()]
    words += [f"--cases={clinic.store}", f"--out={clinic.out}"]
    command = [sys.executable, "-c", WITHOUT_HEAVY, "run", *words]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "facts is skipped" in done.stderr
    assert (clinic.out / "report.html").is_file()


def test_an_embedder_that_was_asked_for_is_not_skipped(clinic, no_torch):
    with pytest.raises(InputError, match=r"hf:some/embedder needs torch.*pip install \.$"):
        mmbench.run(
            cases=clinic.store,
            out=clinic.out,
            doctors=[clinic.spec("doctor")],
            patient=clinic.spec("patient"),
            assessor=clinic.spec("judge"),
            embedder="hf:some/embedder",
        )


def test_the_scripted_patient_says_what_it_needs(clinic, no_torch, monkeypatch):
    monkeypatch.setattr("mmbench.models.hf.backend.pin", lambda _, name, *rest: (name, "abc"))
    with pytest.raises(InputError, match=r"(?s)scripted patient needs torch.*--patient MODEL"):
        mmbench.run(
            cases=clinic.store,
            out=clinic.out,
            doctors=[clinic.spec("doctor")],
            patient="scripted",
            assessor="none",
        )


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(InputError, match=r"--ray needs ray.*pip install '\.\[ray\]'"):
        require_packages("--ray", "ray")
