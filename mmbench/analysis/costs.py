"""What an arm cost at its run's prices. A cost that cannot be known is None, never 0."""

from collections.abc import Iterable

from mmbench.analysis.results import Spending
from mmbench.analysis.scored_arms import ScoredArm
from mmbench.consultation.transcript import DOCTOR, Ending, Outcome, member_role
from mmbench.models.batch import PRICE_SHARE
from mmbench.models.settings import Prices
from mmbench.runs.storage.role_keys import role_key
from mmbench.scoring.usage import Tokens, Usage, by_role

SCORED = {e.value for e in Ending if e.outcome is not Outcome.NOT_MEASURED}
FREE = Prices(input=0, output=0)


def spending(arm: ScoredArm) -> Spending:
    name, priced = arm.arm.name, arm.run.manifest.prices
    prices = priced | ({role_key(arm.arm, DOCTOR): FREE} if arm.arm.reference else {})
    usage = [each for each in arm.run.usage if each.arm == name]
    tokens = by_role(usage)

    def cost_by_role(used: list[Usage]) -> dict[str, float | None]:
        batched, found = by_role(each for each in used if each.batched), {}
        for role, whole in by_role(used).items():
            price = prices.get(role_key(arm.arm, role))
            saved = (1 - PRICE_SHARE) * (_cost(batched.get(role), price) or 0)
            found[role] = None if (cost := _cost(whole, price)) is None else cost - saved
        return found

    costs = cost_by_role(usage)
    doctors = [DOCTOR, *(member_role(n) for n, _ in enumerate(arm.arm.members, 1))]
    # Consultations that are under way, or that broke off, would skew the cost of one.
    of_scored = _total(
        cost
        for role, cost in cost_by_role([each for each in usage if each.ending in SCORED]).items()
        if role in doctors
    )
    scored = sum(record.ending in SCORED for record in arm.records)
    return {
        "tokens": arm.run.tokens[name],
        "cached_tokens": {role: used.cached for role, used in tokens.items()},
        "doctor_cost": _total(cost for role, cost in costs.items() if role in doctors),
        "cost": {
            "doctor_priced": any(role_key(arm.arm, role) in priced for role in doctors),
            "default_prices": bool(arm.run.manifest.price_sources),
            "by_role": costs,
            "doctor_per_consultation": None if of_scored is None else of_scored / scored,
            # An imported arm's doctor was paid for elsewhere.
            "total": _total(costs.values()) if costs.keys() & doctors else None,
        },
    }


def _total(costs: Iterable[float | None]) -> float | None:
    amounts = list(costs)
    return sum(filter(None, amounts)) if amounts and None not in amounts else None


def _cost(tokens: Tokens | None, price: Prices | None) -> float | None:
    if price == FREE:
        return 0.0
    if price is None or tokens is None or tokens.read is None or tokens.written is None:
        return None
    return price.of(tokens.read, tokens.cached, tokens.written, tokens.cache_write)
