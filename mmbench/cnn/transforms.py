"""Turning photos into tensors: plain for prediction, augmented for training."""

import os
import random
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils.data import Dataset

from mmbench.cases.photos import Photo
from mmbench.cnn.checkpoint import Preprocessing
from mmbench.cnn.recipe import Recipe


def seed_of(*parts: int) -> int:
    return int(np.random.SeedSequence(parts).generate_state(1)[0])


def _tensor(pixels: Any, preprocessing: Preprocessing) -> torch.Tensor:
    scaled = torch.from_numpy(np.array(pixels, dtype=np.float32)) / 255
    normalised = (scaled - torch.tensor(preprocessing.mean)) / torch.tensor(preprocessing.std)
    return normalised.permute(2, 0, 1)


def _square(photo: Photo, side: int) -> Image.Image:
    return photo.load().resize((side, side), Image.Resampling.BICUBIC, reducing_gap=3)


class PlainPhotos(Dataset[torch.Tensor]):
    def __init__(self, photos: Sequence[Photo], preprocessing: Preprocessing) -> None:
        self._photos, self._preprocessing = photos, preprocessing

    def __len__(self) -> int:
        return len(self._photos)

    def __getitem__(self, index: int) -> torch.Tensor:
        return _tensor(_square(self._photos[index], self._preprocessing.size), self._preprocessing)


def augmentation(recipe: Recipe) -> Any:
    """The augmentations: framing and exposure, but not colour, which is diagnostic."""
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or importing it asks the network
    import albumentations as a
    import cv2

    cv2.setNumThreads(0)  # its pool competes with torch's, and hangs in forked workers
    side = recipe.image_size
    return a.Compose(
        [
            a.HorizontalFlip(),
            a.Rotate(limit=25, border_mode=cv2.BORDER_REFLECT_101, p=0.6),
            a.RandomResizedCrop(
                (side, side), (recipe.smallest_crop, 1), interpolation=cv2.INTER_AREA
            ),
            # With no offset, all three channels are scaled alike.
            a.RandomBrightnessContrast(brightness_limit=0, contrast_limit=(-0.25, 0.1), p=0.6),
            a.GaussianBlur(sigma_limit=(0.3, 1.2), p=0.15),
        ]
    )


class AugmentedPhotos(Dataset[tuple[torch.Tensor, int]]):
    """Training photos, indexed by (epoch, photo). That pair alone seeds the augmentation."""

    def __init__(
        self,
        photos: Sequence[Photo],
        targets: Sequence[int],
        recipe: Recipe,
        preprocessing: Preprocessing,
    ) -> None:
        self._photos, self._targets = photos, targets
        self._recipe, self._preprocessing = recipe, preprocessing
        self._augment = augmentation(recipe)

    def __getitem__(self, key: tuple[int, int]) -> tuple[torch.Tensor, int]:
        epoch, index = key
        seed = seed_of(self._recipe.seed, epoch, index)
        # One stream for all: `set_random_seed` would give each transform the same draws.
        self._augment.set_random_state(np.random.default_rng(seed), random.Random(seed))
        # Just large enough that the smallest crop need not be enlarged much.
        side = round(self._recipe.image_size / max(self._recipe.smallest_crop, 0.25) ** 0.5)
        pixels = self._augment(image=np.asarray(_square(self._photos[index], side)))["image"]
        return _tensor(pixels, self._preprocessing), self._targets[index]


def batches(
    count: int, recipe: Recipe, epoch: int, rank: int = 0, processes: int = 1
) -> list[list[tuple[int, int]]]:
    """This process's share of each batch of an epoch. The last is filled from the start."""
    order = np.random.default_rng([recipe.seed, epoch]).permutation(count)
    steps = -(-count // recipe.batch_size)
    filled = np.resize(order, (steps, recipe.batch_size))
    return [[(epoch, int(index)) for index in batch[rank::processes]] for batch in filled]
