"""How large a reply may be, given the tokens that it was allowed."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from mmbench.models.types import CallFailedError, Reply

# All are far above what a model that keeps to max_tokens can reach.
SPARE_CHARACTERS, CHARACTERS_PER_TOKEN = 20_000, 32
SPARE_BYTES, BYTES_PER_TOKEN, BYTES_PER_EMBEDDING = 4 * 2**20, 512, 2**19
REASONING_KEPT = 100_000  # characters, at the least: some servers do not count it in max_tokens
EXCERPT = 500


def max_characters(max_tokens: int) -> int:
    return SPARE_CHARACTERS + CHARACTERS_PER_TOKEN * max_tokens


def max_bytes(request: Mapping[str, Any]) -> int:
    """The largest body that is read in answer to a request for a chat or for embeddings."""
    tokens: int = request.get("max_tokens") or request.get("max_completion_tokens") or 0
    texts = len(request.get("input", ()))
    return SPARE_BYTES + BYTES_PER_TOKEN * tokens + BYTES_PER_EMBEDDING * texts


def within_size(reply: Reply, max_tokens: int, name: str) -> Reply:
    """The reply with overlong reasoning cut. Overlong speech fails the call."""
    most = max_characters(max_tokens)
    reply = replace(reply, reasoning=_cut(reply.reasoning, max(most, REASONING_KEPT)))
    if len(reply.text) > most:
        error = CallFailedError(
            f"{name}: the reply has {len(reply.text):,} characters, far more than "
            f"max_tokens = {max_tokens} allows; make it keep to that limit, or raise max_tokens"
        )
        error.paid = replace(reply, text=_cut(reply.text, EXCERPT))
        raise error
    return reply


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]} [cut from {len(text):,} characters]"
