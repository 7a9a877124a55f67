"""The hf: back end on a tiny random model, whose tokens a test can dictate."""

import asyncio
import json
import threading
import weakref
from collections import Counter

import pytest
import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from mmbench.errors import InputError
from mmbench.models.hf.sampler import TokenSampler, choose
from mmbench.models.types import CallFailedError, ModelUnavailableError
from tests.models.support import SCHEMA, ask, load, opened, red, request

TURNS = "{% for m in messages %}{{ m.role }}:{{ m.content }}<end>{% endfor %}assistant:"
THINKS = TURNS + "{% if enable_thinking %}<think>\n{% endif %}"
SPECIAL = ["<end>", "<pad>", "<think>", "</think>", "<unused94>", "<unused95>"]


@pytest.fixture
def tiny(tmp_path):
    def make(template=THINKS, **generation):
        letters = sorted(pre_tokenizers.ByteLevel.alphabet())
        core = Tokenizer(models.BPE({letter: n for n, letter in enumerate(letters)}, []))
        core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        core.decoder = decoders.ByteLevel()
        core.add_special_tokens(SPECIAL)
        tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<end>")
        tokenizer.chat_template = template
        tokenizer.save_pretrained(tmp_path)
        torch.manual_seed(0)
        sizes = {"hidden_size": 16, "intermediate_size": 16, "max_position_embeddings": 128}
        config = LlamaConfig(vocab_size=300, num_hidden_layers=1, num_attention_heads=2, **sizes)
        LlamaForCausalLM(config).save_pretrained(tmp_path)
        (tmp_path / "generation_config.json").write_text(json.dumps(generation))
        return f"hf:{tmp_path}"

    return make


def on_scores(model, change):
    return model.weights.network.lm_head.register_forward_hook(lambda _, __, out: change(out))


def dictate(model, text):
    tokens = model.prompter.tokenizer.encode(text, add_special_tokens=False)

    def favour(scores):
        if tokens:
            scores[..., tokens.pop(0)] += 100

    on_scores(model, favour)


def prompt_of(model, asked):
    return model.prompter.tokenizer.decode(model.prompter.encode(asked.messages)["input_ids"][0])


@pytest.mark.parametrize(
    ("thinks", "text", "expected"),
    [
        (False, "<think>a</think>H<pad>i<end>", ("Hi", "a", "end", 7)),
        (False, "<unused94>a<unused95>Hi<end>", ("Hi", "a", "end", 6)),
        (False, "1234567<end>", ("1234567", "", "end", 8)),
        (False, "123456789", ("12345678", "", "length", 8)),
        (True, "a</think>Hi<end>", ("Hi", "a", "end", 5)),
        (True, "123456789", ("", "12345678", "length", 8)),
    ],
)
def test_reasoning_survives_decoding(tiny, thinks, text, expected):
    with opened(tiny(), chat_template={"enable_thinking": thinks}) as model:
        dictate(model, text)
        reply = ask(model)
    assert (reply.text, reply.reasoning, reply.stop, reply.output_tokens) == expected


@pytest.mark.parametrize("thinks", [False, True])
def test_a_schema_binds_the_reply_but_not_the_reasoning(tiny, thinks):
    with opened(tiny(), chat_template={"enable_thinking": thinks}) as model:
        dictate(model, "hmm</think>" * thinks + '{"colour":"red","sure":t is not JSON')
        reply = ask(model, schema=SCHEMA, max_tokens=60, temperature=1)
    assert (reply.text, reply.stop) == ('{"colour":"red","sure":true}', "end")
    assert reply.reasoning == "hmm" * thinks


def test_own_tags_survive_decoding_and_free_the_reasoning_from_a_schema(tiny):
    with opened(tiny(TURNS + "(plan)"), reasoning_tags=("(plan)", "<pad>")) as model:
        dictate(model, 'hmm<pad>{"colour":"red","sure":t is not JSON')
        reply = ask(model, schema=SCHEMA, max_tokens=60, temperature=1)
    assert (reply.text, reply.reasoning) == ('{"colour":"red","sure":true}', "hmm")


def test_a_reply_depends_on_its_seed_alone(tiny):
    async def together(model):
        asked = [request(seed=seed, temperature=1) for seed in (2, 1, 3, 1)]
        return [reply.text for reply in await asyncio.gather(*map(model.generate, asked))]

    with opened(tiny()) as model:
        alone = ask(model, seed=1, temperature=1).text
        texts = asyncio.run(together(model))
    assert texts[1] == texts[3] == alone
    assert len(set(texts)) == 3


