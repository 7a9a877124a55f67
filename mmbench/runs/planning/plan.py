"""From an experiment to the consultations it asks for. All is checked before any call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from mmbench.agents.personas import NEUTRAL, NEUTRAL_NAME, Persona, known_personas
from mmbench.agents.prompt_templates import Prompts
from mmbench.benchmarks.base import Benchmark
from mmbench.benchmarks.manifest import SCRIPTED, Shard
from mmbench.benchmarks.registry import load_benchmark, load_prompts
from mmbench.cases.abbreviations import expand_store, load_abbreviations
from mmbench.cases.case import Case
from mmbench.cases.formats.datasets.find import diagnoses_for, is_open_ended
from mmbench.cases.store import CaseStore, open_store
from mmbench.cases.subset import pick
from mmbench.consultation.transcript import EXAMINER, PATIENT
from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.errors import InputError, InvalidFileError
from mmbench.models.settings import NamedModel
from mmbench.runs.planning.arms import PlannedArm, PlannedPatient, plan_arms, plan_patient
from mmbench.runs.planning.check_cases import OWN, case_problems, fixed_temperaments
from mmbench.runs.planning.check_treatments import check_treatments, without_unseen_treatments
from mmbench.runs.planning.config import NONE, Experiment
from mmbench.runs.planning.reference_training import Training, choose_training
from mmbench.runs.storage.role_keys import assessor_key, role_key
from mmbench.runs.storage.shards import shard_of
from mmbench.scoring.record import Key

MAX_CONSULTATIONS = 2_000_000
ASSESSOR_PROMPTS = ("assessor", "facts", "qualify")  # by prefix; the rest are the dialogues'


@dataclass(frozen=True)
class Plan:
    """An experiment with all its names resolved, and the `keys` of its consultations."""

    experiment: Experiment
    benchmark: Benchmark
    diagnoses: DiagnosisList
    prompts: Prompts
    personas: Mapping[str, Persona]
    store: CaseStore
    abbreviations: Mapping[str, str]
    cases: Mapping[str, Case]
    arms: Mapping[str, PlannedArm]
    patient: PlannedPatient | None  # of the arms that name none of their own
    examiner: NamedModel | None  # None if scripted
    assessor: NamedModel | None
    keys: Sequence[Key]
    shard: Shard | None
    training: Mapping[str, Training]  # by each reference doctor's spec

    @property
    def patients(self) -> dict[str, PlannedPatient]:
        """The patient of each arm that has a dialogue."""
        return {
            name: patient
            for name, arm in self.arms.items()
            if self.benchmark.variants[arm.variant].dialogue
            and (patient := arm.patient or self.patient)
        }

    @property
    def scripted(self) -> bool:
        """Whether it has patients, and all of them are scripted."""
        return {patient.scripted for patient in self.patients.values()} == {True}

    @property
    def arm_prompts(self) -> dict[str, Prompts]:
        """The prompts of each arm that has its own."""
        return {name: arm.prompts for name, arm in self.arms.items() if arm.prompts}

    @property
    def max_utterances(self) -> int:
        return self.experiment.max_utterances or self.benchmark.max_utterances

    @property
    def models(self) -> dict[str, NamedModel]:
        """All its models, by `role_key`."""
        models = {
            role_key(arm, role): model
            for arm in self.arms.values()
            for role, model in arm.models.items()
        }
        if self.examiner:
            models[EXAMINER] = self.examiner
        for name, patient in self.patients.items():
            models[role_key(self.arms[name], PATIENT)] = patient.model
        if self.assessor:
            models[assessor_key(self.assessor.name)] = self.assessor
        return models

    @property
    def paying(self) -> dict[str, NamedModel]:
        """The models whose calls can be charged for. A scripted patient's matching is not."""
        free = {role_key(self.arms[n], PATIENT) for n, p in self.patients.items() if p.scripted}
        return {key: model for key, model in self.models.items() if key not in free}


