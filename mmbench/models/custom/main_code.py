"""A hash of a class in a notebook, which has no file, or in a script, which holds settings too."""

import inspect
import sys
from collections.abc import Iterator, Mapping
from types import CodeType

from mmbench.files import digest

MAIN = "__main__"


def main_digest(name: str) -> str:
    """Of that name, and of the functions, classes and constants beside it that it uses."""
    return digest(list(_traits(getattr(sys.modules[MAIN], name, None), set())))


def _traits(thing: object, seen: set[int]) -> Iterator[str]:
    if isinstance(thing, str | int | float):
        yield repr(thing)
        return
    if id(thing) in seen:
        return
    seen.add(id(thing))
    if isinstance(thing, set | frozenset):
        yield from sorted(trait for each in thing for trait in _traits(each, seen))
    elif isinstance(thing, CodeType):
        yield from (thing.co_code.hex(), *thing.co_names)
    for part in _parts(thing):
        yield from _traits(part, seen)


def _parts(thing: object) -> list[object]:
    if isinstance(thing, list | tuple):
        return list(thing)
    if isinstance(thing, dict):
        return [*thing, *thing.values()]
    if isinstance(thing, CodeType):
        used = {n: v for n, v in vars(sys.modules[MAIN]).items() if n in thing.co_names}
        return [*thing.co_consts, *_settled(used)]
    if isinstance(thing, property):
        return [thing.fget]
    if getattr(thing, "__module__", None) != MAIN:
        return []
    if hasattr(thing, "__wrapped__"):
        return [thing.__wrapped__]
    if inspect.isfunction(thing):
        return [thing.__code__, *(thing.__defaults__ or ()), *(thing.__kwdefaults__ or {}).values()]
    kinds = thing.__bases__ if isinstance(thing, type) else [type(thing)]
    return [*kinds, *_settled(getattr(thing, "__dict__", {}))]


def _settled(named: Mapping[str, object]) -> list[object]:
    """Less the lists and dicts that are not named as constants, which may be logs or caches."""
    return [
        value
        for name, value in sorted(named.items())
        if inspect.isfunction(value)
        or (
            not name.startswith("__")
            and (name.isupper() or not isinstance(value, list | dict | set))
        )
    ]
