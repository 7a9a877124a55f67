"""Finding copies of a photo that were resized, recompressed, mirrored, turned or trimmed."""

import os
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from mmbench.cases.photos import Photo

Floats = NDArray[np.float32]
Indices = NDArray[np.intp]

SIDE, RED_SIDE = 16, 10
COARSE, FINE = 6, 11  # cosine waves along each side: to find candidates, and to confirm them
CANDIDATE, COPY = 0.75, 0.9  # the correlations that each step asks for
TRIMS = (0.0, 0.035, 0.07, 0.105)  # tried for each edge on its own
MAX_TINT = 0.025  # in a colour's share of the light, which brightening hardly moves
RED_GAP, RED_SPREAD, MAX_RED_GAP = 7, 10, 18
PLAIN_DETAIL, PLAIN_COLOUR = 1.0, 4  # in levels of 255


@dataclass(frozen=True)
class Fingerprint:
    """A perceptual hash of a photo. Checkpoints store these, so never redefine a field.

    `sha256` is of the file. The perceptual hashes are of the upright photo, one byte a cell, in
    base64: `sketch` is brightness in 16 by 16 cells, stretched to 0..255, and `redness` is 128 +
    (red - green) / 2 in 10 by 10. `tone` is four bytes in hex: the mean red, green and blue, and
    the range of brightness before stretching.
    """

    sha256: str
    sketch: str
    redness: str
    tone: str


