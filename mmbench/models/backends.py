"""From settings to a model. Each back end's libraries are imported only when it is used."""

import importlib.util
from collections.abc import Mapping
from typing import Any

from mmbench.errors import InputError
from mmbench.models.custom import load
from mmbench.models.hf import download
from mmbench.models.openai.credentials import Credentials
from mmbench.models.openai.outages import outage_wait
from mmbench.models.settings import ModelSettings

_PICTURES = ("image_size", "image_width")
# The settings that change what a model says.
_IDENTIFYING = {
    "hf": (*_PICTURES, "dtype", "quantisation", "processor", "chat_template", "reasoning_tags"),
    "openai": (*_PICTURES, "image_detail", "extra_body", "reasoning_tags"),
    "py": ("reasoning_tags",),
}
# The other settings that only some back ends read.
_OPERATING = {
    "hf": (
        *("system_messages", "device", "adapter", "adapter_revision", "trust_remote_code"),
        *("concurrency", "gpus", "cache_megabytes"),
    ),
    "openai": (
        *("system_messages", "api_key_env", "api_key_header", "headers", "query"),
        *("max_tokens_field", "response_format", "timeout", "retries", "outage_wait"),
        *("concurrency", "requests_per_minute", "tokens_per_minute"),
    ),
    "py": ("gpus",),
}
_OWN_BODY_KEYS = {
    *("model", "messages", "input", "stream", "n", "response_format"),
    *("max_tokens", "max_completion_tokens", "temperature", "top_p", "seed"),
}


def preflight(settings: ModelSettings) -> None:
    """Raise InputError for what is wrong and can be known without a call or a load."""
    name, backend = f"{settings.backend}:{settings.target}", settings.backend
    for other in _IDENTIFYING:
        for key in _IDENTIFYING[other] + _OPERATING[other]:
            changed = getattr(settings, key) != ModelSettings.model_fields[key].default
            if changed and key not in _IDENTIFYING[backend] + _OPERATING[backend]:
                raise InputError(f"{name}: '{key}' has no effect on {backend}: models; remove it")
    if backend == "openai":
        Credentials.of(settings)
        outage_wait(settings)
        if taken := sorted(_OWN_BODY_KEYS & settings.extra_body.keys()):
            raise InputError(
                f"{name}: extra_body must not hold {', '.join(taken)}, "
                "which mmbench sends from the model's own settings"
            )
    elif backend == "py":
        load.check_importable(settings.target)
    else:
        download.folder_of(settings.target)
        if settings.adapter:
            download.folder_of(settings.adapter)
        elif settings.adapter_revision:
            raise InputError(f"{name}: 'adapter_revision' is set without 'adapter'")
        if settings.quantisation and not importlib.util.find_spec("bitsandbytes"):
            raise InputError(
                f"{name}: quantisation needs bitsandbytes; in mmbench's folder, run: "
                "pip install '.[quantisation]'"
            )


def identify(settings: ModelSettings, pinned: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """What makes this model this model. `pinned` is the identity that a resumed run recorded."""
    identity = {"model": f"{settings.backend}:{settings.target}", "revision": settings.revision}
    if settings.backend == "hf":
        identity = download.identify(settings, pinned or {})
    identity |= settings.model_dump(mode="json", include=set(_IDENTIFYING[settings.backend]))
    return {key: value for key, value in identity.items() if value}


def fetch_model(settings: ModelSettings, identity: Mapping[str, Any]) -> None:
    """Download all that loading this model or embedder needs."""
    if settings.backend == "hf":
        download.locate(settings, identity)


def load_model(settings: ModelSettings, identity: Mapping[str, Any]) -> object:
    """A `Model` with `aclose()`, or for py: whatever the user's code gives. Blocking."""
    if settings.backend == "py":
        return load.load(settings.target)
    if settings.backend == "openai":
        from mmbench.models.openai.model import ServedModel

        return ServedModel(settings)
    checkpoint = download.locate(settings, identity)
    from mmbench.models.hf.model import LocalModel

    return LocalModel(settings, checkpoint)
