import asyncio

import pytest
import torch
import transformers

from mmbench.errors import InputError
from mmbench.models.backends import identify
from mmbench.models.hf.encoders import PAIRS_PER_PASS
from mmbench.models.rerankers import load_reranker
from mmbench.models.settings import ModelSettings
from mmbench.models.types import CallFailedError

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "itch", "rash", "fever"]


def saved(folder, kind=transformers.BertForSequenceClassification, labels=1, bias=None):
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "max_position_embeddings": 16}
    config = transformers.BertConfig(
        vocab_size=len(WORDS),
        num_hidden_layers=1,
        num_attention_heads=1,
        num_labels=labels,
        initializer_range=1.0,
        **sizes,
    )
    network = kind(config)
    if bias:
        network.classifier.bias.data.fill_(bias)
    network.save_pretrained(folder)
    vocabulary = {word: at for at, word in enumerate(WORDS)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    return f"hf:{folder}"


def load(spec, **options):
    settings = ModelSettings(model=spec, **options)
    return load_reranker(settings, identify(settings))


def score(reranker, *calls):
    async def together():
        try:
            return await asyncio.gather(*(reranker.score(*call) for call in calls))
        finally:
            await reranker.aclose()

    return asyncio.run(together())


def test_scores_do_not_depend_on_other_calls(tmp_path):
    spec, call = saved(tmp_path), ("itch", ["rash", "fever rash"])
    [alone] = score(load(spec), call)
    _, among, none = score(load(spec), ("fever", ["rash " * 99]), call, ("itch", []))
    assert alone == among and alone[0] != alone[1] and not none


def test_a_question_is_one_pass_and_its_repeat_is_none(tmp_path):
    reranker, sizes = load(saved(tmp_path)), []
    network = reranker._compute.__wrapped__.args[0]
    network.register_forward_hook(lambda _, __, out: sizes.append(len(out.logits)))
    call, long = ("itch", ["rash"] * 7), ("itch", ["rash"] * (PAIRS_PER_PASS + 1))
    scores = score(reranker, call, call, long)
    assert sizes == [7, PAIRS_PER_PASS, 1]
    assert list(map(len, scores)) == [7, 7, PAIRS_PER_PASS + 1]


@pytest.mark.parametrize("options", [{"labels": 3}, {"kind": transformers.BertModel}])
def test_a_model_that_is_no_one_score_cross_encoder_is_refused(tmp_path, options):
    with pytest.raises(InputError, match="not a cross-encoder that gives one score"):
        load(saved(tmp_path, **options))


def test_a_served_model_and_idle_settings_are_refused(tmp_path):
    with pytest.raises(InputError, match="must be an hf: model"):
        load("openai:ranker@http://127.0.0.1:1/v1")
    with pytest.raises(InputError, match="'quantisation' has no effect"):
        load(saved(tmp_path), quantisation="8bit")


def test_a_score_that_is_no_number_is_never_used(tmp_path):
    with pytest.raises(CallFailedError, match="overflows"):
        score(load(saved(tmp_path, bias=float("inf"))), ("itch", ["rash"]))
