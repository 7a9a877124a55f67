"""Trying the models that are needed only after the consultations, before those are paid for."""

from contextlib import AsyncExitStack, suppress

from PIL import Image

from mmbench.benchmarks.setup import Identity, Setup
from mmbench.benchmarks.three_md import MINI_CEX
from mmbench.errors import InputError
from mmbench.models.base import (
    NO_PICTURES_ADVICE,
    CallFailedError,
    Message,
    Model,
    Picture,
    Request,
)
from mmbench.runs import cast
from mmbench.runs.experiment import NamedModel
from mmbench.runs.fact_checking import load_checkers
from mmbench.runs.parts import ASSESSOR
from mmbench.runs.plan import Plan

PHOTO_CHECK = "This only checks that you take pictures. Reply with OK."


async def check_late_models(
    plan: Plan, setup: Setup, checker: Identity | None, assessor_is_new: bool
) -> None:
    """Raise if the assessor takes no photos, or a model of a new fact check cannot be used."""
    # Ray's workers may reach servers and weights that this machine does not.
    here = not plan.experiment.ray
    if plan.assessor and assessor_is_new and here and _assessor_sees_photos(plan, setup):
        await _check_takes_photos(plan.assessor, setup.assessors[plan.assessor.name])
    if checker and checker != setup.fact_checker:
        async with AsyncExitStack() as loaded:
            await load_checkers(loaded, plan.experiment, setup, checker)


def _assessor_sees_photos(plan: Plan, setup: Setup) -> bool:
    rated = any(MINI_CEX.name in plan.benchmark.tasks(setup.arms[name]) for name in plan.arms)
    return rated and any(case.photo for case in plan.cases.values())


async def _check_takes_photos(assessor: NamedModel, identity: Identity) -> None:
    settings = assessor.settings
    if settings.weights:
        from mmbench.models.weights import takes_pictures

        if not takes_pictures(settings, identity["revision"]):
            raise InputError(f"the assessor {settings.model} {NO_PICTURES_ADVICE}")
    elif settings.backend == "openai":
        asked = [Message("user", PHOTO_CHECK, Picture(Image.new("RGB", (64, 64), "grey")))]
        async with cast.actor(assessor, identity, ASSESSOR) as actor:
            assert isinstance(actor.player, Model)
            with suppress(CallFailedError):  # a passing fault, which says nothing about photos
                await actor.player.generate(Request(asked, actor.sampling, seed=0))
