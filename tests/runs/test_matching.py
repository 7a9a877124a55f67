"""Which model the scripted patient matches questions with."""

import numpy as np
import pytest

import mmbench
from mmbench.runs.storage.read import read_run
from tests.mock_run import QUESTION


class Embedder:
    async def embed(self, texts):
        return np.array([["night" in text or text == QUESTION] for text in texts], np.float32)

    async def aclose(self):
        pass


class Reranker:
    aclose = Embedder.aclose

    async def score(self, question, texts):
        return [9.0 if "days" in text else -11.0 for text in texts]


@pytest.fixture
def answers(clinic, monkeypatch):
    """Plays a run, and gives the scripted patient's answers to the doctor's one question."""
    monkeypatch.setattr("mmbench.runs.engine.model_pool.load_embedder", lambda *_: Embedder())
    monkeypatch.setattr("mmbench.runs.engine.model_pool.load_reranker", lambda *_: Reranker())
    monkeypatch.setattr("mmbench.models.hf.backend.pin", lambda _, source, *__: (source, ""))

    def play(**settings):
        usual = {"patient": "scripted", "temperament": "phlegmatic", "assessor": "none"}
        assert clinic.run(**usual | {"embedder": None} | settings)
        return [record.consultation.turns[2].text for record in read_run(clinic.out).records]

    return play


@pytest.mark.parametrize("settings", [{}, {"embedder": "none"}])
def test_the_default_is_the_reranker(answers, settings):
    assert answers(**settings) == ["It began nine days ago."] * 4


@pytest.mark.parametrize("settings", [{"embedder": "hf:lab/embed"}, {"scripted_threshold": 0.5}])
def test_setting_up_the_embedder_chooses_it(answers, settings):
    assert answers(**settings) == ["It is worse at night."] * 4


def test_a_run_begun_with_the_embedder_goes_on_with_it(answers):
    answers(scripted_threshold=0.3, limit=1)  # as a run of version 0.1.0 recorded its default
    assert answers() == ["It is worse at night."] * 4


def test_a_later_shard_gets_the_matcher_of_those_begun(answers):
    answers(scripted_threshold=0.3, shard="1/2")
    assert answers(shard="2/2") == ["It is worse at night."] * 4


@pytest.mark.real_model
def test_chinese_cases_get_a_warning_under_the_english_reranker(test_data, tmp_path, caplog):
    records = {"benchmark": "ai-hospital", "cases": test_data / "ai-hospital/patients_sample.json"}
    models = {"doctors": "openai:doctor", "patient": "scripted", "assessor": "none"}
    mmbench.dry_run(out=tmp_path, **records, **models, embedder="openai:embed")
    assert "only English" not in caplog.text
    mmbench.dry_run(out=tmp_path, **records, **models)
    assert "only English" in caplog.text
