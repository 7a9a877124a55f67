"""The arms of stored runs, each with its measures."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import compress
from typing import cast

import numpy as np

from mmbench.analysis.bins import in_order
from mmbench.analysis.results import ArmSummary, GroupSummary, MeasureSummary
from mmbench.benchmarks.manifest import ORIGINAL, Arm
from mmbench.benchmarks.records import Records
from mmbench.consultation.transcript import Outcome
from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.errors import InputError
from mmbench.files import digest
from mmbench.runs.storage.read import StoredRun
from mmbench.scoring.audit.fact_scores import fact_measures
from mmbench.scoring.audit.flags import Auditor
from mmbench.scoring.diagnosis import FILED, TOLD, headline_of
from mmbench.scoring.measure import Mask, Measure
from mmbench.scoring.record import Flag, Record

CNN_ALONE = "CNN alone"
CUES_ALONE = "cues_alone"  # the measure of the first cue, which is shown as an arm of its own


@dataclass(frozen=True)
class ScoredArm:
    """One arm of a stored run, with its consultations and their measures."""

    name: str
    run: StoredRun
    arm: Arm
    assessor: str | None
    diagnoses: DiagnosisList
    auditor: Auditor
    records: Sequence[Record]
    measures: Mapping[str, Measure | None]

    def __post_init__(self) -> None:
        # The JSON holds measures and scores by name, beside its own keys.
        taken = self.measures.keys() & ArmSummary.__annotations__.keys()
        for measure in filter(None, self.measures.values()):
            taken |= measure.scores.keys() & {*MeasureSummary.__annotations__, *Outcome}
        if taken:
            raise InputError(f"a report uses the name '{min(taken)}' itself; rename that score")
        if self.main.about is None:
            raise InputError(f"the measure '{self.headline}' needs `about=MeasureInfo(...)`")

    @cached_property
    def headline(self) -> str:
        return headline_of(self.measures)

    @property
    def main(self) -> Measure:
        """The headline's measure."""
        return self.measure(self.headline)

    def measure(self, name: str) -> Measure:
        measure = self.measures[name]
        assert measure is not None
        return measure

    def name_without(self, factors: Iterable[str]) -> str:
        return _without(self.name, {factor: self.arm.levels[factor] for factor in factors})

    @cached_property
    def subject(self) -> str:
        """Its name without any level: the doctor, with its variant if the run has several."""
        return self.name_without(self.arm.levels)

    @property
    def stressed(self) -> dict[str, str]:
        """Its photo treatment and pressure, where it has them."""
        given = {"photo": (self.arm.photo, ORIGINAL), "pressure": (self.arm.pressure, "none")}
        return {key: value for key, (value, default) in given.items() if value != default}

    @cached_property
    def temperaments(self) -> set[tuple[str, str]]:
        """Each case with each temperament that it is played in. Empty without dialogue."""
        return {(r.key.case_id, r.key.temperament) for r in self.records if r.key.temperament}

    @property
    def has_record_cases(self) -> bool:
        """Whether its cases are medical records, whose diagnoses are on no list."""
        return any(record.case.record for record in self.records[:1])

    @cached_property
    def flags(self) -> list[tuple[Flag, ...]]:
        free = self.arm.open_ended
        return [self.auditor.flags(r, self.assessor, open_ended=free) for r in self.records]

    def summarise(self, chosen: Mask | None = None) -> GroupSummary:
        """The measures and endings of the chosen consultations, or of all."""
        records = self.records if chosen is None else compress(self.records, chosen)
        endings = dict(Counter(record.ending for record in records).most_common())
        measures = {name: m.summary(chosen) if m else None for name, m in self.measures.items()}
        return cast(GroupSummary, {TOLD: None, FILED: None, **measures, "endings": endings})

    def summarise_by(self, groups: Sequence[str]) -> dict[str, GroupSummary]:
        """The same for each group. `groups` names each record's, or is empty for one in none."""
        named = np.asarray(groups)
        return {group: self.summarise(named == group) for group in in_order(set(groups) - {""})}


def _without(name: str, levels: Mapping[str, str]) -> str:
    for factor, level in levels.items():
        name = f"{name}/".replace(f"/{factor}={level}/", "/")[:-1]
    return name


def scored_arms(runs: Sequence[StoredRun], assessor: str | None) -> list[ScoredArm]:
    """Score every arm of these runs. A name that several runs use gets its folder in front."""
    if not runs:
        raise InputError("name at least one run")
    if len({run.folder.resolve() for run in runs}) < len(runs):
        raise InputError("the same run is named twice")
    uses = Counter(
        subject
        for run in runs
        for subject in {_without(name, arm.levels) for name, arm in run.manifest.arms.items()}
    )
    distinct_folders = len({run.folder.name for run in runs}) == len(runs)
    scored = []
    for run in runs:
        chosen = run.assessor(assessor)
        diagnoses = DiagnosisList(run.manifest.diagnoses)
        auditor_for = cache(partial(Auditor, diagnoses, run.manifest.end_marker))
        records = defaultdict(list)
        for record in run.records:
            records[record.key.arm].append(record)
        for name, arm in run.manifest.arms.items():
            folder = run.folder.name if distinct_folders else run.folder
            scripted = run.manifest.for_arm(name).scripted
            auditor = auditor_for(scripted)
            shown = name if uses[_without(name, arm.levels)] == 1 else f"{folder}:{name}"
            measures = run.measures(Records(records[name], chosen, diagnoses), arm)
            if any(r.key.temperament and not r.case.record for r in records[name]):
                measures = {**measures, **fact_measures(records[name], scripted)}
            scored.append(
                ScoredArm(shown, run, arm, chosen, diagnoses, auditor, records[name], measures)
            )
    return scored


def classifiers(arms: Sequence[ScoredArm]) -> dict[str, ScoredArm]:
    """For each distinct set of first cues, a name and the first arm that saw them."""
    cued = {
        digest(
            sorted({(r.key.case_id, r.case.diagnoses, r.cues[0].diagnosis) for r in arm.records})
        ): arm
        for arm in reversed(arms)
        if arm.arm.cues and not arm.arm.cues.shuffled and arm.measures.get(CUES_ALONE)
    }
    return {CNN_ALONE if len(cued) == 1 else f"{CNN_ALONE} ({a.name})": a for a in cued.values()}
