"""Asking a model about many photos, with a cache so that no reply is paid for twice."""

import asyncio
import json
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from mmbench.cases.photos import Photo
from mmbench.concurrency import map_concurrently, run_sync
from mmbench.curation.settings import BuildSettings
from mmbench.errors import InputError, StoppedError
from mmbench.files import digest
from mmbench.models.backends import backend_of, identify, load_model
from mmbench.models.custom.backend import source_digest
from mmbench.models.custom.wrapper import CustomModel
from mmbench.models.json_reply import UnusableReplyError, ask_for_json
from mmbench.models.settings import ModelSettings
from mmbench.models.types import (
    CallFailedError,
    FilteredError,
    JsonSchema,
    Message,
    Model,
    Picture,
    Reply,
    Request,
    Sampling,
)
from mmbench.templates import Templates

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class ModelQuestion(Generic[Answer]):
    text: str
    photo: Photo | None
    schema: JsonSchema
    parse: Callable[[dict[str, Any]], Answer]


class ReplyCache:
    """The cache: an append-only file with a line for each reply, written before it is used."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.stored: dict[str, Reply] = {}
        for line in path.read_bytes().splitlines() if path.exists() else ():
            with suppress(ValueError):  # a kill may have cut it short
                key, text, stop = json.loads(line)
                self.stored[key] = Reply(text, stop=stop)

    def add(self, key: str, reply: Reply) -> None:
        try:
            with self._path.open("a", encoding="ascii") as file:
                # The break comes first, to end a line that was cut short.
                file.write("\n" + json.dumps([key, reply.text, reply.stop]))
                file.flush()
                os.fsync(file)
        except OSError as error:
            raise StoppedError(f"cannot write {self._path}: {error.strerror}") from None
        self.stored[key] = reply


class CachedModel:
    """A model behind the cache. It is loaded only when a reply is not in the cache."""

    def __init__(
        self, settings: ModelSettings, build: BuildSettings, prompts: Templates, out: Path
    ) -> None:
        self.name, self.prompts = settings.public_spec, prompts
        self._settings, self._build = settings, build
        self._replies = ReplyCache(out / ".replies")
        self._identity = identify(settings)
        target = backend_of(settings).user_code(settings)
        self._code = source_digest(target) if target else None
        self._loaded: object = None

    def answers(
        self, title: str, questions: Mapping[str, ModelQuestion[Answer]], default: Sampling
    ) -> dict[str, Answer | UnusableReplyError]:
        return run_sync(self._answers(title, questions, self._settings.sampling(default)))

    async def _answers(
        self, title: str, questions: Mapping[str, ModelQuestion[Answer]], sampling: Sampling
    ) -> dict[str, Answer | UnusableReplyError]:
        found: dict[str, Answer | UnusableReplyError] = {}
        failed: list[CallFailedError] = []
        self._loading = asyncio.Lock()

        async def work(key: str) -> None:
            try:
                found[key] = await self._answer(questions[key], sampling)
            except UnusableReplyError as error:
                found[key] = error
            except CallFailedError as error:
                failed.append(error)

        try:
            await map_concurrently(title, list(questions), work, self._build.concurrency)
        finally:
            loaded, self._loaded = self._loaded, None
            if close := getattr(loaded, "aclose", None):
                await close()
        if failed:  # with gaps, the same seed would no longer give the same store
            raise StoppedError(f"{len(failed)} calls to {self.name} failed. The last: {failed[-1]}")
        return found

    async def _answer(self, question: ModelQuestion[Answer], sampling: Sampling) -> Answer:
        photo = question.photo

        async def ask(messages: Sequence[Message], schema: JsonSchema | None = None) -> Reply:
            text = messages[-1].text
            asked = [self._build.seed, text, photo and photo.sha256, asdict(sampling), schema]
            key = digest([self._identity, self._code, asked])
            if key not in self._replies.stored:
                picture = Picture(await asyncio.to_thread(photo.load)) if photo else None
                seed = int(digest(asked), 16) % 2**31
                request = Request([Message("user", text, picture)], sampling, seed, schema)
                try:
                    self._replies.add(key, await (await self._model()).generate(request))
                except FilteredError:
                    self._replies.add(key, Reply("", stop="refusal"))
            if (reply := self._replies.stored[key]).stop == "refusal":
                raise UnusableReplyError("the model or its content filter refused")
            return reply

        opening = [Message("user", question.text)]
        return (await ask_for_json(ask, self.prompts, opening, question.schema, question.parse))[0]

    async def _model(self) -> Model:
        async with self._loading:
            if self._loaded is None:
                self._loaded = await asyncio.to_thread(load_model, self._settings, self._identity)
        if not isinstance(self._loaded, Model):
            raise InputError(f"{self.name} needs the async method generate(request)")
        checked = backend_of(self._settings).checks_replies
        return self._loaded if checked else CustomModel(self._loaded, self._settings)
