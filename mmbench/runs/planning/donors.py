"""The donors of the photo treatment `swapped`: the cases whose photos others show."""

import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache

from mmbench.cases.case import Case
from mmbench.cases.photos import joint_sha256, photo_problems
from mmbench.cases.treatments import SWAPPED
from mmbench.curation.duplicates import GROUP_COLUMNS
from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.errors import InputError, InvalidFileError
from mmbench.files import digest
from mmbench.runs.planning.arms import PlannedArm
from mmbench.runs.planning.plan import Plan
from mmbench.scoring.record import Donor


def complete_donors(plan: Plan, stored: Mapping[str, Donor]) -> dict[str, Donor]:
    """The stored donors, and one for each further case if an arm swaps photos."""
    if all(arm.settings.photo != SWAPPED for arm in plan.arms.values()):
        return dict(stored)
    new = [case for case in plan.cases.values() if case.id not in stored]
    chosen = choose_donors(new, plan.store.cases, plan.diagnoses, plan.experiment.seed)
    unplayed = {donor.case_id for donor in chosen.values()} - plan.cases.keys()
    if faults := photo_problems(p for c in plan.store.cases if c.id in unplayed for p in c.photos):
        raise InvalidFileError(plan.store.source, faults)
    return {**stored, **chosen}


def photo_owners(
    plan: Plan, arm: PlannedArm, cases: Sequence[Case], donors: Mapping[str, Donor]
) -> dict[str, Case]:
    """For each case, the case whose photo this arm's cues are made from."""
    if arm.settings.photo != SWAPPED or arm.cues is None:
        return {case.id: case for case in cases}
    store = {case.id: case for case in plan.store.cases}
    owners = {case.id: store[donors[case.id].case_id] for case in cases}
    faults = [
        f"case {owner.id}, whose photo case {case_id} shows, {fault}"
        for case_id, owner in owners.items()
        if (fault := arm.cues.source.fault(owner, arm.cues.probabilities))
    ]
    if faults:
        raise InvalidFileError(plan.store.source, faults)
    return owners


def choose_donors(
    cases: Sequence[Case], store: Sequence[Case], diagnoses: DiagnosisList, seed: int
) -> dict[str, Donor]:
    """For each case, another patient of the whole split who has another diagnosis.

    It is of the same category where there is one. No limit, shard or order of rows alters it.
    """
    offered = sorted((case for case in store if case.photo and case.diagnoses), key=lambda c: c.id)
    categories = {entry.name: entry.category for entry in diagnoses.entries}

    @cache
    def pools(truths: frozenset[str]) -> tuple[list[Case], list[Case]]:
        others = [each for each in offered if truths.isdisjoint(each.diagnoses)]
        own = {categories.get(name) for name in truths}
        return [each for each in others if categories.get(each.diagnoses[0]) in own], others

    def candidates(case: Case) -> Iterator[Case]:
        generator = random.Random(digest([seed, "donor", case.id]))
        for pool in pools(frozenset(case.diagnoses)):
            left = list(pool)
            while left:
                yield left.pop(generator.randrange(len(left)))

    donors = {}
    for case in cases:
        own = _patient_marks(case)
        found = next((c for c in candidates(case) if own.isdisjoint(_patient_marks(c))), None)
        if found is None:
            raise InputError(
                f"the photo of case {case.id} cannot be swapped: its split holds no photo of "
                "another patient with another diagnosis"
            )
        donors[case.id] = _as_donor(found)
    return donors


def donor_changes(
    donors: Mapping[str, Donor], store: Mapping[str, Case], among: Collection[str]
) -> Iterator[str]:
    """The stored donors that the store no longer holds as they were."""
    for case_id, donor in donors.items():
        now = store.get(donor.case_id)
        if case_id in store and set(store[case_id].diagnoses) & set(donor.diagnoses):
            yield f"case {case_id} now has the diagnosis of the photo that it shows"
        if case_id in among and (not now or not now.photo or _as_donor(now) != donor):
            yield f"case {donor.case_id}, whose photo case {case_id} shows, is changed or gone"


def _as_donor(case: Case) -> Donor:
    return Donor(case.id, case.diagnoses, joint_sha256(case.photos))


def _patient_marks(case: Case) -> set[object]:
    marks: set[object] = {(k, case.metadata[k]) for k in GROUP_COLUMNS if case.metadata.get(k)}
    return marks | {photo.sha256 for photo in case.photos}
