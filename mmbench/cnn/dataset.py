"""The labelled photos that a network is trained and validated on."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from mmbench.cases.case import Case
from mmbench.cases.checks.duplicate_photos import Fingerprint, fingerprints, near_copies
from mmbench.cases.photos import Photo, photo_faults
from mmbench.cases.store import CaseStore
from mmbench.errors import InputError, InvalidFileError

log = logging.getLogger("mmbench")


@dataclass(frozen=True)
class Labelled:
    photos: list[Photo]
    truths: list[str]


def labelled(cases: Sequence[Case], source: str) -> Labelled:
    """Each case must have a readable photo and one diagnosis."""
    photos = [case.photo for case in cases if case.photo]
    faults = [f"case {case.id} has no photo" for case in cases if case.photo is None]
    faults += [f"case {case.id} has several diagnoses" for case in cases if len(case.diagnoses) > 1]
    if faults := faults + photo_faults(photos):
        raise InvalidFileError(source, faults)
    return Labelled(photos, [case.diagnoses[0] for case in cases])


@dataclass(frozen=True)
class TrainingData:
    labels: list[str]
    train: Labelled
    validation: Labelled
    fingerprints: list[Fingerprint]

    def targets(self, part: Labelled) -> list[int]:
        index = {label: number for number, label in enumerate(self.labels)}
        return [index[truth] for truth in part.truths]


def load_training_data(train: CaseStore, validation: CaseStore) -> TrainingData:
    """In the order of their ids, so that sorting the table changes nothing."""
    taught, checked = (
        labelled(sorted(store.cases, key=lambda case: case.id), store.source)
        for store in (train, validation)
    )
    labels = sorted(set(taught.truths))
    if len(labels) < 2:
        raise InputError(f"the train split of {train.source} needs at least two diagnoses")
    if untaught := sorted(set(checked.truths) - set(labels)):
        raise InputError(f"the validation split has {', '.join(untaught)}, but the train split not")
    if unchecked := sorted(set(labels) - set(checked.truths)):
        log.warning("The validation split has no photo of %s.", ", ".join(unchecked))
    seen, held_out = fingerprints(taught.photos), fingerprints(checked.photos)
    if copies := sum(map(bool, near_copies(held_out, seen))):
        log.warning("%d validation photos have a near-copy in the train split.", copies)
    return TrainingData(labels, taught, checked, [*seen, *held_out])
