"""Keeping calls within a server's limits, and backing off under 429s."""

import asyncio
import math
import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from mmbench.models.settings import ModelSettings

WIDENING = 0.1  # places that each success adds, at the least, to a narrowed window

# Runs, each on a loop and thread of its own, may share a limiter, so no asyncio lock would do.
_lock = threading.RLock()
_limiters: dict[Hashable, "RateLimiter"] = {}


class GaveUpError(Exception):
    """The caller stopped waiting for a permit."""


@dataclass
class _Rate:
    """A limit per minute, spread evenly because providers enforce it over shorter spans too."""

    slack: float  # seconds of unused allowance that may be made up for
    per_minute: float = math.inf
    free_at: float = -math.inf

    def spend(self, amount: float) -> None:
        start = max(self.free_at, time.monotonic() - self.slack)
        self.free_at = start + 60 * amount / self.per_minute


@dataclass(frozen=True)
class Permit:
    """Permission for one try, held while it is in flight."""

    tokens: int
    round: int


class RateLimiter:
    """A queue of calls, first come, first served. The 429s of one burst count as one round."""

    def __init__(self, key: Hashable) -> None:
        self.rounds = 0
        self.last_refusal = ""
        self._key = key
        self._users: list[ModelSettings] = []
        self._queue: deque[Callable[[], None]] = deque()
        self._in_flight = 0
        self._most = self._window = math.inf
        self._requests, self._tokens = _Rate(slack=0.05), _Rate(slack=1)
        self._paused_until = -math.inf
        self._last_fruitful: int | None = None

    @classmethod
    def join(cls, key: Hashable, settings: ModelSettings) -> "RateLimiter":
        """The one limiter of this process for `key`, under the strictest limits of its users."""
        with _lock:
            limiter = _limiters.setdefault(key, cls(key))
            limiter._users.append(settings)
            limiter._set_limits()
            return limiter

    def leave(self, settings: ModelSettings) -> None:
        with _lock:
            self._users.remove(settings)
            self._set_limits()
            if not self._users:
                del _limiters[self._key]

    @property
    def counts_tokens(self) -> bool:
        return self._tokens.per_minute < math.inf

    @property
    def has_succeeded(self) -> bool:
        return self._last_fruitful is not None

    def fruitless_rounds(self, since: int) -> int:
        """The rounds after round `since`, and after the last call that got through."""
        return self.rounds - max(since, self._last_fruitful or 0)

    @asynccontextmanager
    async def permit(self, tokens: int, give_up: Callable[[], bool]) -> AsyncIterator[Permit]:
        permit = await self._admit(tokens, give_up)
        try:
            yield permit
        finally:
            with _lock:
                self._in_flight -= 1
                self._wake_first()

    def succeeded(self, permit: Permit, tokens_used: int | None) -> None:
        with _lock:
            self._last_fruitful = self.rounds
            self._window += max(WIDENING, 1 / self._window)
            if tokens_used:
                self._tokens.spend(tokens_used - permit.tokens)

    def refused(self, permit: Permit, cause: str) -> None:
        with _lock:
            self.last_refusal = cause
            if permit.round == self.rounds:
                self.rounds += 1
                self._window = max(1, min(self._window, self._in_flight) / 2)

    def pause(self, seconds: float) -> None:
        with _lock:
            self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    async def _admit(self, tokens: int, give_up: Callable[[], bool]) -> Permit:
        loop, woken = asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            loop.call_soon_threadsafe(woken.set)

        with _lock:
            self._queue.append(wake)
        try:
            while True:
                with _lock:
                    if give_up():
                        raise GaveUpError
                    wait = self._seconds_to_wait() if self._queue[0] is wake else None
                    if wait == 0:
                        self._in_flight += 1
                        self._requests.spend(1)
                        self._tokens.spend(tokens)
                        return Permit(tokens, self.rounds)
                    woken.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(wait):
                        await woken.wait()
        finally:
            with _lock:
                self._queue.remove(wake)
                self._wake_first()

    def _seconds_to_wait(self) -> float | None:
        """Seconds until the next call may go, or None if one must come back first."""
        if self._in_flight + 1 > min(self._most, self._window):
            return None
        free_at = max(self._paused_until, self._requests.free_at, self._tokens.free_at)
        return max(0, free_at - time.monotonic())

    def _wake_first(self) -> None:
        if self._queue:
            self._queue[0]()

    def _set_limits(self) -> None:
        def strictest(setting: str) -> float:
            return min((getattr(u, setting) or math.inf for u in self._users), default=math.inf)

        self._most = strictest("concurrency")
        self._requests.per_minute = strictest("requests_per_minute")
        self._tokens.per_minute = strictest("tokens_per_minute")
        self._wake_first()
