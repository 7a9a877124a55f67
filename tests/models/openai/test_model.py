import asyncio
import base64
import io
import threading

import pytest
from PIL import Image

from mmbench.models.openai.model import limit_field, strict
from mmbench.models.types import CallFailedError, ModelUnavailableError
from tests.mock_server import MockServer, Response, completion, error
from tests.models.support import SCHEMA, call, load, red, request


def test_what_was_sent_is_recorded():
    asked = request(system="Be kind.", seed=2**31 + 5, temperature=0, schema=SCHEMA)
    extras = {"model": "doc-2025", "system_fingerprint": "fp"}
    with MockServer(lambda body: Response(json=completion(body, "Hi") | extras)) as server:
        reply = call(server.url, asked, extra_body={"top_k": 3})
    parameters = {"model": "doc", "max_tokens": 8, "temperature": 0, "seed": 5, "top_k": 3}
    assert server.requests[0].path == "/v1/chat/completions"
    assert server.requests[0].body == parameters | {
        "messages": [
            {"role": "system", "content": "Be kind."},
            {"role": "user", "content": "Hello"},
        ],
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "reply", "strict": True, "schema": SCHEMA},
        },
    }
    assert (reply.text, reply.stop, reply.input_tokens, reply.output_tokens) == ("Hi", "end", 11, 1)
    assert reply.sent == parameters | {
        "response_format": "json_schema",
        "served_model": "doc-2025",
        "system_fingerprint": "fp",
    }


def test_settings_change_the_wire_format():
    with MockServer(lambda body: "Hi") as server:
        call(
            server.url,
            request(system="Be kind.", temperature=1, schema=SCHEMA),
            omit=("seed", "temperature"),
            max_tokens_field="max_completion_tokens",
            response_format="json_object",
            system_messages=False,
        )
        call(server.url, request(schema=SCHEMA), response_format="none")
    assert server.requests[0].body == {
        "model": "doc",
        "max_completion_tokens": 8,
        "response_format": {"type": "json_object"},
        "messages": [{"role": "user", "content": "Be kind.\n\nHello"}],
    }
    assert set(server.requests[1].body) == {"model", "max_tokens", "seed", "messages"}


def test_only_openai_and_azure_get_the_new_name_for_the_limit():
    for host in ("api.openai.com", "eu.api.openai.com", "mine.openai.azure.com"):
        assert limit_field(host) == "max_completion_tokens"
    for host in ("localhost", "notapi.openai.com.example"):
        assert limit_field(host) == "max_tokens"


def test_length_keywords_go_but_properties_of_that_name_stay():
    texts = {"type": "array", "maxItems": 3, "items": {"type": "string", "maxLength": 9}}
    assert strict({"properties": {"maxLength": texts}}) == {
        "properties": {"maxLength": {"type": "array", "items": {"type": "string"}}},
        "required": ["maxLength"],
        "additionalProperties": False,
    }


def test_the_picture_is_shrunk_to_the_settings():
    with MockServer(lambda body: "Hi") as server:
        call(server.url, request(picture=red(400, 200)), image_width=100, image_detail="low")
    image, text = server.requests[0].body["messages"][0]["content"]
    data = base64.b64decode(image["image_url"]["url"].partition(",")[2])
    assert Image.open(io.BytesIO(data)).size == (100, 50)
    assert (image["image_url"]["detail"], text["text"]) == ("low", "Hello")


THINKING_PARTS = [
    {"type": "thinking", "thinking": [{"type": "text", "text": "acne?"}]},
    {"type": "text", "text": "Hi"},
]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ({"content": "<think>acne?</think>Hi"}, ("Hi", "acne?", "end")),
        ({"reasoning": "acne?"}, ("Hi", "acne?", "end")),
        ({"reasoning": "acne?", "reasoning_content": "acne?"}, ("Hi", "acne?", "end")),
        ({"content": THINKING_PARTS}, ("Hi", "acne?", "end")),
        (
            {"content": None, "reasoning_content": "a", "finish_reason": "length"},
            ("", "a", "length"),
        ),
        ({"content": None, "refusal": "I cannot."}, ("I cannot.", "", "refusal")),
        ({"content": ""}, ("", "", "end")),
        ({"content": "Hi \ud83d"}, ("Hi \ufffd", "", "end")),
    ],
)
def test_replies_are_read(message, expected):
    with MockServer(lambda body: Response(json=completion(body, "Hi", **message))) as server:
        reply = call(server.url)
    assert (reply.text, reply.reasoning, reply.stop) == expected


