"""A photo's pixels as a Pillow image that is decoded only when they are used.

A phone photo takes 48 MB decoded, yet a served model needs only its digest and a small copy.
"""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from cachetools import LRUCache, cached
from PIL import Image

from mmbench.cases.photos import Photo
from mmbench.files import pixel_digest

DECODES_AT_ONCE = 2
DIGESTS_KEPT = 20_000


class DeferredPixels(Image.Image):
    """What `photo.load()` gives. Once its pixels have been used, it is an image like any other."""

    _photo: Photo | None = None  # also that of an unpickled copy

    def __init__(self, photo: Photo) -> None:
        super().__init__()
        self._size, self._digest = _size_and_digest(photo)
        self._mode, self._photo, self._lock = "RGB", photo, threading.Lock()

    def load(self) -> Any:
        if self._photo is not None:
            with self._lock:
                if self._photo is not None:
                    self.im = self._photo.load().im
                    self._photo = None
        return super().load()

    def __eq__(self, other: object) -> bool:
        # Pillow's own would call images of two classes unequal.
        return isinstance(other, Image.Image) and self.copy() == other.copy()

    def known_digest(self) -> str | None:
        """The digest of the full-size pixels, unless they may have been drawn on."""
        return None if self._photo is None else self._digest

    def shrunk(self, box: tuple[int, int]) -> Image.Image:
        """A copy that fits in `box`, of the size that `thumbnail` gives."""
        if (photo := self._photo) is None:
            return _thumbnail(self.copy(), box)
        return _decoders(os.getpid()).submit(_shrunk, photo, self.size, box).result()


def _thumbnail(pixels: Image.Image, box: tuple[int, int]) -> Image.Image:
    pixels.thumbnail(box, Image.Resampling.LANCZOS)
    return pixels


def _shrunk(photo: Photo, full: tuple[int, int], box: tuple[int, int]) -> Image.Image:
    # Rounded from the full size, since a reduced JPEG's sides are rounded already.
    blank = Image.new("1", full, None)
    blank.thumbnail(box, Image.Resampling.NEAREST, reducing_gap=None)
    pixels = photo.load_reduced(blank.size)
    if pixels.size == full:
        return _thumbnail(pixels, box)
    return pixels.resize(blank.size, Image.Resampling.LANCZOS)


@cached(LRUCache(DIGESTS_KEPT), key=lambda photo: photo.sha256, condition=threading.Condition())
def _size_and_digest(photo: Photo) -> tuple[tuple[int, int], str]:
    """Decode in full once: stored runs hold this digest in their requests' hashes."""

    def read() -> tuple[tuple[int, int], str]:
        pixels = photo.load()
        return pixels.size, pixel_digest(pixels)

    return _decoders(os.getpid()).submit(read).result()


@cache
def _decoders(_owner: int) -> ThreadPoolExecutor:
    """Few threads, since the allocator keeps each one's memory. A forked process gets its own."""
    return ThreadPoolExecutor(DECODES_AT_ONCE, "decoder")
