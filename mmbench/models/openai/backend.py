"""The openai: back end: models on any OpenAI-compatible server."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar

from mmbench.errors import InputError
from mmbench.models.backends import Backend
from mmbench.models.batch import BatchApi
from mmbench.models.embedders import Embedder
from mmbench.models.openai.credentials import Credentials, Provider
from mmbench.models.openai.outages import outage_wait
from mmbench.models.settings import ModelSettings
from mmbench.models.types import Model

# Cloudflare's and OpenRouter's prefixes, and Vertex's versions: names that no address looks like.
_NAME_WITH_AT = re.compile(
    r"(?:[\w-]+/)?@(?:cf|hf|preset)/[^@]+|[^@]+@(?:20\d{6}|00\d|latest|default|preset/[^@]+)"
)
_RESERVED_BODY_KEYS = {
    *("model", "messages", "input", "stream", "n", "response_format"),
    *("max_tokens", "max_completion_tokens", "temperature", "top_p", "seed"),
}


class ServedBackend(Backend):
    identifying: ClassVar[tuple[str, ...]] = (
        "image_size",
        "image_width",
        "image_detail",
        "extra_body",
    )
    operating: ClassVar[tuple[str, ...]] = (
        *("system_messages", "api_key_env", "api_key_header", "headers", "query"),
        *("max_tokens_field", "response_format", "timeout", "retries", "outage_wait"),
        *("concurrency", "requests_per_minute", "tokens_per_minute"),
    )
    served = batches = checks_replies = True

    def load(self, settings: ModelSettings, identity: Mapping[str, Any]) -> Model:
        from mmbench.models.openai.model import ServedModel

        return ServedModel(settings)

    def load_embedder(self, settings: ModelSettings, identity: Mapping[str, Any]) -> Embedder:
        from mmbench.models.openai.model import ServedEmbedder

        return ServedEmbedder(settings)

    def batch_api(self, settings: ModelSettings) -> BatchApi:
        from mmbench.models.openai.batches import OpenAiBatches

        return OpenAiBatches(settings)

    def check_spec(self, target: str, base_url: str | None) -> None:
        # An address that is taken for part of the name would send the photos to OpenAI.
        if base_url:
            valid = base_url.startswith(("http://", "https://"))
        else:
            valid = not re.search(r"[@\uff20]", target) or bool(_NAME_WITH_AT.fullmatch(target))
        if not valid or ":/" in target:
            raise ValueError(
                "the base URL after '@' must start with http:// or https://, as in "
                "openai:NAME@http://HOST:8000/v1. A name that itself holds '@' needs such a URL too"
            )

    def preflight(self, settings: ModelSettings) -> None:
        Credentials.of(settings)
        outage_wait(settings)
        if taken := sorted(_RESERVED_BODY_KEYS & settings.extra_body.keys()):
            raise InputError(
                f"{settings.public_spec}: extra_body must not hold {', '.join(taken)}, "
                "which mmbench sends from the model's own settings"
            )

    def for_workers(self, settings: ModelSettings) -> ModelSettings:
        if settings.base_url:
            return settings
        provider = Provider.of(settings)
        model = f"{settings.model}@{provider.default_url}"
        key = settings.api_key_env or provider.key_env
        return settings.model_copy(update={"model": model, "api_key_env": key})
