"""How to reach, load and sample one model."""

import re
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

from mmbench.files import Settings
from mmbench.models.types import Sampling

REFERENCE = "reference"  # the doctor that calls no model
SPEC_FORMS = "hf:HUB_ID_OR_FOLDER, openai:NAME, openai:NAME@BASE_URL or py:module:name"
_BEFORE_URL = re.compile(r"@(?=https?://)", re.IGNORECASE)
# Cloudflare's and OpenRouter's prefixes, and Vertex's versions: names that no address looks like.
_NAME_WITH_AT = re.compile(
    r"(?:[\w-]+/)?@(?:cf|hf|preset)/[^@]+|[^@]+@(?:20\d{6}|00\d|latest|default|preset/[^@]+)"
)


class Prices(Settings):
    """Per million tokens. Without a price of their own, cached tokens cost as much as others."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cached_input: NonNegativeFloat | None = None

    def of(self, read: float, cached: float, written: float) -> float:
        """`cached` tokens are among those `read`."""
        saved = 0 if self.cached_input is None else self.input - self.cached_input
        return (read * self.input - cached * saved + written * self.output) / 1_000_000


class ModelSettings(Settings):
    model: str

    # Sampling. What is unset takes the role's default.
    max_tokens: PositiveInt | None = None
    temperature: NonNegativeFloat | None = None
    top_p: float | None = Field(default=None, gt=0, le=1)
    omit: tuple[Literal["temperature", "top_p", "seed"], ...] = ()

    image_size: PositiveInt = 1536
    image_width: PositiveInt | None = None
    system_messages: bool = True
    prices: Prices | None = None
    revision: str | None = None
    reasoning_tags: tuple[str, str] | None = None
    concurrency: int | None = Field(default=None, ge=1, le=1024)

    # openai:
    api_key_env: str | None = None
    api_key_header: str | None = None
    headers: dict[str, str] = Field(default={}, repr=False)
    query: dict[str, str] = Field(default={}, repr=False)
    extra_body: dict[str, Any] = Field(default={})
    image_detail: Literal["low", "high", "original", "auto"] | None = None
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    response_format: Literal["json_schema", "json_object", "none"] = "json_schema"
    timeout: PositiveFloat = 300
    retries: int = Field(default=4, ge=0, le=20)
    outage_wait: NonNegativeFloat | None = None
    requests_per_minute: PositiveFloat | None = None
    tokens_per_minute: PositiveFloat | None = None

    # hf:
    dtype: Literal["auto", "float32", "float16", "bfloat16"] = "auto"
    device: str = "auto"
    gpus: NonNegativeFloat | None = None
    cache_megabytes: NonNegativeInt | None = None
    quantisation: Literal["4bit", "8bit"] | None = None
    adapter: str | None = None
    adapter_revision: str | None = None
    processor: dict[str, Any] = Field(default={})
    chat_template: dict[str, Any] = Field(default={})
    trust_remote_code: bool = False

    @field_validator("model")
    @classmethod
    def _check_form(cls, spec: str) -> str:
        backend, _, target = spec.strip().partition(":")
        if backend not in {"hf", "openai", "py"} or not target:
            raise ValueError(f"'{spec.partition('@')[0]}' names no model; write {SPEC_FORMS}")
        if backend == "py" and ":" not in target:
            raise ValueError(f"'{spec}' lacks the name inside the module; write py:module:name")
        if backend == "openai":
            _check_address(*_name_and_url(target))
        return spec.strip()

    @field_validator("reasoning_tags")
    @classmethod
    def _check_tags(cls, tags: tuple[str, str] | None) -> tuple[str, str] | None:
        if tags and len({tag.strip().lower() for tag in tags} - {""}) < 2:
            raise ValueError('give two different texts, such as ["<plan>", "</plan>"]')
        return tags

    @property
    def backend(self) -> str:
        return self.model.partition(":")[0]

    @property
    def target(self) -> str:
        """The hub id, folder, served name or `module:name`, without any URL."""
        return _name_and_url(self.model.partition(":")[2])[0]

    @property
    def base_url(self) -> str | None:
        return _name_and_url(self.model)[1]

    @property
    def weights(self) -> str:
        """Equal for models that share their weights in memory. Empty if they have none here."""
        sharing = {"model", "revision", "adapter", "adapter_revision", "dtype", "device"}
        local = self.backend == "hf"
        return self.model_dump_json(include={*sharing, "quantisation"}) if local else ""

    def sampling(self, default: Sampling) -> Sampling:
        chosen = self.model_dump(include={"max_tokens", "temperature", "top_p"}, exclude_none=True)
        omitted: dict[str, Any] = {name: None for name in self.omit if name != "seed"}
        return replace(default, **(chosen | omitted))


class NamedModel(NamedTuple):
    name: str
    settings: ModelSettings


def _name_and_url(target: str) -> tuple[str, str | None]:
    name, *url = _BEFORE_URL.split(target, maxsplit=1)
    return name, url[0] if url else None


def _check_address(name: str, url: str | None) -> None:
    """An address that is taken for part of the name would send the photos to OpenAI."""
    if url:
        sound = url.startswith(("http://", "https://"))
    else:
        sound = not re.search(r"[@\uff20]", name) or bool(_NAME_WITH_AT.fullmatch(name))
    if not sound or ":/" in name:
        raise ValueError(
            "the base URL after '@' must start with http:// or https://, as in "
            "openai:NAME@http://HOST:8000/v1. A name that itself holds '@' needs such a URL too"
        )
