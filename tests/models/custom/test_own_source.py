"""An edit to the user's code is noticed, so that no score mixes two doctors in silence."""

import importlib
import sys
from types import ModuleType

import pytest

from mmbench.errors import InputError
from mmbench.models.custom import load

CELL = """
import dataclasses, mmbench
PROMPT, SIGNS, log, limit = "Be brief", {"tooth": ["caries"]}, [], 4
def guess(times=1): return PROMPT * times + "!"
class Base:
    NAMES = ["acne"]
@dataclasses.dataclass
class Mine(Base, mmbench.Doctor):
    doubt: float = 0.5
    @staticmethod
    def greet(): return "Hello"
    async def reply(self, intake, turns):
        log.append(turns)
        return [guess() for word in SIGNS]
    async def conclude(self, intake, turns): return "eczema"
mine = Mine(0.75)
"""


@pytest.fixture
def digest_after(monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", ModuleType("__main__"))

    def run_cell(text):
        exec(text, vars(sys.modules["__main__"]))
        return load.source_digest("__main__:mine")

    return run_cell


@pytest.mark.parametrize(
    "word", ["Be brief", "caries", "times=1", '"!"', "acne", "0.5", "Hello", "eczema", "0.75"]
)
def test_an_edit_in_a_notebook_changes_the_digest(digest_after, word):
    edited = word[:-1] + "2" + word[-1] if word == '"!"' else word + "2"
    assert digest_after(CELL) != digest_after(CELL.replace(word, edited))


def test_use_other_settings_and_running_the_cell_again_change_nothing(digest_after):
    first = digest_after(CELL)
    assert digest_after("log.append('said'); limit = 8; Mine()") == first
    assert digest_after(f"\n\n{CELL}") == first


def test_a_module_that_was_edited_since_its_import_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = tmp_path / "edited_doctor.py"
    file.write_text("answer = 'acne'")
    assert load.load("edited_doctor:answer") == "acne"
    file.write_text("answer = 'eczema'")
    with pytest.raises(InputError, match="edited after it was imported"):
        load.source_digest("edited_doctor:answer")
    importlib.reload(sys.modules["edited_doctor"])
    assert load.load("edited_doctor:answer") == "eczema"
