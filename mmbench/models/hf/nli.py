"""A local model of natural language inference."""

import asyncio
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from mmbench.errors import InputError
from mmbench.models.hf.backend import locate_encoder
from mmbench.models.settings import ModelSettings

RELATIONS = ("entailment", "contradiction", "neutral")


class InferenceModel:
    """Tells whether one text entails or contradicts another. Making one blocks."""

    def __init__(self, settings: ModelSettings, identity: Mapping[str, Any]) -> None:
        folder = locate_encoder(settings, identity, "an NLI model").folder
        from transformers import pipeline

        from mmbench.models.hf.weights import loading, placement

        device, dtype = placement(settings)
        with loading(settings):
            self._classify: Any = pipeline(
                "text-classification",
                str(folder),
                device_map=device,
                dtype=dtype,
                trust_remote_code=settings.trust_remote_code,
                model_kwargs={"use_safetensors": True},
            )
        labels = {name.casefold() for name in self._classify.model.config.label2id or ()}
        if labels != set(RELATIONS):
            raise InputError(f"{settings.model} is no NLI model: its labels are not {RELATIONS}")
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="mmbench-nli")

    async def infer(self, premise: str, hypothesis: str) -> str:
        pair = {"text": premise, "text_pair": hypothesis}
        found = await asyncio.wrap_future(
            self._worker.submit(self._classify, pair, truncation=True)
        )
        return str(found["label"]).casefold()

    async def aclose(self) -> None:
        await asyncio.to_thread(self._worker.shutdown, cancel_futures=True)
