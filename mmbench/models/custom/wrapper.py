"""A user's own `py:` model, held to its contract."""

import inspect
import traceback
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError

from mmbench.errors import MmbenchError, StoppedError
from mmbench.models.reasoning import Tags, split_reasoning
from mmbench.models.sizes import within_size
from mmbench.models.types import Model, Reply, Request

Value = TypeVar("Value")
_adapter: Callable[[Any], Any] = cache(TypeAdapter)


async def result_of(spec: str, method: Callable[..., Any], *arguments: object) -> Any:
    """A bug in the user's code stops the run: it is neither a wrong answer nor a bad server."""
    try:
        result = method(*arguments)
        return await result if inspect.isawaitable(result) else result
    except MmbenchError:
        raise
    except Exception as error:
        trace = "".join(traceback.format_exception(error, limit=-3)).rstrip()
        raise StoppedError(f"{spec} raised an error.\n{trace}\n") from error


def well_typed(kind: type[Value], value: Value, source: str) -> Value:
    """The value as it would be read back from a run. Stops the run if it could not be."""
    given = {each.name: getattr(value, each.name) for each in fields(cast(Any, kind))}
    # None is a common way to say that there is no text, and half a character cannot be stored.
    given = {k: storable(v) if isinstance(v, str) else v for k, v in given.items() if v is not None}
    adapter: TypeAdapter[Value] = _adapter(kind)
    try:
        return adapter.validate_json(adapter.dump_json(adapter.validate_python(given)))
    except ValidationError as error:
        fault = error.errors()[0]
        cause = f"its {'.'.join(map(str, fault['loc']))} is wrong: {fault['msg']}"
    except PydanticSerializationError as error:
        cause = f"it holds what JSON cannot: {error}"
    raise StoppedError(f"{source} returned a {kind.__name__} that cannot be stored, as {cause}.")


def storable(text: str) -> str:
    """A reply that was cut off may end in half a character."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def speech_only(text: str, reasoning: str, tags: Tags | None = None) -> tuple[str, str]:
    speech, found = split_reasoning(text, tags)
    return speech, "\n\n".join(filter(None, [reasoning, found]))


@dataclass(frozen=True)
class CustomModel:
    own: Model
    spec: str
    tags: Tags | None = None

    async def generate(self, request: Request) -> Reply:
        reply = await result_of(self.spec, self.own.generate, request)
        reply = Reply(reply) if isinstance(reply, str) else reply
        if not isinstance(reply, Reply) or not isinstance(reply.text, str):
            raise StoppedError(
                f"generate of {self.spec} must return text or a Reply that holds it."
            )
        # "stop" is OpenAI's word for it.
        stop = "end" if str(reply.stop) == "stop" else reply.stop
        reply = well_typed(Reply, replace(reply, stop=stop), f"generate of {self.spec}")
        counts = reply.input_tokens, reply.output_tokens, reply.cached_tokens
        if not all(0 <= (count or 0) < 2**40 for count in counts):
            raise StoppedError(f"generate of {self.spec} returned impossible counts of tokens.")
        text, reasoning = speech_only(reply.text, reply.reasoning, self.tags)
        reply = replace(reply, text=text, reasoning=reasoning)
        return within_size(reply, request.sampling.max_tokens, self.spec)
