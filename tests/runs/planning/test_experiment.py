import re
from pathlib import Path

import pytest

import mmbench
from mmbench.errors import InputError
from mmbench.runs.planning.config import load_experiment
from mmbench.runs.planning.plan import make_plan
from tests.mock_run import text_of

ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("repeets = 2", "unknown key 'repeets'; did you mean 'repeats'?"),
        ('[models.a]\nmodel = "hf:x"\ntemprature = 1', "models.a: unknown key 'temprature'; did"),
        ('[[arms]]\ndoctor = "a"\nvarient = "x"', "did you mean 'variant'?"),
        ("limit = 0", "limit: Input should be greater than 0"),
        ("seed = ", "is not valid TOML"),
    ],
)
def test_a_faulty_experiment_file_is_refused(tmp_path, text, message):
    (tmp_path / "e.toml").write_text(text)
    with pytest.raises(InputError, match=re.escape(message)):
        load_experiment(tmp_path / "e.toml")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"patient": None}, "choose a patient"),
        ({"assessor": None}, "choose an assessor"),
        ({"doctors": None}, "choose the doctor"),
        ({"doctors": ["gpt-4o"]}, "write hf:"),
        ({"doctors": ["openai:a", "openai:b/a"]}, "two arms are called 'a'"),
        ({"variants": ["all"]}, "needs cues"),
        ({"variants": ["dialog"]}, "did you mean 'dialogue'"),
        ({"cues": "cues.csv"}, "no arm would see the cues"),
        ({"temperament": "sanguin"}, "did you mean 'sanguine'"),
        ({"benchmark": "3md-bench"}, "did you mean '3mdbench'"),
    ],
)
def test_wrong_use_is_refused_before_any_call(clinic, settings, message):
    with pytest.raises(InputError, match=message):
        clinic.run(**settings)
    assert not clinic.server.requests and not clinic.out.exists()


def test_unreadable_photos_are_all_named_before_any_call(clinic):
    (clinic.store / "snap-caries-3.jpg").write_text("<html>")
    cut = clinic.store / "snap-eczema-0.jpg"
    cut.write_bytes(cut.read_bytes()[:-40])
    with pytest.raises(InputError) as raised:
        clinic.run()
    assert len(raised.value.problems) == 2 and "snap-caries-3.jpg" in str(raised.value)
    assert not clinic.server.requests


def test_cases_without_photo_or_temperament_run_only_where_none_is_needed(clinic):
    table = clinic.folder / "bare.csv"
    table.write_text(
        "id,basic_complaint,complaints,diagnosis\n1,My molar hurts.,It aches.,caries\n"
    )
    with pytest.raises(InputError, match=r"(?s)has no photo.*has no temperament"):
        clinic.run(cases=table)
    assert clinic.run(cases=table, variants="dialogue", temperament="Choleric")


def test_a_file_with_its_own_arms_prompts_personas_and_list_runs_from_anywhere(clinic):
    folder = clinic.folder
    (folder / "prompts").mkdir()
    (folder / "prompts" / "patient_start.jinja").write_text("Good morning.")
    (folder / "list.csv").write_text("name\neczema\nshingles\ncaries\nscabies\n")
    traits = "".join(f'{t} = "x"\n' for t in ["symptoms", "questions", "treatment", "emotion"])
    (folder / "poet.toml").write_text(f'[traits]\n{traits}style = "You rhyme."')
    text = f"""
        cases = "store"
        prompts = "prompts"
        personas = "poet.toml"
        diagnoses = "list.csv"
        temperament = "poet"
        patient = "{clinic.spec("patient")}"
        assessor = "none"
        limit = 1
        [[arms]]
        name = "mine"
        doctor = "cold"
        variant = "dialogue"
        [models.cold]
        model = "{clinic.spec("doctor")}"
        temperature = 0
    """
    (folder / "e.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert mmbench.run(folder / "e.toml", out=clinic.out, limit=2).ok
    assert {(row["arm"], row["temperament"]) for row in clinic.rows()} == {("mine", "poet")}
    assert len(clinic.rows()) == 2
    assert all(word in text_of(clinic.sent("patient")[0]) for word in ["rhyme", "Good morning."])
    assert "conditions: eczema, shingles, caries, scabies." in text_of(clinic.sent("doctor")[0])
    assert clinic.sent("doctor")[0]["temperature"] == 0


def test_the_papers_set_up_plans_its_table(tmp_path):
    cues = tmp_path / "cues.csv"
    cues.write_text("id,cues\n" + "".join(f"s{n:02},acne\n" for n in range(1, 35)))
    paper = ROOT / "examples" / "paper.toml"
    plan = make_plan(load_experiment(paper, cases="starter", cues=cues))
    assert (len(plan.arms), len(plan.keys), plan.max_utterances) == (11, 11 * 34, 28)
    assert plan.patient.model.settings.target.endswith("Llama-3-8B-Instruct")
