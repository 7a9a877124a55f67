"""The path for any model: whole prompts, padded to one length and handed to `generate`."""

from collections.abc import Sequence
from typing import Any, cast

import torch
import transformers

from mmbench.models.hf.batching.architectures import ignores_padding
from mmbench.models.hf.batching.sequence import Generation, advance


class PaddedBatch:
    def __init__(self, network: Any) -> None:
        self._network, self._pads = network, ignores_padding(network)
        self.rows: list[Generation] = []

    def clear(self) -> None:
        self.rows = []

    def accepts(self, row: Generation) -> bool:
        if not self.rows:
            return True
        first, rows = self.rows[0], [*self.rows, row]
        # A finished row runs on beside the others, and must not run out of positions.
        reach = max(len(each.prompt) for each in rows) + max(each.room for each in rows)
        pads = self._pads and row.prompter.tokenizer.pad_token is not None
        return (
            row.prompter is first.prompter
            and _picture_count(row) == _picture_count(first)
            and (pads or len(row.prompt) == len(first.prompt))
            and reach <= (row.window or reach)
        )

    def add(self, row: Generation) -> None:
        self.rows.append(row)

    def step(self) -> None:
        """Generate every row to its end. Each caller is answered as soon as its row ends."""
        if rows := [row for row in self.rows if not row.done]:
            first, network = rows[0], self._network
            inputs = first.prompt.inputs
            if len(rows) > 1:
                inputs = first.prompter.encode(*(row.messages for row in rows))
            network.generate(
                **transformers.BatchFeature(dict(inputs)).to(network.device, dtype=network.dtype),
                generation_config=transformers.GenerationConfig(
                    max_new_tokens=max(row.room for row in rows),
                    eos_token_id=list(first.ends),
                    pad_token_id=first.ends[0],
                ),
                logits_processor=transformers.LogitsProcessorList([_ForceChoices(rows)]),
                stopping_criteria=transformers.StoppingCriteriaList([_StopWhenDone(rows)]),
            )
            for row in rows:
                row.fail(RuntimeError(f"{row.name} stopped before its reply ended"))
        self.clear()


def _picture_count(row: Generation) -> int:
    return sum(len(message.pictures) for message in row.messages)


class _ForceChoices(transformers.LogitsProcessor):
    """Forces greedy search to take the token that each row's sampler drew."""

    def __init__(self, rows: Sequence[Generation]) -> None:
        self._rows = rows

    def __call__(self, input_ids: torch.LongTensor, scores: torch.FloatTensor) -> torch.FloatTensor:
        if live := [place for place, row in enumerate(self._rows) if not row.done]:
            advance([self._rows[place] for place in live], scores[live])
        tokens = [[row.ends[0] if row.done else row.tokens[-1]] for row in self._rows]
        forced = torch.full_like(scores, -torch.inf)
        return cast(torch.FloatTensor, forced.scatter_(1, input_ids.new_tensor(tokens), 0))


class _StopWhenDone(transformers.StoppingCriteria):
    def __init__(self, rows: Sequence[Generation]) -> None:
        self._rows = rows

    def __call__(self, input_ids: torch.LongTensor, scores: Any, **_: Any) -> torch.BoolTensor:
        done = [row.done for row in self._rows]
        return cast(torch.BoolTensor, torch.tensor(done, device=input_ids.device))
