"""The checks of each arm's photo treatment, before any call."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from mmbench.benchmarks.base import Benchmark
from mmbench.cases.case import Case
from mmbench.cases.treatments import ORIGINAL, changes_pixels, load_treatment, pixels_of, treated
from mmbench.errors import InputError
from mmbench.runs.planning.arms import PlannedArm

log = logging.getLogger("mmbench")


def without_unseen_treatments(
    arms: Mapping[str, PlannedArm], benchmark: Benchmark, for_all: str
) -> dict[str, PlannedArm]:
    """The arms, less the treatments that a cross of variants gave to those without a photo.

    `for_all` is the experiment's own treatment. Any other case is left for `check_treatments`.
    """
    blind = {name: arm for name, arm in arms.items() if not benchmark.variants[arm.variant].photo}
    seen = {arm.settings.photo for name, arm in arms.items() if name not in blind} - {ORIGINAL}

    def rest(arm: PlannedArm) -> object:
        return arm.stem, arm.settings.model_dump(exclude={"photo", "levels"})

    untreated = [rest(arm) for arm in blind.values() if arm.settings.photo == ORIGINAL]
    kept, variants = dict(arms), set()
    for name, arm in blind.items():
        if arm.settings.photo not in seen:
            continue
        if arm.settings.levels and rest(arm) in untreated:
            del kept[name]
        elif arm.settings.photo == for_all:
            kept[name] = replace(arm, settings=arm.settings.model_copy(update={"photo": ORIGINAL}))
        else:
            continue
        variants.add(arm.variant)
    for variant in sorted(variants):
        log.warning(f"The variant {variant} shows no photo, so it is played only untreated.")
    return kept


def check_treatments(
    arms: Iterable[PlannedArm], benchmark: Benchmark, cases: Sequence[Case], seed: int
) -> None:
    """Refuse a treatment that is unknown, would change nothing, or fails on the first photo."""
    tried = set()
    for arm in arms:
        if (spec := arm.settings.photo) == ORIGINAL:
            continue
        load_treatment(spec)
        if not benchmark.variants[arm.variant].photo:
            raise InputError(
                f"the variant {arm.variant} shows the doctor no photo, so the photo "
                f"treatment '{spec}' would change nothing; run that variant without it"
            )
        if bare := [case.id for case in cases if case.photo is None]:
            raise InputError(f"case {bare[0]} has no photo for the photo treatment '{spec}'")
        if changes_pixels(spec) and arm.cues and not arm.cues.source.checkpoint:
            raise InputError(
                f"the cues in {arm.cues.source.path} are of the original photos, so they cannot "
                f"go with the photo treatment '{spec}'; pass the checkpoint as --cues"
            )
        if changes_pixels(spec) and cases and spec not in tried:
            tried.add(spec)
            for photo in treated(cases[0], spec, seed).photos:
                pixels_of(photo)
