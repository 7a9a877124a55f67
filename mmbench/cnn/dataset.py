"""The photos that a network is given: a store's labelled ones, or loose files and folders."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mmbench.cases.case import Case
from mmbench.cases.checks.duplicate_photos import Fingerprint, fingerprints, near_copies
from mmbench.cases.photos import Photo, photo_problems
from mmbench.cases.store import CaseStore
from mmbench.errors import InputError, InvalidFileError

log = logging.getLogger("mmbench")
PHOTO_SUFFIX = re.compile(r"\.(jpe?g|png|webp|hei[cf]|avif|tiff?|bmp|gif)", re.IGNORECASE)


@dataclass(frozen=True)
class Labelled:
    """Each case's photos and diagnosis. Training takes each photo as an example of its own."""

    groups: list[tuple[Photo, ...]]
    diagnoses: list[str]

    @cached_property
    def photos(self) -> list[Photo]:
        return [photo for photos in self.groups for photo in photos]

    @cached_property
    def truths(self) -> list[str]:
        """The diagnosis of each of `photos`."""
        pairs = zip(self.groups, self.diagnoses, strict=True)
        return [diagnosis for photos, diagnosis in pairs for _ in photos]


def labelled(cases: Sequence[Case], source: str) -> Labelled:
    """The cases' photos and diagnoses. Each needs readable photos and one top diagnosis."""
    photos = [photo for case in cases for photo in case.photos]
    problems = [f"case {case.id} has no photo" for case in cases if case.photo is None]
    problems += [
        f"case {case.id} has several diagnoses" for case in cases if len(case.top_diagnoses) > 1
    ]
    if problems := problems + photo_problems(photos):
        raise InvalidFileError(source, problems)
    return Labelled([case.photos for case in cases], [case.top_diagnoses[0] for case in cases])


@dataclass(frozen=True)
class TrainingData:
    labels: list[str]
    train: Labelled
    validation: Labelled
    fingerprints: list[Fingerprint]

    def targets(self, split: Labelled) -> list[int]:
        index = {label: number for number, label in enumerate(self.labels)}
        return [index[truth] for truth in split.truths]


def load_training_data(train: CaseStore, validation: CaseStore) -> TrainingData:
    """Check the two splits and sort each by id, so that the order of rows has no effect."""
    training, held_out = (
        labelled(sorted(store.cases, key=lambda case: case.id), store.source)
        for store in (train, validation)
    )
    labels = sorted(set(training.truths))
    if len(labels) < 2:
        raise InputError(f"the train split of {train.source} needs at least two diagnoses")
    if only_validation := sorted(set(held_out.truths) - set(labels)):
        raise InputError(f"the train split has no photo of {', '.join(only_validation)}; add some")
    if only_train := sorted(set(labels) - set(held_out.truths)):
        log.warning("The validation split has no photo of %s.", ", ".join(only_train))
    seen, unseen = fingerprints(training.photos), fingerprints(held_out.photos)
    if copies := sum(map(bool, near_copies(unseen, seen))):
        log.warning("%d validation photos have a near-copy in the train split.", copies)
    return TrainingData(labels, training, held_out, [*seen, *unseen])


def loose_photos(paths: Sequence[Path]) -> dict[str, Photo]:
    """The given files and the photos inside the given folders, keyed by path."""
    found = []
    for path in paths:
        within = [p for p in sorted(path.rglob("[!.]*")) if PHOTO_SUFFIX.fullmatch(p.suffix)]
        if path.is_dir() and not within:
            raise InputError(f"{path} holds no photo")
        found += within or [path]
    return {str(path): Photo(path, str(path)) for path in found}
