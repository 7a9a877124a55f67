"""The user's own code, named as py:module:name."""

import importlib
import importlib.util
import sys
from pathlib import Path

from mmbench.errors import InputError, MmbenchError, suggestion
from mmbench.files import file_digest
from mmbench.models.custom.main_code import main_digest


def check_importable(target: str) -> None:
    module = target.partition(":")[0]
    if str(Path.cwd()) not in sys.path:  # a console script, unlike `python`, leaves it out
        sys.path.insert(0, str(Path.cwd()))
    importlib.invalidate_caches()
    try:
        found = module in sys.modules or importlib.util.find_spec(module)
    except Exception as error:  # looking for a submodule runs its package
        raise _failed(target, f"importing '{module}'", error) from error
    if not found:
        raise InputError(
            f"py:{target}: no module '{module}' in the current folder or among installed packages"
        )


def load(target: str) -> object:
    """An instance as it is; a class or a factory is called without arguments."""
    check_importable(target)
    module_name, _, name = target.partition(":")
    try:
        module = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        raise _failed(target, f"importing '{module_name}'", error) from error
    if not hasattr(module, name):
        public = [known for known in vars(module) if not known.startswith("_")]
        raise InputError(f"py:{target}: '{module_name}' has no '{name}'{suggestion(name, public)}")
    source_digest(target)  # notes the file as it was imported
    found = getattr(module, name)
    ready = not isinstance(found, type) and (hasattr(found, "generate") or hasattr(found, "reply"))
    if ready or not callable(found):
        return found
    try:
        return found()
    except MmbenchError:
        raise
    except Exception as error:
        raise _failed(target, f"calling {name}()", error) from error


def _failed(target: str, action: str, error: BaseException) -> InputError:
    return InputError(f"py:{target}: {action} failed with {type(error).__name__}: {error}")


def source_digest(target: str) -> str | None:
    """The hash of the module's file, without running it. None if it has no file."""
    check_importable(target)
    module, _, name = target.partition(":")
    if module == "__main__":
        return main_digest(name)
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
