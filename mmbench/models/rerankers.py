"""Rerankers, which score how well texts answer a question."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from mmbench.models.hf.backend import locate_encoder
from mmbench.models.settings import ModelSettings


class Reranker(Protocol):
    async def score(self, question: str, texts: Sequence[str]) -> Sequence[float]:
        """One logit for each text: the higher, the better that text answers the question."""

    async def aclose(self) -> None: ...


def load_reranker(settings: ModelSettings, identity: Mapping[str, Any]) -> Reranker:
    """Load the cross-encoder of this identity, downloading it if need be. Blocking."""
    files = locate_encoder(settings, identity, "a reranker")
    from mmbench.models.hf.encoders import LocalReranker

    return LocalReranker(settings, files)
