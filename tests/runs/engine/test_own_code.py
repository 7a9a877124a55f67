import json

import pytest

from tests.mock_run import cli

CODE = """
from pathlib import Path
from mmbench import Conclusion

class Doctor:
    async def reply(self, intake, turns):
        with open("calls.txt", "a") as log:
            print(intake.photo.size, intake.photo.info, sorted(vars(intake)), file=log)
        return "<think>HIDDEN</think>Caries. Rest."

    async def conclude(self, intake, turns):
        if Path("bug").exists():
            return 1 / 0
        return Conclusion(("tooth decay",))

class Model:
    async def generate(self, request):
        return '{"diagnoses": ["eczema"]}' if request.schema else "Eczema. Rest."

class Neither:
    pass
"""


@pytest.fixture
def run_own(clinic):
    (clinic.folder / "mine.py").write_text(CODE)

    def run(*names, flags=()):
        doctors = [word for name in names for word in ("--doctor", f"py:mine:{name}")]
        return cli(
            *("run", "--out", clinic.out, "--cases", clinic.store, "--json", *doctors, *flags),
            *("--patient", clinic.spec("patient"), "--assessor", "none"),
            cwd=clinic.folder,
        )

    return run


def test_own_doctors_and_models_are_scored_side_by_side(clinic, run_own):
    arms = json.loads(run_own("Doctor", "Model").stdout)["arms"]
    assert {arm["name"]: arm["filed"]["accuracy"] for arm in arms} == {"Doctor": 0.25, "Model": 0.5}
    fields = ["allowed_answers", "basic_complaint", "cues", "language", "max_replies", "photo"]
    fields = sorted([*fields, "question", "asks_probability", "asks_urgency", "more_photos"])
    handed = f"(40, 30) {{}} {fields}"
    assert set((clinic.folder / "calls.txt").read_text().splitlines()) == {handed}
    assert "HIDDEN" not in str(clinic.sent("patient"))


def test_a_bug_stops_the_run_and_its_mending_is_noted(clinic, run_own):
    (clinic.folder / "bug").touch()
    stopped = run_own("Doctor", flags=["--concurrency", "1"])
    assert stopped.returncode == 1
    assert "ZeroDivisionError" in stopped.stderr and "mine.py" in stopped.stderr
    (clinic.folder / "mine.py").write_text(CODE.replace('Path("bug").exists()', "False"))
    assert "was edited" in json.loads(run_own("Doctor").stdout)["warnings"][0]
    assert len((clinic.folder / "calls.txt").read_text().splitlines()) == 4


def test_an_object_that_is_neither_is_refused(run_own):
    refused = run_own("Neither")
    assert refused.returncode == 2 and "generate(request)" in refused.stderr


def test_an_edited_assessor_is_noted_by_assess(clinic):
    clinic.run(assessor="none", variants="image-basic")
    for code in (CODE, CODE + "# edited"):
        (clinic.folder / "mine.py").write_text(code)
        done = cli("assess", clinic.out, "--assessor", "py:mine:Model", "--json", cwd=clinic.folder)
        assert ("was edited" in str(json.loads(done.stdout)["warnings"])) == (code != CODE)
