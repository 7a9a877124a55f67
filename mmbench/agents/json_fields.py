"""The fields of a model's JSON answer: their schemas, and reading them."""

from collections.abc import Sequence
from typing import Any

from mmbench.files import replace_surrogates
from mmbench.models.json_reply import UnusableReplyError
from mmbench.models.types import JsonSchema


def text_schema(longest: int) -> JsonSchema:
    return {"type": "string", "maxLength": longest}


def word_schema(words: Sequence[str]) -> JsonSchema:
    return {"type": "string", "enum": list(words)}


def list_schema(items: JsonSchema, most: int, fewest: int | None = None) -> JsonSchema:
    at_least = {} if fewest is None else {"minItems": fewest}
    return {"type": "array", "items": items, **at_least, "maxItems": most}


def as_text(value: object) -> str:
    """A field as text. A server that ignores the schema may send a list or an object."""
    if isinstance(value, dict):
        value = [f"{as_text(name)}: {as_text(each)}" for name, each in value.items()]
    if isinstance(value, list):
        return "; ".join(map(as_text, value))
    return "" if value is None else replace_surrogates(str(value)).strip()


def parse_texts(found: dict[str, Any], key: str) -> tuple[str, ...]:
    texts = found.get(key)
    if isinstance(texts, str):
        texts = [texts]
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise UnusableReplyError(f'"{key}" was not a list of texts')
    return tuple(filter(None, map(as_text, texts)))


def parse_diagnoses(found: dict[str, Any]) -> tuple[str, ...]:
    return parse_texts(found, "diagnoses")


def parse_word(found: dict[str, Any], key: str, words: Sequence[str]) -> str:
    """Read a field that must be exactly one of `words`, as "disagree" contains "agree"."""
    if (word := as_text(found.get(key)).casefold()) not in words:
        raise UnusableReplyError(f'"{key}" was none of {", ".join(words)}')
    return word


def as_probability(value: object) -> float | None:
    """A probability from 0.8, 80 or "80%". None for anything else. A bare 1 is certainty."""
    text = as_text(value)
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        return None
    if text.endswith("%") or number > 1:
        number /= 100
    return number if 0 <= number <= 1 else None
