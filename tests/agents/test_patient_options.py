"""Personas beyond the paper's, the patient's own opening, and telling the doctor the cap."""

import json

import pytest

import mmbench
from mmbench.agents.personas import known_personas, load_personas
from mmbench.benchmarks.three_md.benchmark import ThreeMDBench
from mmbench.consultation.transcript import Conclusion
from mmbench.errors import InputError
from mmbench.runs import fact_check
from mmbench.runs.storage.read import read_run
from tests.mock_run import last_text, text_of

FOUR = ["choleric", "melancholic", "phlegmatic", "sanguine"]
OPENING = "Hola, me molesta mucho."
INTAKES = []


class Listening:
    async def reply(self, intake, turns):
        INTAKES.append(intake)
        return "You have eczema. Rest."

    async def conclude(self, intake, turns):
        INTAKES.append(intake)
        return Conclusion(("eczema",))


def opens_with(clinic, opening):
    clinic.players["patient"] = lambda body: (
        opening if "first message" in last_text(body) else "Gracias."
    )
    clinic.players["doctor"] = lambda body: (
        json.dumps({"diagnoses": ["eczema"]}) if "is over" in last_text(body) else "Since when?"
    )


def dry_run(clinic, **settings):
    usual = {"doctors": [clinic.spec("doctor")], "patient": clinic.spec("patient")}
    return mmbench.dry_run(cases=clinic.store, out=clinic.out, assessor="none", **usual | settings)


def test_all_means_the_papers_four_and_ones_own(clinic, tmp_path):
    assert list(load_personas()) == FOUR
    assert known_personas().keys() > {*FOUR, "low-literacy", "minimizer", "spanish"}
    assert dry_run(clinic, temperament="all")["consultations"] == 4 * 4
    (own := tmp_path / "spanish.toml").write_text('[traits]\nstyle = "Terse."')
    assert dry_run(clinic, temperament="all", personas=own)["consultations"] == 4 * 5
    assert known_personas(own)["spanish"].traits.style == "Terse."


def test_five_traits_are_stored_in_the_same_order_however_written(tmp_path):
    names = ["symptoms", "questions", "style", "treatment", "emotion"]
    (tmp_path / "shy.toml").write_text("[traits]\n" + "".join(f'{n} = "x"\n' for n in names[::-1]))
    assert list(load_personas(tmp_path)["shy"].traits.model_dump()) == names


def test_a_spanish_patient_opens_in_its_own_words(clinic):
    opens_with(clinic, f"{OPENING} [END]")
    settings = {"temperament": "spanish", "own_opening": True, "max_utterances": 4, "limit": 1}
    most = dry_run(clinic, **settings)["total"]["most_calls"]
    assert clinic.run(**settings, assessor="none")
    assert len(clinic.server.requests) == most
    first, second = map(text_of, clinic.sent("patient"))
    assert "- Language: You write only in Spanish" in first
    assert "troubles me" in first
    assert ("nine days" in first, "nine days" in second) == (False, True)
    assert all(OPENING in (t := text_of(b)) and "troubles" not in t for b in clinic.sent("doctor"))
    run = read_run(clinic.out)
    assert run.records[0].consultation.turns[0].text == OPENING
    assert "word for word" not in " ".join(ThreeMDBench().paper_differences(run.manifest, None))
    assert "go by the filed diagnosis" in clinic.warnings()
    assert clinic.run(**settings, assessor="none")
    assert len(clinic.server.requests) == most


def test_a_panel_shares_one_opening(clinic):
    doctors = [f"{name}={clinic.spec('doctor')}" for name in "ab"]
    calls = [
        dry_run(clinic, doctors=doctors, collaborations=["panel"], own_opening=own, limit=1)
        for own in (False, True)
    ]
    assert calls[1]["total"]["most_calls"] == calls[0]["total"]["most_calls"] + 1


def test_an_own_doctor_gets_the_own_opening_in_its_intake(clinic, monkeypatch):
    opens_with(clinic, OPENING)
    monkeypatch.setattr(mmbench, "_listening", Listening(), raising=False)
    doctors = ["py:mmbench:_listening"]
    clinic.run(doctors=doctors, own_opening=True, max_utterances=2, limit=1, assessor="none")
    assert [intake.basic_complaint for intake in INTAKES] == [OPENING] * 2


def test_the_audit_and_the_fact_check_read_an_own_opening(clinic, monkeypatch):
    opening, checked = "I have eczema, shingles and caries.", []

    async def check(case, replies, *_):
        checked.append(replies)

    async def no_models(*_):
        return None, None

    monkeypatch.setattr(fact_check, "_checked", check)
    monkeypatch.setattr(fact_check, "load_checkers", no_models)
    monkeypatch.setattr("mmbench.runs.run.checker_to_run", lambda *_: {"prefix": ""})
    opens_with(clinic, opening)
    clinic.run(own_opening=True, max_utterances=3, limit=1, assessor="none")
    assert read_run(clinic.out).records[0].flags == (("patient_names_diagnosis", 0),)
    assert checked == [[opening, "Gracias."]]


def test_a_patient_who_gives_no_opening_is_not_measured(clinic):
    opens_with(clinic, "[END]")
    assert not clinic.run(own_opening=True, limit=1, assessor="none")
    assert clinic.arm()["endings"] == {"patient_failed": 1}
    assert not clinic.sent("doctor")
    assert len(clinic.rows()) == 1


@pytest.mark.parametrize("told", [False, True])
def test_the_doctor_is_told_the_replies_that_it_then_gets(clinic, told):
    opens_with(clinic, "")
    clinic.run(tell_cap=told, max_utterances=7, limit=1, assessor="none")
    assert {"at most 3 messages" in text_of(body) for body in clinic.sent("doctor")} == {told}
    assert read_run(clinic.out).records[0].consultation.doctor_utterances == 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"own_opening": True, "patient": "scripted"}, "only repeat the case"),
        ({"own_opening": True, "variants": ["image-all"]}, "has no dialogue"),
        ({"tell_cap": True, "variants": ["image-all"]}, "has no dialogue"),
        ({"tell_cap": True, "collaborations": ["team"]}, "not told the cap"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(clinic, settings, message):
    with pytest.raises(InputError, match=message):
        dry_run(clinic, embedder=clinic.spec("embedder"), **settings)


@pytest.mark.parametrize(("persona", "warned"), [("minimizer", True), ("distrustful", False)])
def test_a_persona_that_the_scripted_patient_cannot_act_is_named(clinic, caplog, persona, warned):
    dry_run(clinic, patient="scripted", embedder=clinic.spec("embedder"), temperament=persona)
    assert ("will not be acted" in caplog.text) == warned
