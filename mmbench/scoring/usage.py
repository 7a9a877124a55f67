"""The calls and tokens that were paid for."""

from collections.abc import Iterable
from typing import NamedTuple


class Tokens(NamedTuple):
    """Calls and tokens, None where a count is unknown. `cached` are among those `read`."""

    calls: int
    read: int | None
    cached: int
    written: int | None
    cache_write: int = 0  # among those `read` too; counted only where they have a price

    def plus(self, other: "Tokens") -> "Tokens":
        return Tokens(
            self.calls + other.calls,
            _sum(self.read, other.read),
            self.cached + other.cached,
            _sum(self.written, other.written),
            self.cache_write + other.cache_write,
        )


class Usage(NamedTuple):
    """What one role used in an arm's consultations of one ending, which is None until they end."""

    arm: str
    role: str
    ending: str | None
    tokens: Tokens
    batched: bool = False


def by_role(usage: Iterable[Usage]) -> dict[str, Tokens]:
    totals: dict[str, Tokens] = {}
    for each in sorted(usage, key=lambda each: each.role):
        totals[each.role] = totals.get(each.role, Tokens(0, 0, 0, 0)).plus(each.tokens)
    return totals


def _sum(one: int | None, other: int | None) -> int | None:
    return None if one is None or other is None else one + other
