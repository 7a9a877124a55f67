"""What OpenAI, Azure, vLLM, Ollama and llama.cpp really say, in their own words."""

import asyncio

import pytest
from openai.types.chat import ChatCompletion
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming

from mmbench.models.openai.model import strict
from mmbench.models.types import CallFailedError, FilteredError, ModelUnavailableError
from tests.mock_server import MockServer, Response, completion, error
from tests.models.support import SCHEMA, call, load, red, request

FULL = request(system="Be kind.", picture=red(), schema=SCHEMA, temperature=0.5, top_p=0.9)
STOPS, FAILS, FILTERED = ModelUnavailableError, CallFailedError, FilteredError
FAULTS = {
    "vLLM, max_tokens above the window": (
        error(
            400,
            "max_tokens=9000 cannot be greater than max_model_len=8192. "
            "Please request fewer output tokens. (parameter=max_tokens, value=9000)",
            param="max_tokens",
        ),
        (STOPS, "set a lower max_tokens"),
    ),
    "vLLM, long prompt": (
        error(400, "This model's maximum context length is 8192 tokens. However, your prompt"),
        (FAILS, "do not fit the context window"),
    ),
    "vLLM, text model": (
        error(400, "doc is not a multimodal model"),
        (STOPS, "takes no images"),
    ),
    "vLLM, images switched off": (
        error(400, "At most 0 image(s) may be provided in one prompt.", param="image"),
        (STOPS, "takes no images"),
    ),
    "vLLM, base model": (
        error(400, "no longer allowed, so you must provide a chat template if the tokenizer"),
        (STOPS, "not set up"),
    ),
    "vLLM, schema": (
        error(400, "The provided JSON schema contains features not supported by xgrammar."),
        (STOPS, "set response_format"),
    ),
    "vLLM, key": (Response(401, {"error": "Unauthorized"}), (STOPS, "api_key_env")),
    "Ollama, model": (error(404, "model 'doc' not found"), (STOPS, "unknown model")),
    "Ollama, no /v1": (Response(404, b"404 page not found"), (STOPS, "the base URL")),
    "Ollama, reasoning": (
        error(400, '"doc" does not support thinking'),
        (STOPS, "remove 'reasoning_effort'"),
    ),
    "Ollama, no projector": (
        error(500, "this model is missing data required for image input"),
        (STOPS, "takes no images"),
    ),
    "Ollama, text model": (
        error(400, "Multimodal data provided, but model does not support multimodal requests."),
        (STOPS, "takes no images"),
    ),
    "llama.cpp, long prompt": (
        error(400, "request (710 tokens) exceeds the available context size (512 tokens)"),
        (FAILS, "do not fit the context window"),
    ),
    "llama.cpp, embeddings": (
        error(501, "This server does not support embeddings. Start it with `--embeddings`"),
        (STOPS, "--embeddings"),
    ),
    "OpenAI, reasoning took all": (
        error(
            400,
            "Could not finish the message because max_tokens or model output limit was reached. "
            "Please try again with higher max_tokens.",
        ),
        (FAILS, "raise max_tokens"),
    ),
    "OpenAI, biology": (error(400, "No", code="bio_policy"), (FILTERED, "content filter")),
    "OpenAI, photo": (
        error(400, "No", code="image_content_policy_violation"),
        (FILTERED, "content filter"),
    ),
    **{
        f"OpenAI, {code}": (error(429, "No", code=code), (STOPS, "quota or credit"))
        for code in (
            "credit_balance_exhausted",
            "project_spend_limit_exceeded",
            "organization_usage_limit_exceeded",
        )
    },
    "Azure, filter": (
        error(400, "the prompt triggering Microsoft's content management policy", param="prompt"),
        (FILTERED, "content filter"),
    ),
}


@pytest.mark.parametrize(("fault", "expected"), FAULTS.values(), ids=FAULTS)
def test_a_known_fault_is_understood_at_the_first_try(fault, expected):
    kind, advice = expected
    with MockServer(lambda body: fault) as server, pytest.raises(kind, match=advice) as caught:
        call(server.url, FULL, extra_body={"reasoning_effort": "low"})
    assert (caught.type, len(server.requests)) == (kind, 1)