@pytest.mark.parametrize(
    ("usage", "counts"),
    [
        (None, (None, None)),
        ({"prompt_tokens": 9}, (9, None)),
        ({"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}, (None, None)),
        ({"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 59}, (9, 50)),
    ],
)
def test_unknown_usage_is_not_zero_and_hidden_reasoning_counts(usage, counts):
    with MockServer(lambda b: Response(json=completion(b, "Hi") | {"usage": usage})) as server:
        reply = call(server.url)
    assert (reply.input_tokens, reply.output_tokens) == counts


@pytest.mark.parametrize(
    ("usage", "cached"),
    [
        ({"prompt_tokens_details": {"cached_tokens": 64}}, 64),
        ({"prompt_cache_hit_tokens": 32, "prompt_tokens_details": None}, 32),
        ({"prompt_tokens_details": {"cached_tokens": 128}}, 100),
        ({"prompt_tokens_details": {"cached_tokens": None}}, 0),
        ({"prompt_tokens_details": [], "prompt_cache_hit_tokens": -1}, 0),
        ({"prompt_tokens": None, "prompt_cache_hit_tokens": 32}, 0),
    ],
)
def test_cached_tokens_are_read_and_never_exceed_the_input(usage, cached):
    extra = {"usage": {"prompt_tokens": 100} | usage}
    with MockServer(lambda body: Response(json=completion(body, "Hi") | extra)) as server:
        assert call(server.url).cached_tokens == cached


def test_256_calls_are_in_flight_at_once_and_keep_their_connections():
    all_arrived = threading.Barrier(256, timeout=60)

    def echo(body):
        all_arrived.wait()
        return body["messages"][0]["content"]

    async def two_waves(url):
        model = load(f"openai:doc@{url}", retries=0)
        for _ in range(2):
            replies = await asyncio.gather(*(model.generate(request(str(n))) for n in range(256)))
            assert [reply.text for reply in replies] == [str(n) for n in range(256)]
        await model.aclose()

    with MockServer(echo) as server:
        asyncio.run(two_waves(server.url))
    assert len(server.connections) == 256


def test_the_ambient_account_goes_to_a_base_url_only_when_named(monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", f"secret-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: secret-gateway")
    monkeypatch.setenv("OTHER_KEY", "other\n")
    with MockServer(lambda body: "Hi") as server:
        call(server.url)
        call(server.url, api_key_env="OTHER_KEY")
        call(server.url, api_key_env="OPENAI_API_KEY")
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        call(None)
    bare, other, *named = (received.headers for received in server.requests)
    assert "secret" not in str(bare) + str(other)
    assert (bare["Authorization"], other["Authorization"]) == (None, "Bearer other")
    assert [(h["Authorization"], h["OpenAI-Organization"]) for h in named] == 2 * [
        ("Bearer secret-API_KEY", "secret-ORG_ID")
    ]


def test_azure_gets_its_header_and_query(monkeypatch):
    monkeypatch.setenv("AZURE_KEY", "k3y")
    with MockServer(lambda body: "Hi") as server:
        call(server.url, api_key_env="AZURE_KEY", api_key_header="api-key", query={"v": "2025"})
    [received] = server.requests
    assert (received.headers["api-key"], received.headers["Authorization"]) == ("k3y", None)
    assert received.path == "/v1/chat/completions?v=2025"


def test_a_login_comes_from_the_url_and_never_from_netrc(monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password ambient")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    with MockServer(lambda body: "Hi") as server:
        call(server.url)
        call(server.url.replace("//", "//me:p%40ss@") + "/")
    bare, named = server.requests
    assert bare.headers["Authorization"] is None
    assert base64.b64decode(named.headers["Authorization"].removeprefix("Basic ")) == b"me:p@ss"
    assert named.path == "/v1/chat/completions"


def test_the_environment_names_the_proxy(monkeypatch):
    with MockServer(lambda body: "direct") as server, MockServer(lambda body: "proxied") as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "elsewhere.invalid")
        assert call(server.url).text == "proxied"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert call(server.url).text == "direct"


def test_a_redirect_is_not_followed():
    with MockServer(lambda body: "Hi") as other:
        moved = Response(307, {}, {"Location": f"{other.url}/chat/completions"})
        with MockServer(lambda body: moved) as server:  # noqa: SIM117
            with pytest.raises(ModelUnavailableError, match="redirects"):
                call(server.url)
    assert other.requests == []


@pytest.mark.parametrize("status", [200, 400, 401, 500])
def test_echoed_secrets_stay_out_of_errors(monkeypatch, status):
    monkeypatch.setenv("KEY", "sk-SECRET1")

    def echo(body):
        got = server.requests[-1]
        text = f"bad sk-SECRET1 sk-SEC****T1 {got.headers['X-Team']} {got.path}"
        return Response(200, text.encode()) if status == 200 else error(status, text)

    secrets = {"headers": {"X-Team": "SECRET2"}, "query": {"token": "SECRET 3/+"}}
    with (
        MockServer(echo) as server,
        pytest.raises((CallFailedError, ModelUnavailableError)) as caught,
    ):
        call(f"{server.url}?code=SECRET4", api_key_env="KEY", retries=0, **secrets)
    assert "SEC" not in str(caught.value)
    assert str(caught.value).count("[hidden]") == 5