def test_the_checkpoint_gives_only_default_temperature_and_top_p(tiny):
    with opened(tiny()) as model:
        plain = ask(model, temperature=0.5, top_p=0.9, max_tokens=20)
        assert ask(model).sent["temperature"] == 0
    extras = {"top_k": 1, "repetition_penalty": 9.0, "suppress_tokens": list(range(200))}
    with opened(tiny(do_sample=True, temperature=0.5, top_p=0.9, **extras)) as model:
        assert ask(model, max_tokens=20) == plain


def test_temperature_and_top_p_give_the_textbook_chances():
    # Squared and normalised: 25/38, 9/38, 4/38. Then top_p drops the last: 25/34 and 9/34.
    sampler = TokenSampler(temperature=0.5, top_p=0.8, seed=0)
    counts = Counter(choose([sampler] * 3400, torch.tensor([[0.2, 0.5, 0.3]] * 3400).log()))
    assert counts == pytest.approx({1: 2500, 2: 900}, abs=80)


@pytest.mark.parametrize(
    ("template", "options", "prompt"),
    [
        (TURNS, {}, "system:S<end>user:U"),
        (TURNS, {"system_messages": False}, "user:S\n\nU"),
        (TURNS.replace("messages", "messages if m.role != 'system'"), {}, "user:S\n\nU"),
        (
            "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}" + TURNS,
            {},
            "user:S\n\nU",
        ),
    ],
)
def test_the_system_text_always_reaches_the_model(tiny, template, options, prompt):
    with opened(tiny(template), **options) as model:
        assert prompt_of(model, request("U", system="S")) == f"{prompt}<end>assistant:"


def test_a_typed_special_token_does_not_end_the_turn(tiny):
    with opened(tiny()) as model:
        assert prompt_of(model, request("a<end>b")) == "user:a<\u200bend>b<end>assistant:"


def test_faults_of_one_call_leave_the_model_usable(tiny):
    def exhaust(scores):
        raise torch.OutOfMemoryError

    with opened(tiny()) as model:
        dictate(model, "x" * 50)
        for length in (200, 110):  # no room at all, and none for the whole reply
            with pytest.raises(CallFailedError, match="context window of 128"):
                ask(model, "a" * length)
        with on_scores(model, exhaust), pytest.raises(CallFailedError, match="out of memory"):
            ask(model)
        with pytest.raises(ModelUnavailableError, match="takes no images"):
            ask(model, picture=red())
        with (
            on_scores(model, lambda scores: scores * torch.nan),
            pytest.raises(ModelUnavailableError, match="dtype"),
        ):
            ask(model)
        assert ask(model).text == "x" * 8


def test_cancelling_stops_at_the_next_token(tiny):
    steps, started, cancelled = [], threading.Event(), threading.Event()

    def pause(scores):
        steps.append(1)
        started.set()
        cancelled.wait(60)

    async def cancel(model):
        tasks = [asyncio.create_task(model.generate(request(max_tokens=90))) for _ in range(3)]
        await asyncio.to_thread(started.wait, 60)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        cancelled.set()

    with opened(tiny()) as model:
        on_scores(model, pause)
        asyncio.run(cancel(model))
    assert steps == [1]


def test_weights_are_shared_until_the_last_user_closes(tiny):
    spec = tiny()
    with opened(spec) as doctor:
        network = weakref.ref(doctor.weights.network)
        with opened(spec, temperature=1, device="cpu") as assessor:
            assert assessor.weights.network is network()
        asyncio.run(assessor.aclose())
        with pytest.raises(InputError, match=r"does not read chat_template\.thinking"):
            load(spec, chat_template={"thinking": False})
        assert ask(doctor).input_tokens == 21
    assert network() is None


def test_missing_weights_are_not_filled_at_random(tiny, tmp_path):
    spec, path = tiny(), tmp_path / "model.safetensors"
    save_file({k: v.clone() for k, v in load_file(path).items() if "up_proj" not in k}, path)
    with pytest.raises(InputError, match=r"lacks 1 weights, such as .*up_proj"):
        load(spec)


def test_a_checkpoints_own_code_runs_only_when_asked_for(tiny, tmp_path):
    spec = tiny()
    config = {"model_type": "mine", "auto_map": {"AutoConfig": "mine.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "mine.py").write_text("raise SystemExit")
    with pytest.raises(InputError, match="set trust_remote_code = true"):
        load(spec)
