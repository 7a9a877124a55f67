"""The one thread that runs a network, on as many waiting calls as fit."""

import gc
import math
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

from mmbench.models.hf.batching.architectures import keeps_plain_cache
from mmbench.models.hf.batching.continuous import ContinuousBatch
from mmbench.models.hf.batching.padded import PaddedBatch
from mmbench.models.hf.batching.prefix_cache import PrefixCache
from mmbench.models.hf.batching.sequence import Generation
from mmbench.models.types import CallFailedError

MEGABYTE = 2**20
CPU_CACHE_MEGABYTES = 2048
GPU_CACHE_SHARE = 0.25  # of the memory that the weights leave free
GATHER_SECONDS = 0.02  # no row can join a padded batch later
REGROWTH_BATCHES = 8  # a shrunk batch grows by one row after this many batches' worth of calls


class Batcher:
    def __init__(self, network: Any) -> None:
        self.continuous = keeps_plain_cache(network)
        self._default_budget = _default_budget(network.device)
        self.cache = PrefixCache(self._default_budget)
        self._batch = (
            ContinuousBatch(network, self.cache) if self.continuous else PaddedBatch(network)
        )
        self._largest = self._fitting = math.inf
        self._budget: int | None = None
        self._submitted: deque[Generation] = deque()
        self._started: deque[Generation] = deque()
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="mmbench-model")

    def restrict(self, concurrency: int | None, cache_megabytes: int | None) -> None:
        """Apply one role's limits. Of the roles that share these weights, the lowest holds."""
        self._largest = min(self._largest, concurrency or math.inf)
        if cache_megabytes is not None:
            budget = cache_megabytes * MEGABYTE
            self._budget = budget if self._budget is None else min(budget, self._budget)
            self.cache.budget = self._budget

    def submit(self, row: Generation) -> None:
        self._submitted.append(row)
        self._worker.submit(self._drain)

    def close(self) -> None:
        """Stop the thread. Every row must be done by now."""
        self._worker.shutdown(cancel_futures=True)

    @torch.inference_mode()
    def _drain(self) -> None:
        while self._submitted or self._started or self._batch.rows:
            if not self.continuous:
                time.sleep(GATHER_SECONDS)
            self._fill()
            self._attempt(None)

    def _fill(self) -> None:
        passed_over: list[Generation] = []
        while len(self._batch.rows) + 1 <= min(self._largest, self._fitting):
            if (row := self._next()) is None:
                break
            if not self._batch.accepts(row):
                passed_over.append(row)
            elif not self._attempt(row):
                break
        self._started.extendleft(reversed(passed_over))

    def _next(self) -> Generation | None:
        while queue := self._started or self._submitted:
            row = queue.popleft()
            if not row.done and queue is self._submitted:
                try:
                    row.start()
                except BaseException as error:  # a tokenizer's panic is no Exception
                    row.fail(_too_large(row) if is_out_of_memory(error) else error)
            if not row.done:
                return row
        return None

    def _attempt(self, newcomer: Generation | None) -> bool:
        """Add a row to the batch or, without one, run the batch. Returns whether that worked."""
        running = list(self._batch.rows)
        try:
            if newcomer:
                self._batch.add(newcomer)
                self._fitting += 1 / (REGROWTH_BATCHES * self._fitting)
            else:
                self._batch.step()
            return True
        except BaseException as error:
            if not is_out_of_memory(error):
                for row in [newcomer] if newcomer else running:
                    row.fail(error)
                if not newcomer:
                    self._batch.clear()
                return False
        # Only now can memory be freed: the exception held on to the tensors.
        self._shrink([*running, newcomer] if newcomer else running)
        return False

    def _shrink(self, rows: list[Generation]) -> None:
        """Restart the rows after running out of memory, fewer at a time, with a smaller cache."""
        self._batch.clear()
        self.cache.clear()
        free_memory()
        self._fitting = max(1, len(rows) // 2)
        self.cache.budget //= 2
        if len(rows) == 1 and rows[0].overflowed_alone:
            rows[0].fail(_too_large(rows[0]))
            # That row was the cause, so the others need not pay for it.
            self._fitting = math.inf
            self.cache.budget = self._default_budget if self._budget is None else self._budget
        elif len(rows) == 1:
            rows[0].overflowed_alone = True
        self._submitted.extendleft(reversed([*rows, *self._started]))
        self._started.clear()


def is_out_of_memory(error: BaseException) -> bool:
    phrases = ("out of memory", "can't allocate memory", "not enough memory")
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or (
        isinstance(error, RuntimeError) and any(phrase in str(error) for phrase in phrases)
    )


def free_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()


def _too_large(row: Generation) -> CallFailedError:
    return CallFailedError(f"{row.name} ran out of memory; lower image_size, or set quantisation")


def _default_budget(device: torch.device) -> int:
    if device.type == "cuda":
        return int(torch.cuda.mem_get_info(device)[0] * GPU_CACHE_SHARE)
    return CPU_CACHE_MEGABYTES * MEGABYTE
