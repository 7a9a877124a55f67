import io
from dataclasses import asdict

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps
from pydantic import TypeAdapter

from mmbench.api.stores import open_cases
from mmbench.cases.checks.duplicate_photos import (
    Fingerprint,
    fingerprint,
    fingerprints,
    near_copies,
)
from tests.curation.support import picture


def recompressed(pixels):
    file = io.BytesIO()
    pixels.save(file, "JPEG", quality=30)
    return Image.open(file)


def trimmed(left, top, right, bottom):
    return lambda p: p.crop(
        (p.width * left, p.height * top, p.width * (1 - right), p.height * (1 - bottom))
    )


# Each edit, with the share of real photos in which it must be seen through.
EDITS = {
    "a third of the size": (lambda p: p.resize((p.width // 3, p.height // 3)), 1),
    "squeezed square": (lambda p: p.resize((224, 224)), 1),
    "recompressed": (recompressed, 1),
    "mirrored": (ImageOps.mirror, 1),
    "turned": (lambda p: p.rotate(90, expand=True), 1),
    "10% brighter": (lambda p: ImageEnhance.Brightness(p).enhance(1.1), 0.99),
    "2% off each edge": (trimmed(0.02, 0.02, 0.02, 0.02), 0.99),
    "5% off each edge": (trimmed(0.05, 0.05, 0.05, 0.05), 0.93),
    "10% off the bottom": (trimmed(0, 0, 0, 0.1), 0.88),
}


def prints(pictures, tag="file"):
    return [fingerprint(f"{tag}{n}", pixels) for n, pixels in enumerate(pictures)]


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_copy_is_found_and_nothing_else(edit):
    originals = [picture(seed, (320, 240)) for seed in range(6)]
    queries = prints([EDITS[edit][0](originals[4]), picture(99)], "query")
    assert near_copies(queries, prints(originals)) == [[4], []]
    assert near_copies(prints(originals), queries) == [[], [], [], [], [0], []]


def test_a_fingerprint_survives_json_and_keeps_its_meaning():
    cells = np.zeros((16, 16, 3), np.uint8) + np.uint8([200, 100, 50])
    (found,) = prints([Image.fromarray(cells)])
    assert asdict(found) == {
        "sha256": "file0",
        "sketch": "A" * 342 + "==",
        "redness": "srKy" * 33 + "sg==",
        "tone": "c8643200",
    }
    adapter = TypeAdapter(Fingerprint)
    assert adapter.validate_json(adapter.dump_json(found)) == found


def test_plain_pictures_of_different_colours_match_only_themselves():
    colours = [(0, 0, 0), (255, 255, 255), (120, 120, 120), (140, 140, 140), (200, 150, 130)]
    colours += [(190, 140, 120), (90, 60, 40), (50, 90, 120)]
    ramp = np.linspace(0, 12, 64)[:, None, None] + np.zeros((64, 64, 3))
    pictures = [Image.new("RGB", (64, 64), colour) for colour in colours]
    pictures += [Image.fromarray((ramp + colour).astype(np.uint8)) for colour in colours[2:]]
    known = prints(pictures)
    assert near_copies(known, known) == [[n] for n in range(14)]
    assert near_copies(known[:2], []) == [[], []] and near_copies([], known) == []


def test_starter_pictures_that_share_a_face_are_not_copies():
    known = fingerprints(case.photo for case in open_cases("starter").cases)
    assert near_copies(known, known) == [[n] for n in range(34)]


def test_real_photos_are_told_apart_and_their_copies_found(test_data):
    cases = open_cases(test_data / "photos", split="all").cases
    known = fingerprints(case.photo for case in cases)
    twins = {"p049", "p144"}  # two crops of one photo of a nail
    distant = {"p011", "p205"}  # two crops of one photo of teeth, which meet once one is trimmed

    def strangers(matches):
        pairs = ({cases[n].id, cases[m].id} for n, found in enumerate(matches) for m in found)
        return [pair for pair in pairs if len(pair) == 2]

    assert strangers(near_copies(known, known)) == [twins, twins]
    for name, (edit, share) in EDITS.items():
        matches = near_copies(prints(edit(case.photo.load()) for case in cases), known)
        caught = sum(n in found for n, found in enumerate(matches))
        print(f"{name}: {caught} of {len(cases)}")
        assert caught >= share * len(cases), name
        assert all(pair in (twins, distant) for pair in strangers(matches)), name
