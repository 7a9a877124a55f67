import asyncio
import tomllib
from collections import Counter
from pathlib import Path

import pytest

import mmbench
from mmbench.errors import InputError
from mmbench.models.backends import identify, load_embedder
from mmbench.models.hf.nli import InferenceModel
from mmbench.models.settings import ModelSettings
from mmbench.scoring.audit.fact_checker import WORST_FIRST, FactChecker
from tests import mock_run as play
from tests.mock_server import Response, error

EMBEDDER = "hf:sentence-transformers/all-MiniLM-L6-v2"
NLI = "hf:cross-encoder/nli-deberta-v3-small"
HELD_OUT = tomllib.loads(Path(__file__).with_name("held_out_replies.toml").read_text())["patients"]


def balanced_accuracy(pairs):
    sizes = Counter(label for label, _ in pairs)
    return sum((label == found) / sizes[label] for label, found in pairs) / len(sizes)


@pytest.mark.real_model
def test_our_rule_on_held_out_replies():
    embedder, nli = (ModelSettings(model=spec) for spec in (EMBEDDER, NLI))

    async def findings():
        checker = await FactChecker.fitted(load_embedder(embedder, identify(embedder)))
        infer, found = InferenceModel(nli, identify(nli)).infer, []
        for patient in HELD_OUT:
            basic, *additional = patient["facts"]
            labels = [label for label in WORST_FIRST for _ in patient[label]]
            replies = [reply for label in WORST_FIRST for reply in patient[label]]
            full, bare = [await checker.check(basic, additional, replies, i) for i in (infer, None)]
            found += zip(labels, full.verdicts, bare.verdicts, full.by_paper, strict=True)
        return checker.threshold, found

    threshold, found = asyncio.run(findings())
    claims = [(label == "faithful", *rest) for label, *rest in found if label != "small_talk"]
    bad = {"invented", "contradicting"}
    scores = {
        "four labels": balanced_accuracy([each[:2] for each in found]),
        "ours": balanced_accuracy([(true, full not in bad) for true, full, _, _ in claims]),
        "without NLI": balanced_accuracy([(true, bare not in bad) for true, _, bare, _ in claims]),
        "the paper's": balanced_accuracy([(true, paper) for true, _, _, paper in claims]),
    }
    print(threshold, scores, Counter(each[:2] for each in found))
    print("The paper's rule accepts", Counter(label for label, *_, paper in found if paper))
    assert len(found) == 120 and min(scores["four labels"], scores["ours"]) >= 0.85


def embeddings(body):
    """Along one axis for each keyword; everything else is alike."""
    words = ["nine days", "night", "fever", "troubles", "thank"]
    marks = [[word in text.casefold() for word in words] for text in body["input"]]
    rows = [[*map(float, row), float(not any(row))] for row in marks]
    return Response(json={"data": [{"embedding": row} for row in rows]})


@pytest.fixture
def served(clinic, monkeypatch):
    monkeypatch.setattr("mmbench.scoring.audit.fact_checker._best_threshold", lambda high, low: 0.5)
    clinic.players["embed"] = embeddings
    return {"embedder": clinic.spec("embed"), "embedder_prefix": "Query: "}


def test_a_run_checks_facts_through_an_endpoint_with_a_judge_for_contradictions(clinic, served):
    lines = {"elbow": "I have a fever.", "wrist": "It is not worse at night."}
    clinic.players["patient"] = lambda body: (
        next((line for word, line in lines.items() if word in play.text_of(body)), "Nine days.")
        if "Rest." not in play.last_text(body)
        else "Thank you. [END]"
    )
    clinic.players["judge"] = lambda body: (
        play.judge(body)
        if "relation" not in play.text_of(body)
        else '{"relation": "%s"}'
        % ("contradiction" if "is not" in play.text_of(body) else "neutral")
    )
    assert clinic.run(**served, contradictions="assessor")
    verdicts = {row["case_id"]: row["facts"]["verdicts"] for row in clinic.rows()}
    assert [verdicts[f"id-00{n}"] for n in (7, 8, 9)] == [
        (verdict, "small_talk") for verdict in ("invented", "contradicting", "faithful")
    ]
    arm = clinic.arm()
    shares = [arm[name]["share"] for name in ("factuality", "factuality_paper", "drawn_out")]
    assert shares == [2 / 4, 3 / 8, 2 / 8]
    embedded = {text for body in clinic.sent("embed") for text in body["input"]}
    assert {"Query: Nine days.", "It began nine days ago."} <= embedded

    clinic.server.requests.clear()
    assert clinic.run(**served, contradictions="assessor")
    assert not clinic.server.requests


