"""Choosing each next token: the schema's mask, then the request's own random stream."""

import json
import math
from collections.abc import Callable, Sequence

import llguidance
import numpy as np
import torch
from torch.nn import functional

from mmbench.models.types import CallFailedError, JsonSchema

FIRST_CANDIDATES = 128  # top-p seldom reaches further, and sorting a whole vocabulary is slow


class Constraint:
    """Holds a reply to a JSON schema. Given `end_reasoning`, it first lets open reasoning end."""

    def __init__(
        self,
        vocabulary: llguidance.LLTokenizer,
        schema: JsonSchema,
        end_reasoning: Callable[[Sequence[int]], bool] | None = None,
    ) -> None:
        # Free whitespace lets a small model spend all its tokens on line breaks.
        grammar = llguidance.LLMatcher.grammar_from_json_schema(
            json.dumps(dict(schema)), overrides={"whitespace_flexible": False}
        )
        self._matcher = llguidance.LLMatcher(vocabulary, grammar, log_level=0)
        self._end_reasoning = end_reasoning
        self._thoughts: list[int] = []
        self._check()

    def mask(self, scores: torch.Tensor) -> torch.Tensor:
        if self._end_reasoning:
            return scores
        # llguidance's torch helper would need a C++ compiler.
        packed = np.frombuffer(self._matcher.compute_bitmask(), np.uint8)
        allowed = np.unpackbits(packed, count=len(scores), bitorder="little")
        return scores.masked_fill(torch.from_numpy(allowed == 0).to(scores.device), -torch.inf)

    def accept(self, token: int) -> None:
        if not self._end_reasoning:
            self._matcher.consume_token(token)
            self._check()
            return
        self._thoughts.append(token)
        if self._end_reasoning(self._thoughts):
            self._end_reasoning = None

    def _check(self) -> None:
        if self._matcher.is_error():
            raise CallFailedError(f"cannot follow the schema: {self._matcher.get_error()[:300]}")


class TokenSampler:
    """One request's sampling settings and random stream, which no other request affects."""

    def __init__(
        self, temperature: float, top_p: float, seed: int, constraint: Constraint | None = None
    ) -> None:
        self.temperature, self.top_p, self.constraint = temperature, top_p, constraint
        self.random = np.random.default_rng(seed % 2**63)  # one stream on every device

    def accept(self, token: int) -> None:
        if self.constraint:
            self.constraint.accept(token)


def choose(samplers: Sequence[TokenSampler], scores: torch.Tensor) -> list[int | None]:
    """A token for each row of scores, or None where they are not numbers."""
    scores = scores.to(torch.float32, copy=True)
    sound = scores.amax(1).isfinite()
    for row, sampler in enumerate(samplers):
        if sampler.constraint:
            scores[row] = sampler.constraint.mask(scores[row])
    best, tokens = scores.max(1, keepdim=True)
    if sampled := [row for row, sampler in enumerate(samplers) if sampler.temperature]:
        tokens[sampled, 0] = _sample([samplers[row] for row in sampled], (scores - best)[sampled])
    return [None if token < 0 else token for token in tokens[:, 0].where(sound, -1).tolist()]


def _sample(samplers: Sequence[TokenSampler], scores: torch.Tensor) -> torch.Tensor:
    """Draws a block of the vocabulary, then a token in it, each by a race of exponentials.

    A race needs a random number for each runner, hence the blocks. Inverting the cumulative
    chances would need only one, but there a batch's rounding errors add up and change tokens.
    """
    settings = scores.new_tensor([[each.temperature, each.top_p] for each in samplers])
    chances = torch.softmax(scores / settings[:, :1].clamp_min(1e-30), dim=1)
    if any(sampler.top_p < 1 for sampler in samplers):
        chances = chances.masked_fill(chances < _least_chance(chances, settings[:, 1:]), 0)
    count, size = chances.shape
    side = math.isqrt(size - 1) + 1
    blocks = functional.pad(chances, (0, side * side - size)).view(count, side, side)
    draws = np.stack([each.random.standard_exponential((2, side)) for each in samplers])
    times = torch.from_numpy(draws).float().clamp_min(1e-30).to(scores.device)
    block = (blocks.sum(2) / times[:, 0]).argmax(1)
    within = blocks[torch.arange(count, device=scores.device), block]
    return block * side + (within / times[:, 1]).argmax(1)


def _least_chance(chances: torch.Tensor, top_p: torch.Tensor) -> torch.Tensor:
    """For each row, the chance of the last token that top-p keeps."""
    least = torch.zeros_like(top_p)
    rows, count = (top_p[:, 0] < 1).nonzero()[:, 0], FIRST_CANDIDATES
    while len(rows):
        ranked = chances[rows].topk(min(count, chances.shape[1])).values
        short = (ranked.cumsum(1) < top_p[rows]).sum(1, keepdim=True)
        least[rows] = ranked.gather(1, short.clamp_max(ranked.shape[1] - 1))
        rows, count = rows[(short[:, 0] == count)], count * 16
    return least
