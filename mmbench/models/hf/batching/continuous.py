"""The fast path: a row reads only what is new in its prompt, then joins the running batch."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from transformers import BatchFeature, DynamicCache

from mmbench.models.hf.batching.architectures import bare
from mmbench.models.hf.batching.kv_cache import BatchCache
from mmbench.models.hf.batching.prefix_cache import PrefixCache, TokenIds
from mmbench.models.hf.batching.sequence import Generation, advance
from mmbench.models.hf.tokenize import Prompt


@dataclass(frozen=True)
class _Member:
    row: Generation
    prompt: TokenIds
    last_position: int  # of the prompt


class ContinuousBatch:
    def __init__(self, network: Any, cache: PrefixCache) -> None:
        self._network, self._cache = network, cache
        self._device, self._dtype = network.device, network.dtype
        self.clear()

    @property
    def rows(self) -> list[Generation]:
        return [member.row for member in self._members]

    def clear(self) -> None:
        self._members: list[_Member] = []
        self._batch_cache = BatchCache()

    def accepts(self, row: Generation) -> bool:
        return True

    def add(self, row: Generation) -> None:
        tokens, positions = self._tokens(row.prompt), self._positions(row.prompt)
        known, states = self._cache.longest_prefix(tokens)
        cache = DynamicCache()  # without the config, sliding layers keep all their tokens
        for layer, (keys, values) in enumerate(states):
            cache.update(keys, values, layer)
        unseen = known < tokens.picture_span.stop
        output = self._forward(
            cache,
            row.prompt.inputs["input_ids"][:, known:],
            torch.ones(1, len(row.prompt), dtype=torch.bool),
            positions[..., known:],
            **(self._picture_inputs(row) if unseen else {}),
        )
        states = [(keys, values) for keys, values, *_ in cache]
        if output.logits.isfinite().all():
            self._cache.keep_states(tokens, states)  # at once, for the rows that wait behind it
            if unseen:
                self._cache.keep_features(tokens.pictures, _trimmed(output.image_outputs))
        advance([row], output.logits[:, -1])
        # The pixels are large, and of no more use.
        row.prompt = replace(row.prompt, inputs={"input_ids": row.prompt.inputs["input_ids"]})
        if not row.done:
            self._batch_cache.add(states)
            self._members.append(_Member(row, tokens, int(positions.max())))

    def step(self) -> None:
        """Generate one more token for every row."""
        self._drop_finished()
        if not self._members:
            return
        cache, mask = self._batch_cache.next_column()
        ids = [[each.row.tokens[-1]] for each in self._members]
        positions = [[each.last_position + len(each.row.tokens)] for each in self._members]
        output = self._forward(cache, torch.tensor(ids), mask, torch.tensor(positions))
        advance(self.rows, output.logits[:, -1])
        self._drop_finished()

    def _drop_finished(self) -> None:
        for place, member in reversed(list(enumerate(self._members))):
            if not member.row.done:
                continue
            result = member.row.result
            if self._cache.budget and not result.cancelled() and not result.exception():
                read = np.array([*member.prompt.ids, *member.row.tokens[:-1]])
                self._cache.keep_states(
                    replace(member.prompt, ids=read), self._batch_cache.states(place)
                )
            self._batch_cache.remove(place)
            self._members[place] = self._members[-1]
            self._members.pop()
        if not self._members:
            self.clear()

    def _forward(
        self, cache: Any, ids: torch.Tensor, mask: torch.Tensor, positions: Any, **pictures: Any
    ) -> Any:
        return self._network(
            input_ids=ids.to(self._device),
            attention_mask=mask.to(self._device),
            position_ids=positions.to(self._device),
            cache=cache,
            use_cache=True,
            logits_to_keep=1,
            **pictures,
        )

    def _tokens(self, prompt: Prompt) -> TokenIds:
        ids, span = prompt.inputs["input_ids"][0].numpy(), range(0)
        if prompt.pictures:
            places = np.flatnonzero(ids == self._network.config.image_token_id)
            if not len(places):
                raise ValueError("the chat template leaves no place for the picture")
            span = range(places[0], places[-1] + 1)
        return TokenIds(ids, len(ids), prompt.pictures, span)

    def _positions(self, prompt: Prompt) -> Any:
        """The prompt's position ids. Without them, Qwen reuses the last prompt's offset."""
        model = bare(self._network).base_model
        if prompt.pictures and hasattr(model, "get_rope_index"):
            return model.get_rope_index(**prompt.inputs)[0]
        return torch.arange(len(prompt))[None]

    def _picture_inputs(self, row: Generation) -> dict[str, Any]:
        inputs, features = row.prompt.inputs, self._cache.features(row.prompt.pictures)
        if features is not None:
            # Gemma's mask finds the picture by these, counted from the prompt's start.
            types = {k: v.to(self._device) for k, v in inputs.items() if k == "token_type_ids"}
            return {"mm_encoder_outputs": {"image": features}, **types}
        if row.prompt.no_pixels:
            inputs = row.prompter.encode(row.messages)
        given = ("input_ids", "attention_mask", "mm_token_type_ids")
        rest = BatchFeature({name: value for name, value in inputs.items() if name not in given})
        return dict(rest.to(self._device, dtype=self._dtype))


def _trimmed(features: Any) -> Any:
    """Picture features without the vision tower's states, which are large and not read again."""
    unread = ("last_hidden_state", "hidden_states")
    return type(features)(**{name: part for name, part in features.items() if name not in unread})
