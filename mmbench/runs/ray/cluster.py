"""Joining a Ray cluster, and deciding what each worker asks it for."""

import logging
import math
import signal
import socket
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from mmbench.errors import InputError, StoppedError
from mmbench.models.backends import backend_of
from mmbench.models.settings import NamedModel
from mmbench.optional import require_packages
from mmbench.plugins import PY
from mmbench.runs.engine.model_pool import ModelSlot
from mmbench.runs.storage.role_keys import EMBEDDER, RERANKER

CONNECT_SECONDS = 5
log = logging.getLogger("mmbench")


@contextmanager
def connected(
    address: str, models: Iterable[NamedModel], plug_ins: Sequence[str]
) -> Iterator[None]:
    """Connect to Ray. A connection that the user's program made is used, and left open."""
    require_packages("--ray", "ray")
    import ray

    if ray.is_initialized():
        yield
        return
    _check_reachable(address)
    modules = _own_modules(models, plug_ins)
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(
            address,
            runtime_env={"py_modules": modules} if modules else None,
            log_to_driver=False,
            logging_level=logging.ERROR,
        )
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise StoppedError(f"cannot join the Ray cluster at {address}: {error}") from None
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, on_sigterm)  # Ray's own handler exits at once
    try:
        with redirect_stdout(sys.stderr):  # Ray prints of a worker's death, among our results
            yield
    finally:
        ray.shutdown()


def _check_reachable(address: str) -> None:
    """Fail quickly on a dead address, which Ray itself would try for many minutes."""
    if address in {"auto", "local"}:
        return
    try:
        url = urlsplit(address if "://" in address else f"//{address}")
        if not url.hostname or not url.port:
            raise ValueError
        socket.create_connection((url.hostname, url.port), CONNECT_SECONDS).close()
    except ValueError:
        raise InputError(f"--ray takes HOST:PORT, 'auto' or 'local', not '{address}'") from None
    except OSError as error:
        raise StoppedError(f"cannot reach Ray at {address} ({error}). Is it running?") from None


def _own_modules(models: Iterable[NamedModel], plug_ins: Sequence[str]) -> list[str]:
    """The user's code in the current folder, which workers cannot import by themselves."""
    targets = [backend_of(settings).user_code(settings) for _, settings in models]
    targets += [name.removeprefix(PY) for name in plug_ins if name.startswith(PY)]
    names = {target.partition(":")[0].partition(".")[0] for target in targets if target}
    paths = (Path.cwd() / f"{name}{suffix}" for name in sorted(names) for suffix in ("", ".py"))
    return [str(path) for path in paths if path.exists()]


class Placement(NamedTuple):
    """How many workers there are, and what each asks for."""

    workers: int
    cpus: int
    gpus: float


def place(
    slots: Iterable[ModelSlot], nodes: Sequence[Mapping[str, float]], workers: int | None
) -> Placement:
    """Size the workers: by default as many as the GPUs hold, or else one on each node."""
    local = [slot for slot in slots if not backend_of(slot.model.settings).served]
    asked = {
        settings.weights or settings.model: settings.gpus
        for settings in (slot.model.settings for slot in local)
        if settings.gpus is not None
    }
    undeclared = any(
        settings.weights and settings.weights not in asked and settings.device != "cpu"
        for settings in (
            slot.model.settings for slot in local if slot.role not in {EMBEDDER, RERANKER}
        )
    )
    # Those that do not say share one GPU, as they would on a workstation.
    gpus = sum(asked.values()) + (undeclared and any(node.get("GPU") for node in nodes))
    gpus = math.ceil(gpus) if gpus > 1 else gpus  # Ray takes fractions only below one
    nodes = [node for node in nodes if node.get("CPU", 0) >= 1 and node.get("GPU", 0) >= gpus]
    if not nodes and not workers:
        raise InputError(f"no node of the Ray cluster has a CPU and the {gpus:g} GPUs of a worker")
    room = sum(int(min(n["CPU"], n["GPU"] / gpus + 1e-9) if gpus else n["CPU"]) for n in nodes)
    workers = workers or (room if gpus else len(nodes))
    if workers > room:  # an autoscaler may yet add nodes
        log.warning(
            f"The cluster has room for {room} of {workers} workers. The others wait for new nodes, "
            "and so does their share of any server's limits."
        )
    if gpus or not nodes or not any(slot.model.settings.weights for slot in local):
        return Placement(workers, 1, gpus)
    # On a CPU a model computes with as many threads as its worker asked for.
    each_node = math.ceil(workers / len(nodes))
    return Placement(workers, max(1, int(min(node["CPU"] for node in nodes)) // each_node), gpus)


def share_of(slot: ModelSlot, workers: int) -> ModelSlot:
    """A server's limits hold for all the workers together, and its address is the driver's."""
    settings = slot.model.settings
    if settings.weights:
        return slot
    settings = backend_of(settings).for_workers(settings)
    rates = settings.model_dump(include={"requests_per_minute", "tokens_per_minute"})
    share: dict[str, object] = {name: rate / workers for name, rate in rates.items() if rate}
    if settings.concurrency:
        share["concurrency"] = settings.concurrency // workers
    return slot._replace(model=slot.model._replace(settings=settings.model_copy(update=share)))
