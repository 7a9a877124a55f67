"""Consult notes, from scenarios to the report."""

import csv
import json
import logging

import pytest

import mmbench
from mmbench.errors import InputError
from tests.mock_run import invoke, text_of

SECTIONS = ["background", "admission", "examination", "investigations", "treatments"]
SCENARIOS = [
    ["lung", "Man, 70.", "Cough and sputum.", "Crackles.", "Sputum c/st T/F.", "None.", "SECRET"],
    ["skin", "Woman, 40.", "Swollen leg.", "Erythema.", "Normal.", "Cefazolin.", ""],
]
LUNG = (
    "Basic demographics & Underlying medical conditions:\nMan, 70.\n\n"
    "Current admission:\nCough and sputum.\n\nPhysical examination findings:\nCrackles.\n\n"
    "Investigation results:\nSputum c/st T/F.\n\nAntimicrobials & Treatments:\nNone."
)
CRITERIA = ["factual_consistency", "comprehensiveness", "coherence", "medical_harmfulness"]
BOOK = "# Lungs\nCrackles with sputum suggest pneumonia.\n\n# Eyes\nA stye needs warmth.\n"


def judge(body):
    scores = (5, 4, 3, 2) if "Treat the lung" in text_of(body) else (1, 2, 2, 5)
    return json.dumps(dict(zip(CRITERIA, scores, strict=True)))


def write(ward, scenarios):
    ward.store = ward.clinic.folder / "scenarios.csv"
    with ward.store.open("w", newline="") as file:
        csv.writer(file).writerows([["id", *SECTIONS, "diagnosis"], *scenarios])


@pytest.fixture
def ward(ward):
    write(ward, SCENARIOS)
    ward.players |= {
        "doctor": lambda body: "Treat the lung at once." if "Cough" in text_of(body) else "Rest.",
        "shy": lambda body: "Give nothing yet." if "Cough" in text_of(body) else "",
        "judge": judge,
    }
    return ward


@pytest.fixture
def book(tmp_path):
    (tmp_path / "book.md").write_text(BOOK)
    return tmp_path / "book.md"


def test_each_chatbot_answers_once_in_a_fresh_chat_and_is_rated(ward):
    full, shy = ward.run("consult-note", doctors=["doctor", "shy"], patient=None)
    assert [full["advice"][name] for name in ["composite", *CRITERIA]] == [12, 3, 3, 2.5, 3.5]
    assert (full["responses"]["share"], full["responses"]["words"]) == (1, 3)
    assert (shy["advice"]["composite"], shy["advice"]["cases"]) == (10, 1)
    assert (shy["responses"]["share"], shy["responses"]["words"]) == (0.5, 3)
    sent = ward.sent("doctor")
    assert [[m["role"] for m in body["messages"]] for body in sent] == [["system", "user"]] * 2
    assert any(LUNG in text_of(body) and "Step 6" in text_of(body) for body in sent)
    assert not any("SECRET" in text_of(body) for body in sent + ward.sent("judge"))
    [pair] = mmbench.compare(ward.clinic.out)["comparisons"]
    assert (pair["cases"], pair["tests"]["composite"]["difference"]) == (1, -4)


def test_without_an_assessor_the_report_counts_words_and_points_to_a_study(ward):
    [arm] = ward.run("consult-note", assessor="none")
    assert (arm["headline"], arm["advice"], arm["responses"]["words"]) == ("responses", None, 3)
    assert "mmbench study" in (ward.clinic.out / "report.html").read_text()
    lung, skin = ward.rows()["lung"], ward.rows()["skin"]
    assert [turn["text"] for turn in lung["turns"]] == [LUNG, "Treat the lung at once."]
    assert (lung["ending"], skin["diagnoses"]) == ("completed", [])


def test_retrieved_passages_reach_one_arm_and_never_the_judge(ward, book):
    settings = ward.settings("consult-note", variants="all", references=book)
    assert mmbench.run(**settings).ok
    passage = "# Lungs Crackles with sputum suggest pneumonia."
    assert sum(f'"{passage}"' in text_of(body) for body in ward.sent("doctor")) == 1
    assert not any("stye" in text_of(body) for body in ward.sent("doctor"))
    assert not any("pneumonia" in text_of(body) for body in ward.sent("judge"))
    notes = {(r["arm"], r["case_id"]): r["turns"][1]["rationale"] for r in ward.clinic.rows()}
    assert notes["doctor/retrieval", "lung"] == f"[book.md] {passage}"
    assert notes["doctor/retrieval", "skin"].startswith("No passage")
    assert notes["doctor", "lung"] == ""
    book.write_text(BOOK + "More.")
    with pytest.raises(InputError, match="arm 'doctor/retrieval' references: was"):
        mmbench.run(**settings)


