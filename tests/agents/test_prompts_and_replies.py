from pathlib import Path

import pytest
from jinja2 import TemplateSyntaxError

import mmbench
from mmbench.agents.assessor import parse_scores
from mmbench.agents.patient import strip_marker
from mmbench.agents.personas import load_personas
from mmbench.agents.prompt_templates import Prompts
from mmbench.consultation.rubric import built_in_rubric
from mmbench.errors import InputError
from mmbench.templates import _compile
from tests.mock_run import CRITERIA


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("patient.txt", "", "did you mean 'patient.jinja'"),
        ("patient.jinja", "{{ diagnosis }}", "unknown variable 'diagnosis'"),
        ("patient.jinja", "{% if %}", "patient.jinja: Expected an expression"),
        pytest.param("patient.jinja", "{{" + "(" * 500, "nested too deeply", id="deep"),
        ("patient.jinja", " ", "patient.jinja: it is empty"),
    ],
)
def test_a_faulty_prompt_folder_is_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        Prompts(tmp_path)


def test_every_built_in_prompt_compiles():
    paths = list(Path(mmbench.__file__).parent.rglob("*.jinja"))
    assert paths
    for path in paths:
        _compile(path.read_text(encoding="utf-8"))


def test_a_benchmark_s_faulty_prompt_fails_before_it_is_used(tmp_path):
    (tmp_path / "own.jinja").write_text("{% if %}")
    with pytest.raises(TemplateSyntaxError):
        Prompts(more=[tmp_path])


def test_a_prompt_saved_on_windows_is_the_same_prompt(tmp_path):
    source = Prompts().sources["patient"]
    (tmp_path / "patient.jinja").write_bytes(source.replace("\n", "\r\n").encode("utf-8-sig"))
    assert Prompts(tmp_path).hashes("patient") == Prompts().hashes("patient")
    assert Prompts(tmp_path).overridden == []


@pytest.mark.parametrize(
    ("traits", "message"),
    [
        ("", "at least one trait"),
        ('emotoin = "shy"', "did you mean 'emotion'"),
        ("age = 80", r"traits\.age"),
    ],
)
def test_faulty_traits_are_refused(tmp_path, traits, message):
    (tmp_path / "shy.toml").write_text(f"[traits]\n{traits}")
    with pytest.raises(InputError, match=message):
        load_personas(tmp_path)


@pytest.mark.parametrize(
    ("text", "marker", "expected"),
    [
        ("Thanks! **[END]**", "[END]", ("Thanks!", True)),
        ("Thanks. [End].", "[END]", ("Thanks.", True)),
        ("Will it ever END?", "[END]", ("Will it ever END?", False)),
        ("Bye. BREAK", "BREAK", ("Bye.", True)),
        ("The blisters break. A BREAKOUT!", "BREAK", ("The blisters break. A BREAKOUT!", False)),
    ],
)
def test_the_end_marker_is_found_and_removed(text, marker, expected):
    assert strip_marker(text, marker) == expected


def test_scores_may_come_as_words():
    given = dict(zip(CRITERIA, ["Yes", "no", "1", 1.0, 0, 1, 1, "Excellent"], strict=True))
    rating = parse_scores(built_in_rubric("mini-cex").criteria, given)
    assert list(rating.scores.values()) == [1, 0, 1, 1, 0, 1, 1, 2]
