"""From an experiment's doctors, variants and options to the rows of its results table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from mmbench.agents.prompt_templates import Prompts
from mmbench.benchmarks.base import Benchmark
from mmbench.benchmarks.manifest import OPTIONS, PANELS, SCRIPTED, Collaboration
from mmbench.benchmarks.registry import load_prompts
from mmbench.cases.references import References, open_references
from mmbench.consultation.transcript import DOCTOR, member_role
from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.errors import InputError, suggestion
from mmbench.models.settings import NamedModel
from mmbench.runs.planning.condition import ArmSettings
from mmbench.runs.planning.config import NONE, Experiment
from mmbench.runs.planning.cues import ArmCues, CueSource
from mmbench.runs.planning.factors import check_factors, crossed_with


class PlannedPatient(NamedTuple):
    model: NamedModel  # if scripted, its matching model
    scripted: bool


@dataclass(frozen=True)
class PlannedArm:
    """An arm with its models resolved. A panel's `doctor` is its moderator.

    `stem` is its name without any levels. `prompts` and `patient` are None where it has the run's.
    """

    name: str
    variant: str
    doctor: NamedModel
    cues: ArmCues | None
    collaboration: Collaboration
    members: tuple[NamedModel, ...]
    open_ended: bool
    references: References | None
    settings: ArmSettings  # with the experiment's values where it gave none
    stem: str
    prompts: Prompts | None
    patient: PlannedPatient | None

    @property
    def models(self) -> dict[str, NamedModel]:
        """Its models, by role."""
        return {DOCTOR: self.doctor} | {member_role(n): m for n, m in enumerate(self.members, 1)}


def plan_arms(
    experiment: Experiment,
    benchmark: Benchmark,
    diagnoses: DiagnosisList,
    *,
    open_ended: bool = False,
) -> dict[str, PlannedArm]:
    """The experiment's arms, by name. With `open_ended`, none of them gets the list."""
    crossed = list(_crossed(experiment, benchmark))
    for key in ("variants", "collaborations", "moderator", "open_ended"):
        if getattr(experiment, key) and experiment.arms and not crossed:
            raise InputError(f"{key} apply to --doctor or `doctors`; each of `arms` names its own")
    if experiment.moderator and not any(arm.doctors for arm in crossed):
        raise InputError("only a panel has a moderator; add --collaboration panel")
    arms: dict[str, PlannedArm] = {}
    open_cues = cache(partial(CueSource.open, diagnoses=diagnoses))
    references_at = cache(open_references)
    prompts_at = cache(partial(load_prompts, benchmark))
    check_factors(experiment.factors)
    bases = [*crossed, *experiment.arms]
    if open_ended:
        bases = [base.model_copy(update={"open_ended": True}) for base in bases]
    for base in bases:
        stem = _name(base, experiment, benchmark)
        for given, ending in crossed_with(base, experiment.factors):
            unset = experiment.model_fields_set.intersection(OPTIONS) - given.model_fields_set
            settings = given.model_copy(update={key: getattr(experiment, key) for key in unset})
            arm = _arm(
                stem, ending, settings, experiment, benchmark, open_cues, references_at, prompts_at
            )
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
    variants: tuple[str | None, ...] = tuple(dict.fromkeys(experiment.variants)) or (None,)
    if "all" in variants:
        variants = tuple(benchmark.variants)
    ways = tuple(dict.fromkeys(experiment.collaborations)) or (None,)

    def arm(**given: Any) -> ArmSettings:
        """Only what was chosen is set, so that a factor may set the rest."""
        given["open_ended"] = experiment.open_ended
        return ArmSettings(**{key: value for key, value in given.items() if value})

    for doctor, way, variant in product(experiment.doctors, ways, variants):
        if way not in PANELS:
            yield arm(doctor=doctor, variant=variant, collaboration=way)
    for way, variant in product(ways, variants):
        if way in PANELS and experiment.doctors:
            doctors, moderator = experiment.doctors, experiment.moderator
            yield arm(doctors=doctors, moderator=moderator, variant=variant, collaboration=way)


