import hashlib
import pickle
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from mmbench.cases.photos import Photo, photo_problems, spool
from mmbench.errors import InputError

pillow_heif.register_heif_opener()


def picture():
    """Four colours, so that any turn or mirroring shows."""
    colours = np.array([[[200, 30, 30], [30, 200, 30]], [[30, 30, 200], [220, 220, 40]]], np.uint8)
    return Image.fromarray(colours).resize((96, 64), Image.Resampling.NEAREST)


def saved(folder, image, name, **options):
    image.save(folder / name, **options)
    return Photo(folder / name, name)


def assert_shows(loaded, expected):
    assert (type(loaded), loaded.mode, loaded.size) == (Image.Image, "RGB", expected.size)
    assert np.abs(np.asarray(loaded, int) - np.asarray(expected, int)).mean() < 6
    assert (loaded.info, dict(loaded.getexif())) == ({}, {})
    assert not hasattr(loaded, "filename")


@pytest.mark.parametrize(
    ("mode", "name"),
    [
        *[("RGB", f"a.{end}") for end in ("jpg", "png", "webp", "heic", "tif", "bmp")],
        ("CMYK", "a.jpg"),
        ("P", "a.png"),
        ("P", "a.gif"),
        ("RGBA", "a.png"),
    ],
)
def test_every_kind_of_file_gives_the_same_pixels(tmp_path, mode, name):
    image = picture().quantize() if mode == "P" else picture().convert(mode)
    assert_shows(saved(tmp_path, image, name).load(), picture())


@pytest.mark.parametrize("end", ["jpg", "png", "webp", "heic", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_photos_come_upright_and_without_metadata(tmp_path, orientation, end):
    image = picture()
    exif = image.getexif()
    exif.update({0x0112: orientation, 0x010E: "psoriasis"})
    upright = ImageOps.exif_transpose(image)
    assert_shows(saved(tmp_path, picture(), f"a.{end}", exif=exif.tobytes()).load(), upright)


def test_transparency_is_laid_on_white(tmp_path):
    photos = [
        saved(tmp_path, Image.new("RGBA", (2, 2), (0, 0, 0, 0)), "a.png"),
        saved(tmp_path, Image.new("P", (2, 2)), "b.png", transparency=0),
        saved(tmp_path, Image.new("LA", (2, 2), (0, 128)), "c.png"),
    ]
    assert [photo.load().getpixel((0, 0)) for photo in photos] == [
        (v,) * 3 for v in (255, 255, 127)
    ]


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_sixteen_bits_are_scaled(tmp_path, name):
    image = Image.fromarray(np.array([[0, 257 * 100, 65535]], np.uint16))
    assert np.asarray(saved(tmp_path, image, name).load())[0, :, 0].tolist() == [0, 100, 255]


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.heic"])
def test_a_truncated_photo_is_refused(tmp_path, name):
    photo = saved(tmp_path, Image.effect_noise((200, 200), 60).convert("RGB"), name)
    content = photo.path.read_bytes()
    photo.path.write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError, match=f"photo {name}"):
        photo.load()


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [10_001, 60_000])
def test_a_huge_photo_is_refused_by_its_header(tmp_path, side):
    photo = saved(tmp_path, picture(), "a.png")
    content = photo.path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    photo.path.write_bytes(content[:12] + header + zlib.crc32(header).to_bytes(4) + content[33:])
    with pytest.raises(InputError, match=r"a\.png is larger than the limit of 100 megapixels"):
        photo.load()


def test_all_faults_are_listed(tmp_path):
    (tmp_path / "page.jpg").write_text("<!DOCTYPE html><html>404</html>")
    faults = photo_problems(
        [
            Photo(tmp_path / "page.jpg", "page.jpg"),
            saved(tmp_path, picture(), "good.jpg"),
            saved(tmp_path, picture(), "odd.jpg", format="PCX"),
            Photo(tmp_path / "gone.jpg", "gone.jpg"),
        ]
    )
    assert [fault.split(":")[0] for fault in faults] == [
        "photo page.jpg is damaged or is no picture",
        "photo odd.jpg is damaged or is no picture",
        "cannot read photo gone.jpg",
    ]


def test_the_hash_is_of_the_bytes_and_travels_with_the_photo(tmp_path):
    photo = saved(tmp_path, picture(), "a.png")
    expected = hashlib.sha256(photo.path.read_bytes()).hexdigest()
    assert photo.sha256 == expected
    photo.path.unlink()
    copy = pickle.loads(pickle.dumps(photo))
    assert (copy, copy.sha256) == (photo, expected)


def test_embedded_photos_are_kept_once_and_removed_at_exit():
    assert spool(b"same", "a").path == spool(b"same", "b").path
    code = "from mmbench.cases.photos import spool; print(spool(b'x', 'a').path)"
    path = Path(subprocess.check_output([sys.executable, "-c", code], text=True).strip())
    assert path.name == hashlib.sha256(b"x").hexdigest()
    assert not path.parent.exists()
