"""What a user's doctor returns is checked before it is stored, and cannot damage a run."""

import sqlite3
import sys
from types import ModuleType

import pytest

import mmbench
from mmbench import Conclusion, Reply, StoppedError, Utterance

SAID, FILED = "Caries. Rest.", Conclusion(("caries",))


@pytest.fixture
def own(clinic, monkeypatch):
    """Runs a doctor that returns these values, or with `generated`, a model."""
    monkeypatch.setitem(sys.modules, "own_values", module := ModuleType("own_values"))

    def run(said=SAID, filed=FILED, generated=None, **settings):
        methods = {"reply": lambda *_: said, "conclude": lambda *_: filed}
        module.Own = type("Own", (), {"generate": lambda *_: generated} if generated else methods)
        models = {"own": {"model": "py:own_values:Own", **settings}}
        return clinic.run(doctors="own", assessor="none", models=models)

    return run


def opens_everywhere(clinic):
    assert len(mmbench.read_run(clinic.out, calls=True)) >= 8
    assert len(mmbench.read_run(clinic.out)) == clinic.arm()["consultations"] == 4
    assert mmbench.assess(clinic.out, assessor=clinic.spec("judge"), embedder="none").ok


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"said": Utterance(SAID, rationale=["a"])}, "rationale"),
        ({"said": Utterance(SAID, reasoning={"a": 1})}, "reasoning"),
        ({"said": Utterance(SAID, cut_off="partly")}, "cut_off"),
        ({"said": Utterance(SAID, addressee="examiner")}, "addressed 'examiner'"),
        ({"said": Utterance(SAID, addressee="Patient")}, "addressed 'Patient'"),
        ({"filed": Conclusion(("caries",), reasoning=["a"])}, "reasoning"),
        ({"filed": Conclusion(("caries",), report="text")}, "report"),
        ({"generated": Reply(SAID, stop="done")}, "stop"),
        ({"generated": Reply(SAID, input_tokens="many")}, "input_tokens"),
        ({"generated": Reply(SAID, input_tokens=10**20)}, "counts of tokens"),
        ({"generated": Reply(SAID, sent={"client": object()})}, "JSON cannot"),
    ],
)
def test_a_bad_value_stops_the_run_which_goes_on_once_it_is_mended(clinic, own, given, named):
    with pytest.raises(StoppedError, match=named):
        own(**given)
    assert own()
    opens_everywhere(clinic)


@pytest.mark.parametrize(
    "given",
    [
        {"said": Utterance("Caries\ud83d is it. Rest.", rationale=None)},
        {"generated": Reply('{"diagnoses": ["caries"]} Rest.', stop="stop", cached_tokens=None)},
    ],
)
def test_a_value_with_one_meaning_is_taken(clinic, own, given):
    assert own(**given)
    opens_everywhere(clinic)
    assert clinic.arm()["filed"]["accuracy"] == 0.25


@pytest.mark.parametrize(
    ("table", "path", "value"),
    [
        ("consultations", "$.turns[1].rationale", '["a"]'),
        ("consultations", "$.turns[1].cut_off", '"partly"'),
        ("replies", "$.stop", '"stop"'),
        ("replies", "$.sent.rationale", '["a"]'),
        ("replies", "$.sent.addressee", '"examiner"'),
    ],
)
def test_a_run_that_an_earlier_release_let_be_damaged_opens(clinic, own, table, path, value):
    own()
    with sqlite3.connect(clinic.out / "run.sqlite") as db:
        db.execute(f"UPDATE {table} SET body = json_set(body, ?, json(?))", (path, value))
        db.execute("UPDATE consultations SET ending = NULL, body = NULL WHERE id = 1")
    paid = len(clinic.server.requests)
    assert own() and len(clinic.server.requests) == paid
    opens_everywhere(clinic)
    assert clinic.arm()["filed"]["accuracy"] == 0.25


@pytest.mark.parametrize(
    "given",
    [
        {"said": "x" * 10**6},
        {"said": Utterance(SAID, rationale="x" * 10**6)},
        {"filed": Conclusion(("x" * 10**6,))},
        {"generated": "x" * 10**6},
    ],
)
def test_an_enormous_answer_reaches_no_one_and_is_not_measured(clinic, own, given):
    assert not own(**given)
    assert clinic.arm()["endings"] == {"server_failed": 4}
    assert "x" * 1000 not in str(clinic.server.requests)


@pytest.mark.parametrize("kind", ["said", "generated"])
def test_reasoning_in_the_tags_that_the_settings_name_stays_private(clinic, own, kind):
    own(**{kind: f"((SECRET)){SAID}"}, reasoning_tags=["((", "))"])
    assert clinic.sent("patient") and "SECRET" not in str(clinic.sent("patient"))