@pytest.mark.parametrize(
    "fault",
    [
        error(500, "Context size has been exceeded."),  # llama.cpp, by its other slots
        error(503, "Loading model"),
        error(404, "Not found", {"x-should-retry": "true"}),
    ],
)
def test_a_known_passing_fault_is_retried(fault):
    replies = iter([fault, "Hi"])
    with MockServer(lambda body: next(replies)) as server:
        assert call(server.url).text == "Hi"


def cut_off(read, written):
    usage = {"prompt_tokens": read, "completion_tokens": written}
    return lambda body: Response(json=completion(body, "It is", "length") | {"usage": usage})


def test_a_reply_that_a_full_window_cut_off_is_not_the_models_answer():
    with (
        MockServer(cut_off(4090, 6)) as server,
        pytest.raises(CallFailedError, match="at 6 of 512; give it a larger context window"),
    ):
        call(server.url, request(max_tokens=512))
    assert len(server.requests) == 1


@pytest.mark.parametrize("counts", [(4090, 512), (4090, 508), (200, 6), (4090, 0), (None, None)])
def test_a_reply_that_may_have_used_its_tokens_is_the_models_answer(counts):
    with MockServer(cut_off(*counts)) as server:
        reply = call(server.url, request(max_tokens=512))
    assert (reply.text, reply.stop) == ("It is", "length")


def ollama(shown):
    def handle(body):
        if "messages" not in body:
            return shown
        return Response(json=completion(body, "Hi") | {"system_fingerprint": "fp_ollama"})

    return MockServer(handle)


def test_ollama_may_not_drop_the_photo_in_silence():
    with ollama(Response(json={"capabilities": ["completion"]})) as server:
        assert call(server.url).text == "Hi"
        with pytest.raises(ModelUnavailableError, match="takes no images"):
            call(server.url, FULL)
    assert (server.requests[-1].path, server.requests[-1].body) == ("/api/show", {"model": "doc"})


@pytest.mark.parametrize(
    "shown", [Response(json={"capabilities": ["completion", "vision"]}), error(404, "a gateway")]
)
def test_ollama_is_asked_only_once_whether_its_model_sees(shown):
    async def twice(url):
        model = load(f"openai:doc@{url}")
        texts = [(await model.generate(FULL)).text for _ in range(2)]
        await model.aclose()
        return texts

    with ollama(shown) as server:
        assert asyncio.run(twice(server.url)) == ["Hi", "Hi"]
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("choices", "kept"),
    [
        (["Crohn's disease", "湿疹"], True),
        (['"Watchful waiting"', "Surgery"], False),
        (["Na: 140\nK: 4"], False),
        ([str(n) for n in range(1000)], True),
        ([str(n) for n in range(1001)], False),
        ([f"{n:061}" for n in range(250)], True),
        ([f"{n:060}" for n in range(251)], False),
    ],
)
def test_choices_that_strict_mode_refuses_become_free_text(choices, kept):
    name = {"type": "string", "enum": choices}
    sent = strict({"properties": {"names": {"type": "array", "items": name}}})
    assert sent["properties"]["names"]["items"] == (name if kept else {"type": "string"})


def test_the_sdk_knows_every_field_that_is_sent_or_read():
    usage = {"prompt_tokens": 90, "completion_tokens": 7, "total_tokens": 97}
    usage |= {"prompt_tokens_details": {"cached_tokens": 64}}

    def through_the_sdk(body):
        whole = completion(body, "Hi") | {"created": 0, "usage": usage}
        parsed = ChatCompletion.model_validate(whole)
        assert not parsed.usage.model_extra and not parsed.usage.prompt_tokens_details.model_extra
        return Response(json=parsed.model_dump())  # with null for all that is unset

    with MockServer(through_the_sdk) as server:
        reply = call(server.url, FULL, image_detail="original")
    known = CompletionCreateParamsNonStreaming.__annotations__
    assert server.requests[0].body.keys() <= known.keys()
    assert (reply.text, reply.stop) == ("Hi", "end")
    assert (reply.input_tokens, reply.cached_tokens, reply.output_tokens) == (90, 64, 7)
