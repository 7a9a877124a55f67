"""Arguments, retries and limits of `py:` models, and back ends that are installed."""

import asyncio

import pytest

from mmbench import Intake, plugins
from mmbench.errors import InputError, StoppedError
from mmbench.models.backends import Backend, identify, load_embedder, preflight
from mmbench.models.custom import wrapper
from mmbench.models.settings import ModelSettings, NamedModel
from mmbench.models.types import CallFailedError, FilteredError, Reply
from mmbench.runs.engine.model_pool import open_model
from tests.models.support import load, request

SAMPLING = {"max_tokens": 8, "temperature": 0, "top_p": 1}
BILLED = CallFailedError("billed")
BILLED.paid = Reply("")


class Says:
    in_flight = most = 0

    def __init__(self, text="Hi"):
        self.text = text

    async def generate(self, request):
        Says.in_flight += 1
        Says.most = max(Says.most, Says.in_flight)
        await asyncio.sleep(0)
        Says.in_flight -= 1
        return self.text


class Flaky:
    errors = ()

    async def reply(self, intake, turns):
        if self.errors:
            raise self.errors.pop()
        return "Hi"

    conclude = reply


class Echo(Backend):
    def load(self, settings, identity):
        return Says(settings.args.get("text", settings.target))


instance = Says()


def opened(spec, role="patient", **options):
    settings = ModelSettings(model=spec, **options)
    preflight(settings)
    return open_model(NamedModel("mine", settings), identify(settings) | SAMPLING, role)


def called(loaded):
    return next(value for value in vars(loaded).values() if hasattr(value, "settings"))


def said(spec, **options):
    async def once():
        async with opened(spec, **options) as loaded:
            return await called(loaded).generate(request())

    return asyncio.run(once())


@pytest.fixture
def installed(monkeypatch):
    found = {"echo": f"{__name__}:Echo", "bare": "mmbench.models.backends:Backend"}
    monkeypatch.setattr(plugins, "_installed", lambda _: found | {"odd": f"{__name__}:Says"})


def test_arguments_reach_the_class_and_identify_it_only_when_given():
    spec, args = f"py:{__name__}:Says", {"text": "Hello"}
    assert said(spec, args=args).text == "Hello"
    assert identify(ModelSettings(model=spec, retries=2, concurrency=1)) == {"model": spec}
    assert identify(ModelSettings(model=spec, args=args)) == {"model": spec, "args": args}


@pytest.mark.parametrize(
    ("spec", "args", "message"),
    [
        (f"py:{__name__}:Says", {"txet": 1}, "unexpected keyword argument 'txet'"),
        (f"py:{__name__}:instance", {"text": 1}, "is an instance"),
        (f"py:{__name__}:Says", {"client": {"API_KEY": "k"}}, "'API_KEY' would be stored"),
        ("openai:doc@http://127.0.0.1/v1", {"text": 1}, "'args' has no effect on openai"),
        ("bare:x", {}, r"needs a method load\(settings, identity\)"),
        ("odd:x", {}, r"must be a subclass of mmbench\.Backend"),
        ("ecko:x", {}, r"or echo:\.\.\."),
    ],
)
def test_wrong_use_is_named(installed, spec, args, message):
    with pytest.raises((InputError, ValueError), match=message):
        load(spec, args=args)


@pytest.mark.parametrize(
    ("retries", "errors", "left"),
    [
        (2, [CallFailedError()] * 2, None),
        (2, [CallFailedError()] * 4, 1),
        (None, [CallFailedError()] * 2, 1),
        (2, [FilteredError()] * 2, 1),
        (2, [BILLED] * 2, 1),
    ],
)
def test_only_failures_that_may_pass_are_retried(monkeypatch, retries, errors, left):
    monkeypatch.setattr(wrapper, "FIRST_WAIT", 0)
    monkeypatch.setattr(Flaky, "errors", list(errors))

    async def reply():
        async with opened(f"py:{__name__}:Flaky", "doctor", retries=retries) as loaded:
            return await called(loaded).reply(Intake("", ()), [])

    if left is None:
        assert asyncio.run(reply()).text == "Hi"
    else:
        with pytest.raises(CallFailedError):
            asyncio.run(reply())
        assert len(Flaky.errors) == left


@pytest.mark.parametrize(("concurrency", "most"), [(None, 8), (3, 3)])
def test_roles_share_the_limit_on_calls_in_flight(monkeypatch, concurrency, most):
    monkeypatch.setattr(Says, "most", 0)
    spec = f"py:{__name__}:Says"

    async def calls():
        async with (
            opened(spec, "patient", concurrency=concurrency) as patient,
            opened(spec, "assessor", concurrency=concurrency) as assessor,
        ):
            await asyncio.gather(*(called(m).generate(request()) for m in [patient, assessor] * 4))

    asyncio.run(calls())
    assert Says.most == most


def test_an_installed_back_end_has_its_replies_checked(installed):
    reply = said("echo:<think>Acne?</think>Hi")
    assert (reply.text, reply.reasoning) == ("Hi", "Acne?")
    with pytest.raises(StoppedError, match="must return text"):
        said("echo:x", args={"text": 3})
    with pytest.raises(CallFailedError, match="far more than"):
        said("echo:x", args={"text": "a" * 30_000})
    settings = ModelSettings(model="echo:x@http://me:pw@127.0.0.1")
    assert identify(settings) == {"model": "echo:x"}
    with pytest.raises(InputError, match="echo:x cannot be an embedder"):
        load_embedder(settings, {})
