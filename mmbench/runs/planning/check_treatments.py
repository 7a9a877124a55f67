"""The checks of each arm's photo treatment, before any call."""

from collections.abc import Iterable, Sequence

from mmbench.benchmarks.base import Benchmark
from mmbench.cases.case import Case
from mmbench.cases.treatments import ORIGINAL, changes_pixels, load_treatment, pixels_of, treated
from mmbench.errors import InputError
from mmbench.runs.planning.arms import PlannedArm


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
                f"the variant {arm.variant} of {benchmark.title} shows the doctor no photo, so "
                f"the photo treatment '{spec}' would change nothing"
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
            pixels_of(treated(cases[0], spec, seed).photo)
