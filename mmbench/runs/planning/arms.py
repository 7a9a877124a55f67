"""From an experiment's doctors, variants and options to the rows of its results table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from pathlib import Path

from mmbench.benchmarks.base import Benchmark
from mmbench.benchmarks.manifest import OPTIONS, PANELS, Collaboration
from mmbench.cases.references import References, open_references
from mmbench.consultation.transcript import DOCTOR, member_role
from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.errors import InputError, suggestion
from mmbench.models.settings import NamedModel
from mmbench.runs.planning.condition import ArmSettings
from mmbench.runs.planning.config import Experiment
from mmbench.runs.planning.cues import ArmCues, CueSource


@dataclass(frozen=True)
class PlannedArm:
    """An arm with its models resolved. A panel's `doctor` is its moderator."""

    name: str
    variant: str
    doctor: NamedModel
    cues: ArmCues | None
    collaboration: Collaboration
    members: tuple[NamedModel, ...]
    open_ended: bool
    references: References | None
    settings: ArmSettings  # with the experiment's values where it gave none

    @property
    def models(self) -> dict[str, NamedModel]:
        """Its models, by role."""
        return {DOCTOR: self.doctor} | {member_role(n): m for n, m in enumerate(self.members, 1)}


def plan_arms(
    experiment: Experiment, benchmark: Benchmark, diagnoses: DiagnosisList
) -> dict[str, PlannedArm]:
    crossed = list(_crossed(experiment, benchmark))
    for key in ("variants", "collaborations", "moderator", "open_ended"):
        if getattr(experiment, key) and experiment.arms and not crossed:
            raise InputError(f"{key} apply to --doctor or `doctors`; each of `arms` names its own")
    if experiment.moderator and not any(arm.doctors for arm in crossed):
        raise InputError("only a panel has a moderator; add --collaboration panel")
    arms: dict[str, PlannedArm] = {}
    open_cues = cache(partial(CueSource.open, diagnoses=diagnoses))
    references_at = cache(open_references)
    for settings in (*crossed, *experiment.arms):
        unset = set(OPTIONS) - settings.model_fields_set
        inherited = {key: getattr(experiment, key) for key in unset & experiment.model_fields_set}
        settings = settings.model_copy(update=inherited)
        arm = _arm(settings, experiment, benchmark, open_cues, references_at)
        if arms.setdefault(arm.name, arm) is not arm:
            raise InputError(f"two arms are called '{arm.name}'; name each, as in NAME=MODEL")
    if not arms:
        raise InputError("choose the doctor to test: --doctor MODEL")
    if experiment.cues and not any(arm.cues for arm in arms.values()):
        raise InputError("no arm would see the cues; add --variant rationale-cues")
    if experiment.references and not any(arm.references for arm in arms.values()):
        raise InputError("no arm would see the references; they are for --variant retrieval")
    return arms


def _crossed(experiment: Experiment, benchmark: Benchmark) -> Iterator[ArmSettings]:
    """Each doctor alone or as a team, and then all of them as one panel."""
    variants = tuple(dict.fromkeys(experiment.variants)) or (benchmark.default_variant,)
    if "all" in variants:
        variants = tuple(benchmark.variants)
    ways: tuple[Collaboration, ...] = tuple(dict.fromkeys(experiment.collaborations)) or ("solo",)
    arm = partial(ArmSettings, open_ended=experiment.open_ended)
    for doctor, way, variant in product(experiment.doctors, ways, variants):
        if way not in PANELS:
            yield arm(doctor=doctor, variant=variant, collaboration=way)
    for way, variant in product(ways, variants):
        if way in PANELS and experiment.doctors:
            doctors, moderator = experiment.doctors, experiment.moderator
            yield arm(doctors=doctors, moderator=moderator, variant=variant, collaboration=way)


def _arm(
    settings: ArmSettings,
    experiment: Experiment,
    benchmark: Benchmark,
    open_cues: Callable[[Path], CueSource],
    references_at: Callable[[Path], References],
) -> PlannedArm:
    variant, way = settings.variant or benchmark.default_variant, settings.collaboration
    if variant not in benchmark.variants:
        raise InputError(f"unknown variant '{variant}'{suggestion(variant, benchmark.variants)}")
    if settings.open_ended and benchmark.plays_records:
        raise InputError(f"--open-ended is for 3MDBench; {benchmark.title} has no list to drop")
    if way != "solo" and not benchmark.variants[variant].colleagues:
        raise InputError(f"{benchmark.title} rates one chatbot's response, so it has no {way}")
    doctor, members = _doctors(settings, experiment)
    if doctor.settings.is_reference and benchmark.plays_records:
        raise InputError(f"the reference doctor is for 3MDBench, not for {benchmark.title}")
    # A name must not depend on the other arms, which a resumed run may add.
    name = "+".join(member.name for member in members) or doctor.name
    name += f"/{way}" * (way != "solo") + f"/{variant}" * (variant != benchmark.default_variant)
    name += "/open" * settings.open_ended
    cues = None
    if benchmark.variants[variant].cues:
        if (path := settings.cues or experiment.cues) is None:
            raise InputError(f"the variant {variant} needs cues: --cues CHECKPOINT or --cues FILE")
        shown = settings.cue_probabilities
        shown = experiment.cue_probabilities if shown is None else shown
        cues = ArmCues(open_cues(path), settings.shuffle_cues, shown)
        name += "+probabilities" * shown + "+shuffled" * settings.shuffle_cues
    elif settings.cues or settings.shuffle_cues or settings.cue_probabilities:
        raise InputError(f"the variant {variant} shows the doctor no cues; use rationale-cues")
    references = None
    if benchmark.variants[variant].references:
        if (path := settings.references or experiment.references) is None:
            raise InputError(f"the variant {variant} needs texts: --references FILE_OR_FOLDER")
        references = references_at(path)
    elif settings.references:
        raise InputError(f"the variant {variant} shows the doctor no references; use retrieval")
    return PlannedArm(
        settings.name or name,
        variant,
        doctor,
        cues,
        way,
        members,
        settings.open_ended,
        references,
        settings,
    )


def _doctors(
    settings: ArmSettings, experiment: Experiment
) -> tuple[NamedModel, tuple[NamedModel, ...]]:
    if settings.collaboration not in PANELS:
        if not settings.doctor or settings.doctors or settings.moderator:
            raise InputError(
                'an arm has one `doctor`, or else `doctors` and collaboration = "panel"'
            )
        alone = settings.collaboration == "solo"
        return experiment.model(settings.doctor, may_be_reference=alone), ()
    if settings.doctor or len(settings.doctors) < 2:
        raise InputError("a panel needs two or more doctors: repeat --doctor, or list `doctors`")
    members = tuple(map(experiment.model, settings.doctors))
    return experiment.model(settings.moderator) if settings.moderator else members[0], members