def _name(settings: ArmSettings, experiment: Experiment, benchmark: Benchmark) -> str:
    """It must not depend on the other arms, which a resumed run may add."""
    variant, way = _variant(settings, benchmark), settings.collaboration
    doctor, members = _doctors(settings, experiment)
    name = "+".join(member.name for member in members) or doctor.name
    name += f"/{way}" * (way != "solo") + f"/{variant}" * (variant != benchmark.default_variant)
    name += "/open" * settings.open_ended
    if benchmark.variants[variant].cues:
        name += "+probabilities" * _shows_probabilities(settings, experiment)
        name += "+shuffled" * settings.shuffle_cues
    return settings.name or name


def _variant(settings: ArmSettings, benchmark: Benchmark) -> str:
    if (variant := settings.variant or benchmark.default_variant) not in benchmark.variants:
        raise InputError(f"unknown variant '{variant}'{suggestion(variant, benchmark.variants)}")
    return variant


def _shows_probabilities(settings: ArmSettings, experiment: Experiment) -> bool:
    shown = settings.cue_probabilities
    return experiment.cue_probabilities if shown is None else shown


def _arm(
    stem: str,
    ending: str,
    settings: ArmSettings,
    experiment: Experiment,
    benchmark: Benchmark,
    open_cues: Callable[[Path], CueSource],
    references_at: Callable[[Path], References],
    prompts_at: Callable[[Path], Prompts],
) -> PlannedArm:
    variant, way = _variant(settings, benchmark), settings.collaboration
    if settings.open_ended and benchmark.plays_records:
        raise InputError(f"--open-ended is for 3MDBench; {benchmark.title} has no list to drop")
    if way != "solo" and not benchmark.variants[variant].colleagues:
        raise InputError(f"{benchmark.title} rates one chatbot's response, so it has no {way}")
    _check_conclusion_options(settings, benchmark)
    doctor, members = _doctors(settings, experiment)
    if doctor.settings.is_reference and benchmark.plays_records:
        raise InputError(f"the reference doctor is for 3MDBench, not for {benchmark.title}")
    for key in ("max_utterances", "patient"):
        if getattr(settings, key) and not benchmark.variants[variant].dialogue:
            raise InputError(
                f"the variant {variant} has no dialogue, so '{key}' would change nothing in it; "
                "run that variant in a command of its own"
            )
    cues = None
    if benchmark.variants[variant].cues:
        if (path := settings.cues or experiment.cues) is None:
            raise InputError(f"the variant {variant} needs cues: --cues CHECKPOINT or --cues FILE")
        shown = _shows_probabilities(settings, experiment)
        cues = ArmCues(open_cues(path), settings.shuffle_cues, shown)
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
        stem + ending,
        variant,
        doctor,
        cues,
        way,
        members,
        settings.open_ended,
        references,
        settings,
        stem,
        prompts_at(settings.prompts) if settings.prompts else None,
        plan_patient(experiment, settings.patient) if settings.patient else None,
    )


def plan_patient(experiment: Experiment, patient: str | None) -> PlannedPatient:
    if patient is None:
        raise InputError(
            "choose a patient, since it decides what the scores mean: --patient MODEL, "
            "or --patient scripted"
        )
    if patient != SCRIPTED:
        if ":" not in patient and "=" not in patient and patient not in experiment.models:
            hint = suggestion(patient, [SCRIPTED, *experiment.models])
            if "did you mean" in hint:
                raise InputError(f"'{patient}' names no model{hint}")
        return PlannedPatient(experiment.model(patient), False)
    if not experiment.matches_by_embedding:
        return PlannedPatient(experiment.model(experiment.reranker), True)
    if experiment.embedder == NONE:
        raise InputError("this scripted patient matches by embedding, so it needs an embedder")
    return PlannedPatient(experiment.model(experiment.embedder), True)


def _check_conclusion_options(settings: ArmSettings, benchmark: Benchmark) -> None:
    """Pressure and confidence need one doctor, who files a diagnosis from the run's list."""
    asked = {"pressure": settings.pressure != "none", "confidence": settings.confidence}
    for key in filter(asked.__getitem__, asked):
        if benchmark.plays_records:
            raise InputError(f"{key} needs a list of diagnoses, and {benchmark.title} has none")
        if settings.open_ended:
            raise InputError(
                f"{key} needs the list of diagnoses; drop it, or drop --open-ended, "
                "which is always on for SCIN"
            )
        if settings.collaboration in PANELS:
            raise InputError(f"{key} is for one doctor or a team, not for a panel")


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
