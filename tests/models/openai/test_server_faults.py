import pytest

from mmbench.models.openai import client
from mmbench.models.types import CallFailedError, FilteredError, ModelUnavailableError
from tests.mock_server import MockServer, Response, completion, error
from tests.models.support import SCHEMA, call, red, request

FULL = request(system="Be kind.", picture=red(), schema=SCHEMA, temperature=0.5, top_p=0.9)
ANY = {"model": "doc", "messages": []}
PASSING = [
    error(429, "You exceeded your current quota of requests per minute"),
    error(408, "timed out"),
    error(500, "oops"),
    Response(503, b"<html>Service unavailable</html>"),
    Response(drop=True),
    Response(200, b'{"choices": [{"mess'),
    Response(200, {"choices": []}),
    Response(200, [1]),
    Response(200, {"choices": [{"message": {}}]}),
    Response(200, {"error": {"code": 502, "message": "provider failed"}}),
    Response(200, completion(ANY, "It is", "error")),
    Response(200, completion(ANY, "It is", None)),  # with no message, no prompt token is counted
    Response(200, completion(ANY, "")),
]


@pytest.mark.parametrize("fault", PASSING)
def test_a_passing_fault_is_retried_a_bounded_number_of_times(fault):
    replies = iter([fault, fault, "Hi", fault, fault, fault])
    with MockServer(lambda body: next(replies)) as server:
        assert call(server.url, retries=2).text == "Hi"
        with pytest.raises(CallFailedError, match="tries: 3"):
            call(server.url, retries=2)
    assert len(server.requests) == 6


def test_a_server_that_never_answers_times_out():
    with (
        MockServer(lambda body: Response(delay=600)) as server,
        pytest.raises(CallFailedError, match=r"timeout = 0.05 s; tries: 2"),
    ):
        call(server.url, retries=1, timeout=0.05)


@pytest.mark.parametrize(
    ("headers", "least", "most"),
    [
        ({"Retry-After": "7"}, 7, 8.75),
        ({"retry-after-ms": "2000", "Retry-After": "9"}, 2, 2.5),
        ({"Retry-After": "86400"}, 60, 75),
        ({"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}, 60, 75),
        ({"Retry-After": "soon"}, 0.001, 0.00125),
    ],
)
def test_retry_after_is_honoured_up_to_a_cap(monkeypatch, headers, least, most):
    waits, backoff = [], client.backoff
    monkeypatch.setattr(client, "backoff", lambda *args: waits.append(backoff(*args)) or 0)
    replies = iter([error(429, "slow down", headers), "Hi"])
    with MockServer(lambda body: next(replies)) as server:
        call(server.url)
    [wait] = waits
    assert least <= wait <= most


def test_a_server_that_is_down_stops_the_run():
    with MockServer(lambda body: "Hi") as server:
        pass
    with pytest.raises(ModelUnavailableError, match="cannot connect"):
        call(server.url, retries=20)


UNSUPPORTED_LIMIT = "'max_tokens' is not supported with this model. Use 'max_completion_tokens'."
ECHO = {"detail": [{"loc": ["body", "seed"], "msg": "Extra input", "input": "temperature"}]}


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        (error(429, "You exceeded your quota", code="insufficient_quota"), "quota or credit"),
        (error(402, "Pay up"), "quota or credit"),
        (error(401, "No"), "api_key_env"),
        (error(403, "No"), "api_key_env"),
        (error(404, "The model `doc` does not exist"), "unknown model"),
        (error(400, "Invalid model name passed in model=doc"), "unknown model"),
        (error(400, UNSUPPORTED_LIMIT), 'max_tokens_field = "max_completion_tokens"'),
        (error(400, "max_tokens is too large: 99999"), "lower max_tokens"),
        (error(400, "Only the default (1) is supported", param="temperature"), '["temperature"]'),
        (error(400, "Unsupported parameter: 'top_p'"), 'omit = ["top_p"]'),
        (Response(422, ECHO), 'omit = ["seed"]'),
        (error(400, "'response_format' is not supported"), 'response_format = "json_object"'),
        (error(400, "System role not supported"), "system_messages = false"),
        (error(400, "'messages[0].role' does not support 'system'"), "system_messages = false"),
        (error(500, "Conversation roles must alternate"), "system_messages = false"),
        (error(400, "image_url is only supported by certain models."), "--variant dialogue"),
        (error(500, "image input is not supported - hint: mmproj"), "--variant dialogue"),
        (error(400, "Unrecognized request argument supplied: top_k"), "'top_k' from extra_body"),
    ],
)
def test_a_lasting_fault_stops_the_run_and_names_the_cure(fault, advice):
    with MockServer(lambda body: fault) as server, pytest.raises(ModelUnavailableError) as caught:
        call(server.url, FULL, extra_body={"top_k": 3})
    assert advice in str(caught.value)
    assert len(server.requests) == 1


def test_a_server_that_knows_only_max_tokens_is_told_apart():
    fault = error(400, "Unknown field max_completion_tokens")
    with (
        MockServer(lambda body: fault) as server,
        pytest.raises(ModelUnavailableError, match='max_tokens_field = "max_tokens"'),
    ):
        call(server.url, max_tokens_field="max_completion_tokens")


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (error(400, "'max_tokens' is too large: maximum context length is 512"), CallFailedError),
        (error(400, "You uploaded an unsupported image."), CallFailedError),
        (error(429, "Request too large for doc on tokens per min (TPM)"), CallFailedError),
        (error(413, "Too large"), CallFailedError),
        (error(400, "Filtered", code="content_filter"), FilteredError),
        (
            error(400, "Your input image may be unsafe", code="content_policy_violation"),
            FilteredError,
        ),
        (error(400, "No", innererror={"code": "ResponsibleAIPolicyViolation"}), FilteredError),
        (error(403, "Your input was flagged"), FilteredError),
        (Response(json=completion(ANY, None, "content_filter")), FilteredError),
    ],
)
def test_a_fault_of_one_call_is_not_retried(fault, kind):
    with MockServer(lambda body: fault) as server, pytest.raises(CallFailedError) as caught:
        call(server.url, FULL)
    assert (caught.type, len(server.requests)) == (kind, 1)
