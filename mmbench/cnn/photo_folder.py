"""Finding photos given as files or folders rather than as a case store."""

import re
from collections.abc import Sequence
from pathlib import Path

from mmbench.cases.photos import Photo
from mmbench.errors import InputError

PHOTO_SUFFIX = re.compile(r"\.(jpe?g|png|webp|hei[cf]|avif|tiff?|bmp|gif)", re.IGNORECASE)


def loose_photos(paths: Sequence[Path]) -> dict[str, Photo]:
    """The given files and the photos inside the given folders, keyed by path."""
    found = []
    for path in paths:
        within = [p for p in sorted(path.rglob("[!.]*")) if PHOTO_SUFFIX.fullmatch(p.suffix)]
        if path.is_dir() and not within:
            raise InputError(f"{path} holds no photo")
        found += within or [path]
    return {str(path): Photo(path, str(path)) for path in found}
