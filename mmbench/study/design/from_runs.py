"""Drawing a seeded, balanced sample of responses from runs, for `study new`."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from mmbench.benchmarks.manifest import Arm
from mmbench.benchmarks.registry import require
from mmbench.cases.photos import Photo
from mmbench.consultation.rubric import Rubric
from mmbench.errors import InputError, suggestion
from mmbench.runs.storage.read import StoredRun
from mmbench.scoring.record import Record
from mmbench.study.design.blinding import MASK, masker
from mmbench.study.design.create import DrawnResponse, Scenario
from mmbench.study.design.rubrics import blinded_item_of, can_be_rated, suits
from mmbench.study.design.sampling import Candidate, balanced, checked_size
from mmbench.study.store import Origin

log = logging.getLogger("mmbench")


@dataclass(frozen=True)
class System:
    """One arm of one run. `records` is keyed by the case's hash and id, then by temperament."""

    name: str
    run: StoredRun
    arm: Arm
    records: Mapping[str, Mapping[str, Record]]

    def record(self, drawn: Candidate) -> Record | None:
        """The arm's record of a scenario. An arm with no patient has one for all temperaments."""
        by_temperament = self.records.get(drawn.case, {})
        return by_temperament.get(drawn.temperament) or by_temperament.get("")


def draw(
    runs: Sequence[StoredRun],
    rubric: Rubric,
    photos: Mapping[str, Sequence[Photo]],
    arms: Sequence[str],
    size: int | None,
    seed: int,
    mask: Sequence[str],
) -> list[Scenario]:
    """Draw scenarios, each with every arm's response, so arms are compared on the same cases."""
    systems = _systems(runs, rubric, arms)
    common, left_out = candidates_of(systems)
    if not common:
        raise InputError("no case has a response from every arm; choose some with --arm")
    if left_out:
        log.warning(f"{len(left_out)} cases are left out, as some arm has no response to them.")
    size = checked_size(size, len(common) * len(systems), "responses")
    if size % len(systems):
        log.warning(f"{size} is no multiple of {len(systems)} arms, so the size is rounded up.")
    hide = masker([arm for run in runs for arm in run.manifest.arms.values()], mask)

    def response(system: System, drawn: Candidate) -> DrawnResponse:
        record = system.record(drawn)
        assert record is not None
        item, words = blinded_item_of(rubric, record, hide)
        case = record.case
        complaints = " ".join([case.basic_complaint, *case.additional_complaints])
        origin = Origin(
            item=case.id,
            system=system.name,
            temperament=record.key.temperament,
            repeat=record.key.repeat,
            run=str(system.run.folder.resolve()),
            arm=system.arm.name,
            scenario_words=len(complaints.split()),
            response_words=len(words.split()),
        )
        return DrawnResponse(origin, item, photos.get(system.run.case_hashes[case.id], ()))

    shown: set[Origin] = set()
    scenarios: list[Scenario] = []
    for drawn in balanced(common, math.ceil(size / len(systems)), seed):
        responses = [response(system, drawn) for system in systems]
        scenarios.append([each for each in responses if each.origin not in shown])
        shown.update(each.origin for each in responses)
    if masked := sum(MASK in str(each.blinded.turns) for each in chain(*scenarios)):
        log.warning(f"A name was masked in {masked} responses, where {MASK} may itself be a hint.")
    return scenarios


def candidates_of(systems: Sequence[System]) -> tuple[list[Candidate], set[str]]:
    """The scenarios that every arm has a response to, and the cases that have no such scenario."""
    found = {
        Candidate(case, record.case.diagnoses, temperament)
        for system in systems
        for case, by_temperament in system.records.items()
        for temperament, record in by_temperament.items()
    }
    common = [each for each in found if all(system.record(each) for system in systems)]
    common.sort(key=lambda each: (each.case, each.temperament))
    return common, {each.case for each in found} - {each.case for each in common}


def _systems(runs: Sequence[StoredRun], rubric: Rubric, wanted: Sequence[str]) -> list[System]:
    if len({run.manifest.benchmark for run in runs}) > 1:
        raise InputError("the runs are of different benchmarks; make a study of each")
    uses = Counter(name for run in runs for name in run.manifest.arms)
    systems, known = [], []
    for run in runs:
        for name, arm in run.manifest.arms.items():
            known += [name, shown := name if uses[name] == 1 else f"{run.folder}:{name}"]
            if wanted and {name, shown}.isdisjoint(wanted):
                continue
            if suits(rubric, require(run.benchmark), arm):
                systems.append(System(shown, run, arm, rateable(run, name, rubric)))
            else:
                log.warning(f"{shown} is left out: it has nothing to rate on {rubric.name}.")
    for name in set(wanted) - set(known):
        raise InputError(f"there is no arm called '{name}'{suggestion(name, set(known))}")
    if not systems:
        raise InputError(f"no arm can be rated on {rubric.name}; choose another --rubric")
    return systems


def rateable(run: StoredRun, arm: str, rubric: Rubric) -> dict[str, dict[str, Record]]:
    """An arm's records by case and temperament: of repeats, the first that can be rated."""
    records: dict[str, dict[str, Record]] = defaultdict(dict)
    for record in sorted(run.records, key=lambda record: record.key.repeat):
        if record.key.arm == arm and can_be_rated(rubric, record):
            case = f"{run.case_hashes[record.case.id]} {record.case.id}"
            records[case].setdefault(record.key.temperament, record)
    return dict(records)
