"""A user's own `py:` model or doctor, held to its contract."""

import inspect
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mmbench.consultation.roles import Doctor, Intake, Utterance
from mmbench.consultation.transcript import Conclusion, Turn
from mmbench.errors import InputError, MmbenchError, StoppedError
from mmbench.models.base import Model, Reply, Request
from mmbench.models.reasoning import split_reasoning


def checked(own: object, spec: str, may_be_doctor: bool) -> Model | Doctor:
    if may_be_doctor and isinstance(own, Doctor):
        return _OwnDoctor(own, spec)
    if isinstance(own, Model):
        return _OwnModel(own, spec)
    wanted = "generate(request)"
    if may_be_doctor:
        wanted += ", or both reply(intake, turns) and conclude(intake, turns)"
    raise InputError(f"{spec} needs the async method {wanted}")


async def _result(spec: str, method: Callable[..., Any], *arguments: object) -> Any:
    """A bug in the user's code stops the run: it is neither a wrong answer nor a bad server."""
    try:
        result = method(*arguments)
        return await result if inspect.isawaitable(result) else result
    except MmbenchError:
        raise
    except Exception as error:
        trace = "".join(traceback.format_exception(error, limit=-3)).rstrip()
        raise StoppedError(f"{spec} raised an error.\n{trace}\n") from error


def _speech_only(text: str, reasoning: str) -> tuple[str, str]:
    speech, found = split_reasoning(text)
    return speech, "\n\n".join(filter(None, [reasoning, found]))


@dataclass(frozen=True)
class _OwnModel:
    own: Model
    spec: str

    async def generate(self, request: Request) -> Reply:
        reply = await _result(self.spec, self.own.generate, request)
        reply = Reply(reply) if isinstance(reply, str) else reply
        if not isinstance(reply, Reply) or not isinstance(reply.text, str):
            raise StoppedError(
                f"generate of {self.spec} must return text or a Reply that holds it."
            )
        text, reasoning = _speech_only(reply.text, reply.reasoning)
        return replace(reply, text=text, reasoning=reasoning)


@dataclass(frozen=True)
class _OwnDoctor:
    own: Doctor
    spec: str

    async def reply(self, intake: Intake, turns: Sequence[Turn]) -> Utterance:
        said = Utterance.of(await _result(self.spec, self.own.reply, intake, turns))
        if not isinstance(said, Utterance) or not isinstance(said.text, str):
            raise StoppedError(
                f"reply of {self.spec} must return text or an Utterance that holds it."
            )
        text, reasoning = _speech_only(said.text, said.reasoning)
        return replace(said, text=text, reasoning=reasoning)

    async def conclude(self, intake: Intake, turns: Sequence[Turn]) -> Conclusion:
        filed = await _result(self.spec, self.own.conclude, intake, turns)
        names = filed.diagnoses if isinstance(filed, Conclusion) else filed
        names = [names] if isinstance(names, str) else names
        if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
            raise StoppedError(
                f"conclude of {self.spec} must return a Conclusion that holds names."
            )
        return Conclusion(tuple(names), getattr(filed, "reasoning", ""))
