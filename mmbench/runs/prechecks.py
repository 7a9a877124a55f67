"""Trying the models that are needed only after the consultations, before those are paid for."""

from contextlib import AsyncExitStack

from PIL import Image

from mmbench.benchmarks.added_rubrics import tasks_of
from mmbench.benchmarks.manifest import Identity, RunManifest
from mmbench.errors import InputError
from mmbench.models.backends import backend_of
from mmbench.models.settings import NamedModel
from mmbench.models.types import (
    NO_PICTURES_ADVICE,
    CallFailedError,
    Message,
    Model,
    Picture,
    Request,
)
from mmbench.runs.engine import model_pool
from mmbench.runs.fact_check import load_checkers
from mmbench.runs.planning.plan import Plan
from mmbench.runs.storage.role_keys import ASSESSOR
from mmbench.scoring.record import TOLD

PHOTO_CHECK = "This only checks that you take pictures. Reply with OK."


async def check_late_models(
    plan: Plan, manifest: RunManifest, checker: Identity | None, assessor_is_new: bool
) -> None:
    """Raise if the assessor takes no photos, or a model of a new fact check cannot be used."""
    # Ray's workers may reach servers and weights that this machine does not.
    here = not plan.experiment.ray
    if plan.assessor and assessor_is_new and here and _assessor_sees_photos(plan, manifest):
        most = max(len(case.photos) for case in plan.cases.values())
        await _check_takes_photos(plan.assessor, manifest.assessors[plan.assessor.name], most)
    if checker and checker != manifest.fact_checker:
        async with AsyncExitStack() as loaded:
            await load_checkers(loaded, plan.experiment, manifest, checker)


def _assessor_sees_photos(plan: Plan, manifest: RunManifest) -> bool:
    tasks = {t for name in plan.arms for t in tasks_of(plan.benchmark, manifest, name)}
    rated = bool(tasks - {TOLD}) and not plan.benchmark.plays_records
    return rated and any(case.photo for case in plan.cases.values())


async def _check_takes_photos(assessor: NamedModel, identity: Identity, most: int) -> None:
    settings = assessor.settings
    takes_pictures = backend_of(settings).takes_pictures(settings, identity)
    if takes_pictures is False:
        raise InputError(f"the assessor {settings.public_spec} {NO_PICTURES_ADVICE}")
    if takes_pictures is None and backend_of(settings).served:
        async with model_pool.open_model(assessor, identity, ASSESSOR) as loaded:
            # Servers word this refusal in many ways, so the same call without a photo decides.
            refusal = await _refusal(loaded, most)
            if refusal and not await _refusal(loaded, 0) and await _refusal(loaded, most):
                advice = NO_PICTURES_ADVICE
                if most > 1 and not await _refusal(loaded, 1):
                    advice = f"does not take {most} photos at once; lower --max-photos"
                raise InputError(f"the assessor {assessor.name} {advice} ({refusal})")


async def _refusal(assessor: model_pool.LoadedModel, photos: int) -> CallFailedError | None:
    assert isinstance(assessor.model, Model)
    asked = [Message.showing(PHOTO_CHECK, [Picture(Image.new("RGB", (64, 64), "grey"))] * photos)]
    try:
        await assessor.model.generate(Request(asked, assessor.sampling, seed=0))
    except CallFailedError as error:
        return error
    return None
