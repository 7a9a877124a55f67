"""Replies that are the server's doing, or too large or deep to be anyone's."""

import asyncio
import json
import tracemalloc
from contextlib import aclosing

import pytest

from mmbench.models.backends import load_embedder
from mmbench.models.json_reply import UnusableReplyError, _parse_reply
from mmbench.models.settings import ModelSettings
from mmbench.models.types import CallFailedError, FilteredError, ModelUnavailableError, Reply
from tests.mock_server import MockServer, Response, completion, error
from tests.models.support import SCHEMA, call, red, request

ANY = {"model": "doc", "messages": [{"content": "Hello"}]}
ZEROS = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
ANSWER = '{"colour": "red", "sure": true}'


def answer(payload, asked=None, **options):
    response = payload if isinstance(payload, Response) else Response(json=payload)
    with MockServer(lambda body: response) as server:
        return call(server.url, asked, retries=1, **options)


def with_choice(**fields):
    whole = completion(ANY, "It is")
    whole["choices"][0] |= fields
    return whole


@pytest.mark.parametrize(
    "payload",
    [
        completion(ANY, "") | {"usage": ZEROS},
        completion(ANY, None, "length") | {"usage": ZEROS},
        completion(ANY, "\n") | {"usage": None},
        completion(ANY, "") | {"usage": {"prompt_tokens": 9, "completion_tokens": 0}},
        completion(ANY, None, "tool_calls"),
        *(completion(ANY, t, why) for t in ("", "It is") for why in ("network_error", "novel")),
        with_choice(native_finish_reason="network_error"),
        with_choice(error={"code": 502, "message": "provider went away"}),
    ],
)
def test_a_reply_that_the_server_did_not_finish_is_tried_again(payload):
    with pytest.raises(CallFailedError, match="tries: 2"):
        answer(payload)


@pytest.mark.parametrize("text", ["", "It is"])
@pytest.mark.parametrize("why", ["sensitive", "SAFETY", "RECITATION", "guardrail_intervened"])
def test_a_filter_is_known_by_any_name(text, why):
    with pytest.raises(FilteredError):
        answer(completion(ANY, text, why))


@pytest.mark.parametrize(
    ("why", "stop"),
    [*((why, "end") for why in ("STOP", "eos", "end_turn", "", None)), ("MAX_TOKENS", "length")],
)
def test_other_servers_words_for_a_whole_reply_are_known(why, stop):
    reply = answer(completion(ANY, "Hi", why))
    assert (reply.text, reply.stop) == ("Hi", stop)


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
@pytest.mark.parametrize(
    ("form", "reasoning"), [("{}", ""), ("```json\n{}\n```", ""), ("Blue? No.\n{}", "Blue? No.")]
)
def test_json_that_was_filed_under_reasoning_is_the_answer(field, form, reasoning):
    reply = answer(completion(ANY, "", **{field: form.format(ANSWER)}), request(schema=SCHEMA))
    assert (reply.text, reply.reasoning) == (ANSWER, reasoning)


def test_a_draft_in_reasoning_is_no_answer():
    assert answer(completion(ANY, "", reasoning=ANSWER)).text == ""
    asked = request(schema=SCHEMA)
    assert answer(completion(ANY, "", "length", reasoning=ANSWER), asked).text == ""
    with pytest.raises(CallFailedError, match="reasoning"):
        answer(completion(ANY, "", reasoning=f"{ANSWER} or perhaps blue"), asked)


def test_speech_far_beyond_max_tokens_is_refused_and_charged():
    with pytest.raises(CallFailedError, match="max_tokens = 8") as caught:
        answer(completion(ANY, "itch " * 100_000))
    assert len(caught.value.paid.text) < 1000 and caught.value.paid.output_tokens == 125_001


def test_what_is_only_stored_is_cut():
    reply = answer(completion(ANY, "Hi", reasoning="hm " * 500_000) | {"model": "m" * 500_000})
    assert (reply.text, len(repr(reply)) < 110_000) == ("Hi", True)


@pytest.mark.parametrize("status", [200, 500])
def test_a_huge_body_is_not_read_whole(status):
    huge = Response(status, json.dumps(completion(ANY, "x" * 60_000_000)).encode())
    answer(completion(ANY, "Hi"))  # imports are not counted
    tracemalloc.start()
    try:
        with pytest.raises(CallFailedError):
            answer(huge)
        assert tracemalloc.get_traced_memory()[1] < 40_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("depth", [600, 100_000])