def test_without_an_assessor_facts_are_not_measured_until_assess(clinic, served):
    assert clinic.run(**served, assessor="none")
    assert not clinic.sent("embed")
    assert (clinic.arm()["factuality"]["share"], clinic.arm()["drawn_out"]["not_measured"]) == (
        None,
        4,
    )
    clinic.players["embed"] = lambda b: (
        error(500, "oops") if "molar" in str(b) and "troubles" in str(b) else embeddings(b)
    )
    assert not mmbench.assess(clinic.out, assessor=clinic.spec("judge"), **served).ok
    assert (clinic.arm()["factuality"]["share"], clinic.arm()["drawn_out"]["not_measured"]) == (
        1,
        1,
    )


def test_the_scripted_patient_has_no_factuality(clinic, served):
    clinic.players["doctor"] = lambda body: play.doctor(body).replace(
        "had it?", "had it? Nine days?"
    )
    assert clinic.run(**served, patient="scripted", temperament="phlegmatic")
    assert (clinic.arm()["factuality"], clinic.arm()["drawn_out"]["share"]) == (None, 0.5)


def test_a_mistyped_embedder_leaves_the_earlier_check(clinic, served):
    clinic.run(**served)
    clinic.players["typo"] = lambda body: error(404, "The model does not exist")
    with pytest.raises(mmbench.MmbenchError, match="typo"):
        mmbench.assess(clinic.out, assessor=clinic.spec("judge"), embedder=clinic.spec("typo"))
    assert clinic.arm()["factuality"]["share"] == 1


def judging_relations(body):
    return '{"relation": "neutral"}' if "relation" in play.text_of(body) else play.judge(body)


def unchecked(clinic):
    return sum(row["facts"] is None for row in clinic.rows())


@pytest.mark.parametrize("again", [{}, {"embedder": "embed"}, {"contradictions": "assessor"}])
def test_a_resumed_run_keeps_the_settings_of_the_check_that_it_omits(clinic, served, again):
    clinic.players["judge"] = judging_relations
    models = {"embed": {"model": served["embedder"]}}
    first = served | {"embedder": "embed", "contradictions": "assessor"}
    clinic.run(**first, models=models, limit=2)
    assert clinic.run(**{"embedder": None} | again, models=models)
    paid = len(clinic.sent("judge"))
    clinic.run(**first, models=models, out=clinic.folder / "at once")
    assert clinic.rows() == clinic.rows(clinic.folder / "at once")
    assert len(clinic.sent("judge")) == 2 * paid


def test_the_hubs_models_are_found_again_at_their_commits(clinic, served, monkeypatch):
    loaded = []

    def embedder(settings, identity):
        loaded.append((settings.model, identity["revision"]))
        return load_embedder(ModelSettings(model=served["embedder"]), {})

    class Contradicting:
        def __init__(self, settings, identity):
            loaded.append((settings.model, identity["revision"]))

        async def infer(self, fact, sentence):
            return "contradiction"

        async def aclose(self):
            pass

    monkeypatch.setattr("mmbench.runs.engine.model_pool.load_embedder", embedder)
    monkeypatch.setattr("mmbench.runs.fact_check.InferenceModel", Contradicting)
    monkeypatch.setattr("mmbench.models.hf.download._commit", lambda *_: f"commit {len(loaded)}")
    clinic.run(embedder="hf:lab/embed", contradictions="hf:lab/nli", limit=2)
    assert clinic.run(embedder=None)
    assert loaded == [("hf:lab/embed", "commit 0"), ("hf:lab/nli", "commit 0")] * 3  # one a check
    assert (unchecked(clinic), clinic.arm()["factuality"]["share"]) == (0, 0)
    assert clinic.run(embedder=None, contradictions="none")
    assert clinic.arm()["factuality"]["share"] == 1


def test_a_check_whose_url_is_unknown_stands_until_it_is_named_again(clinic, served, caplog):
    clinic.run(**served, limit=2)
    assert clinic.run(embedder=None)
    assert unchecked(clinic) == 2 and "no fact check" in caplog.text
    assert clinic.run(embedder=served["embedder"])
    embedded = {text for body in clinic.sent("embed") for text in body["input"]}
    assert unchecked(clinic) == 0 and "Nine days." not in embedded  # the prefix was kept


def test_another_assessor_neither_takes_over_nor_drops_the_contradictions(clinic, served):
    clinic.players |= {"judge": judging_relations, "other": judging_relations}
    clinic.run(**served, contradictions="assessor")
    clinic.server.requests.clear()
    assert mmbench.assess(clinic.out, assessor=clinic.spec("other"), embedder=served["embedder"]).ok
    assert (len(clinic.server.requests), len(clinic.sent("other")), unchecked(clinic)) == (8, 8, 0)


def test_a_served_embedder_is_not_swapped_for_the_default_in_silence(clinic, served):
    assert clinic.run(**served)
    with pytest.raises(InputError, match="name that too, with --embedder"):
        mmbench.assess(clinic.out, assessor=clinic.spec("judge"), contradictions="assessor")
