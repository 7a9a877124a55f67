"""The hf: back end: a chat model that runs in this process."""

import asyncio
import threading
from functools import cached_property

import llguidance.hf
import torch
from transformers import BatchFeature, GenerationConfig, LogitsProcessorList, StoppingCriteriaList

from mmbench.errors import InputError
from mmbench.models.base import CallFailedError, ModelUnavailableError, Reply, Request, Sampling
from mmbench.models.checkpoints import Checkpoint
from mmbench.models.decoding import Chooser, Constraint, ForceChoices, StopWhenSet
from mmbench.models.prompting import Prompter
from mmbench.models.reasoning import split_reasoning
from mmbench.models.settings import ModelSettings
from mmbench.models.weights import Weights, free_memory, is_out_of_memory, loading


class LocalModel:
    def __init__(self, settings: ModelSettings, checkpoint: Checkpoint) -> None:
        self._name = settings.model
        self._closed = False
        self._in_flight: set[threading.Event] = set()
        with loading(settings):
            self.weights = Weights.acquire(settings, checkpoint)
            try:
                self.prompter = Prompter(settings, checkpoint.folder, self.weights.sees)
                self._ends = self._end_tokens()
            except BaseException:
                self.weights.release()
                raise

    async def generate(self, request: Request) -> Reply:
        if self._closed:
            raise RuntimeError(f"{self._name} is closed")
        stop = threading.Event()
        self._in_flight.add(stop)
        try:
            return await asyncio.wrap_future(self.weights.worker.submit(self._run, request, stop))
        finally:
            stop.set()  # if the caller was cancelled, the worker stops at the next token
            self._in_flight.discard(stop)

    async def aclose(self) -> None:
        if not self._closed:
            self._closed = True
            for stop in self._in_flight:
                stop.set()
            await asyncio.to_thread(self.weights.release)

    def _run(self, request: Request, stop: threading.Event) -> Reply:
        try:
            return self._reply(request, stop)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
        free_memory()  # only now: the exception held on to the tensors
        raise CallFailedError(
            f"{self._name} ran out of memory; lower image_size, or set quantisation"
        )

    def _reply(self, request: Request, stop: threading.Event) -> Reply:
        network, window = self.weights.network, self.weights.window
        inputs = self.prompter.encode(request.messages)
        length, limit = inputs["input_ids"].shape[1], request.sampling.max_tokens
        room = min(limit, window - length) if window else limit
        overflow = CallFailedError(
            f"{self._name}: a prompt of {length} tokens and its reply do not fit "
            f"the context window of {window}"
        )
        if room < 1:
            raise overflow
        temperature, top_p = self._resolved(request.sampling)
        chooser = Chooser(temperature, top_p, request.seed, self._constraint(request))
        with torch.inference_mode():
            output = network.generate(
                **BatchFeature(dict(inputs)).to(network.device, dtype=network.dtype),
                generation_config=GenerationConfig(
                    max_new_tokens=room, eos_token_id=self._ends, pad_token_id=self._ends[0]
                ),
                logits_processor=LogitsProcessorList([ForceChoices([chooser])]),
                stopping_criteria=StoppingCriteriaList([StopWhenSet([stop])]),
            )
        if stop.is_set():
            raise ModelUnavailableError(f"{self._name} was closed during a call")
        tokens = output[0, length:].tolist()
        ended = tokens[-1] in self._ends
        if not ended and room < limit:  # cut off by the window, which is not the model's doing
            raise overflow
        text = self.prompter.decode(tokens[:-1] if ended else tokens)
        speech, reasoning = split_reasoning("<think>" * self.prompter.opens_reasoning + text)
        sent: dict[str, object] = {"max_tokens": limit, "temperature": temperature, "top_p": top_p}
        sent |= {"seed": request.seed, "dtype": str(network.dtype).removeprefix("torch.")}
        if request.schema is not None:
            sent["response_format"] = "json_schema"
        if not self.prompter.system_messages:
            sent["system_messages"] = False
        return Reply(speech, reasoning, "end" if ended else "length", length, len(tokens), sent)

    def _resolved(self, sampling: Sampling) -> tuple[float, float]:
        """(temperature, top_p), where None is the checkpoint's own value."""
        defaults, temperature = self.weights.defaults, sampling.temperature
        if temperature is None:
            own = 1.0 if defaults.temperature is None else defaults.temperature
            temperature = own if defaults.do_sample else 0.0
        return temperature, sampling.top_p or defaults.top_p or 1.0

    def _constraint(self, request: Request) -> Constraint | None:
        if request.schema is None:
            return None
        decode = self.prompter.decode if self.prompter.opens_reasoning else None
        return Constraint(self._vocabulary, request.schema, decode)

    @cached_property
    def _vocabulary(self) -> llguidance.LLTokenizer:
        try:
            return llguidance.hf.from_tokenizer(self.prompter.tokenizer, eos_token=self._ends)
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
