"""What a run has spent, against the most that it may."""

import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from mmbench.benchmarks.manifest import RunManifest
from mmbench.errors import InputError
from mmbench.models.backends import backend_of
from mmbench.models.batch import PRICE_SHARE
from mmbench.models.default_prices import default_prices
from mmbench.models.settings import ModelSettings, NamedModel, Prices
from mmbench.runs.storage.batches import batched_sql
from mmbench.runs.storage.database import cache_writes
from mmbench.runs.storage.prices import in_one_currency
from mmbench.runs.storage.role_keys import role_key


def prices_of(models: Mapping[str, NamedModel]) -> dict[str, Any]:
    """A manifest's `prices` and `price_sources`: the user's own, or else the defaults."""
    prices, sources = {}, {}
    for key, (_, settings) in models.items():
        if settings.prices:
            prices[key] = settings.prices
        elif listed := default_prices(settings):
            prices[key], sources[key] = listed
    return in_one_currency(prices, sources)


def batch_groups(models: Mapping[str, NamedModel]) -> dict[str, list[str]]:
    """The models' specs, by what `--batch` does to their price."""
    groups: dict[str, list[str]] = {"half_price": [], "full_price": [], "unknown": []}
    for _, settings in models.values():
        if settings.public_spec not in (group := groups[_batch_group(settings)]):
            group.append(settings.public_spec)
    return groups


def _batch_group(settings: ModelSettings) -> str:
    if not backend_of(settings).batches:
        return "full_price"
    return "unknown" if settings.base_url else "half_price"  # only a call would tell


def at_batch_prices(manifest: RunManifest, models: Mapping[str, NamedModel]) -> RunManifest:
    """The manifest with the prices of `--batch`."""
    prices = dict(manifest.prices)
    for key, (_, settings) in models.items():
        if key in prices and _batch_group(settings) == "half_price":
            listed = prices[key].model_dump(exclude_none=True)
            prices[key] = Prices(**{name: PRICE_SHARE * each for name, each in listed.items()})
    return manifest.model_copy(update={"prices": prices})


@dataclass
class Budget:
    """A run's spending and its limit. Once `interrupted`, it allows no further call.

    `uncounted` holds the priced roles whose server gave no token counts.
    """

    limit: float | None
    prices: Mapping[str, Prices]
    spent: float = 0
    uncounted: set[str] = field(default_factory=set)
    interrupted: bool = False

    @classmethod
    def of(
        cls,
        db: sqlite3.Connection,
        manifest: RunManifest,
        paying: Mapping[str, NamedModel],
        limit: float | None,
    ) -> "Budget":
        """The budget with all earlier spending charged, so that resuming does not renew it."""
        budget = cls(limit, manifest.prices)
        if limit is None:
            return budget
        unpriced = {
            model.name
            for key, model in paying.items()
            if backend_of(model.settings).served and key not in manifest.prices
        }
        if unpriced or not manifest.prices:
            raise InputError(
                f"--max-cost needs the prices of {', '.join(sorted(unpriced)) or 'a model'}. Set "
                "prices = { input = ..., output = ... } under [models.NAME]; 0 if it is free."
            )
        for arm, role, *tokens in db.execute(
            f"""SELECT arm, role, sum(input_tokens), sum(cached_tokens), sum(output_tokens),
                   sum({cache_writes(manifest)}), {batched_sql(db)} AS batched
               FROM replies JOIN consultations ON id = consultation
               GROUP BY arm, role, batched, input_tokens IS NULL, output_tokens IS NULL"""
        ):
            budget.charge(role_key(manifest.arms[arm], role), *tokens)
        return budget

    def charge(
        self,
        key: str,
        read: int | None,
        cached: int,
        written: int | None,
        cache_write: int = 0,
        batched: bool = False,
    ) -> None:
        if prices := self.prices.get(key):
            self.spent += prices.of(read or 0, cached, written or 0, cache_write) * (
                PRICE_SHARE if batched else 1
            )
            if (prices.input and read is None) or (prices.output and written is None):
                self.uncounted.add(key)

    @property
    def has_room(self) -> bool:
        within = self.limit is None or (self.spent < self.limit and not self.uncounted)
        return within and not self.interrupted

    @property
    def stop_reason(self) -> str:
        if self.interrupted:
            return "interrupted."
        if self.uncounted:
            return (
                f"{min(self.uncounted)} gave no token counts, so --max-cost cannot be kept. "
                "Drop it, or set that model's prices to 0."
            )
        return f"the run has cost {self.spent:.4g}, and --max-cost is {self.limit:g}. Raise it."
