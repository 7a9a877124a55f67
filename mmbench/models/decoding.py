"""Choosing each next token: the schema's mask, then the request's own random stream."""

import json
import threading
from collections.abc import Callable, Sequence
from typing import Any, cast

import llguidance
import numpy as np
import torch
from transformers import LogitsProcessor, StoppingCriteria

from mmbench.models.base import CallFailedError, JsonSchema, ModelUnavailableError
from mmbench.models.reasoning import closes_reasoning

MARKER_TOKENS = 16  # enough to spell any marker that closes reasoning


class Constraint:
    """Holds a reply to a JSON schema. Given `decode`, it first lets open reasoning end."""

    def __init__(
        self,
        vocabulary: llguidance.LLTokenizer,
        schema: JsonSchema,
        decode: Callable[[Sequence[int]], str] | None = None,
    ) -> None:
        # Free whitespace lets a small model spend all its tokens on line breaks.
        grammar = llguidance.LLMatcher.grammar_from_json_schema(
            json.dumps(dict(schema)), overrides={"whitespace_flexible": False}
        )
        self._matcher = llguidance.LLMatcher(vocabulary, grammar, log_level=0)
        self._decode = decode
        self._thoughts: list[int] = []
        self._check()

    def mask(self, scores: torch.Tensor) -> torch.Tensor:
        if self._decode:
            return scores
        # llguidance's torch helper would need a C++ compiler.
        packed = np.frombuffer(self._matcher.compute_bitmask(), np.uint8)
        self._check()
        allowed = np.unpackbits(packed, count=len(scores), bitorder="little")
        return scores.masked_fill(torch.from_numpy(allowed == 0), -torch.inf)

    def accept(self, token: int) -> None:
        if not self._decode:
            self._matcher.consume_token(token)
            self._check()
            return
        self._thoughts.append(token)
        if closes_reasoning(self._decode(self._thoughts[-MARKER_TOKENS:])):
            self._decode = None

    def _check(self) -> None:
        if self._matcher.is_error():
            raise CallFailedError(f"cannot follow the schema: {self._matcher.get_error()[:300]}")


class Chooser:
    """The tokens of one request, whatever else is generated beside or before it."""

    def __init__(
        self, temperature: float, top_p: float, seed: int, constraint: Constraint | None = None
    ) -> None:
        self._temperature, self._top_p, self._constraint = temperature, top_p, constraint
        self._generator = torch.Generator().manual_seed(seed % 2**63)

    def choose(self, scores: torch.Tensor) -> int:
        scores = scores.cpu().double()  # one seed gives one stream on every device
        if not scores.max().isfinite():
            raise ModelUnavailableError('the model overflows; set dtype = "bfloat16" or "float32"')
        if self._constraint:
            scores = self._constraint.mask(scores)
        token = self._sample(scores) if self._temperature else int(scores.argmax())
        if self._constraint:
            self._constraint.accept(token)
        return token

    def _sample(self, scores: torch.Tensor) -> int:
        chances = torch.softmax((scores - scores.max()) / self._temperature, dim=0)
        if self._top_p < 1:
            ranked, order = chances.sort(descending=True, stable=True)
            chances[order[ranked.cumsum(0) - ranked >= self._top_p]] = 0
        return int(torch.multinomial(chances, 1, generator=self._generator))


class ForceChoices(LogitsProcessor):
    """Leaves greedy search one token a row: the one that its chooser picked."""

    def __init__(self, choosers: Sequence[Chooser]) -> None:
        self._choosers = choosers

    def __call__(self, input_ids: torch.LongTensor, scores: torch.FloatTensor) -> torch.FloatTensor:
        forced = torch.full_like(scores, -torch.inf)
        for row, chooser in enumerate(self._choosers):
            forced[row, chooser.choose(scores[row])] = 0
        return cast(torch.FloatTensor, forced)


class StopWhenSet(StoppingCriteria):
    def __init__(self, events: Sequence[threading.Event]) -> None:
        self._events = events

    def __call__(self, input_ids: torch.LongTensor, scores: Any, **_: Any) -> torch.BoolTensor:
        stopped = [event.is_set() for event in self._events]
        return cast(torch.BoolTensor, torch.tensor(stopped, device=input_ids.device))
