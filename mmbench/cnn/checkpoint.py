"""A trained CNN on disk: weights as safetensors, the rest as JSON. Opening it loads no torch."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, PositiveFloat

from mmbench.cases.checks.duplicate_photos import Fingerprint, fingerprints, near_copies
from mmbench.cases.photos import Photo
from mmbench.errors import InputError
from mmbench.files import digest, file_digest, read_object, validate

FORMAT_VERSION = 1
CARD = "checkpoint.json"
WEIGHTS = "model.safetensors"
CURVES = "curves.png"
MAX_CARD_MEGABYTES = 500


class Preprocessing(BaseModel):
    """How a photo becomes input. All of it is resized to a square, so no lesion is cropped."""

    size: int = Field(ge=32, le=1024)
    mean: tuple[float, float, float]
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    mirror_average: bool


class Calibration(BaseModel):
    temperature: PositiveFloat


class Epoch(BaseModel):
    epoch: int
    train_loss: float
    validation_loss: float
    validation_f1_macro: float


class Card(BaseModel):
    """The contents of checkpoint.json. `learned_from` includes the validation photos."""

    format: int = FORMAT_VERSION
    network: str
    labels: list[str] = Field(min_length=2, max_length=100_000)
    preprocessing: Preprocessing
    calibration: Calibration
    weights_sha256: str
    best_epoch: int
    history: list[Epoch]
    recipe: dict[str, Any]
    training_digest: str
    learned_from: list[Fingerprint]


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    card: Card

    @property
    def id(self) -> str:
        """A hash of everything that affects the predictions."""
        fixed = {"network", "labels", "preprocessing", "calibration", "weights_sha256"}
        return "sha256:" + digest(self.card.model_dump(include=fixed))[:16]

    def learned_any(self, groups: Sequence[Sequence[Photo]]) -> list[bool]:
        """For each case's photos, whether `learned` holds for one of them."""
        verdicts = iter(self.learned(chain.from_iterable(groups)))
        return [True in list(islice(verdicts, len(photos))) for photos in groups]

    def learned(self, photos: Iterable[Photo]) -> list[bool]:
        """For each photo, whether it or a near-copy was used in training or validation."""
        return [bool(found) for found in near_copies(fingerprints(photos), self.card.learned_from)]


def open_checkpoint(folder: Path) -> Checkpoint:
    if not (folder / CARD).is_file():
        raise InputError(f"{folder} is not a finished checkpoint: it holds no {CARD}")
    given = read_object(folder / CARD, MAX_CARD_MEGABYTES)
    if (found := given.get("format")) != FORMAT_VERSION:
        raise InputError(f"{folder} has format {found}, and this mmbench reads {FORMAT_VERSION}")
    card = validate(Card, given, folder / CARD)
    if not (folder / WEIGHTS).is_file() or file_digest(folder / WEIGHTS) != card.weights_sha256:
        raise InputError(f"{folder / WEIGHTS} is missing, or not the file that {CARD} describes")
    return Checkpoint(folder, card)
