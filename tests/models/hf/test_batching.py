"""A batch, and what is cached between turns, must not change a single token."""

import asyncio
import threading
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from peft import LoraConfig, get_peft_model
from PIL import Image

from mmbench.models.hf.batching import architectures, kv_cache
from mmbench.models.hf.batching.sequence import Generation
from mmbench.models.hf.sampler import TokenSampler, choose
from mmbench.models.types import CallFailedError, Message, Picture, Request, Sampling
from tests.models.support import SCHEMA, ask, opened, request
from tests.models.test_embedders import embed
from tests.models.tiny import TEXT_MODELS, VISION_MODELS, save_tiny

FALLING_BACK = {"mllama", "lfm2", "mamba", "phi3"}


def noise(seed, width=48, height=32):
    pixels = np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)
    return Picture(Image.fromarray(pixels))


def openings(pictures, lengths=(7, 3, 9, 1, 6, 8, 4, 5)):
    """Greedy and sampled, of unequal lengths. Only the last has another system text."""
    return [
        Request(
            [
                Message("system", "You rate." if number == 7 else "You are a doctor."),
                Message("user", "It itches. " * (1 + number % 3 * 2), picture),
            ],
            Sampling(length, *[(0, None), (1, None), (0, None), (0.8, 0.9)][number % 4]),
            seed=number,
        )
        for number, (picture, length) in enumerate(zip(pictures, lengths, strict=True))
    ]


def talk(model, first_requests, turns):
    """All the conversations at once. Returns every request with its reply."""

    async def one(asked):
        calls = []
        for turn in range(turns):
            calls.append((asked, reply := await model.generate(asked)))
            more = [Message("assistant", reply.text), Message("user", "Yes. " * asked.seed + "Ok")]
            if turn == 1 and asked.seed == 0 and model.weights.sees:
                more[1] = replace(more[1], picture=noise(9))
            asked = replace(asked, messages=[*asked.messages, *more])
        return calls

    async def everyone():
        return await asyncio.gather(*map(one, first_requests))

    return [call for calls in asyncio.run(everyone()) for call in calls]


def plain(model, asked):
    """(tokens, the scores of each) from transformers' own loop, alone and from scratch."""
    sampling = asked.sampling
    sampler = TokenSampler(sampling.temperature, sampling.top_p or 1, asked.seed)

    def sample(_, scores):
        return torch.nn.functional.one_hot(torch.tensor(choose([sampler], scores)), len(scores[0]))

    inputs = model.prompter.encode(asked.messages)
    output = model.weights.network.generate(
        **inputs,
        max_new_tokens=sampling.max_tokens,
        eos_token_id=model.ends,
        pad_token_id=model.ends[0],
        logits_processor=[sample] if sampling.temperature else [],
        return_dict_in_generate=True,
        output_logits=True,
    )
    return output.sequences[0, inputs["input_ids"].shape[1] :].tolist(), torch.cat(output.logits)


@pytest.fixture
def traces(monkeypatch):
    """By the id of a request's messages: the row, and the scores behind each of its tokens."""
    found, scores_of, start = {}, {}, Generation.start

    def starting(row):
        start(row)
        found[id(row.messages)] = row, scores_of.setdefault(row.sampler, [])

    def choosing(samplers, scores):
        for sampler, own in zip(samplers, scores, strict=True):
            scores_of[sampler].append(own.clone())
        return choose(samplers, scores)

    monkeypatch.setattr(Generation, "start", starting)
    monkeypatch.setattr("mmbench.models.hf.batching.sequence.choose", choosing)
    return found


def assert_plain(model, calls, traces):
    for asked, _ in calls:
        tokens, expected = plain(model, asked)
        row, scores = traces[id(asked.messages)]
        assert row.tokens == tokens
        torch.testing.assert_close(torch.stack(scores), expected, atol=2e-3, rtol=0)


def passes_of(model, before=lambda rows, length: None):
    """(rows, tokens a row, whether pixels came with them) for each pass through the network."""
    passes = []

    def note(_, __, inputs):
        passes.append((*inputs["input_ids"].shape, inputs.get("pixel_values") is not None))
        before(*passes[-1][:2])

    architectures.bare(model.weights.network).register_forward_pre_hook(note, with_kwargs=True)
    return passes


