"""Turning texts into unit vectors, locally or through an embeddings endpoint."""

import asyncio
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from mmbench.errors import InputError
from mmbench.models.hf import download
from mmbench.models.settings import ModelSettings
from mmbench.models.types import CallFailedError

TEXTS_PER_CALL = 32  # the lowest limit among common servers
REMEMBERED_TEXTS = 4096  # a scripted patient asks for all its complaints at every turn


@runtime_checkable
class Embedder(Protocol):
    async def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One row of length 1 for each text. No texts give the shape (0, 0)."""

    async def aclose(self) -> None: ...


def load_embedder(settings: ModelSettings, identity: Mapping[str, Any]) -> Embedder:
    """Blocking."""
    if settings.backend == "openai":
        return ServedEmbedder(settings)
    if settings.backend != "hf":
        raise InputError(f"{settings.model}: an embedder must be hf: or openai:")
    for key in ("adapter", "quantisation", "processor", "chat_template"):
        if getattr(settings, key):
            raise InputError(f"{settings.model}: '{key}' has no effect on an embedder; remove it")
    return LocalEmbedder(settings, download.locate(settings, identity))


class LocalEmbedder:
    def __init__(self, settings: ModelSettings, checkpoint: download.ModelFiles) -> None:
        from sentence_transformers import SentenceTransformer

        from mmbench.models.hf.weights import loading, placement

        device, dtype = placement(settings)
        with loading(settings):
            network = SentenceTransformer(
                str(checkpoint.folder),
                device=None if device == "auto" else device,
                trust_remote_code=settings.trust_remote_code,
                local_files_only=True,
                model_kwargs={"dtype": dtype, "use_safetensors": True},
            )
        self._row = lru_cache(REMEMBERED_TEXTS)(partial(network.encode, show_progress_bar=False))
        self._name = settings.model
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="mmbench-embedder")

    async def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        # One text a pass: padding to a neighbour's length changes the last digits.
        rows = [await asyncio.wrap_future(self._worker.submit(self._row, text)) for text in texts]
        try:
            return _unit(rows)
        except ValueError:
            raise CallFailedError(f'{self._name} overflows; set dtype = "float32"') from None

    async def aclose(self) -> None:
        from mmbench.models.hf.batching.memory import free_memory

        await asyncio.to_thread(self._worker.shutdown, cancel_futures=True)
        vars(self).pop("_row", None)
        free_memory()


class ServedEmbedder:
    def __init__(self, settings: ModelSettings) -> None:
        from mmbench.models.openai.client import Endpoint

        self._endpoint = Endpoint(settings)
        self._body = {"model": settings.target, **settings.extra_body, "encoding_format": "float"}

    async def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        parts = []
        for start in range(0, len(texts), TEXTS_PER_CALL):
            # OpenAI refuses an empty string.
            batch = [text or " " for text in texts[start : start + TEXTS_PER_CALL]]
            body, read = self._body | {"input": batch}, partial(_read, len(batch))
            parts.append(await self._endpoint.post("/embeddings", body, read))
        return np.concatenate(parts) if parts else _unit([])

    async def aclose(self) -> None:
        await self._endpoint.aclose()


def _read(count: int, reply: Any) -> NDArray[np.float32]:
    rows = {row.get("index", place): row["embedding"] for place, row in enumerate(reply["data"])}
    return _unit([rows[index] for index in range(count)])


def _unit(rows: Sequence[Any]) -> NDArray[np.float32]:
    if not rows:
        return np.empty((0, 0), np.float32)
    vectors = np.array(rows, np.float64)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    if vectors.ndim != 2 or not (np.isfinite(lengths).all() and lengths.all()):
        raise ValueError("a vector has no direction")
    unit: NDArray[np.float32] = (vectors / lengths).astype(np.float32)
    return unit