def test_a_run_with_abbreviations_is_assessed_after_their_table_is_gone(ward, tmp_path):
    table = tmp_path / "short.csv"
    table.write_text("short,long\nc/st,culture\nT/F,pending\n")
    assert mmbench.run(**ward.settings("consult-note", assessor="none", abbreviations=table)).ok
    with pytest.raises(InputError, match="case lung basic_complaint"):
        mmbench.run(**ward.settings("consult-note", assessor="none"))
    table.unlink()
    assert mmbench.assess(ward.clinic.out, assessor=ward.clinic.spec("judge")).ok
    for name in ("doctor", "judge"):
        assert sum("Sputum culture pending." in text_of(body) for body in ward.sent(name)) == 1


def test_identifiers_are_named_before_the_first_call(ward, caplog, monkeypatch):
    write(ward, [["a", "Mr Tam Example, 70.", *SCENARIOS[0][2:]]])
    monkeypatch.setattr(logging.getLogger("mmbench"), "propagate", True)
    ward.players["doctor"] = lambda body: f"Warned: {'Mr Tam Example' in caplog.text}"
    assert mmbench.run(**ward.settings("consult-note", assessor="none")).ok
    assert ward.rows()["a"]["turns"][1]["text"] == "Warned: True"


def test_your_own_doctor_gets_the_steps_and_files_nothing(ward, book, tmp_path, monkeypatch):
    (tmp_path / "own_note.py").write_text(
        "class Echo:\n"
        "    async def reply(self, intake, turns): return intake.question\n"
        "    async def conclude(self, intake, turns): raise RuntimeError\n"
    )
    monkeypatch.chdir(tmp_path)
    settings = {"doctors": ["py:own_note:Echo"], "variants": "retrieval", "references": book}
    assert mmbench.run(**ward.settings("consult-note", assessor="none", **settings)).ok
    said = ward.rows()["lung"]["turns"][1]["text"]
    assert "suggest pneumonia" in said and "Step 1" in said


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"collaborations": "team"}, "has no team"),
        ({"collaborations": "panel", "doctors": ["doctor", "shy"]}, "has no panel"),
        ({"variants": "retrieval"}, "needs texts"),
        ({"references": "book.md"}, "no arm would see the references"),
        ({"cases": "starter-records"}, "is no five-section scenario"),
        ({"benchmark": "dynamicare"}, "use --benchmark consult-note"),
        ({"benchmark": "3mdbench"}, "use --benchmark consult-note"),
    ],
)
def test_what_cannot_work_is_refused(ward, settings, message):
    with pytest.raises(InputError, match=message):
        mmbench.run(**ward.settings(**{"benchmark": "consult-note"} | settings))
    assert not ward.clinic.server.requests


def test_the_command_runs_on_the_shipped_scenarios(ward):
    flags = "--doctor", ward.clinic.spec("doctor"), "--assessor", "none", "--out", ward.clinic.out
    done = invoke("run", "--benchmark", "consult-note", *flags)
    assert done.returncode == 0, done.stderr
    assert "SYNTHETIC" in done.stdout and "Warning" not in done.stderr
    assert sorted(ward.rows()) == ["n1", "n2", "n3", "n4"]


@pytest.mark.real_model
def test_a_real_model_writes_a_note_and_rates_it(ward, book):
    model = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
    write(ward, SCENARIOS[:1])
    settings = ward.settings("consult-note", variants="retrieval", references=book)
    settings |= {"doctors": ["brief"], "models": {"brief": {"model": model, "max_tokens": 12}}}
    assert mmbench.run(**settings | {"assessor": model}).ok
    row = ward.rows()["lung"]
    assert row["turns"][1]["text"] and "pneumonia" in row["turns"][1]["rationale"]
    assert list(row["ratings"][0]["scores"]) == CRITERIA
