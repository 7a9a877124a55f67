"""List prices in US dollars, from the data that genai-prices bundles. Nothing is fetched."""

from datetime import UTC, datetime
from importlib.metadata import version
from urllib.parse import urlsplit

from mmbench.models.openai.credentials import Provider
from mmbench.models.settings import ModelSettings, Prices

_BACKENDS = ("openai", "responses", "anthropic", "google")
_RATES = {
    "input": "input_mtok",
    "cached_input": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "output": "output_mtok",
}
_PROVIDERS = {
    "api.openai.com": "openai",
    "openrouter.ai": "openrouter",
    "api.anthropic.com": "anthropic",
    "generativelanguage.googleapis.com": "google",
}


def provider_of(settings: ModelSettings) -> str | None:
    """Who bills a model's calls. Only the host tells, since any server may use a known name."""
    if settings.backend not in _BACKENDS:
        return None
    try:
        host = urlsplit(settings.base_url or Provider.of(settings).default_url).hostname
    except ValueError:  # the back end says what is wrong with it
        return None
    return _PROVIDERS.get(host or "")


def default_prices(settings: ModelSettings) -> tuple[Prices, str] | None:
    """A model's list prices today and their source, if its provider lists it."""
    if (provider := provider_of(settings)) is None:
        return None
    from genai_prices.data import providers
    from genai_prices.types import TieredPrices

    seller = next(each for each in providers if each.id == provider)
    if (model := seller.find_model(settings.target, all_providers=providers)) is None:
        return None
    now, tier = datetime.now(UTC), settings.extra_body.get("service_tier")
    listed = vars(model.get_prices(now, {"service_tier": tier} if tier else None))
    rates = {
        name: float(rate.base if isinstance(rate, TieredPrices) else rate)
        for name, key in _RATES.items()
        if (rate := listed.get(key)) is not None
    }
    if not {"input", "output"} <= rates.keys():
        return None
    source = f"genai-prices {version('genai-prices')}, {provider}/{model.id}, {now:%Y-%m-%d}"
    return Prices(**rates), source
