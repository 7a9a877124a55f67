"""Loading the models of a run when they are needed, and letting go of them after."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from mmbench.benchmarks.setup import Identity
from mmbench.consultation.roles import Doctor
from mmbench.models.base import Model, Sampling
from mmbench.models.embedders import Embedder, load_embedder
from mmbench.models.loading import load_model
from mmbench.runs.experiment import NamedModel
from mmbench.runs.own_code import checked

log = logging.getLogger("mmbench")


@dataclass(frozen=True)
class Actor:
    name: str
    player: Model | Doctor
    sampling: Sampling


@asynccontextmanager
async def actor(model: NamedModel, identity: Identity, role: str) -> AsyncIterator[Actor]:
    settings = model.settings
    if settings.backend == "hf":
        log.info("Loading the %s, %s", role, model.name)
    loaded = await asyncio.to_thread(load_model, settings, identity)
    try:
        if settings.backend == "py" or not isinstance(loaded, Model):
            player = checked(loaded, settings.model, may_be_doctor=role == "doctor")
        else:
            player = loaded
        sampling = Sampling(identity["max_tokens"], identity["temperature"], identity["top_p"])
        yield Actor(model.name, player, sampling)
    finally:
        if close := getattr(loaded, "aclose", None):
            await close()


@asynccontextmanager
async def embedder(model: NamedModel, identity: Identity) -> AsyncIterator[Embedder]:
    loaded = await asyncio.to_thread(load_embedder, model.settings, identity)
    try:
        yield loaded
    finally:
        await loaded.aclose()
