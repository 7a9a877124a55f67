"""One lookup for all that users can add: a built-in name, an entry point, or `py:module:name`."""

import importlib
import importlib.util
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path

from mmbench.errors import InputError, suggestion

PY = "py:"


@dataclass(frozen=True)
class Plugins:
    """The things of one kind, such as benchmarks. `built_in` gives each name's `module:name`."""

    kind: str
    group: str  # of entry points
    built_in: Mapping[str, str]

    @property
    def targets(self) -> dict[str, str]:
        """The `module:name` of all that is built in or installed. A built-in name wins."""
        return {**self.built_in, **_installed(self.group), **self.built_in}

    def load(self, name: str) -> object:
        """Import what the user named. Never pass a `py:` name that was read from a run."""
        if name.startswith(PY):
            return import_target(name.removeprefix(PY))
        if target := self.built_in.get(name) or self.targets.get(name):
            return _import(target, f"the {self.kind} '{name}'")
        hint = "; write py:module:name" if ".py" in name else suggestion(name, self.targets)
        raise InputError(f"unknown {self.kind} '{name}'{hint}")


@cache
def _installed(group: str) -> dict[str, str]:
    return {point.name: f"{point.module}:{point.attr}" for point in entry_points(group=group)}


def check_importable(target: str) -> None:
    """Raise unless the module of `module:name` is installed or in the current folder."""
    module = target.partition(":")[0]
    if str(Path.cwd()) not in sys.path:  # a console script, unlike `python`, leaves it out
        sys.path.insert(0, str(Path.cwd()))
    importlib.invalidate_caches()
    try:
        found = module in sys.modules or importlib.util.find_spec(module)
    except Exception as error:  # looking for a submodule runs its package
        raise failure(PY + target, f"importing '{module}'", error) from error
    if not found:
        raise InputError(
            f"py:{target}: no module '{module}' in the current folder or among installed packages"
        )


def import_target(target: str) -> object:
    """The object that `module:name` names in the user's own code."""
    if not all(target.partition(":")):
        raise InputError(f"'py:{target}' lacks the name inside the module; write py:module:name")
    check_importable(target)
    return _import(target, PY + target)


def _import(target: str, source: str) -> object:
    module_name, _, name = target.partition(":")
    try:
        module = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        raise failure(source, f"importing '{module_name}'", error) from error
    if not hasattr(module, name):
        public = [known for known in vars(module) if not known.startswith("_")]
        raise InputError(f"{source}: '{module_name}' has no '{name}'{suggestion(name, public)}")
    return getattr(module, name)


def failure(source: str, action: str, error: BaseException) -> InputError:
    """The error for a plug-in that raised while it was being loaded."""
    return InputError(f"{source}: {action} failed with {type(error).__name__}: {error}")
