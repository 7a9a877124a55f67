"""Finding copies of a photo that were resized, recompressed, mirrored, turned or trimmed."""

import os
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from mmbench.cases.photos import Photo

Floats = NDArray[np.float32]

SIDE = 16
COARSE, FINE = 6, 11  # cosine waves along each side: to find candidates, and to confirm them
CANDIDATE, COPY = 0.75, 0.93  # the correlations that each step asks for
TRIMS = (0.0, 0.035, 0.07, 0.105)  # tried for each edge on its own
MAX_TINT = 0.06  # in a colour's share of the light, which brightening hardly moves
PLAIN_DETAIL, PLAIN_COLOUR = 1.0, 4  # in levels of 255


@dataclass(frozen=True)
class Fingerprint:
    """About 450 characters that recognise a photo. Checkpoints keep them: never redefine a field.

    `sha256` is of the file. `sketch` is the perceptual hash: the upright photo's brightness in
    16 by 16 cells, stretched to 0..255, in base64. `tone` is four bytes in hex: the mean red,
    green and blue, and the range of brightness before stretching.
    """

    sha256: str
    sketch: str
    tone: str


def fingerprint(sha256: str, pixels: Image.Image) -> Fingerprint:
    """For a photo that is decoded already."""
    grey = pixels.convert("L").convert("F").resize((SIDE, SIDE), Image.Resampling.LANCZOS)
    cells = np.asarray(grey) - np.min(grey)
    span = float(cells.max())
    sketch = np.rint(cells * 255 / max(span, 1)).astype(np.uint8)
    colour = pixels.resize((1, 1), Image.Resampling.BOX).tobytes()
    tone = colour + bytes([min(round(span), 255)])
    return Fingerprint(sha256, b64encode(sketch.tobytes()).decode(), tone.hex())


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
    for query, turned, others in _candidates(ours, theirs):
        sketches = theirs.cells[others]
        likeness = np.maximum(_best_trim(turned, sketches), _best_trim(sketches, turned))
        found[query].update(others[likeness >= COPY].tolist())
    return [sorted(indices) for indices in found]


class _Sketches:
    def __init__(self, prints: Sequence[Fingerprint]) -> None:
        cells = np.frombuffer(b"".join(b64decode(each.sketch) for each in prints), np.uint8)
        self.cells = cells.reshape(len(prints), SIDE, SIDE).astype(np.float32)
        tones = np.array([list(bytes.fromhex(each.tone)) for each in prints], np.float32)
        self.colour = tones[:, :3]
        self.tint = (self.colour + 1) / (self.colour + 1).sum(axis=1, keepdims=True)
        waves = _waves(FINE) @ self.cells @ _waves(FINE).T
        waves[:, :4, :4] = 0
        # A wash or a gradient: its shape says too little, so its colour must be the very same.
        self.plain = np.linalg.norm(waves, axis=(1, 2)) / SIDE * tones[:, 3] / 255 < PLAIN_DETAIL


def _candidates(
    ours: _Sketches, theirs: _Sketches
) -> Iterator[tuple[int, Floats, NDArray[np.intp]]]:
    """A query, its sketch in one of eight orientations, and the photos much like that."""
    waves = _waves(COARSE)
    known = _pattern(waves @ theirs.cells @ waves.T).T.copy()
    step = max(1, 2_000_000 // len(theirs.cells))
    for mirrored, turns in product((False, True), range(4)):
        cells = np.rot90(ours.cells[:, ::-1] if mirrored else ours.cells, turns, axes=(1, 2))
        patterns = _pattern(waves @ cells @ waves.T)
        for start in range(0, len(cells), step):
            likeness = patterns[start : start + step] @ known
            for row in np.flatnonzero(likeness.max(axis=1) >= CANDIDATE):
                query, others = start + int(row), np.flatnonzero(likeness[row] >= CANDIDATE)
                fits = np.where(
                    ours.plain[query] | theirs.plain[others],
                    abs(theirs.colour[others] - ours.colour[query]).max(axis=1) <= PLAIN_COLOUR,
                    abs(theirs.tint[others] - ours.tint[query]).max(axis=1) <= MAX_TINT,
                )
                for at in range(0, int(fits.sum()), 64):
                    yield query, cells[query][None], others[fits][at : at + 64]


def _best_trim(wholes: Floats, parts: Floats) -> Floats:
    """How like each of `parts` is to the likest trimmed view of its whole."""
    views = (_TRIMMED @ wholes @ _TRIMMED.T).reshape(len(wholes), -1, FINE, len(TRIMS) ** 2, FINE)
    patterns = _pattern(views.swapaxes(2, 3).reshape(len(wholes), -1, FINE, FINE))
    part = _pattern(_TRIMMED[:FINE] @ parts @ _TRIMMED[:FINE].T)
    return np.asarray((patterns @ part[..., None]).max(axis=(1, 2)))


def _pattern(waves: Floats) -> Floats:
    """Unit vectors in which fine detail counts as much as the lighting that many photos share."""
    order = np.arange(waves.shape[-1], dtype=np.float32)
    weighted = (waves * np.hypot(order, order[:, None])).reshape(*waves.shape[:-2], -1)
    length = np.sqrt(np.einsum("...i,...i", weighted, weighted))[..., None]
    return np.asarray(weighted / np.maximum(length, 1))


def _waves(count: int, before: float = 0, after: float = 0) -> Floats:
    """The cosine transform along one side of a sketch, once shares of both ends are cut off."""

    def basis(places: NDArray[np.float64]) -> NDArray[np.float64]:
        rows = np.cos(np.pi * np.arange(SIDE)[:, None] * places) * np.sqrt(2 / SIDE)
        rows[0] /= np.sqrt(2)
        return np.asarray(rows)

    centres = (np.arange(SIDE) + 0.5) / SIDE
    resampled = basis(before + centres * (1 - before - after)).T @ basis(centres)
    return (basis(centres)[:count] @ resampled).astype(np.float32)


_TRIMMED = np.concatenate([_waves(FINE, *ends) for ends in product(TRIMS, repeat=2)])
