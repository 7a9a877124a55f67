"""Which prices a run keeps: the user's own, or defaults that stay as they were first stored."""

import logging
from collections.abc import Container, Mapping
from typing import Any

from mmbench.benchmarks.manifest import RunManifest
from mmbench.models.settings import Prices

log = logging.getLogger("mmbench")


def in_one_currency(prices: Mapping[str, Prices], sources: Mapping[str, str]) -> dict[str, Any]:
    """The manifest's two fields. Defaults, which have a source, give way to any price but 0."""
    own = {key: price for key, price in prices.items() if key not in sources}
    defaults = {key: price for key, price in prices.items() if key in sources}
    if defaults and any(price.input or price.output for price in own.values()):
        lines = [
            "Default prices are not used beside your own, which may be in another currency. "
            "Set prices for these models too. In US dollars, they are:",
            *(f"{key}: prices = {as_toml(price)}" for key, price in defaults.items()),
        ]
        log.warning("\n  ".join(lines))
        defaults = {}
    return {"prices": defaults | own, "price_sources": {key: sources[key] for key in defaults}}


def merged_prices(old: RunManifest, new: RunManifest, in_use: Container[str]) -> dict[str, Any]:
    """The prices of a resumed run. Only one that the user gives replaces a stored one."""
    kept = {key: price for key, price in old.prices.items() if key in in_use}
    given = {key: price for key, price in new.prices.items() if key not in new.price_sources}
    sources = {key: source for key, source in new.price_sources.items() if key not in kept}
    sources |= {k: s for k, s in old.price_sources.items() if k in kept and k not in given}
    return in_one_currency(new.prices | kept | given, sources)


def as_toml(prices: Prices) -> str:
    rates = prices.model_dump(exclude_none=True)
    return "{ " + ", ".join(f"{name} = {rate:g}" for name, rate in rates.items()) + " }"
