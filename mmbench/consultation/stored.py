"""Reading stored values. Version 0.1.0 let a user's code store fields of the wrong type."""

import json
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

Value = TypeVar("Value")


def read_stored(kind: TypeAdapter[Value], body: str | bytes) -> Value:
    """Parse stored JSON. A field that should be text becomes text; other bad ones are dropped."""
    try:
        return kind.validate_json(body)
    except ValidationError as error:
        value = json.loads(body)
        for fault in error.errors():
            *path, key = fault["loc"]
            holder: Any = value
            for step in path:
                holder = holder[step]
            if fault["type"] == "string_type" and holder[key] is not None:
                holder[key] = json.dumps(holder[key], ensure_ascii=False)
            elif isinstance(holder, dict):
                holder.pop(key, None)
        return kind.validate_json(json.dumps(value))
