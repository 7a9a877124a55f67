"""A cues file: an image classifier's ranked guesses for each case."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.errors import InvalidFileError, suggestion
from mmbench.tables.list_cells import split_items
from mmbench.tables.parse_values import share, yes_or_no
from mmbench.tables.read import Row, read_table

MAX_CUES = 10
COLUMNS = {
    "id": ("case_id",),
    "cues": ("predictions", "prediction", "top3"),
    "probabilities": ("probability",),
    "photo_sha256": (),
    "learned": (),
    "labels": (),
    "label": (),  # the truth, which is not read; named so that it passes for no typo of "labels"
}


@dataclass(frozen=True)
class Cue:
    """One guess of an image classifier: a `diagnosis`, and its `probability` if that is shown."""

    diagnosis: str
    probability: float | None = None


@dataclass(frozen=True)
class Prediction:
    """The cues for one photo, the likeliest first, and what is known of their classifier.

    Every row of a file says this for itself, so that it survives sorting, cutting and copying.
    """

    cues: tuple[Cue, ...]
    photo_sha256: str | None = None
    learned: bool = False
    labels: tuple[str, ...] = ()

    def row(self, case_id: str) -> dict[str, Any]:
        return {
            "id": case_id,
            "cues": "; ".join(cue.diagnosis for cue in self.cues),
            "probabilities": "; ".join(str(cue.probability) for cue in self.cues),
            "photo_sha256": self.photo_sha256,
            "learned": "yes" if self.learned else "no",
            "labels": "; ".join(self.labels),
        }


def read_cues(path: Path, diagnoses: DiagnosisList) -> dict[str, Prediction]:
    """Read a cues file into a prediction for each case id."""
    predictions: dict[str, Prediction] = {}
    problems = []
    for row in read_table(path, COLUMNS, required=("id", "cues")):
        case_id = row.text("id")
        try:
            if case_id in predictions:
                raise ValueError(f"the id '{case_id}' is given twice")
            predictions[case_id] = Prediction(
                _cues_of(row, diagnoses),
                row.text("photo_sha256").lower() or None,
                _learned(row),
                split_items(row, "labels"),
            )
        except ValueError as problem:
            problems.append(f"{row.place}: {problem}")
    if problems or not predictions:
        raise InvalidFileError(path, problems or ["it holds no cues"])
    return predictions


def _learned(row: Row) -> bool:
    text = row.text("learned")
    if (learned := yes_or_no(text or "no")) is None:
        raise ValueError(f"'learned' must be yes or no, not '{text[:40]}'")
    return learned


def _cues_of(row: Row, diagnoses: DiagnosisList) -> tuple[Cue, ...]:
    labels = []
    for text in split_items(row, "cues"):
        for name in [text] if diagnoses.label(text) else text.split(","):
            if (label := diagnoses.label(name)) is None:
                hint = suggestion(name.strip(), diagnoses.names)
                raise ValueError(f"'{name.strip()[:80]}' is not in the list of diagnoses{hint}")
            labels.append(label)
    if not 0 < len(labels) <= MAX_CUES:
        raise ValueError(f"a case needs 1 to {MAX_CUES} cues")
    given = list(split_items(row, "probabilities"))
    if len(given) == 1 and len(labels) > 1:
        given = given[0].strip("[] ").split(",")
    if not given:
        return tuple(map(Cue, labels))
    shares = [share(text.strip("[] ")) for text in given]
    if len(shares) != len(labels) or not all(s is not None and 0 <= s <= 1 for s in shares):
        raise ValueError("give one probability from 0 to 1 for each cue, with semicolons between")
    return tuple(map(Cue, labels, shares))