@pytest.mark.parametrize("status", [200, 400, 500])
@pytest.mark.parametrize("key", ["error", "choices", "data"])
def test_deep_json_fails_one_call(depth, status, key):
    async def embed(url):
        settings = ModelSettings(model=f"openai:doc@{url}", retries=0)
        async with aclosing(load_embedder(settings, {})) as embedder:
            await embedder.embed(["a"])

    deep = Response(status, f'{{"{key}": [{{"embedding": {"[" * depth}{"]" * depth}}}]}}'.encode())
    if key == "error":
        deep.json = deep.json.replace(b"embedding", b"message")
    with MockServer(lambda body: deep) as server:
        with pytest.raises(CallFailedError):
            call(server.url, retries=0)
        with pytest.raises(CallFailedError):
            asyncio.run(embed(server.url))


def test_odd_fields_beside_a_sound_reply_are_not_stored():
    odd = {"model": json.loads("[" * 400 + "]" * 400), "usage": {"prompt_tokens": 10**30}}
    reply = answer(completion(ANY, "Hi") | odd)
    assert ("served_model" in reply.sent, reply.input_tokens) == (False, None)


@pytest.mark.parametrize("piece", ["{", '{"', '{"a":', '{"a":[', '{"a":"x'])
def test_text_full_of_broken_json_is_not_decoded_again_and_again(piece, monkeypatch):
    starts, decode = [], json.JSONDecoder.raw_decode
    monkeypatch.setattr(
        json.JSONDecoder, "raw_decode", lambda *args: starts.append(args[2]) or decode(*args)
    )
    with pytest.raises(UnusableReplyError):
        _parse_reply(Reply(piece * 1000), dict)
    assert len(starts) < 300


def test_a_deep_object_in_a_reply_is_passed_over():
    deep = '{"a":' + "[" * 400 + "]" * 400 + "}"
    assert _parse_reply(Reply(f"{deep} {ANSWER}"), dict) == json.loads(ANSWER)


def relayed(raw, status=400):
    metadata = {"raw": raw, "provider_name": "Acme", "flagged_input": "my rash"}
    return error(status, "Provider returned error", code=status, metadata=metadata)


@pytest.mark.parametrize("wrap", [str, lambda text: json.dumps({"error": {"message": text}})])
@pytest.mark.parametrize("status", [200, 400])
def test_the_cause_that_a_gateway_relays_is_read(wrap, status):
    fault = relayed(wrap("This model does not support image input"))
    with pytest.raises(ModelUnavailableError, match=r"takes no images.*Acme") as caught:
        answer(Response(status, fault.json), request(picture=red()))
    assert "my rash" not in str(caught.value)


@pytest.mark.parametrize(
    "fault",
    [
        error(400, "You have reached your specified API usage limits. You will regain access"),
        error(400, "You have reached your specified workspace API usage limits."),
        error(429, "No", details={"error_code": "enforced_spend_limit_reached"}),
        error(429, "Your team has either used all available credits or reached its limit"),
        error(412, "Account is suspended, possibly due to reaching the monthly spending limit"),
        error(429, "No", type="exceeded_current_quota_error"),
        error(429, "Insufficient balance"),
        error(429, "余额不足"),
        error(400, "Access denied", code="Arrearage"),
        error(403, "Key limit exceeded"),
        error(429, "Rate limit exceeded: free-models-per-day"),
        error(429, "Quota exceeded for metric: generate_requests_per_model_per_day"),
        relayed("Your credit balance is too low"),
    ],
)
def test_spent_quota_is_known_in_each_providers_words(fault):
    with pytest.raises(ModelUnavailableError, match="quota or credit"):
        answer(fault)


@pytest.mark.parametrize(
    "fault",
    [
        error(429, "You exceeded your current quota, please check your plan and billing details"),
        error(429, "You have reached your usage limit of 60 requests per minute"),
        relayed("doc is temporarily rate-limited upstream", 429),
    ],
)
def test_a_limit_that_soon_passes_is_not_spent_quota(fault):
    with pytest.raises(CallFailedError, match="busy"):
        answer(fault)
