"""Loading and asking a model the way a run does."""

import asyncio
from contextlib import contextmanager

from PIL import Image

from mmbench.models.backends import identify, load_model, preflight
from mmbench.models.settings import ModelSettings
from mmbench.models.types import Message, Picture, Request, Sampling

SCHEMA = {
    "type": "object",
    "properties": {"colour": {"enum": ["red", "blue"]}, "sure": {"type": "boolean"}},
    "required": ["colour", "sure"],
    "additionalProperties": False,
}


def red(width=64, height=64):
    return Picture(Image.new("RGB", (width, height), "red"))


def request(text="Hello", *, system=None, picture=None, seed=7, schema=None, **sampling):
    messages = [Message("system", system)] if system else []
    messages.append(Message("user", text, picture))
    return Request(messages, Sampling(**{"max_tokens": 8} | sampling), seed, schema)


def load(spec, **options):
    settings = ModelSettings(model=spec, **options)
    preflight(settings)
    return load_model(settings, identify(settings))


@contextmanager
def opened(spec, **options):
    model = load(spec, **options)
    try:
        yield model
    finally:
        asyncio.run(model.aclose())


def ask(model, *args, **options):
    return asyncio.run(model.generate(request(*args, **options)))


def call(url, asked=None, **options):
    """One call to a served model, whose connections live and die with one event loop."""

    async def once():
        model = load(f"openai:doc@{url}" if url else "openai:doc", **options)
        try:
            return await model.generate(asked or request())
        finally:
            await model.aclose()

    return asyncio.run(once())
