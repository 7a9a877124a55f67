"""Decoding each photo once, and flagging the unreadable, the small and the blurred."""

import io
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from mmbench.cases.checks.duplicate_photos import fingerprint
from mmbench.cases.photos import Photo
from mmbench.curation.candidate import Candidate, Look, Reason
from mmbench.curation.settings import BuildSettings
from mmbench.errors import InputError
from mmbench.progress import progress

THUMBNAIL = 160
# Heavy blur leaves only compression noise at the first size, so the second looks for it.
SIDES = (256, 80)
NOISE_VARIANCE, FLAT = 0.003, 0.05  # in levels of 255
RIM = 6  # filters are unsound there


def sharpness(pixels: Image.Image) -> float:
    """Fine detail over coarser detail, at fixed sizes.

    As a ratio it ignores contrast, so smooth skin in focus passes where the variance of the
    Laplacian would reject it.
    """
    grey = pixels.convert("L").convert("F")
    ratios = []
    for side in SIDES:
        width, height = (max(round(n * side / max(pixels.size)), 4 * RIM) for n in pixels.size)
        grey = grey.resize((width, height), Image.Resampling.LANCZOS)
        blurs = [gaussian_filter(np.asarray(grey), sigma) for sigma in (0.8, 1.6, 3.2)]
        fine, coarse = np.diff(blurs, axis=0)[:, RIM:-RIM, RIM:-RIM]
        ratios.append(max(fine.var() - NOISE_VARIANCE, 0) ** 0.5 / (coarse.std() + FLAT))
    return float(min(ratios))


def look_at(photo: Photo) -> Look:
    pixels = photo.load()
    thumbnail = io.BytesIO()
    width, height = (max(1, n * THUMBNAIL // max(pixels.size)) for n in pixels.size)
    pixels.resize((width, height), reducing_gap=2).save(thumbnail, "JPEG", quality=70)
    return Look(
        fingerprint(photo.sha256, pixels), pixels.size, sharpness(pixels), thumbnail.getvalue()
    )


def inspect(entries: Sequence[Candidate]) -> None:
    def look(entry: Candidate) -> None:
        try:
            entry.look = look_at(entry.photo) if entry.photo else None
        except InputError as error:
            entry.reject(Reason.UNREADABLE, str(error), final=True)

    # Few threads, as each may hold 100 megapixels.
    with (
        progress("Reading photos", len(entries)) as advance,
        ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool,
    ):
        for _ in pool.map(look, entries):
            advance()


def flag_poor(entries: Sequence[Candidate], settings: BuildSettings) -> None:
    for entry in entries:
        (width, height), sharp = entry.seen.size, entry.seen.sharpness
        if min(width, height) < settings.min_side:
            detail = f"{width} by {height} pixels; a side needs {settings.min_side}"
            entry.reject(Reason.SMALL, detail)
        elif sharp < settings.min_sharpness:
            entry.reject(
                Reason.BLURRED, f"sharpness {sharp:.3f}; it needs {settings.min_sharpness}"
            )
