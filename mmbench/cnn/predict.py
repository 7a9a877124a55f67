"""Running a checkpoint on photos: calibrated probabilities, and the top guesses as cues."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from mmbench.cases.cues import Cue, Prediction
from mmbench.cases.photos import Photo, joint_sha256, photo_problems
from mmbench.cnn.checkpoint import WEIGHTS, Checkpoint
from mmbench.cnn.network import blank_network, outputs
from mmbench.errors import InputError, InvalidFileError
from mmbench.progress import progress
from mmbench.stats.scores import Floats

CUES_SHOWN = 3


def probabilities(checkpoint: Checkpoint, photos: Sequence[Photo]) -> Floats:
    """The probabilities, with a row for each photo and a column for each label."""
    card = checkpoint.card
    network = blank_network(card.network, len(card.labels), card.preprocessing.size)
    try:
        network.load_state_dict(load_file(checkpoint.folder / WEIGHTS))
    except (RuntimeError, SafetensorError):
        raise InputError(f"the weights in {checkpoint.folder} do not fit {card.network}") from None
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    network.eval().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    with progress("Classifying", len(photos)) as advance:
        logits = outputs(network, photos, card.preprocessing, device, advance=advance)
    return (logits.double() / card.calibration.temperature).softmax(1).numpy()


def mean_probabilities(checkpoint: Checkpoint, groups: Sequence[Sequence[Photo]]) -> Floats:
    """The probabilities with a row for each case: the mean over its photos."""
    rows = probabilities(checkpoint, [photo for photos in groups for photo in photos])
    ends = np.cumsum([len(photos) for photos in groups])
    return np.array([part.mean(axis=0) for part in np.split(rows, ends[:-1])])


def top_cues(row: Floats, labels: Sequence[str]) -> tuple[Cue, ...]:
    best = np.argsort(-row, kind="stable")[:CUES_SHOWN]
    return tuple(Cue(labels[index], round(float(row[index]), 4)) for index in best)


def predict_cues(
    checkpoint: Checkpoint, groups: Sequence[Sequence[Photo]]
) -> list[tuple[Cue, ...]]:
    return [top_cues(row, checkpoint.card.labels) for row in mean_probabilities(checkpoint, groups)]


def predictions(
    checkpoint: Checkpoint, named: Mapping[str, Sequence[Photo]]
) -> dict[str, Prediction]:
    """Each case's cues, its photos' hash and whether any was trained on, for a run to check."""
    groups, labels = list(named.values()), tuple(checkpoint.card.labels)
    photos = [photo for each in groups for photo in each]
    if problems := photo_problems(photos) if photos else ["there is no photo"]:
        raise InvalidFileError("the photos", problems)
    found = zip(
        named, predict_cues(checkpoint, groups), checkpoint.learned_any(groups), strict=True
    )
    return {
        name: Prediction(cues, joint_sha256(named[name]), learned, labels)
        for name, cues, learned in found
    }
