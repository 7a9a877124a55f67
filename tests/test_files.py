"""Settings and result files as editors save them."""

import json
import shutil
from importlib.resources import files

import pytest

from mmbench.agents.personas import load_personas
from mmbench.benchmarks.three_md.authors_results import read_results
from mmbench.consultation.transcript import Ending
from mmbench.errors import InputError
from mmbench.files import read_toml


def read(folder, text):
    (folder / "a.toml").write_bytes(text.encode())
    return read_toml(folder / "a.toml")


def test_a_byte_order_mark_and_line_ends_change_nothing(tmp_path):
    assert read(tmp_path, '\ufeffa = """b\r\nc"""\rd = 1') == {"a": "b\nc", "d": 1}


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("key = \u201csecret\u201d", "curly quotes"),
        ('key =\xa0"secret"', "no-break"),
        ('key = "C:\\Users\\secret"', "Windows path"),
        ("```", "code fence"),
    ],
)
def test_a_slip_is_named_without_showing_its_line(tmp_path, line, advice):
    with pytest.raises(InputError, match=f"line 2.*{advice}") as caught:
        read(tmp_path, f"a = 1\n{line}\nb = 2\n")
    assert "secret" not in str(caught.value)


def test_no_persona_is_passed_over_for_its_ending(tmp_path):
    shutil.copy(files("mmbench._personas") / "sanguine.toml", tmp_path / "Choleric.TOML")
    assert load_personas(tmp_path)["choleric"] == load_personas()["sanguine"]
    (tmp_path / "phlegmatic.toml.txt").touch()
    with pytest.raises(InputError, match=r"save phlegmatic\.toml\.txt as"):
        load_personas(tmp_path)


def test_an_ending_in_the_authors_files_is_not_guessed(tmp_path):
    def ending(said):
        entry = {"dialogue": "Patient: It hurts.\nDoctor: Rest.", "dialogue_ended": said}
        (tmp_path / "arm/case_0.json").write_text(json.dumps({"0": entry}))
        return read_results(tmp_path)["arm"]["0"].consultation.ending

    (tmp_path / "arm").mkdir()
    assert [ending(said) for said in ("Yes", 1.0, False)] == [Ending.COMPLETED] * 2 + [Ending.CAP]
    with pytest.raises(InputError, match="'dialogue_ended' must be true or false"):
        ending("early")
