"""Declaring a setting once, for settings files, Python keywords and command-line flags."""

from collections.abc import Collection, Iterator
from typing import Any, Literal, NamedTuple, get_args, get_origin

from pydantic import BaseModel, Field

# What a text may name, where that can be a path. "models" may be a table of them by name.
# "data" is a path whose folder, of photos or weights, is never copied into a run.
Holds = Literal["data", "store", "model", "models", "rubric"]


class Setting(NamedTuple):
    """A field of a settings model. `types` are all the classes in its annotation."""

    description: str
    types: frozenset[object]
    flag: str = ""
    holds: Holds | None = None
    rating: bool = False


def setting(
    default: object,
    description: str,
    flag: str = "",
    *,
    holds: Holds | None = None,
    rating: bool = False,
    **limits: Any,
) -> Any:
    """Declare a field of a settings model. Its keyword, flag and help follow from this.

    Args:
        default: `...` if a value is required. Help shows it, unless `description` names a default.
        flag: As help shows it, such as "--limit N". A tuple's flag may be repeated.
        holds: Lets a store or model start from the settings file's folder, as every `Path` does.
        rating: Whether it bears on rating a stored run, so that `assess` takes it too.
        limits: For pydantic's `Field`, such as `ge=1`.
    """
    extra: dict[str, Any] = {"flag": flag, "holds": holds, "rating": rating}
    return Field(default, description=description, json_schema_extra=extra, **limits)


def settings_of(
    model: type[BaseModel], *only: str, rating: bool = False, without: Collection[str] = ()
) -> dict[str, Setting]:
    """The model's settings by name: all, `only` these, or those for `rating`."""
    found = {}
    for name in only or model.model_fields:
        field = model.model_fields[name]
        description, extra = field.description or "", field.json_schema_extra
        if field.default and not field.is_required() and "[default" not in description:
            description = f"{description} [default: {field.default}]".strip()
        declared: dict[str, Any] = extra if isinstance(extra, dict) else {}
        each = Setting(description, frozenset(_types_in(field.annotation)), **declared)
        if name not in without and (each.rating or not rating):
            found[name] = each
    return found


def _types_in(annotation: object) -> Iterator[object]:
    if isinstance(kind := get_origin(annotation) or annotation, type):
        yield kind
    for part in get_args(annotation):
        yield from _types_in(part)
