"""A server that has answered is waited for. One call's own fault is not."""

import asyncio
import logging
from contextlib import aclosing

import pytest

from mmbench.errors import InputError
from mmbench.models.openai.outages import remembering_servers
from mmbench.models.types import CallFailedError, ModelUnavailableError
from tests.mock_server import MockServer, Response, error
from tests.models.support import call, load, request

AWAY = {
    "dropped": Response(drop=True),
    "frozen": Response(delay=600),
    "502": Response(502, b"<html>Bad Gateway</html>"),
    "503": error(503, "no healthy upstream"),
    "504": error(504, "Gateway Timeout"),
    "gateway's 500": error(500, "litellm.InternalServerError: Connection error."),
    "gateway's 429": error(429, "No deployments available for selected model"),
    "loading": error(400, "Model is currently loading"),
}
each_way = pytest.mark.parametrize("fault", AWAY.values(), ids=AWAY)


@pytest.fixture(autouse=True)
def long_wait(monkeypatch):
    monkeypatch.setenv("MMBENCH_OUTAGE_WAIT", "60")


def said(body):
    return body["messages"][0]["content"]


def after_an_answer(server, texts, **options):
    async def ask():
        async with aclosing(load(f"openai:doc@{server.url}", **options)) as model:
            await model.generate(request("first"))
            return await asyncio.gather(*(model.generate(request(text)) for text in texts))

    return asyncio.run(ask())


@each_way
@pytest.mark.parametrize("calls", [1, 3])
def test_calls_outlive_an_outage_which_is_told_once(fault, calls, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("mmbench"), "propagate", True)
    with MockServer(
        lambda b: fault if 1 < len(server.requests) <= 1 + 3 * calls else "Hi"
    ) as server:
        replies = after_an_answer(server, "abc"[:calls], retries=0, timeout=1)
    assert [reply.text for reply in replies] == ["Hi"] * calls
    assert caplog.text.count("Waiting for it") == 1


@pytest.mark.parametrize("name", ["doc", "judge"])
def test_a_restart_is_waited_for_by_every_model_on_the_server(name):
    async def across_a_restart():
        with MockServer(lambda body: "Hi") as server:
            async with aclosing(load(f"openai:doc@{server.url}")) as model:
                await model.generate(request())
        async with aclosing(load(f"openai:{name}@{server.url}", retries=1)) as model:
            waiting = asyncio.create_task(model.generate(request()))
            await asyncio.sleep(0.3)
            with MockServer(lambda body: "Back", server.server_port):
                return await waiting

    assert asyncio.run(across_a_restart()).text == "Back"


def test_only_the_loops_of_one_run_share_which_servers_have_answered():
    with remembering_servers():
        with MockServer(lambda body: "Hi") as server:
            call(server.url)
        with pytest.raises(ModelUnavailableError, match="did not come back"):
            call(server.url, outage_wait=0.1)
    with pytest.raises(ModelUnavailableError) as caught:
        call(server.url, outage_wait=0.1)
    assert "did not come back" not in str(caught.value)


def test_the_wait_has_an_end_that_the_model_sets():
    with (
        MockServer(lambda b: "Hi" if said(b) == "first" else AWAY["503"]) as server,
        pytest.raises(ModelUnavailableError, match=r"no healthy upstream.*outage_wait = 0.2 s"),
    ):
        after_an_answer(server, "a", outage_wait=0.2)


@each_way
def test_a_call_that_fails_alone_on_a_sound_server_is_not_waited_for(fault):
    with (
        MockServer(lambda b: fault if said(b) == "bad" else "Hi") as server,
        pytest.raises(CallFailedError),
    ):
        after_an_answer(server, ["bad"], retries=0, timeout=1)
    assert sum(said(each.body) == "bad" for each in server.requests) <= 2


def test_a_server_that_never_answered_is_not_waited_for():
    with MockServer(lambda body: AWAY["503"]) as server, pytest.raises(CallFailedError):
        call(server.url, retries=1)
    assert len(server.requests) == 2
    with pytest.raises(ModelUnavailableError, match="cannot connect"):
        call(server.url)


def test_the_default_wait_must_be_a_number(monkeypatch):
    monkeypatch.setenv("MMBENCH_OUTAGE_WAIT", "long")
    with pytest.raises(InputError, match="MMBENCH_OUTAGE_WAIT"):
        load("openai:doc@http://127.0.0.1:8000/v1")
