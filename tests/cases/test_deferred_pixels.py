"""Photos are decoded late and small, and yet requests are hashed as the release hashed them."""

import hashlib
import pickle

import numpy as np
import pytest
from PIL import ExifTags, Image

from mmbench.cases import deferred_pixels
from mmbench.cases.deferred_pixels import DeferredPixels
from mmbench.cases.photos import Photo, photo_problems
from mmbench.models.types import Picture
from tests import mock_run as play
from tests.mock_server import error


def save(path, size, orientation=1, seed=0):
    blotches = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(blotches).resize(size).save(path, exif=exif)
    return Photo(path, path.name)


def released_digest(pixels):
    return hashlib.sha256(repr(pixels.size).encode() + pixels.tobytes()).hexdigest()


@pytest.fixture
def decoded(monkeypatch):
    """The size of every decode."""
    sizes, decode = [], Photo._decode

    def noted(*given):
        sizes.append((pixels := decode(*given)).size)
        return pixels

    deferred_pixels._size_and_digest.cache_clear()
    monkeypatch.setattr(Photo, "_decode", noted)
    return sizes


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_the_digest_and_the_pixels_are_those_of_the_full_photo(tmp_path, name, orientation):
    photo = save(tmp_path / name, (301, 203), orientation)
    full = photo.load()
    assert Picture(DeferredPixels(photo)).digest == Picture(full).digest == released_digest(full)
    assert Picture(DeferredPixels(photo)).within(301).data_url == Picture(full).data_url
    assert np.array_equal(DeferredPixels(photo), full)
    assert pickle.loads(pickle.dumps(DeferredPixels(photo))) == full
    assert DeferredPixels(photo).rotate(10) == full.rotate(10)


@pytest.mark.parametrize("limits", [(200,), (90,), (400, 100), (700,)])
@pytest.mark.parametrize("orientation", [1, 6])
def test_a_shrunk_jpeg_has_the_size_and_look_of_one_shrunk_from_full(tmp_path, limits, orientation):
    photo = save(tmp_path / "a.jpg", (1003, 605), orientation)
    ours, full = (Picture(p).within(*limits).pixels for p in (DeferredPixels(photo), photo.load()))
    assert ours.size == full.size
    assert np.abs(np.asarray(ours, int) - np.asarray(full)).mean() < 4


def test_a_photo_is_decoded_in_full_once(tmp_path, decoded):
    photo = save(tmp_path / "a.jpg", (800, 400), orientation=6)
    assert photo_problems([photo]) == []
    assert len({Picture(DeferredPixels(photo)).digest for _ in range(3)}) == 1
    assert Picture(DeferredPixels(photo)).within(200).pixels.size == (100, 200)
    assert decoded == [(50, 100), (400, 800), (100, 200)]


def test_the_quick_check_finds_a_jpeg_that_is_cut_short(tmp_path):
    photo = save(tmp_path / "a.jpg", (800, 600))
    photo.path.write_bytes(photo.path.read_bytes()[:-200])
    [problem] = photo_problems([photo])
    assert "truncated" in problem


def test_what_a_benchmark_draws_on_a_photo_is_hashed_and_sent(tmp_path):
    pixels = DeferredPixels(save(tmp_path / "a.jpg", (400, 300)))
    pixels.paste("black", (0, 0, 400, 300))
    assert Picture(pixels).digest == released_digest(Image.new("RGB", (400, 300)))
    assert Picture(pixels).within(100).pixels.getbbox() is None


def test_a_run_begun_with_whole_photos_resumes_with_no_call_paid_twice(clinic, monkeypatch):
    for seed, path in enumerate(sorted(clinic.store.glob("*.jpg"))):
        save(path, (3100, 200), orientation=6, seed=seed)
    clinic.players["patient"] = lambda _: error(400, "not now")
    with monkeypatch.context() as released:
        released.setattr("mmbench.cases.treatments.DeferredPixels", Photo.load)
        released.setattr("mmbench.models.types.pixel_digest", released_digest)
        assert not clinic.run()
    paid = [play.text_of(body) for body in clinic.sent("doctor")]
    assert len(paid) == 4
    assert all(map(play.photos_of, clinic.sent("doctor")))
    clinic.players["patient"] = play.patient
    assert clinic.run()
    later = [play.text_of(body) for body in clinic.sent("doctor")[4:]]
    assert later
    assert not set(later) & set(paid)