def fingerprint(sha256: str, pixels: Image.Image) -> Fingerprint:
    """The fingerprint of a photo that is already decoded."""
    grey = pixels.convert("L").convert("F").resize((SIDE, SIDE), Image.Resampling.LANCZOS)
    cells = np.asarray(grey) - np.asarray(grey).min()
    span = float(cells.max())
    sketch = np.rint(cells * 255 / max(span, 1)).astype(np.uint8)
    small = np.asarray(pixels.resize((RED_SIDE, RED_SIDE), Image.Resampling.LANCZOS), np.int16)
    redness = (128 + (small[..., 0] - small[..., 1]) // 2).astype(np.uint8)
    tone = bytes(round(level) for level in (*small.mean(axis=(0, 1)), min(span, 255)))
    return Fingerprint(sha256, _text(sketch), _text(redness), tone.hex())


def fingerprints(photos: Iterable[Photo]) -> list[Fingerprint]:
    # Few threads, as each may hold 100 megapixels.
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        return list(pool.map(lambda photo: fingerprint(photo.sha256, photo.load()), photos))


def near_copies(queries: Sequence[Fingerprint], known: Sequence[Fingerprint]) -> list[list[int]]:
    """For each query, the indices in `known` of the photos that it copies, in rising order."""
    if not queries or not known:
        return [[] for _ in queries]
    same_file = defaultdict(list)
    for index, each in enumerate(known):
        same_file[each.sha256].append(index)
    found = [set(same_file.get(query.sha256, ())) for query in queries]
    ours, theirs = _Sketches(queries), _Sketches(known)
    for mirrored, turns in product((False, True), range(4)):
        turned = ours.turned(mirrored, turns)
        for query, others in _candidates(turned, theirs):
            one = np.array([query])
            copies = _shows(turned, one, theirs, others) | _shows(theirs, others, turned, one)
            found[query].update(others[copies].tolist())
    return [sorted(indices) for indices in found]


def _text(cells: NDArray[np.uint8]) -> str:
    return b64encode(cells.tobytes()).decode()


def _cells(texts: Iterable[str], side: int) -> Floats:
    cells = np.frombuffer(b"".join(map(b64decode, texts)), np.uint8)
    return cells.reshape(-1, side, side).astype(np.float32)


class _Sketches:
    def __init__(self, prints: Sequence[Fingerprint]) -> None:
        self.grey = _cells((each.sketch for each in prints), SIDE)
        self.red = _cells((each.redness for each in prints), RED_SIDE) - 128
        tones = np.array([list(bytes.fromhex(each.tone)) for each in prints], np.float32)
        self.colour = tones[:, :3]
        self.tint = (self.colour + 1) / (self.colour + 1).sum(axis=1, keepdims=True)
        waves = _waves(self.grey, FINE)
        waves[:, :4, :4] = 0
        # A wash or a gradient: its shape says too little, so its colour must be the very same.
        self.plain = np.linalg.norm(waves, axis=(1, 2)) / SIDE * tones[:, 3] / 255 < PLAIN_DETAIL

    def turned(self, mirrored: bool, turns: int) -> Self:
        other = copy(self)
        other.grey, other.red = (
            np.rot90(cells[:, ::-1] if mirrored else cells, turns, axes=(1, 2)).copy()
            for cells in (self.grey, self.red)
        )
        return other


def _candidates(ours: _Sketches, theirs: _Sketches) -> Iterator[tuple[int, Indices]]:
    """Each query with the few photos whose outline and colour are like its own."""
    patterns = _pattern(_waves(ours.grey, COARSE))
    known = _pattern(_waves(theirs.grey, COARSE)).T.copy()
    step = max(1, 2_000_000 // len(theirs.grey))
    for start in range(0, len(patterns), step):
        likeness = patterns[start : start + step] @ known
        for row in np.flatnonzero(likeness.max(axis=1) >= CANDIDATE):
            query, others = start + int(row), np.flatnonzero(likeness[row] >= CANDIDATE)
            others = others[
                np.where(
                    ours.plain[query] | theirs.plain[others],
                    abs(theirs.colour[others] - ours.colour[query]).max(axis=1) <= PLAIN_COLOUR,
                    abs(theirs.tint[others] - ours.tint[query]).max(axis=1) <= MAX_TINT,
                )
            ]
            for at in range(0, len(others), 64):
                yield query, others[at : at + 64]


def _shows(wholes: _Sketches, these: Indices, parts: _Sketches, those: Indices) -> NDArray[np.bool]:
    """Whether some trimmed view of a whole is its part. One of the two sides is a single photo."""
    trims = (_cosines(SIDE)[:FINE] @ _trims(SIDE)).reshape(-1, SIDE)
    count = len(TRIMS) ** 2
    views = (trims @ wholes.grey[these] @ trims.T).reshape(-1, count, FINE, count, FINE)
    patterns = _pattern(views.swapaxes(2, 3).reshape(len(these), -1, FINE, FINE))
    likeness = (patterns @ _pattern(_waves(parts.grey[those], FINE))[..., None])[..., 0]
    down, across = _trims(RED_SIDE)[np.array(divmod(likeness.argmax(axis=1), count))]
    gap = down @ wholes.red[these] @ across.swapaxes(1, 2) - parts.red[those]
    gap = abs(gap - np.median(gap, axis=(1, 2), keepdims=True))
    # Editing shifts redness all over. Where it differs in a few cells alone, so does the rash.
    allowed = np.minimum(RED_GAP + RED_SPREAD * np.median(gap, axis=(1, 2)), MAX_RED_GAP)
    even = gap.max(axis=(1, 2)) <= allowed
    return np.asarray((likeness.max(axis=1) >= COPY) & even)


def _waves(cells: Floats, count: int) -> Floats:
    return _cosines(SIDE)[:count] @ cells @ _cosines(SIDE)[:count].T


def _pattern(waves: Floats) -> Floats:
    """Unit vectors in which fine detail counts as much as the lighting that many photos share."""
    order = np.arange(waves.shape[-1], dtype=np.float32)
    weighted = (waves * np.hypot(order, order[:, None])).reshape(*waves.shape[:-2], -1)
    length = np.sqrt(np.einsum("...i,...i", weighted, weighted))[..., None]
    return np.asarray(weighted / np.maximum(length, 1))


@cache
def _cosines(side: int, before: float = 0, after: float = 0) -> Floats:
    """The cosine transform's waves, sampled between two trimmed ends."""
    places = before + (np.arange(side) + 0.5) / side * (1 - before - after)
    rows = np.cos(np.pi * np.arange(side)[:, None] * places) * np.sqrt(2 / side)
    rows[0] /= np.sqrt(2)
    return np.asarray(rows, np.float32)


@cache
def _trims(side: int) -> Floats:
    """Matrices that trim a row of cells at both ends, and stretch it to its length again."""
    ends = product(TRIMS, repeat=2)
    return np.stack([_cosines(side, *each).T @ _cosines(side) for each in ends])
