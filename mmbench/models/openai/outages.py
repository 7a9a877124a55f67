"""Which served models have answered, and how long to wait for one that goes away."""

import asyncio
import logging
import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from weakref import WeakKeyDictionary

from pydantic import NonNegativeFloat, TypeAdapter, ValidationError

from mmbench.errors import InputError
from mmbench.models.settings import ModelSettings

WAIT_VARIABLE = "MMBENCH_OUTAGE_WAIT"
DEFAULT_WAIT = 1800.0
SECONDS_BETWEEN_NOTICES = 60
log = logging.getLogger("mmbench")


@dataclass
class ModelStatus:
    """When one model on one server last answered. Times are monotonic."""

    name: str
    up_at: float = -math.inf  # when the latest call that it answered was sent
    _told_at: float = -math.inf

    @property
    def has_answered(self) -> bool:
        return self.up_at > -math.inf

    def answered(self, sent_at: float) -> None:
        self.up_at = max(self.up_at, sent_at)
        if self._told_at > -math.inf:
            self._told_at = -math.inf
            log.info("%s answers again", self.name)

    def log_waiting(self, cause: str, seconds_left: float) -> None:
        if (now := time.monotonic()) - self._told_at > SECONDS_BETWEEN_NOTICES:
            self._told_at = now
            left = timedelta(seconds=round(seconds_left))
            log.warning("%s: %s. Waiting for it to come back, for up to %s", self.name, cause, left)


Servers = dict[str, dict[str, ModelStatus]]  # by base URL, then by served name
_of_run: ContextVar[Servers | None] = ContextVar("servers", default=None)
_of_loop: WeakKeyDictionary[asyncio.AbstractEventLoop, Servers] = WeakKeyDictionary()


def models_on(url: str) -> dict[str, ModelStatus]:
    """The status of a server's models, kept for one run or else one event loop."""
    if (servers := _of_run.get()) is None:
        servers = _of_loop.setdefault(asyncio.get_running_loop(), {})
    return servers.setdefault(url.rstrip("/"), {})


@contextmanager
def remembering_servers() -> Iterator[None]:
    """Lets the event loops of one run share which servers have answered."""
    token = _of_run.set({})
    try:
        yield
    finally:
        _of_run.reset(token)


def outage_wait(settings: ModelSettings) -> float:
    if settings.outage_wait is not None:
        return settings.outage_wait
    try:
        seconds: TypeAdapter[float] = TypeAdapter(NonNegativeFloat, config={"allow_inf_nan": False})
        return seconds.validate_python(os.environ.get(WAIT_VARIABLE) or DEFAULT_WAIT)
    except ValidationError:
        raise InputError(f"{WAIT_VARIABLE} must be a number of seconds, 0 or more") from None