def make_plan(experiment: Experiment, rich_columns: bool = True) -> Plan:
    benchmark = load_benchmark(experiment.benchmark)
    source = experiment.cases if "cases" in experiment.model_fields_set else benchmark.default_cases
    if source == "starter":
        source = benchmark.starter
    diagnoses = diagnoses_for(source, experiment.diagnoses)
    prompts = load_prompts(benchmark, experiment.prompts)
    personas = known_personas(experiment.personas)
    open_ended = not benchmark.plays_records and is_open_ended(source)
    arms = plan_arms(experiment, benchmark, diagnoses, open_ended=open_ended)
    arms = without_unseen_treatments(arms, benchmark, experiment.photo)
    talking = {name for name, arm in arms.items() if benchmark.variants[arm.variant].dialogue}
    shared = any(arms[name].patient is None for name in talking)
    patient = plan_patient(experiment, experiment.patient) if shared else None
    _check_rating_prompts(prompts, arms)
    assessor = assessor_of(experiment)
    temperaments = fixed_temperaments(experiment.temperament, experiment.personas)

    open_cases = partial(
        open_store,
        diagnoses=diagnoses,
        temperaments=personas,
        photo_root=experiment.photo_root,
        rich_columns=rich_columns,
    )
    store = open_cases(
        source,
        split=experiment.split,
        revision=experiment.cases_revision,
        max_photos=experiment.max_photos,
    )
    abbreviations = load_abbreviations(experiment.abbreviations)
    store = expand_store(store, abbreviations)
    cases = pick(store.cases, experiment.limit, experiment.seed)
    _check_cases(store, cases, benchmark, arms, temperaments)
    check_treatments(arms.values(), benchmark, cases, experiment.seed)
    training = {}
    for doctor in (arm.doctor.settings for arm in arms.values()):
        if doctor.is_reference and doctor.model not in training:
            revision = None if doctor.target else store.revision
            try:
                offered = open_cases(doctor.target or source, split="all", revision=revision)
            except InvalidFileError as error:
                whose = f"{error.source}, which the reference doctor learns from,"
                raise InvalidFileError(whose, error.problems) from None
            training[doctor.model] = choose_training(offered, store)
    size = len(cases) * len(arms) * experiment.repeats * max(len(temperaments), 1)
    if size > MAX_CONSULTATIONS:
        raise InputError(f"{size:,} consultations are past the limit of {MAX_CONSULTATIONS:,}")
    shard = None
    if numbers := experiment.shard_numbers:
        shard = Shard(number=numbers[0], of=numbers[1], cases=len(cases))
        cases = [case for case in cases if shard_of(case.id, shard.of) == shard.number]
    # Case by case, so that the arms of an interrupted run have the same cases.
    keys = [
        Key(arm, case.id, temperament, repeat)
        for repeat in range(experiment.repeats)
        for case in cases
        for arm in arms
        for temperament in (_played_with(case, temperaments) if arm in talking else [""])
    ]
    by_id = {case.id: case for case in cases}
    return Plan(
        experiment,
        benchmark,
        diagnoses,
        prompts,
        personas | {NEUTRAL_NAME: NEUTRAL},
        store,
        abbreviations,
        by_id,
        arms,
        patient,
        _examiner(experiment, benchmark, arms),
        assessor,
        keys,
        shard,
        training,
    )


def _played_with(case: Case, temperaments: Sequence[str]) -> list[str]:
    own = case.temperament or NEUTRAL_NAME
    return list(dict.fromkeys(own if name == OWN else name for name in temperaments or [OWN]))


def assessor_of(experiment: Experiment) -> NamedModel | None:
    if experiment.assessor is None:
        raise InputError(
            "choose an assessor, since it decides what the scores mean: --assessor MODEL, "
            "or --assessor none to score the doctor's filed diagnosis alone"
        )
    return None if experiment.assessor == NONE else experiment.model(experiment.assessor)


def _check_rating_prompts(prompts: Prompts, arms: Mapping[str, PlannedArm]) -> None:
    """Refuse an arm's own version of an assessor's prompt, which would go unused."""
    for arm in arms.values():
        for name in arm.prompts.overridden if arm.prompts else ():
            if name.startswith(ASSESSOR_PROMPTS) and (
                arm.prompts and arm.prompts.hashes(name)[name] != prompts.hashes(name)[name]
            ):
                raise InputError(
                    f"{arm.settings.prompts} holds {name}.jinja, but one assessor rates all arms "
                    "alike; move it to the folder of --prompts"
                )


def _examiner(
    experiment: Experiment, benchmark: Benchmark, arms: Mapping[str, PlannedArm]
) -> NamedModel | None:
    """The examiner's model: by default the patient's, as in the paper."""
    if experiment.examiner and not any(each.examiner for each in benchmark.variants.values()):
        raise InputError(f"{benchmark.title} has no examiner")
    chosen = experiment.examiner or experiment.patient
    needed = any(benchmark.variants[arm.variant].examiner for arm in arms.values())
    if needed and not chosen and any(arm.patient for arm in arms.values()):
        raise InputError("the patient varies, so name the examiner: --examiner MODEL or scripted")
    return experiment.model(chosen) if needed and chosen and chosen != SCRIPTED else None


def _check_cases(
    store: CaseStore,
    cases: Sequence[Case],
    benchmark: Benchmark,
    arms: Mapping[str, PlannedArm],
    temperaments: Sequence[str],
) -> None:
    cues = [arm.cues for arm in arms.values() if arm.cues]

    one_truth = any(a.settings.pressure != "none" or a.settings.confidence for a in arms.values())

    def further(case: Case) -> list[str | None]:
        weighted = "has weighted diagnoses, and pressure and confidence need one true diagnosis"
        faults = [each.source.fault(case, each.probabilities) for each in cues]
        return [*faults, weighted if one_truth and case.weights else None]

    variants = dict.fromkeys(arm.variant for arm in arms.values())
    if problems := case_problems(cases, benchmark, variants, temperaments, further):
        raise InvalidFileError(store.source, problems)
