"""Asking a model, and asking again until its JSON can be used."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from mmbench.models.json_text import json_objects
from mmbench.models.types import JsonSchema, Message, Reply
from mmbench.templates import Templates

TRIES = 3
Parsed = TypeVar("Parsed")


class Ask(Protocol):
    """A model in one role, with its sampling and seeds already chosen.

    In a consultation, a call that fails for good raises `ConsultationAbortedError`.
    """

    async def __call__(
        self, messages: Sequence[Message], schema: JsonSchema | None = None
    ) -> Reply: ...


class UnusableReplyError(ValueError):
    """A reply lacks the form that was asked for."""


def object_schema(**properties: JsonSchema) -> JsonSchema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def with_user_text(messages: Sequence[Message], text: str) -> list[Message]:
    """Add to the user's side of a chat while keeping its roles alternating."""
    *earlier, last = messages
    if last.role == "user":
        return [*earlier, Message.showing(f"{last.text}\n\n{text}", last.pictures)]
    return [*messages, Message("user", text)]


async def ask_for_json(
    ask: Ask,
    prompts: Templates,
    messages: Sequence[Message],
    schema: JsonSchema,
    parse: Callable[[dict[str, Any]], Parsed],
) -> tuple[Parsed, Reply]:
    """Ask until `parse` accepts a reply, at most TRIES times. Some servers ignore the schema."""
    request = messages
    for attempt in range(1, TRIES + 1):
        reply = await ask(request, schema)
        try:
            return _parse_reply(reply, parse), reply
        except UnusableReplyError as error:
            fault = str(error)
        # A greedy model repeats itself unless the request changes.
        request = with_user_text(messages, prompts.render("retry", fault=fault, attempt=attempt))
    raise UnusableReplyError(f"{TRIES} replies were unusable; in the last, {fault}")


async def try_for_json(
    ask: Ask,
    prompts: Templates,
    messages: Sequence[Message],
    schema: JsonSchema,
    parse: Callable[[dict[str, Any]], Parsed],
) -> Parsed | None:
    """Like `ask_for_json`, but return None where no reply could be used."""
    try:
        return (await ask_for_json(ask, prompts, messages, schema, parse))[0]
    except UnusableReplyError:
        return None


def _parse_reply(reply: Reply, parse: Callable[[dict[str, Any]], Parsed]) -> Parsed:
    fault = "there was no JSON object"
    if reply.stop == "length":
        fault = "the tokens ran out before the JSON object was whole (raise max_tokens)"
    answers = []
    for found in json_objects(reply.text):
        try:
            answers.append(parse(found.value))
        except UnusableReplyError as error:
            fault = str(error)
    if not answers:
        raise UnusableReplyError(fault)
    if any(answer != answers[0] for answer in answers):
        raise UnusableReplyError("there were several JSON objects that disagree")
    return answers[0]