def mixed_pictures():
    one, same_size, tall = noise(1), noise(2), noise(3, 24, 56)
    return [one, None, tall, same_size, None, one, same_size, one]


def test_every_type_on_the_fast_path_is_tested():
    listed = {
        kind.replace("vl_text", "vl")
        for kind in architectures.TEXT_TYPES | architectures.VISION_TYPES
    }
    assert listed == {*TEXT_MODELS, *VISION_MODELS} - FALLING_BACK


@pytest.mark.parametrize("kind", [*TEXT_MODELS, *VISION_MODELS])
def test_a_batch_gives_the_tokens_of_plain_generate(kind, tmp_path, traces, monkeypatch):
    monkeypatch.setattr(kv_cache, "SPARE_COLUMNS", 3)
    pictures = mixed_pictures() if kind in VISION_MODELS else [None] * 8
    with opened(save_tiny(kind, tmp_path)) as model:
        assert model.weights.batcher.continuous == (kind not in FALLING_BACK)
        passes = passes_of(model)
        calls = talk(model, openings(pictures), turns=3)
        assert max(rows for rows, *_ in passes) > 1
        assert_plain(model, calls, traces)


def test_an_adapter_is_right_on_the_fast_path(tmp_path, traces):
    spec = save_tiny("qwen2_vl", tmp_path / "base")
    network = transformers.AutoModelForImageTextToText.from_pretrained(tmp_path / "base")
    lora = LoraConfig(
        r=2, target_modules=["k_proj", "qkv"], init_lora_weights=False, task_type="CAUSAL_LM"
    )
    get_peft_model(network, lora).save_pretrained(tmp_path / "lora")
    with opened(spec, adapter=str(tmp_path / "lora")) as model:
        assert model.weights.batcher.continuous
        assert_plain(model, talk(model, openings(mixed_pictures()), turns=2), traces)


@pytest.mark.real_model
def test_smolvlm_gives_the_same_tokens_in_a_batch_of_eight(traces):
    options = {"do_image_splitting": False}
    pictures = [noise(1), None, None, noise(2), None, None, None, None]
    with opened("hf:HuggingFaceTB/SmolVLM-256M-Instruct", processor=options) as model:
        passes = passes_of(model)
        calls = talk(model, openings(pictures, (4, 2, 3, 4, 2, 3, 2, 3)), turns=2)
        assert max(rows for rows, *_ in passes) == 8
        assert sum(pixels for *_, pixels in passes) == 2
        assert_plain(model, calls, traces)


@pytest.mark.real_model
def test_smolvlm_gives_the_same_tokens_for_cases_of_three_photos(traces):
    # Two cases differ only in their last photo, so a cache keyed on the first would mix them up.
    photos = [noise(1), noise(2), noise(3)]
    system = Message("system", "You are a doctor.")
    requests = [
        Request([system, Message.showing("It itches.", shown)], Sampling(3, 0), seed=number)
        for number, shown in enumerate([photos, [*photos[:2], noise(4)], []])
    ]
    options = {"do_image_splitting": False}
    with opened("hf:HuggingFaceTB/SmolVLM-256M-Instruct", processor=options) as model:
        passes = passes_of(model)
        calls = talk(model, requests, turns=1)
        assert max(rows for rows, *_ in passes) == 3
        assert model.prompter.encode(requests[0].messages)["pixel_values"].shape[:2] == (1, 3)
        assert_plain(model, calls, traces)


def test_a_photo_is_processed_once_and_a_turn_reads_only_what_is_new(tmp_path, monkeypatch):
    with opened(save_tiny("idefics3", tmp_path)) as model:
        processed, kind = [], transformers.Idefics3ImageProcessor
        real = kind.preprocess
        monkeypatch.setattr(
            kind,
            "preprocess",
            lambda *args, **options: processed.append(1) or real(*args, **options),
        )
        passes, photo = passes_of(model), noise(1)
        first = request("It itches.", system="You are a doctor.", picture=photo)
        said = asyncio.run(model.generate(first))
        later = [*first.messages, Message("assistant", said.text), Message("user", "Yes.")]
        del passes[1:]
        asyncio.run(model.generate(replace(first, messages=later)))
        assert passes[1][1] <= len(said.text) + len("$user:Yes.$assistant:")
        ask(model, "Rate this.", system="You are a judge.", picture=Picture(photo.pixels.copy()))
        assert (len(processed), sum(pixels for *_, pixels in passes)) == (1, 1)


