"""Telling a secret among a model's settings by its name."""

import re
from typing import Any

SECRET_NAME = re.compile(
    r"secret|passw|credential|cookie|signature|headers|bearer|authoriz|(?:^|[_-])(?:auth|pwd)$"
    r"|keys?$|(?<![eb]os_)(?<!pad_)(?<!stop_)token$",
    re.IGNORECASE,
)


def without_secrets(value: Any) -> Any:
    """JSON data with each text hidden that stands under a secret's name in an `extra_body`."""
    return _hide(value, inside=False, secret=False)


def _hide(value: Any, inside: bool, secret: bool) -> Any:
    if isinstance(value, dict):
        return {
            key: _hide(
                each,
                inside or key == "extra_body",
                secret or bool(inside and SECRET_NAME.search(key)),
            )
            for key, each in value.items()
        }
    if isinstance(value, list):
        return [_hide(each, inside, secret) for each in value]
    return "[hidden]" if secret and isinstance(value, str) else value
