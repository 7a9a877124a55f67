"""An edit to the user's code is noticed, so that no score mixes two doctors in silence."""

import importlib
import linecache
import sys
from types import ModuleType

import pytest

from mmbench.errors import InputError
from mmbench.models.custom.backend import source_digest, was_edited
from tests.models.support import load

CELL = """
import dataclasses, mmbench
limit = 4
def make(doubt=0.75):
    return Mine(doubt)
class Base:
    def names(self):
        return ["acne"]
@dataclasses.dataclass
class Mine(Base, mmbench.Doctor):
    doubt: float = 0.5
    @staticmethod
    def greet():
        return "Hello"
    async def conclude(self, intake, turns):
        return "eczema"
mine = Mine()
"""


@pytest.fixture
def digest_after(monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", ModuleType("__main__"))

    def run_cell(text, name="mine", keeps_source=True):
        if keeps_source:  # as IPython does
            entry = len(text), None, text.splitlines(keepends=True), "<cell>"
            monkeypatch.setitem(linecache.cache, "<cell>", entry)
        exec(compile(text, "<cell>", "exec"), vars(sys.modules["__main__"]))
        return source_digest(f"__main__:{name}")

    return run_cell


@pytest.mark.parametrize(
    ("name", "word"), [("mine", "acne"), ("Mine", "Hello"), ("Mine", "eczema"), ("make", "0.75")]
)
def test_an_edit_in_a_notebook_is_noticed(digest_after, name, word):
    assert was_edited(digest_after(CELL, name), digest_after(CELL.replace(word, word + "2"), name))


def test_other_settings_and_running_the_cell_again_change_nothing(digest_after):
    assert digest_after(CELL) == digest_after("\n\n" + CELL.replace("limit = 4", "limit = 8"))


def test_only_hashes_of_one_kind_are_compared(digest_after):
    assert digest_after(CELL, keeps_source=False) is None
    of_bytecode, now = "0" * 64, digest_after(CELL)
    assert not was_edited(of_bytecode, now)
    assert not was_edited(None, now)
    assert was_edited(of_bytecode, "1" * 64)


def test_a_module_that_was_edited_since_its_import_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = tmp_path / "edited_doctor.py"
    file.write_text("answer = 'acne'")
    assert load("py:edited_doctor:answer") == "acne"
    file.write_text("answer = 'eczema'")
    with pytest.raises(InputError, match="edited after it was imported"):
        source_digest("edited_doctor:answer")
    importlib.reload(sys.modules["edited_doctor"])
    assert load("py:edited_doctor:answer") == "eczema"
