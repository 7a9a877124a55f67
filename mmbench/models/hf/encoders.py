"""Local models that read texts and write none: embedders and rerankers."""

import asyncio
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any

import torch
import transformers

from mmbench.errors import InputError
from mmbench.models.embedders import Vectors, unit_vectors
from mmbench.models.hf.batching.scheduler import free_memory
from mmbench.models.hf.download import ModelFiles
from mmbench.models.hf.weights import loading, placement
from mmbench.models.settings import ModelSettings
from mmbench.models.types import CallFailedError

PAIRS_PER_PASS = 32  # bounds the memory that a long record takes
MAX_TOKENS = 512
REMEMBERED_TEXTS = 4096  # a scripted patient asks for all its complaints at every turn
REMEMBERED_QUESTIONS = 16384  # every arm and temperament asks much the same of each case


class Encoder:
    """Runs `compute` in one worker thread, and remembers its latest results.

    Calls never share a pass: padding to a neighbour's length changes the last digits.
    """

    def __init__(self, name: str, compute: Callable[..., Any], remembered: int) -> None:
        self._overflow = f'{name} overflows; set dtype = "float32"'
        self._compute = lru_cache(remembered)(compute)
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="mmbench-encoder")

    async def _run(self, *inputs: object) -> Any:
        return await asyncio.wrap_future(self._worker.submit(self._compute, *inputs))

    async def aclose(self) -> None:
        await asyncio.to_thread(self._worker.shutdown, cancel_futures=True)
        vars(self).pop("_compute", None)  # it holds the network
        free_memory()


class LocalEmbedder(Encoder):
    def __init__(self, settings: ModelSettings, files: ModelFiles) -> None:
        from sentence_transformers import SentenceTransformer

        device, dtype = placement(settings)
        with loading(settings):
            network = SentenceTransformer(
                str(files.folder),
                device=None if device == "auto" else device,
                trust_remote_code=settings.trust_remote_code,
                local_files_only=True,
                model_kwargs={"dtype": dtype, "use_safetensors": True},
            )
        encode = partial(network.encode, show_progress_bar=False)
        super().__init__(settings.model, encode, REMEMBERED_TEXTS)

    async def embed(self, texts: Sequence[str]) -> Vectors:
        rows = [await self._run(text) for text in texts]
        try:
            return unit_vectors(rows)
        except ValueError:
            raise CallFailedError(self._overflow) from None


class LocalReranker(Encoder):
    def __init__(self, settings: ModelSettings, files: ModelFiles) -> None:
        device, dtype = placement(settings)
        source = {"trust_remote_code": settings.trust_remote_code, "local_files_only": True}
        refusal = (
            f"{settings.model} is not a cross-encoder that gives one score for a pair of texts; "
            "choose one such as hf:cross-encoder/ms-marco-MiniLM-L6-v2"
        )
        with loading(settings):
            config = transformers.AutoConfig.from_pretrained(files.folder, **source)
            if config.num_labels != 1:
                raise InputError(refusal)
            kind: Any = transformers.AutoModelForSequenceClassification
            network, report = kind.from_pretrained(
                files.folder,
                dtype=dtype,
                device_map=device,
                use_safetensors=True,
                output_loading_info=True,
                **source,
            )
            if report["missing_keys"]:  # they would be filled with random numbers
                raise InputError(refusal)
            tokenizer: Any = transformers.AutoTokenizer.from_pretrained(files.folder, **source)
        positions = getattr(config, "max_position_embeddings", MAX_TOKENS)
        window = min(MAX_TOKENS, tokenizer.model_max_length, positions)
        encode = partial(
            tokenizer, padding=True, truncation=True, max_length=window, return_tensors="pt"
        )
        logits = partial(_logits, network.eval(), encode)
        super().__init__(settings.model, logits, REMEMBERED_QUESTIONS)

    async def score(self, question: str, texts: Sequence[str]) -> Sequence[float]:
        scores: Sequence[float] = await self._run(question, tuple(texts))
        if not all(map(math.isfinite, scores)):
            raise CallFailedError(self._overflow)
        return scores


@torch.inference_mode()
def _logits(network: Any, encode: Any, question: str, texts: tuple[str, ...]) -> tuple[float, ...]:
    logits: list[float] = []
    for start in range(0, len(texts), PAIRS_PER_PASS):
        batch = list(texts[start : start + PAIRS_PER_PASS])
        pairs = encode([question] * len(batch), batch).to(network.device)
        logits += network(**pairs).logits[:, 0].tolist()
    return tuple(logits)
