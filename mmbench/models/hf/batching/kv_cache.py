"""The attention cache of a batch whose rows come and go."""

from typing import Any

import torch
from transformers.cache_utils import Cache, DynamicLayer

from mmbench.models.hf.batching.prefix_cache import States

SPARE_COLUMNS = 128


class BatchCache:
    """The keys and values of a batch. Rows are padded on the left, to end in one column.

    Spare rows and columns let a token or a row be added without copying the others. Layers with
    a sliding window keep every token too: the model's own mask applies the window.
    """

    def __init__(self) -> None:
        self.lengths: list[int] = []
        self._buffers: list[list[torch.Tensor]] = []
        self._rows = self._columns = self._end = 0

    def add(self, states: States) -> None:
        row, length = len(self.lengths), states[0][0].shape[2]
        if not self._buffers:
            self._buffers = [[part[:0, :, :0] for part in layer] for layer in states]
        if row == self._rows or length > self._end:
            self._lay_out(row + 1, max([length, *self.lengths]))
        for buffers, layer in zip(self._buffers, states, strict=True):
            for buffer, part in zip(buffers, layer, strict=True):
                buffer[row, :, : self._end - length] = 0  # a mask does not hide an old row's NaN
                buffer[row, :, self._end - length : self._end] = part[0]
        self.lengths.append(length)

    def states(self, row: int) -> States:
        span = slice(self._end - self.lengths[row], self._end)
        return [
            (keys[row : row + 1, :, span].clone(), values[row : row + 1, :, span].clone())
            for keys, values in self._buffers
        ]

    def remove(self, row: int) -> None:
        """Remove a row, and move the last row into its place."""
        length = self.lengths.pop()
        if row < len(self.lengths):
            self.lengths[row] = length
            for buffers in self._buffers:
                for buffer in buffers:
                    buffer[row, :, : self._end] = buffer[len(self.lengths), :, : self._end]

    def next_column(self) -> tuple[Cache, torch.Tensor]:
        """The cache and the attention mask for a pass that adds one token to every row."""
        longest = max(self.lengths)
        if self._end == self._columns:
            self._lay_out(len(self.lengths), longest)
        self._end += 1
        self.lengths = [length + 1 for length in self.lengths]
        used = slice(len(self.lengths)), slice(None), slice(self._end - longest - 1, self._end)
        layers: list[Any] = [_LastColumn(k[used], v[used]) for k, v in self._buffers]
        mask = torch.arange(longest, -1, -1) < torch.tensor(self.lengths)[:, None]
        return Cache(layers=layers), mask

    def _lay_out(self, rows: int, longest: int) -> None:
        count, kept = len(self.lengths), max(self.lengths, default=0)
        end = longest + SPARE_COLUMNS
        self._rows, self._columns = rows + rows // 4, end + SPARE_COLUMNS
        for buffers in self._buffers:
            for place, old in enumerate(buffers):
                new = old.new_zeros(self._rows, old.shape[1], self._columns, old.shape[3])
                new[:count, :, end - kept : end] = old[:count, :, self._end - kept : self._end]
                buffers[place] = new
        self._end = end


class _LastColumn(DynamicLayer):
    """Writes one token in place, where its base class would copy the whole cache."""

    def __init__(self, keys: torch.Tensor, values: torch.Tensor) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._whole = keys, values
        self.keys, self.values, self.is_initialized = keys[:, :, :-1], values[:, :, :-1], True

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *_: Any, **__: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        self.keys, self.values = keys, values = self._whole
        keys[:, :, -1:], values[:, :, -1:] = key_states, value_states
        return keys, values
