"""How a user names a model: by a spec, a key of `[models]` or a class, perhaps after `NAME=`."""

import sys
from collections.abc import Mapping
from typing import Any

from pydantic import field_validator

from mmbench.errors import InputError, suggestion
from mmbench.files import validate
from mmbench.models.backends import backend_of
from mmbench.models.settings import REFERENCE, SPEC_FORMS, ModelSettings, NamedModel


class ReferenceSettings(ModelSettings):
    """The reference doctor, as `reference` or `reference:STORE`. No other role can name it."""

    @field_validator("model")
    @classmethod
    def _check_form(cls, spec: str) -> str:
        return spec


def split_name(reference: str) -> tuple[str, str]:
    """`[NAME=]MODEL` as its name, which may be empty, and its model."""
    name, equals, rest = reference.partition("=")
    return (name.strip(), rest.strip()) if equals and ":" not in name else ("", reference.strip())


def named_model(
    reference: str, models: Mapping[str, ModelSettings], may_be_reference: bool = False
) -> NamedModel:
    """Resolve `[NAME=]MODEL`, where MODEL is a key of `models` or a spec."""
    name, rest = split_name(reference)
    if rest in models:
        return NamedModel(name or rest, models[rest])
    if rest.partition(":")[0] == REFERENCE:
        if not may_be_reference:
            raise InputError("the reference doctor can only be the doctor, and works alone")
        return NamedModel(name or REFERENCE, ReferenceSettings(model=rest))
    if ":" not in rest:
        hint = suggestion(rest, models)
        raise InputError(f"'{rest}' names no model{hint or f'; write {SPEC_FORMS}'}")
    settings = validate(ModelSettings, {"model": rest}, "the model")
    return NamedModel(name or backend_of(settings).short_name(settings), settings)


def specs_of(given: object) -> list[Any]:
    """One model, several, or several by their names, each as `[NAME=]MODEL`."""
    if isinstance(given, Mapping):
        return [f"{name}={spec_of(each)}" for name, each in given.items()]
    return [spec_of(each) for each in (given if isinstance(given, list | tuple) else [given])]


def spec_of(given: object) -> object:
    """A class of the user's own, as the `py:` spec that finds it again."""
    if isinstance(given, type):
        module, name = given.__module__, given.__qualname__
        if not hasattr(sys.modules.get(module), name):
            raise InputError(f"define {given.__name__} at the top of a module, script or notebook")
        if getattr(sys.modules[module], name) is not given:
            raise InputError(f"{module}.{name} has been defined anew; pass the new class")
        return f"py:{module}:{name}"
    if hasattr(given, "reply") or hasattr(given, "generate"):
        raise InputError(
            "give the class itself, or name the variable that holds this object, "
            'as in "py:__main__:my_doctor"'
        )
    return given
