"""The py: back end: the user's model or doctor, named as py:module:name."""

import importlib.util
import inspect
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from mmbench.errors import InputError
from mmbench.files import digest, file_digest
from mmbench.models.backends import Backend
from mmbench.models.settings import ModelSettings
from mmbench.plugins import check_importable, import_target

MAIN = "__main__"
_OF_SOURCE = "source:"  # marks hashes of MAIN, as version 0.1.0 hashed its bytecode instead


class CustomBackend(Backend):
    def load(self, settings: ModelSettings, identity: Mapping[str, Any]) -> Any:
        """Call a class or a factory with `args`. Return an instance as it is."""
        found = import_target(settings.target)
        source_digest(settings.target)  # notes the file as it was imported
        speaks = hasattr(found, "generate") or hasattr(found, "reply")
        if callable(found) and (isinstance(found, type) or not speaks):
            return found(**settings.model_dump()["args"])  # a copy, which it may change
        if settings.args:
            raise InputError(f"{settings.model} is an instance; 'args' needs a class or function")
        return found

    def check_spec(self, target: str, base_url: str | None) -> None:
        if ":" not in target:
            raise ValueError(
                f"'py:{target}' lacks the name inside the module; write py:module:name"
            )

    def preflight(self, settings: ModelSettings) -> None:
        check_importable(settings.target)

    def short_name(self, settings: ModelSettings) -> str:
        return settings.target.rpartition(":")[2]

    def user_code(self, settings: ModelSettings) -> str:
        return settings.target


def source_digest(target: str) -> str | None:
    """A hash of the file that holds `module:name`, without running it. None if there is none."""
    check_importable(target)
    module, _, name = target.partition(":")
    if module == MAIN:
        return _definition_digest(getattr(sys.modules[MAIN], name, None))
    try:
        found = importlib.util.find_spec(module)
    except ValueError:  # a module made in memory
        return None
    if not (found and found.origin and Path(found.origin).is_file()):
        return None
    now = file_digest(Path(found.origin))
    # A module keeps its spec until it is reloaded, and Python runs it as it was first read.
    if module in sys.modules and vars(found).setdefault("mmbench_digest", now) != now:
        raise InputError(
            f"py:{target}: {found.origin} was edited after it was imported, so the old code would "
            "be measured. Reload it with importlib.reload, or restart Python."
        )
    return now


def was_edited(old: str | None, new: str | None) -> bool:
    """Whether two results of `source_digest` are of one kind, and differ."""
    return bool(old and new and old != new and (_OF_SOURCE in old) == (_OF_SOURCE in new))


def _definition_digest(found: Any) -> str | None:
    """A hash of one definition alone: a script holds settings too, and a notebook has no file."""
    kinds = (found if isinstance(found, type) else type(found)).__mro__
    classes = [kind for kind in kinds if kind.__module__ == MAIN]
    sources = []
    # In a notebook, Python finds the source of methods but not of classes.
    for each in [found, *classes, *(member for kind in classes for member in vars(kind).values())]:
        with suppress(OSError, TypeError):
            if getattr(each, "__module__", None) == MAIN:
                sources.append(inspect.getsource(each))
    return _OF_SOURCE + digest(sources) if sources else None
