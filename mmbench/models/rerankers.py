"""Scoring how well texts answer a question, with a local cross-encoder."""

import asyncio
import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any, Protocol

from mmbench.errors import InputError
from mmbench.models.hf import download
from mmbench.models.settings import ModelSettings
from mmbench.models.types import CallFailedError

PAIRS_PER_PASS = 32  # bounds the memory that a long record takes
MAX_TOKENS = 512
REMEMBERED_QUESTIONS = 16384  # every arm and temperament asks much the same of each case


class Reranker(Protocol):
    async def score(self, question: str, texts: Sequence[str]) -> Sequence[float]:
        """One logit for each text: the higher, the better that text answers the question."""

    async def aclose(self) -> None: ...


def load_reranker(settings: ModelSettings, identity: Mapping[str, Any]) -> Reranker:
    """Load the cross-encoder of this identity, downloading it if need be. Blocking."""
    if settings.backend != "hf":
        raise InputError(f"{settings.model}: a reranker must be an hf: model")
    for key in ("adapter", "quantisation", "processor", "chat_template"):
        if getattr(settings, key):
            raise InputError(f"{settings.model}: '{key}' has no effect on a reranker; remove it")
    return LocalReranker(settings, download.locate(settings, identity))


class LocalReranker:
    """A cross-encoder that runs in one worker thread, and remembers its latest scores."""

    def __init__(self, settings: ModelSettings, checkpoint: download.ModelFiles) -> None:
        import transformers

        from mmbench.models.hf.weights import loading, placement

        device, dtype = placement(settings)
        source = {"trust_remote_code": settings.trust_remote_code, "local_files_only": True}
        refusal = (
            f"{settings.model} is not a cross-encoder that gives one score for a pair of texts; "
            "choose one such as hf:cross-encoder/ms-marco-MiniLM-L6-v2"
        )
        with loading(settings):
            config = transformers.AutoConfig.from_pretrained(checkpoint.folder, **source)
            if config.num_labels != 1:
                raise InputError(refusal)
            kind: Any = transformers.AutoModelForSequenceClassification
            network, report = kind.from_pretrained(
                checkpoint.folder,
                dtype=dtype,
                device_map=device,
                use_safetensors=True,
                output_loading_info=True,
                **source,
            )
            if report["missing_keys"]:  # they would be filled with random numbers
                raise InputError(refusal)
            self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(
                checkpoint.folder, **source
            )
        self._network = network.eval()
        self._window = min(
            MAX_TOKENS,
            self._tokenizer.model_max_length,
            getattr(config, "max_position_embeddings", MAX_TOKENS),
        )
        self._remembered = lru_cache(REMEMBERED_QUESTIONS)(self._logits)
        self._name = settings.model
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="mmbench-reranker")

    async def score(self, question: str, texts: Sequence[str]) -> Sequence[float]:
        # Calls never share a pass: padding to a neighbour's length changes the last digits.
        job = self._worker.submit(self._remembered, question, tuple(texts))
        scores = await asyncio.wrap_future(job)
        if not all(map(math.isfinite, scores)):
            raise CallFailedError(f'{self._name} overflows; set dtype = "float32"')
        return scores

    def _logits(self, question: str, texts: tuple[str, ...]) -> tuple[float, ...]:
        import torch

        logits: list[float] = []
        for start in range(0, len(texts), PAIRS_PER_PASS):
            batch = list(texts[start : start + PAIRS_PER_PASS])
            pairs = self._tokenizer(
                [question] * len(batch),
                batch,
                padding=True,
                truncation=True,
                max_length=self._window,
                return_tensors="pt",
            )
            with torch.inference_mode():
                logits += self._network(**pairs.to(self._network.device)).logits[:, 0].tolist()
        return tuple(logits)

    async def aclose(self) -> None:
        from mmbench.models.hf.batching.memory import free_memory

        await asyncio.to_thread(self._worker.shutdown, cancel_futures=True)
        self._remembered.cache_clear()
        vars(self).pop("_network", None)
        free_memory()
