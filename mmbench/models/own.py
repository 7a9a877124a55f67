"""A user's own `py:` model, held to its contract."""

import inspect
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from mmbench.errors import MmbenchError, StoppedError
from mmbench.models.base import Model, Reply, Request
from mmbench.models.reasoning import split_reasoning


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


def speech_only(text: str, reasoning: str) -> tuple[str, str]:
    speech, found = split_reasoning(text)
    return speech, "\n\n".join(filter(None, [reasoning, found]))


@dataclass(frozen=True)
class OwnModel:
    own: Model
    spec: str

    async def generate(self, request: Request) -> Reply:
        reply = await result_of(self.spec, self.own.generate, request)
        reply = Reply(reply) if isinstance(reply, str) else reply
        if not isinstance(reply, Reply) or not isinstance(reply.text, str):
            raise StoppedError(
                f"generate of {self.spec} must return text or a Reply that holds it."
            )
        text, reasoning = speech_only(reply.text, reply.reasoning)
        return replace(reply, text=text, reasoning=reasoning)
