"""A worker on another machine. Each entry goes back as the result of a call from the driver.

The driver's next call says that the entry is on the disk, so a reply is stored before it is used.
"""

import asyncio
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from mmbench.cases.photos import Photo
from mmbench.errors import InputError
from mmbench.files import diff_mappings
from mmbench.models.backends import identify
from mmbench.runs.engine.messages import Entry, Task
from mmbench.runs.engine.model_pool import ModelSlot
from mmbench.runs.engine.worker import RunContext, Worker


@dataclass
class _Underway:
    """A task in progress. None in the outbox marks its end."""

    outbox: asyncio.Queue[tuple[Entry, asyncio.Future[bool]] | None] = field(
        default_factory=asyncio.Queue
    )
    work: asyncio.Task[None] = field(init=False)
    stored: asyncio.Future[bool] = field(init=False)

    async def record(self, entry: Entry) -> bool:
        stored = asyncio.get_running_loop().create_future()
        self.outbox.put_nowait((entry, stored))
        return bool(await stored)


class RayWorker:
    def __init__(self) -> None:
        self._underway: dict[int, _Underway] = {}

    async def prepare(
        self,
        run_context: RunContext,
        slots: Mapping[str, ModelSlot],
        assessor: str | None,
        driver_version: str,
    ) -> None:
        if version("mmbench") != driver_version:
            raise InputError(f"a Ray worker has mmbench {version('mmbench')}, not {driver_version}")
        for model, identity, _, histories in slots.values():
            here = {} if histories else identify(model.settings, identity)
            recorded = {key: identity.get(key) for key in here}
            for change in diff_mappings(recorded, here, model.name, "{} here, {} there"):
                raise InputError(f"a Ray worker's model is not the driver's: {change}")
        self._worker = Worker(run_context)
        await self._worker.prepare(slots, assessor)

    async def begin(self, ticket: int, task: Task, files: list[bytes]) -> Entry | None:
        underway = self._underway[ticket] = _Underway()
        underway.work = asyncio.create_task(self._do(task, files, underway))
        return await self._next(ticket)

    async def go_on(self, ticket: int, funded: bool) -> Entry | None:
        if not (stored := self._underway[ticket].stored).cancelled():
            stored.set_result(funded)
        return await self._next(ticket)

    async def _next(self, ticket: int) -> Entry | None:
        underway = self._underway[ticket]
        if (sent := await underway.outbox.get()) is None:
            await self._underway.pop(ticket).work
            return None
        entry, underway.stored = sent
        return entry

    async def _do(self, task: Task, files: list[bytes], underway: _Underway) -> None:
        try:
            with tempfile.TemporaryDirectory(prefix="mmbench-photo-") as folder:
                copies = {}
                for number, (photo, content) in enumerate(zip(task.photos, files, strict=True)):
                    copies[photo] = Photo(Path(folder, str(number)), photo.name)
                    copies[photo].path.write_bytes(content)
                await self._worker.do(task.with_photos(copies), underway.record)
        finally:
            underway.outbox.put_nowait(None)
