"""`${MMBENCH_NAME}` in a model's table, which stands for that environment variable."""

import os
import re
from collections.abc import Iterator
from typing import Any

from mmbench.errors import InputError

PREFIX = "MMBENCH_"  # so that someone else's file can read no other variable
NULL = "${null}"  # TOML has no null
_VARIABLE = re.compile(rf"\$\{{({PREFIX}\w+)\}}")


def texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from texts_in(each)


def variables_in(value: object) -> list[str]:
    return list(dict.fromkeys(name for text in texts_in(value) for name in _VARIABLE.findall(text)))


def models_named(settings: dict[str, Any]) -> set[str]:
    """All that the settings could mean as a key of `models`."""
    texts = texts_in([value for key, value in settings.items() if key != "models"])
    return {text.split("=", 1)[-1].strip() for text in texts}


def with_variables(settings: dict[str, Any], source: object) -> dict[str, Any]:
    """Fill in the models' variables. A model that no role names may lack them, and is left out."""
    if not isinstance(models := settings.get("models"), dict):
        return settings
    unset = {
        key: [name for name in variables_in(table) if not os.environ.get(name, "").strip()]
        for key, table in models.items()
    }
    named = models_named(settings)
    if needed := [name for key in models if key in named for name in unset[key]]:
        raise InputError(
            f"{source} takes its servers' addresses and secrets from the environment. "
            f"Set {', '.join(needed)}, or write the values in the file."
        )
    return settings | {"models": {key: _filled(models[key]) for key in models if not unset[key]}}


def _filled(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _filled(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_filled, value))
    if not isinstance(value, str):
        return value
    return None if value == NULL else _VARIABLE.sub(lambda found: os.environ[found[1]], value)
