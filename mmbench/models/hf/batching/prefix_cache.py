"""A cache of the attention states of earlier prompts, and of the features of pictures."""

from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

# Keys and values for each layer, each of the shape (1, heads, tokens, width).
States = list[tuple[torch.Tensor, torch.Tensor]]


@dataclass(frozen=True, eq=False)
class TokenIds:
    """The tokens of a prompt and any reply. All pictures lie within `picture_span`."""

    ids: NDArray[np.int64]
    prompt_length: int
    pictures: str
    picture_span: range

    def shared_with(self, other: "TokenIds", most: int) -> int:
        """How many of the first tokens have the same states in both. Never part of a picture."""
        length = min(len(self.ids), len(other.ids), most)
        differing = np.flatnonzero(self.ids[:length] != other.ids[:length])
        shared = int(differing[0]) if len(differing) else length
        for span in (self.picture_span, other.picture_span):
            if span and (self.pictures != other.pictures or shared < span.stop):
                shared = min(shared, span.start)
        return shared


class PrefixCache:
    """A cache of at most `budget` bytes, which drops the least recently used first."""

    def __init__(self, budget: int) -> None:
        self.budget, self.size = budget, 0
        self._kept: OrderedDict[TokenIds | str, tuple[Any, int]] = OrderedDict()

    def longest_prefix(self, tokens: TokenIds) -> tuple[int, States]:
        """The length and states of the longest cached prefix, short of the last token."""
        shared = {kept: tokens.shared_with(kept, len(tokens.ids) - 1) for kept in self._prompts()}
        best = max(reversed(shared), key=shared.__getitem__, default=None)
        if best is None or not (length := shared[best]):
            return 0, []
        return length, [(k[:, :, :length], v[:, :, :length]) for k, v in self._use(best)]

    def keep_states(self, tokens: TokenIds, states: States) -> None:
        if (size := _bytes_in(states)) > self.budget:
            return
        for kept in self._prompts():
            # An earlier turn's reply may be spelt in other tokens now, and is of no more use.
            earlier_turn = kept.prompt_length < tokens.prompt_length
            needed = kept.prompt_length if earlier_turn else len(kept.ids)
            if tokens.shared_with(kept, needed) == needed:
                self._forget(kept)
        self._keep(tokens, states, size)

    def features(self, pictures: str) -> Any:
        return self._use(pictures) if pictures in self._kept else None

    def keep_features(self, pictures: str, features: Any) -> None:
        if pictures not in self._kept and (size := _bytes_in(features)) <= self.budget:
            self._keep(pictures, features, size)

    def clear(self) -> None:
        self._kept.clear()
        self.size = 0

    def _prompts(self) -> list[TokenIds]:
        return [key for key in self._kept if isinstance(key, TokenIds)]

    def _use(self, key: TokenIds | str) -> Any:
        self._kept.move_to_end(key)
        return self._kept[key][0]

    def _keep(self, key: TokenIds | str, value: Any, size: int) -> None:
        self._kept[key] = value, size
        self.size += size
        while self.size > self.budget:
            self._forget(next(iter(self._kept)))

    def _forget(self, key: TokenIds | str) -> None:
        self.size -= self._kept.pop(key)[1]


def _bytes_in(value: Any) -> int:
    if isinstance(value, torch.Tensor):
        return value.nbytes
    return sum(map(_bytes_in, value.values() if isinstance(value, dict) else value))
