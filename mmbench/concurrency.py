"""Running many jobs at once, in a way that Ctrl-C can stop."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import takewhile
from typing import Any, TypeVar

from mmbench.progress import progress

GRACE_SECONDS = 8  # Docker kills 10 seconds after its SIGTERM, and Slurm after 30
Item = TypeVar("Item")
Result = TypeVar("Result")


async def map_concurrently(
    title: str,
    items: Sequence[Item],
    work: Callable[[Item], Awaitable[None]],
    concurrency: int,
    may_start: Callable[[], bool] = lambda: True,
) -> None:
    """Run `work` on each item, with a progress bar. The first error cancels the rest."""
    waiting = takewhile(lambda _: may_start(), items)

    async def worker(advance: Callable[[], None]) -> None:
        for item in waiting:
            await work(item)
            advance()

    with progress(title, len(items), at_once=concurrency) as advance:
        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(min(concurrency, len(items))):
                    workers.create_task(worker(advance))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from errors.exceptions[0].__cause__


def run_sync(
    main: Coroutine[Any, Any, Result], wind_down: Callable[[], None] | None = None
) -> Result:
    """Run a coroutine to its end on a new event loop, so that it works in a notebook too.

    Ctrl-C cancels it. If `wind_down` is given, that is called first to stop new work, and the
    coroutine gets a few seconds to finish. A second Ctrl-C cancels it at once.
    """
    loop = asyncio.new_event_loop()
    task = loop.create_task(main)

    def run_loop() -> Result:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            return runner.get_loop().run_until_complete(task)

    with ThreadPoolExecutor(1) as thread:
        result = thread.submit(run_loop)
        try:
            return result.result()
        except KeyboardInterrupt:
            try:
                if wind_down:
                    wind_down()
                    wait([result], GRACE_SECONDS)
            finally:
                with suppress(RuntimeError):  # it had just finished
                    loop.call_soon_threadsafe(task.cancel)
            raise
