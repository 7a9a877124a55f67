"""Decoding each photo once, and flagging the unreadable, small, blurred and watermarked."""

import io
import os
from base64 import b64encode
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import scipy
from PIL import Image

from mmbench.cases.checks.duplicate_photos import fingerprint
from mmbench.curation.cached_model import CachedModel, ModelQuestion
from mmbench.curation.candidate import Candidate, PhotoStats, Reason
from mmbench.curation.settings import BuildSettings
from mmbench.errors import InputError
from mmbench.models.json_reply import UnusableReplyError, object_schema
from mmbench.models.types import Sampling
from mmbench.progress import progress

THUMBNAIL = 160
# Heavy blur leaves only compression noise at the first size, so the second looks for it.
SIDES = (256, 80)
NOISE_VARIANCE, FLAT = 0.003, 0.05  # in levels of 255
RIM = 6  # filters are unsound there
WATERMARK_SAMPLING = Sampling(max_tokens=64, temperature=0)
WATERMARK = object_schema(watermark={"type": "boolean"})


def sharpness(pixels: Image.Image) -> float:
    """A photo's sharpness: the ratio of fine to coarser detail, at fixed sizes.

    A ratio ignores contrast, so smooth skin in focus passes where the variance of the
    Laplacian would reject it.
    """
    grey = pixels.convert("L").convert("F")
    ratios = []
    for side in SIDES:
        width, height = (max(round(n * side / max(pixels.size)), 4 * RIM) for n in pixels.size)
        grey = grey.resize((width, height), Image.Resampling.LANCZOS)
        blurs = [
            scipy.ndimage.gaussian_filter(np.asarray(grey), sigma) for sigma in (0.8, 1.6, 3.2)
        ]
        fine, coarse = np.diff(blurs, axis=0)[:, RIM:-RIM, RIM:-RIM]
        ratios.append(max(fine.var() - NOISE_VARIANCE, 0) ** 0.5 / (coarse.std() + FLAT))
    return float(min(ratios))


def _inspect(candidate: Candidate) -> None:
    assert candidate.photo is not None, "a candidate without a photo is rejected already"
    try:
        pixels, sha256 = candidate.photo.load(), candidate.photo.sha256
    except InputError as error:
        candidate.reject(Reason.UNREADABLE, str(error), final=True)
        return
    jpeg = io.BytesIO()
    width, height = (max(1, n * THUMBNAIL // max(pixels.size)) for n in pixels.size)
    pixels.resize((width, height), reducing_gap=2).save(jpeg, "JPEG", quality=70)
    thumbnail = b64encode(jpeg.getvalue()).decode()
    candidate.stats = PhotoStats(
        fingerprint(sha256, pixels), pixels.size, sharpness(pixels), thumbnail
    )


def inspect_photos(candidates: Sequence[Candidate]) -> None:
    threads = min(4, os.cpu_count() or 1)  # few, as each may hold 100 megapixels
    with (
        progress("Reading photos", len(candidates)) as advance,
        ThreadPoolExecutor(threads) as pool,
    ):
        for _ in pool.map(_inspect, candidates):
            advance()


def flag_poor(candidates: Sequence[Candidate], settings: BuildSettings) -> None:
    for candidate in candidates:
        (width, height), sharp = candidate.decoded.size, candidate.decoded.sharpness
        if min(width, height) < settings.min_side:
            detail = f"{width} by {height} pixels; a side needs {settings.min_side}"
            candidate.reject(Reason.SMALL, detail)
        elif sharp < settings.min_sharpness:
            detail = f"sharpness {sharp:.3f}; it needs {settings.min_sharpness}"
            candidate.reject(Reason.BLURRED, detail)


def flag_watermarked(candidates: Sequence[Candidate], model: CachedModel) -> None:
    """Ask a model for watermarks, whose text could name the diagnosis."""
    text = model.prompts.render("watermark")
    questions = {
        c.sha256: ModelQuestion(text, c.photo, WATERMARK, _has_watermark) for c in candidates
    }
    answers = model.answers("Looking for watermarks", questions, WATERMARK_SAMPLING)
    for candidate in candidates:
        if isinstance(answer := answers[candidate.sha256], UnusableReplyError):
            candidate.metadata["watermark_fault"] = str(answer)
        elif answer:
            candidate.reject(Reason.WATERMARK, f"{model.name} sees a watermark or added text")


def _has_watermark(found: dict[str, Any]) -> bool:
    word = str(found.get("watermark")).casefold()
    if word not in {"true", "yes", "false", "no"}:
        raise UnusableReplyError('"watermark" was not true or false')
    return word in {"true", "yes"}
