"""One call to a local model, on its way through a batch."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field

import torch

from mmbench.models.hf.sampler import TokenSampler, choose
from mmbench.models.hf.tokenize import Prompt, Prompter
from mmbench.models.types import CallFailedError, Message, ModelUnavailableError


@dataclass(frozen=True)
class Generated:
    text: str
    ended: bool
    input_tokens: int
    output_tokens: int


@dataclass(eq=False)
class Generation:
    """One row of a batch. Its caller stops it by cancelling or failing `result`."""

    name: str
    prompter: Prompter
    messages: Sequence[Message]
    max_tokens: int
    window: int | None
    ends: Sequence[int]
    new_sampler: Callable[[], TokenSampler]
    result: Future[Generated] = field(default_factory=Future)
    overflowed_alone: bool = False

    prompt: Prompt = field(init=False)
    sampler: TokenSampler = field(init=False)
    tokens: list[int] = field(init=False)
    room: int = field(init=False)

    @property
    def done(self) -> bool:
        return self.result.done()

    def start(self) -> None:
        """Start from the first token. A restarted row draws the same random numbers again."""
        self.prompt = self.prompter.prompt(self.messages)
        self.tokens, self.room = [], self.max_tokens
        if self.window:
            self.room = min(self.max_tokens, self.window - len(self.prompt))
        if self.room < 1:
            raise self._too_long()
        self.sampler = self.new_sampler()

    def add(self, token: int) -> None:
        self.sampler.accept(token)
        self.tokens.append(token)
        ended = token in self.ends
        if not ended and len(self.tokens) < self.room:
            return
        if not ended and self.room < self.max_tokens:  # cut off, which is not the model's doing
            raise self._too_long()
        text = self.prompter.decode(self.tokens[:-1] if ended else self.tokens)
        with suppress(InvalidStateError):
            self.result.set_result(Generated(text, ended, len(self.prompt), len(self.tokens)))

    def fail(self, error: BaseException) -> None:
        with suppress(InvalidStateError):
            self.result.set_exception(error)

    def _too_long(self) -> CallFailedError:
        return CallFailedError(
            f"{self.name}: a prompt of {len(self.prompt)} tokens and its reply do not fit "
            f"the context window of {self.window}"
        )


def advance(rows: Sequence[Generation], scores: torch.Tensor) -> None:
    """Give each row its next token. A fault of one row fails that row alone."""
    for row, token in zip(rows, choose([row.sampler for row in rows], scores), strict=True):
        if token is None:
            advice = 'set dtype = "bfloat16" or "float32"'
            row.fail(ModelUnavailableError(f"the model overflows; {advice}"))
            continue
        try:
            row.add(token)
        except CallFailedError as error:
            row.fail(error)