def test_roles_that_process_a_photo_differently_do_not_share_it(tmp_path, traces):
    spec, asked = save_tiny("gemma3", tmp_path), request(picture=noise(1), temperature=0)
    with opened(spec) as doctor, opened(spec, processor={"do_normalize": False}) as judge:
        for model in (doctor, judge):
            assert_plain(model, talk(model, [asked], turns=1), traces)


@pytest.mark.parametrize("budget", [0, 150_000])
def test_the_cache_keeps_to_its_budget(tmp_path, traces, budget):
    with opened(save_tiny("qwen2_vl", tmp_path), cache_megabytes=0, concurrency=3) as model:
        cache, sizes = model.weights.batcher.cache, []
        cache.budget += budget
        passes = passes_of(model, lambda *_: sizes.append(cache.size))
        calls = talk(model, openings(mixed_pictures()), turns=2)
        assert budget / 2 <= max(sizes) <= budget
        assert max(rows for rows, *_ in passes) == 3
        assert_plain(model, calls, traces)


@pytest.mark.parametrize("kind", ["llama", "lfm2"])
def test_out_of_memory_shrinks_the_batch_and_fails_only_what_never_fits(kind, tmp_path, traces):
    def exhaust(rows, length):
        if rows > 2 or length > 400:
            raise torch.OutOfMemoryError

    async def together(model, requests):
        return await asyncio.gather(*map(model.generate, requests), return_exceptions=True)

    fitting = openings([None] * 8)
    with opened(save_tiny(kind, tmp_path)) as model:
        passes = passes_of(model, exhaust)
        *replies, failed = asyncio.run(together(model, [*fitting, request("x" * 500)]))
        assert isinstance(failed, CallFailedError)
        assert "out of memory" in str(failed)
        assert not any(isinstance(reply, Exception) for reply in replies)
        assert max(rows for rows, *_ in passes) > 2
        assert_plain(model, zip(fitting, replies, strict=True), traces)


@pytest.mark.parametrize("kind", ["llama", "lfm2"])
def test_a_row_keeps_its_schema_and_its_fate_to_itself(kind, tmp_path):
    batched, cancelled = threading.Event(), threading.Event()
    requests = [
        request("a", schema=SCHEMA, max_tokens=40, temperature=1),
        request("bb", max_tokens=20, temperature=1),
        request("c", schema={"type": "nonsense"}),
        request("dddd", max_tokens=200, temperature=0),
    ]

    def pause(rows, length):
        if rows > 1:
            batched.set()
            cancelled.wait(60)

    async def together(model):
        tasks = [asyncio.create_task(model.generate(asked)) for asked in requests]
        await asyncio.to_thread(batched.wait, 60)
        tasks[3].cancel()
        await asyncio.wait(tasks[3:])
        cancelled.set()
        return await asyncio.gather(*tasks, return_exceptions=True)

    with opened(save_tiny(kind, tmp_path)) as model:
        alone = [asyncio.run(model.generate(asked)) for asked in requests[:2]]
        passes = passes_of(model, pause)
        replies = asyncio.run(together(model))
    assert replies[:2] == alone
    assert alone[0].text.startswith('{"colour":')
    assert [type(each) for each in replies[2:]] == [CallFailedError, asyncio.CancelledError]
    assert len(passes) < 60


def test_top_p_reaches_past_the_first_candidates():
    scores = -torch.arange(1000.0)[None] / 1000
    kept = int((scores.softmax(1).cumsum(1) < 0.5).sum()) + 1
    tokens = choose([TokenSampler(1, 0.5, seed=0)] * 5000, scores.expand(5000, -1))
    assert set(tokens) == set(range(kept))


@pytest.mark.real_model
def test_the_embedder_works_out_a_repeated_text_once(monkeypatch):
    from sentence_transformers import SentenceTransformer

    seen, encode = [], SentenceTransformer.encode

    def noting(network, text, **options):
        seen.append(text)
        return encode(network, text, **options)

    monkeypatch.setattr(SentenceTransformer, "encode", noting)
    first, second = embed("hf:sentence-transformers/all-MiniLM-L6-v2", ["a", "b"], ["c", "a"])
    assert sorted(seen) == ["a", "b", "c"]
    np.testing.assert_array_equal(first[0], second[1])
