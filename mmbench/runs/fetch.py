"""`fetch`: download all that an experiment needs, for machines without a network."""

from mmbench.models.backends import fetch_model, identify
from mmbench.runs.fact_check import checking_models
from mmbench.runs.planning.config import Experiment
from mmbench.runs.planning.plan import make_plan


def fetch_all(experiment: Experiment) -> list[str]:
    """Download the cases, which planning does, and the local models. Return their names."""
    plan = make_plan(experiment)
    fetched = {plan.store.source: plan.store.revision}
    checkers = (
        checking_models(experiment, plan.scripted)
        if plan.patients and not plan.benchmark.plays_records
        else {}
    )
    for model in [*plan.models.values(), *checkers.values()]:
        identity = identify(model.settings)
        if fetch_model(model.settings, identity):
            fetched[model.settings.public_spec] = identity.get("revision", "")
    return [f"{name} at {revision}" if revision else name for name, revision in fetched.items()]
