"""Photos that belong to no case store."""

from collections.abc import Sequence
from pathlib import Path

from mmbench.cases.photos import Photo
from mmbench.errors import InputError

SUFFIXES = {
    ".jpg",
    ".jpeg",
    ".png",
    ".webp",
    ".heic",
    ".heif",
    ".avif",
    ".tif",
    ".tiff",
    ".bmp",
    ".gif",
}


def loose_photos(paths: Sequence[Path]) -> dict[str, Photo]:
    """Files, and the photos within folders, each under its path."""
    found = []
    for path in paths:
        within = [p for p in sorted(path.rglob("[!.]*")) if p.suffix.lower() in SUFFIXES]
        if path.is_dir() and not within:
            raise InputError(f"{path} holds no photo")
        found += within or [path]
    return {str(path): Photo(path, str(path)) for path in found}
