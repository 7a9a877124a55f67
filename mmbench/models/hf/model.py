"""A chat model that runs in this process."""

import asyncio
from functools import cached_property

import llguidance.hf

from mmbench.errors import InputError
from mmbench.models.hf.batching.sequence import Generation
from mmbench.models.hf.download import ModelFiles
from mmbench.models.hf.sampler import Constraint, TokenSampler
from mmbench.models.hf.tokenize import Prompter
from mmbench.models.hf.weights import Weights, loading
from mmbench.models.reasoning import split_reasoning
from mmbench.models.settings import ModelSettings
from mmbench.models.types import ModelUnavailableError, Reply, Request, Sampling


class LocalModel:
    def __init__(self, settings: ModelSettings, checkpoint: ModelFiles) -> None:
        self._name = settings.model
        self._tags = settings.reasoning_tags
        self._closed = False
        self._in_flight: set[Generation] = set()
        with loading(settings):
            self.weights = Weights.acquire(settings, checkpoint)
            try:
                sees, no_pixels = self.weights.sees, self.weights.batcher.continuous
                self.prompter = Prompter(settings, checkpoint.folder, sees, no_pixels)
                self.ends = self._end_tokens()
            except BaseException:
                self.weights.release()
                raise
        self.weights.batcher.restrict(settings.concurrency, settings.cache_megabytes)
        self._dtype = str(self.weights.network.dtype).removeprefix("torch.")

    async def generate(self, request: Request) -> Reply:
        if self._closed:
            raise RuntimeError(f"{self._name} is closed")
        temperature, top_p = self._resolved(request.sampling)
        limit = request.sampling.max_tokens
        row = Generation(
            self._name,
            self.prompter,
            request.messages,
            limit,
            self.weights.window,
            self.ends,
            lambda: TokenSampler(temperature, top_p, request.seed, self._constraint(request)),
        )
        self._in_flight.add(row)
        try:
            self.weights.batcher.submit(row)
            written = await asyncio.wrap_future(row.result)
        finally:
            row.result.cancel()  # if the caller was cancelled, the row leaves at the next token
            self._in_flight.discard(row)
        speech, thought = split_reasoning(self.prompter.opening + written.text, self._tags)
        sent: dict[str, object] = {"max_tokens": limit, "temperature": temperature, "top_p": top_p}
        sent |= {"seed": request.seed, "dtype": self._dtype}
        if request.schema is not None:
            sent["response_format"] = "json_schema"
        if not self.prompter.system_messages:
            sent["system_messages"] = False
        counts = written.input_tokens, written.output_tokens
        return Reply(speech, thought, "end" if written.ended else "length", *counts, sent)

    async def aclose(self) -> None:
        if not self._closed:
            self._closed = True
            for row in list(self._in_flight):
                row.fail(ModelUnavailableError(f"{self._name} was closed during a call"))
            await asyncio.to_thread(self.weights.release)

    def _resolved(self, sampling: Sampling) -> tuple[float, float]:
        """(temperature, top_p), with the checkpoint's values in place of None."""
        defaults, temperature = self.weights.defaults, sampling.temperature
        if temperature is None:
            own = 1.0 if defaults.temperature is None else defaults.temperature
            temperature = own if defaults.do_sample else 0.0
        return temperature, sampling.top_p or defaults.top_p or 1.0

    def _constraint(self, request: Request) -> Constraint | None:
        if request.schema is None:
            return None
        ended = self.prompter.end_reasoning if self.prompter.opening else None
        return Constraint(self._vocabulary, request.schema, ended)

    @cached_property
    def _vocabulary(self) -> llguidance.LLTokenizer:
        try:
            return llguidance.hf.from_tokenizer(self.prompter.tokenizer, eos_token=self.ends)
        except ValueError as error:
            raise ModelUnavailableError(
                f"{self._name}: its tokenizer cannot be held to a schema ({error}); "
                "serve it and use openai:"
            ) from error

    def _end_tokens(self) -> list[int]:
        listed = self.weights.defaults.eos_token_id
        ends = [*(listed if isinstance(listed, list) else [listed])]
        ends.append(self.prompter.tokenizer.eos_token_id)
        if all(end is None for end in ends):
            raise InputError(f"{self._name} names no token that ends a reply")
        return [end for end in dict.fromkeys(ends) if end is not None]
