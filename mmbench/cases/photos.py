"""Loading photos, in one way, so that doctor, CNN and rater see the same pixels."""

import atexit
import hashlib
import os
import shutil
import tempfile
import warnings
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from PIL import ExifTags, Image, UnidentifiedImageError

from mmbench.errors import InputError
from mmbench.files import MEGABYTE, digest, file_digest

MAX_MEGAPIXELS = 100
MAX_MEGABYTES = 200
# Pillow knows many more, some of which start other programs.
FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP", "GIF")


@dataclass(frozen=True)
class Photo:
    """A photo's file, decoded only by `load`. `name` is for messages, never for a model."""

    path: Path
    name: str

    @property
    def sha256(self) -> str:
        # Not cached_property, whose one lock for the class would make threads hash in turn.
        if "_sha256" not in vars(self):
            try:
                self._check_file()
                vars(self)["_sha256"] = file_digest(self.path)
            except OSError as error:
                raise InputError(f"cannot read photo {self.name}: {error.strerror}") from None
        return str(vars(self)["_sha256"])

    def load(self) -> Image.Image:
        """Decode to upright RGB pixels. Metadata is dropped, since it can hold the diagnosis."""
        return self._decode(None)

    def load_reduced(self, at_least: tuple[int, int]) -> Image.Image:
        """As `load`, but a JPEG is decoded at a half, a quarter or an eighth if that is enough."""
        return self._decode(at_least)

    def _decode(self, at_least: tuple[int, int] | None) -> Image.Image:
        too_large = f"photo {self.name} is larger than the limit of {MAX_MEGAPIXELS} megapixels"
        formats = _formats()
        try:
            self._check_file()
            with self.path.open("rb") as file, Image.open(file, formats=formats) as image:
                if image.width * image.height > MAX_MEGAPIXELS * 1_000_000:
                    raise InputError(too_large)
                if at_least and image.format in {"JPEG", "MPO"}:
                    across, down = at_least
                    image.draft(None, (down, across) if _turn(image) in _SIDEWAYS else at_least)
                image.load()
                turn, pixels = _turn(image), to_rgb(image)
                image.close()  # so that only two copies are held at once
                pixels = pixels if turn is None else pixels.transpose(turn)
        except (InputError, MemoryError):
            raise
        except Image.DecompressionBombError:
            raise InputError(too_large) from None
        except UnidentifiedImageError:
            raise InputError(
                f"photo {self.name} is damaged or is no picture: it opens as none of "
                f"{', '.join(formats)}. A failed download often leaves a web page in its place."
            ) from None
        except Exception as error:  # decoders raise errors of many kinds on damaged files
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"cannot read photo {self.name}: {cause}") from None
        pixels.info = {}
        return pixels

    def suffix(self) -> str:
        """The file suffix that suits the content. An embedded photo's file has none."""
        try:
            with Image.open(self.path, formats=_formats()) as image:
                kind = str(image.format).lower()
        except Exception:  # `load` is the one to say what is wrong
            return ""
        return {"jpeg": ".jpg", "mpo": ".jpg", "heif": ".heic"}.get(kind, f".{kind}")

    def _check_file(self) -> None:
        if self.path.stat().st_size > MAX_MEGABYTES * MEGABYTE:
            raise InputError(f"photo {self.name} is larger than the limit of {MAX_MEGABYTES} MB")


def joint_sha256(photos: Sequence[Photo]) -> str:
    """One hash for a case's photos. That of a single photo is its file's."""
    return photos[0].sha256 if len(photos) == 1 else digest([each.sha256 for each in photos])


@cache
def _formats() -> tuple[str, ...]:
    from pillow_heif import register_heif_opener

    Image.init()
    register_heif_opener()
    # Pillow warns from 89 megapixels on, which is inside the limit that `load` checks.
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
    return tuple(name for name in FORMATS if name in Image.OPEN)


_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = {_TURNS[orientation] for orientation in (5, 6, 7, 8)}


def _turn(image: Image.Image) -> Image.Transpose | None:
    # ImageOps.exif_transpose also rewrites the other tags, and fails on cameras' odd ones.
    return _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))


def to_rgb(image: Image.Image) -> Image.Image:
    """Convert to RGB. Pillow's `convert` alone would clip 16 bits, and show what alpha hides."""
    if image.mode in {"I", "F"}:
        raise ValueError("its 32-bit pixels have no fixed range; save it with 8 or 16 bits")
    if image.mode.startswith("I;16"):
        import numpy as np

        image = Image.fromarray(np.rint(np.asarray(image) / np.float32(257)).astype(np.uint8))
    if not image.has_transparency_data:
        return image.convert("RGB")
    white = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")


def photo_problems(photos: Iterable[Photo]) -> list[str]:
    """Decode every photo, keep none, and say what is wrong with each that fails."""

    def problem(photo: Photo) -> str | None:
        try:
            photo.load_reduced((1, 1))  # which still reads the whole file
        except InputError as error:
            return str(error)
        return None

    # Few threads, as each may hold 100 megapixels.
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        return [found for found in pool.map(problem, dict.fromkeys(photos)) if found]


def spool(content: bytes, name: str) -> Photo:
    """Save a photo embedded in a table to a temporary file that lasts as long as the process."""
    try:
        path = _spool_folder(os.getpid()) / hashlib.sha256(content).hexdigest()
        if not path.exists():
            with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
                draft.write(content)
            Path(draft.name).replace(path)
    except OSError as error:
        raise InputError(
            f"cannot unpack photo {name}: {error.strerror}. Set TMPDIR to a folder with room."
        ) from None
    photo = Photo(path, name)
    vars(photo)["_sha256"] = path.name
    return photo


@cache
def _spool_folder(owner: int) -> Path:
    folder = Path(tempfile.mkdtemp(prefix="mmbench-photos-"))

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:  # a forked worker inherits this hook
            shutil.rmtree(folder, ignore_errors=True)

    return folder
