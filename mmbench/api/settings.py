"""The keywords of the public functions, and how they are read."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from pathlib import Path
from textwrap import fill
from typing import ParamSpec, TypeVar

from mmbench.errors import InputError, suggestion
from mmbench.settings_fields import Setting

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")
PathLike = str | Path
Paths = PathLike | Sequence[PathLike]
Names = str | Sequence[str]
# A spec such as "openai:gpt-4o", a name under `models`, or a class of the user's own.
ModelLike = str | type
Models = ModelLike | Sequence[ModelLike] | Mapping[str, ModelLike]


def optional_path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)


def several(given: Paths) -> list[str]:
    return [str(given)] if isinstance(given, str | Path) else list(map(str, given))


def paths(given: Paths) -> list[Path]:
    return list(map(Path, several(given)))


def accepts(
    settings: Mapping[str, Setting],
) -> Callable[[Callable[Arguments, Returned]], Callable[Arguments, Returned]]:
    """Limit a function's `**keywords` to these settings, and list them in its signature and help.

    Any other keyword is refused, as a `limit` that was ignored would seem to hold.
    """

    def decorate(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
        signature = inspect.signature(function)
        *named, _ = signature.parameters.values()
        added = [name for name in settings if name not in {each.name for each in named}]
        named += [inspect.Parameter(n, inspect.Parameter.KEYWORD_ONLY, default=None) for n in added]
        known = [each.name for each in named]

        @wraps(function)
        def checked(*args: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
            for name in keywords.keys() - known:
                where = f"{function.__name__}() has no setting '{name}'"
                raise InputError(where + suggestion(name, known))
            return function(*args, **keywords)

        lines = (f"    {name}: {settings[name].description}" for name in added)
        listed = "\n".join(fill(line, 96, subsequent_indent=" " * 8) for line in lines)
        checked.__doc__ = f"{inspect.getdoc(function)}\n\nSettings:\n{listed}"
        vars(checked)["__signature__"] = signature.replace(parameters=named)
        return checked

    return decorate
