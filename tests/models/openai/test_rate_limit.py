import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, aclosing

import pytest

from mmbench.models.openai import client, rate_limit
from mmbench.models.openai.usage import estimated_tokens
from mmbench.models.types import CallFailedError, ModelUnavailableError
from tests.mock_server import MockServer, Response, completion, error
from tests.models.support import call, load, request

BUSY = error(429, "slow down")


class Crowd:
    """A handler that holds each call a moment, and refuses those above its capacity."""

    def __init__(self, capacity=1000, hold=0.02):
        self.capacity, self.hold = capacity, hold
        self.inside = self.most = self.refused = 0
        self.lock = threading.Lock()

    def __call__(self, body):
        with self.lock:
            if self.inside >= self.capacity:
                self.refused += 1
                return BUSY
            self.inside += 1
            self.most = max(self.most, self.inside)
        time.sleep(self.hold)
        with self.lock:
            self.inside -= 1
        return "Hi"


async def burst(model, count):
    calls = (model.generate(request(str(number))) for number in range(count))
    return await asyncio.gather(*calls, return_exceptions=True)


def bursts(url, count, *roles):
    """`count` calls at once from each role, which is given by its settings."""

    async def all_at_once():
        async with AsyncExitStack() as stack:
            models = [
                await stack.enter_async_context(
                    aclosing(load(f"openai:{role.pop('name', 'doc')}@{url}", **role))
                )
                for role in roles
            ]
            results = await asyncio.gather(*(burst(model, count) for model in models))
            return [result for some in results for result in some]

    return asyncio.run(all_at_once())


def answered(results):
    return sum(getattr(result, "text", None) == "Hi" for result in results)


def together(count):
    """A handler that answers only once `count` calls are in flight."""
    barrier = threading.Barrier(count, timeout=30)
    return lambda body: (barrier.wait(), "Hi")[1]


def test_roles_on_one_model_share_the_strictest_concurrency():
    with MockServer(crowd := Crowd()) as server:
        results = bursts(server.url, 8, {"concurrency": 9}, {"concurrency": 3}, {})
    assert answered(results) == 24
    assert crowd.most <= 3


@pytest.mark.parametrize("other", [{"name": "judge"}, {"api_key_env": "KEY"}])
def test_another_model_or_key_has_limits_of_its_own(monkeypatch, other):
    monkeypatch.setenv("KEY", "k")
    with MockServer(together(6)) as server:
        results = bursts(server.url, 3, {"concurrency": 3}, {"concurrency": 3, **other})
    assert answered(results) == 6


def test_a_limit_ends_with_its_model():
    with MockServer(together(4)) as server:
        asyncio.run(load(f"openai:doc@{server.url}", concurrency=1).aclose())
        assert answered(bursts(server.url, 4, {})) == 4
    assert not [key for key in rate_limit._limiters if server.url in str(key)]


def test_runs_on_loops_of_their_own_share_a_limit():
    with MockServer(crowd := Crowd()) as server, ThreadPoolExecutor(3) as threads:
        runs = [threads.submit(bursts, server.url, 6, {"concurrency": 2}) for _ in range(3)]
        assert [answered(run.result(timeout=60)) for run in runs] == [6, 6, 6]
    assert crowd.most <= 2


def test_waiting_for_a_place_is_not_a_time_out():
    with MockServer(Crowd(hold=0.1)) as server:
        results = bursts(server.url, 15, {"concurrency": 1, "timeout": 1, "retries": 0})
    assert answered(results) == 15


def test_cancelled_calls_give_up_their_places():
    async def cancel_then_ask(url):
        async with aclosing(load(f"openai:doc@{url}", concurrency=1)) as model:
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(burst(model, 5), 0.05)
            return await asyncio.wait_for(model.generate(request("again")), 30)

    def stall(body):
        return "Hi" if body["messages"][0]["content"] == "again" else Response(delay=600)

    with MockServer(stall) as server:
        assert asyncio.run(cancel_then_ask(server.url)).text == "Hi"


def seconds_for(url, count, *roles):
    """Only lower bounds are asserted on it, so a slow machine passes."""
    started = time.monotonic()
    assert answered(bursts(url, count, *roles)) == count * len(roles)
    return time.monotonic() - started


