"""The cues of an arm: from a file or a checkpoint, and checked against the run's photos."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mmbench.cases.case import Case
from mmbench.cases.cues import Cue, Prediction, read_cues
from mmbench.cases.photos import Photo, joint_sha256
from mmbench.cases.treatments import ORIGINAL, changes_pixels, treated
from mmbench.cnn.checkpoint import Checkpoint, open_checkpoint
from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.errors import InputError, InvalidFileError
from mmbench.files import digest
from mmbench.optional import CNN, require_packages
from mmbench.scoring.record import Donor

Cues = dict[str, tuple[Cue, ...]]
FILE = "file"


@dataclass
class CueSource:
    """A checkpoint or a cues file. Arms share it, so that each photo is classified once."""

    path: Path
    checkpoint: Checkpoint | None
    labels: Sequence[str]
    predictions: dict[str, Prediction] = field(default_factory=dict)  # a file's, by case
    _classified: dict[tuple[Photo, ...], tuple[Cue, ...]] = field(default_factory=dict)

    @classmethod
    def open(cls, path: Path, diagnoses: DiagnosisList) -> "CueSource":
        if not path.exists():
            raise InputError(f"there is no checkpoint or cues file at {path}")
        if not path.is_dir():
            predictions = read_cues(path, diagnoses)
            labels = sorted({name for each in predictions.values() for name in each.labels})
            return cls(path, None, labels, predictions)
        checkpoint = open_checkpoint(path)
        if strangers := [name for name in checkpoint.card.labels if name not in diagnoses.names]:
            raise InputError(f"{path} would suggest {', '.join(strangers)}, outside the run's list")
        return cls(path, checkpoint, checkpoint.card.labels)

    @property
    def id(self) -> str:
        return self.checkpoint.id if self.checkpoint else FILE

    def fault(self, case: Case, needs_probabilities: bool) -> str | None:
        if self.checkpoint:
            return None
        if (found := self.predictions.get(case.id)) is None:
            return f"has no row in {self.path}"
        # A file may have been made from the first photo alone.
        if case.photo and found.photo_sha256 not in {
            None,
            case.photo.sha256,
            joint_sha256(case.photos),
        }:
            return f"has another photo than the one that {self.path} was made from"
        if needs_probabilities and found.cues[0].probability is None:
            return f"has no probabilities to show in {self.path}"
        return None

    def learned(self, cases: Sequence[Case]) -> list[str]:
        """The cases whose photo, or a near-copy, the classifier learned from."""
        if self.checkpoint is None:
            return [case.id for case in cases if self.predictions[case.id].learned]
        verdicts = self.checkpoint.learned_any([case.photos for case in cases])
        return [case.id for case, learned in zip(cases, verdicts, strict=True) if learned]

    def cues(self, cases: Sequence[Case]) -> list[tuple[Cue, ...]]:
        if self.checkpoint is None:
            return [self.predictions[case.id].cues for case in cases]
        groups = [case.photos for case in cases]
        if new := [photos for photos in dict.fromkeys(groups) if photos not in self._classified]:
            require_packages("the CNN", *CNN, otherwise="give --cues a file of its predictions")
            from mmbench.cnn.predict import predict_cues

            self._classified.update(zip(new, predict_cues(self.checkpoint, new), strict=True))
        return [self._classified[photos] for photos in groups]


@dataclass(frozen=True)
class ArmCues:
    source: CueSource
    shuffled: bool
    probabilities: bool

    def changed(self, stored: Cues, donors: Mapping[str, Donor]) -> list[str]:
        """The cases whose stored cues the file no longer gives. A checkpoint's id tells that."""
        if self.source.checkpoint:
            return []
        now = {case_id: each.cues for case_id, each in self.source.predictions.items()}
        if self.shuffled:
            offered = set(now.values())
            return [case_id for case_id, cues in stored.items() if cues not in offered]
        now |= {case_id: now.get(donor.case_id, ()) for case_id, donor in donors.items()}
        return [case_id for case_id, cues in stored.items() if now.get(case_id, cues) != cues]

    def for_cases(
        self, owners: Mapping[str, Case], store: Sequence[Case], seed: int, photo: str = ORIGINAL
    ) -> Cues:
        """The cues by case. `owners` gives whose photo each shows, and `photo` its treatment."""
        ring = self._ring(store, seed) if self.shuffled and owners else {}
        shown = [ring.get(case_id, owner) for case_id, owner in owners.items()]
        if changes_pixels(photo):
            shown = [treated(case, photo, seed) for case in shown]
        return dict(zip(owners, self.source.cues(shown), strict=True))

    def _ring(self, store: Sequence[Case], seed: int) -> Mapping[str, Case]:
        """Each case takes the next one's cues, in a ring of the split that no limit alters."""
        ring = [case for case in store if case.photo and not self.source.fault(case, False)]
        if len(ring) < 2:
            raise InputError("shuffled cues need at least two cases in the store")
        ring.sort(key=lambda case: digest([seed, "cues", case.id]))
        return {case.id: donor for case, donor in zip(ring, [*ring[1:], ring[0]], strict=True)}


def check_overlap(source: CueSource, new: Sequence[Case], allow_overlap: bool) -> list[str]:
    """Refuse a classifier that has seen these cases. Returns what the report must say of it."""
    notes = []
    if learned := source.learned(new):
        if not allow_overlap:
            problems = [f"it learned from the photo of case {i}, or a near-copy" for i in learned]
            advice = (
                "Its cues would inflate the scores. Train without these, or pass --allow-overlap."
            )
            raise InvalidFileError(source.path, [advice, *problems])
        notes.append(
            f"The classifier behind {source.path.name} learned from photos of this run, or "
            "near-copies. Scores with its cues run high."
        )
    lacking = {name for case in new for name in case.diagnoses} - set(source.labels)
    if source.labels and lacking:
        notes.append(
            f"The classifier behind {source.path.name} lacks {', '.join(sorted(lacking))}."
        )
    return notes
