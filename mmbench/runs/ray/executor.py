"""The driver's side of Ray: starting workers, sharing out tasks, and replacing those that die."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from importlib.metadata import version
from itertools import count
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from mmbench.errors import InputError, MmbenchError, StoppedError
from mmbench.runs.engine.messages import Recorder, Task
from mmbench.runs.engine.scheduler import Stage
from mmbench.runs.engine.worker import RunContext
from mmbench.runs.ray.cluster import place, share_of
from mmbench.runs.ray.worker import RayWorker

DEATHS_IN_A_ROW = 3  # for each worker, with no task finished anywhere in between
log = logging.getLogger("mmbench")


class _LostError(Exception):
    """The worker, or its node, is gone."""


@dataclass(eq=False)
class _WorkerHandle:
    handle: Any
    busy: int = 0


async def _result(call: Awaitable[Any]) -> Any:
    try:
        return await call
    except RayTaskError as error:
        raise (error.cause if isinstance(error.cause, MmbenchError) else error) from None
    except RayError as error:
        raise _LostError(str(error).strip()[-600:]) from None


class RayExecutor:
    def __init__(self, run_context: RunContext, workers: int | None) -> None:
        self._context, self._chosen_workers = run_context, workers
        self._handles: list[Any] = []
        self._starting: list[asyncio.Task[None]] = []
        self._tickets = count()

    async def prepare(self, stage: Stage, concurrency: int) -> int:
        """Start new workers for a stage, as its models may need other GPUs."""
        await self.aclose()
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
        placement = place(stage.slots.values(), nodes, self._chosen_workers)
        served = (p.model.settings for p in stage.slots.values())
        # Each worker needs a place of its own among a server's calls in flight.
        places = [each.concurrency for each in served if not each.weights]
        workers = min(placement.workers, len(stage.jobs), *filter(None, places))
        self._placement = placement._replace(workers=workers)
        self._stage, self._concurrency, self._deaths = stage, concurrency, 0
        self._ready: list[_WorkerHandle] = []
        self._failure: Exception | None = None
        self._changed = asyncio.Condition()
        log.info("Asking Ray for %d workers, each with %d CPUs and %g GPUs.", *self._placement)
        for _ in range(self._placement.workers):
            self._starting.append(asyncio.create_task(self._add_worker()))
        return self._placement.workers * concurrency

    async def do(self, task: Callable[[], Awaitable[Task]], record: Recorder) -> None:
        while True:
            worker = await self._least_busy()
            try:
                await self._run_task(worker.handle, await task(), record)
                self._deaths = 0
                return
            except _LostError as lost:
                if worker in self._ready:
                    self._ready.remove(worker)
                    self._discard(worker.handle, lost)
                    self._starting.append(asyncio.create_task(self._add_worker()))
            finally:
                worker.busy -= 1
                await self._announce_change()

    async def aclose(self) -> None:
        while self._starting:
            self._starting.pop().cancel()
        while self._handles:
            ray.kill(self._handles.pop())

    async def _run_task(self, handle: Any, task: Task, record: Recorder) -> None:
        ticket, files = next(self._tickets), []
        for photo in task.photos:
            try:
                files.append(await asyncio.to_thread(photo.path.read_bytes))
            except OSError as error:
                raise InputError(f"cannot read {photo.name}: {error.strerror}") from None
        entry = await _result(handle.begin.remote(ticket, task, files))
        while entry is not None:
            entry = await _result(handle.go_on.remote(ticket, await record(entry)))

    async def _least_busy(self) -> _WorkerHandle:
        def free() -> list[_WorkerHandle]:
            return [worker for worker in self._ready if worker.busy < self._concurrency]

        async with self._changed:
            await self._changed.wait_for(lambda: self._failure or free())
        if self._failure:
            raise self._failure
        worker = min(free(), key=lambda worker: worker.busy)
        worker.busy += 1
        return worker

    async def _announce_change(self) -> None:
        async with self._changed:
            self._changed.notify_all()

    async def _add_worker(self) -> None:
        """Start one worker in the background, so that work begins with the first that is ready."""
        try:
            while not (worker := await self._start()):
                pass
            self._ready.append(worker)
        except Exception as error:  # raised by the tasks that wait for a worker
            self._failure = error
        await self._announce_change()

    async def _start(self) -> _WorkerHandle | None:
        workers, cpus, gpus = self._placement
        actor: Any = ray.remote(RayWorker)
        handle = actor.options(
            num_cpus=cpus,
            num_gpus=gpus,
            max_concurrency=self._concurrency + 1,
            scheduling_strategy="SPREAD",
        ).remote()
        self._handles.append(handle)
        stage = self._stage
        slots = {name: share_of(slot, workers) for name, slot in stage.slots.items()}
        try:
            await _result(
                handle.prepare.remote(self._context, slots, stage.assessor, version("mmbench"))
            )
        except _LostError as lost:
            self._discard(handle, lost)
            return None
        return _WorkerHandle(handle)

    def _discard(self, handle: Any, lost: _LostError) -> None:
        ray.kill(handle)  # it may only be out of reach, and must not go on paying
        self._deaths += 1
        if self._deaths >= DEATHS_IN_A_ROW * self._placement.workers:
            raise StoppedError(f"Ray's workers keep dying. The last: {lost}")
        log.warning("A Ray worker was lost. Another takes over, from the replies that are stored.")
