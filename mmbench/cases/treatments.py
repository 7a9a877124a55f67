"""Photo treatments: what the doctor and the CNN see in place of a case's photo.

They use Pillow, since importing albumentations loads torch, which a served run must not need.
"""

import io
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, cast

from PIL import Image, ImageEnhance, ImageFilter

from mmbench.cases.case import Case
from mmbench.cases.deferred_pixels import DeferredPixels
from mmbench.cases.photos import Photo, to_rgb
from mmbench.errors import InputError
from mmbench.files import digest
from mmbench.plugins import PY, Plugins

PhotoTreatment = Callable[[Image.Image, random.Random], Image.Image | None]
ORIGINAL, SWAPPED, BLANK = "original", "swapped", "blank"
JPEG_SIDE = 512


def _unchanged(image: Image.Image, _: random.Random) -> Image.Image:
    return image


def _blank(image: Image.Image, _: random.Random) -> Image.Image:
    return Image.new("RGB", image.size, (128, 128, 128))


def _blur(image: Image.Image, _: random.Random, percent: float = 2) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(min(image.size) * percent / 100))


def _dark(image: Image.Image, _: random.Random, divisor: float = 4) -> Image.Image:
    return ImageEnhance.Brightness(image).enhance(1 / divisor)


def _jpeg(image: Image.Image, _: random.Random, quality: float = 5) -> Image.Image:
    # At full size, the blocks of a large photo would vanish when a model shrinks it.
    file = io.BytesIO()
    _within(image, JPEG_SIDE).save(file, "JPEG", quality=round(quality))
    return Image.open(file).resize(image.size, Image.Resampling.BICUBIC)


def _small(image: Image.Image, _: random.Random, side: float = 48) -> Image.Image:
    return _within(image, round(side)).resize(image.size, Image.Resampling.BICUBIC)


def _within(image: Image.Image, side: int) -> Image.Image:
    shrunk = image.copy()
    shrunk.thumbnail((side, side), Image.Resampling.LANCZOS)
    return shrunk


class _Strength(NamedTuple):
    meaning: str
    lowest: float
    highest: float


_STRENGTHS = {
    "blur": _Strength("the radius in percent of the shorter side", 0.1, 50),
    "dark": _Strength("what the brightness is divided by", 1.1, 100),
    "jpeg": _Strength("the JPEG quality", 1, 95),
    "small": _Strength("the longer side in pixels", 1, 4096),
}
TREATMENTS = Plugins(
    "photo treatment",
    "mmbench.photo_treatments",
    dict.fromkeys([ORIGINAL, SWAPPED], f"{__name__}:_unchanged")
    | {name: f"{__name__}:_{name}" for name in (BLANK, *_STRENGTHS)},
)


def load_treatment(spec: str) -> PhotoTreatment:
    """The function for a name, `name:strength` or `py:module:name` that the user gave."""
    name, colon, given = (spec, "", "") if spec.startswith(PY) else spec.partition(":")
    found = TREATMENTS.load(spec if name.endswith(".py") else name)
    if not callable(found):
        raise InputError(f"the photo treatment '{spec}' must be a function of (image, random)")
    if not colon:
        return cast(PhotoTreatment, found)
    if name not in _STRENGTHS:
        raise InputError(f"the photo treatment '{name}' takes no strength; write it without ':'")
    meaning, lowest, highest = _STRENGTHS[name]
    try:
        strength = float(given)
    except ValueError:
        strength = 0
    if not lowest <= strength <= highest:
        raise InputError(
            f"in the photo treatment '{spec}', the strength is {meaning}: "
            f"give a number from {lowest} to {highest}"
        )
    return lambda image, generator: found(image, generator, strength)


def changes_pixels(spec: str) -> bool:
    """Whether the doctor gets something other than a photo of the store as it is."""
    return spec not in (ORIGINAL, SWAPPED)


@dataclass(frozen=True)
class TreatedPhoto(Photo):
    """A photo that is treated as it is loaded. Its `sha256` is still that of the file."""

    treatment: str
    seed: str

    def pixels(self) -> Image.Image | None:
        """The treated picture, or None if the treatment withholds it."""
        treat, original = load_treatment(self.treatment), super().load()
        whose = f"the photo treatment '{self.treatment}'"
        try:
            result: object = treat(original, random.Random(self.seed))
            pixels = to_rgb(result) if isinstance(result, Image.Image) else None
        except Exception as error:
            raise InputError(f"{whose} raised {error!r} on {self.name}") from error
        if result is None:
            return None
        if pixels is None or 0 in pixels.size:
            raise InputError(
                f"{whose} must return a Pillow image with pixels, or None; "
                f"on {self.name} it returned {result!r:.60}"
            )
        pixels.info = {}
        return pixels

    def load(self) -> Image.Image:
        if (pixels := self.pixels()) is None:
            raise InputError(
                f"the photo treatment '{self.treatment}' returned None for {self.name}, and "
                "cues need a picture; use it with a variant without cues"
            )
        return pixels

    def load_reduced(self, at_least: tuple[int, int]) -> Image.Image:
        return self.load()  # a treatment works on the full size


def treated(case: Case, spec: str, seed: int, donor: Case | None = None) -> Case:
    """The case with the photos that the doctor and the CNN see. `donor` is that of `swapped`."""
    if spec == SWAPPED:
        assert donor is not None
        return case.with_photos(donor.photos)
    if spec == ORIGINAL:
        return case
    return case.with_photos(
        [
            # The first one's seed has no number, as in stored runs.
            TreatedPhoto(
                each.path, each.name, spec, digest([seed, "photo", case.id, *([n] if n else [])])
            )
            for n, each in enumerate(case.photos)
        ]
    )


def pixels_of(photo: Photo | None) -> Image.Image | None:
    """A photo's pixels, or None if there is no photo or its treatment withholds it."""
    if isinstance(photo, TreatedPhoto):
        return photo.pixels()
    return DeferredPixels(photo) if photo else None