def test_requests_are_spread_over_the_minute():
    with MockServer(lambda body: "Hi") as server:
        assert seconds_for(server.url, 6, {"requests_per_minute": 1200}, {}) >= 10 * 0.05 - 0.001


def test_tokens_are_charged_as_the_server_counted_them():
    usage = {"usage": {"prompt_tokens": 14_000, "completion_tokens": 1000}}
    with MockServer(lambda body: Response(json=completion(body, "Hi") | usage)) as server:
        # A call is worth 1.5 s, of which 1 s may have been saved up.
        assert seconds_for(server.url, 2, {"tokens_per_minute": 600_000, "concurrency": 1}) >= 0.49


def test_the_estimate_counts_text_photos_and_the_longest_reply():
    photo = {"type": "image_url", "image_url": {"url": "x" * 99_999}}
    messages = [{"content": "a" * 40}, {"content": [photo, {"type": "text", "text": "b" * 80}]}]
    assert estimated_tokens({"messages": messages, "max_completion_tokens": 5}) == 1035
    assert estimated_tokens({"input": ["a" * 40, "b" * 8]}) == 12


def test_no_call_is_lost_to_429s_while_others_get_through():
    with MockServer(crowd := Crowd(capacity=4)) as server:
        results = bursts(server.url, 64, {})
    assert answered(results) == 64
    assert 0 < crowd.refused < 3 * 64


def test_the_window_halves_once_a_burst_and_widens_again():
    first_burst, inside = threading.Barrier(16, timeout=30), Crowd()

    def handle(body):
        if len(server.requests) <= 16:
            first_burst.wait()
            return BUSY
        return inside(body)

    async def recover(url):
        async with aclosing(load(f"openai:doc@{url}")) as model:
            assert answered(await burst(model, 16)) == 16
            assert inside.most <= 9
            await burst(model, 80)
            server.handler = together(16)
            assert answered(await burst(model, 16)) == 16

    with MockServer(handle) as server:
        asyncio.run(recover(server.url))


def test_retry_after_holds_back_the_other_calls_too():
    arrivals = []

    def handle(body):
        arrivals.append(time.monotonic())
        return error(429, "slow down", {"Retry-After": "0.3"}) if len(arrivals) == 1 else "Hi"

    with MockServer(handle) as server:
        assert answered(bursts(server.url, 2, {"concurrency": 1}, {})) == 4
    assert arrivals[1] - arrivals[0] >= 0.3


def test_when_nothing_gets_through_all_give_up_after_the_same_few_rounds():
    with MockServer(lambda body: BUSY) as server:
        results = bursts(server.url, 64, {"retries": 3})
    assert all(isinstance(each, CallFailedError) and "429" in str(each) for each in results)
    assert 64 < len(server.requests) <= 64 + 32 + 16 + 8


def test_a_server_that_has_answered_is_waited_for_longer_than_a_minute(monkeypatch):
    waits, backoff = [], client.backoff
    monkeypatch.setattr(client, "FIRST_WAIT", 1)
    monkeypatch.setattr(client, "backoff", lambda *args: waits.append(backoff(*args)) or 0)
    with MockServer(lambda body: "Hi" if len(server.requests) == 1 else BUSY) as server:
        first, second = bursts(server.url, 2, {"concurrency": 1})
    assert (first.text, type(second)) == ("Hi", CallFailedError)
    assert 60 < sum(waits[:-1]) < 80


def test_a_call_that_is_always_refused_gives_up_while_others_go_on():
    async def beside_others(url):
        async with aclosing(load(f"openai:doc@{url}", retries=1, concurrency=1)) as model:
            refused = asyncio.create_task(model.generate(request("never")))
            for _ in range(100):
                await model.generate(request())
            assert refused.done()
            await refused

    with (
        MockServer(lambda b: BUSY if b["messages"][0]["content"] == "never" else "Hi") as server,
        pytest.raises(CallFailedError, match="tries: 11"),
    ):
        asyncio.run(beside_others(server.url))


def test_spent_quota_is_not_waited_out():
    replies = iter([BUSY, error(429, "No", code="insufficient_quota")])
    with (
        MockServer(lambda body: next(replies)) as server,
        pytest.raises(ModelUnavailableError, match="quota"),
    ):
        call(server.url)
    assert len(server.requests) == 2
