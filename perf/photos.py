"""CPU time and memory of a served run on phone photos, against the same run on small ones.

python -m perf.photos [--quick]

Forty cases each have a drawn 12-megapixel JPEG with a camera's noise, every other one stored on its
side. One doctor consults each for six utterances, and an assessor rates it, against a mock with a
delay of 200 ms. The figures are of the whole `mmbench run`, with its report. `--quick` has 4 cases.
"""

import random
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageChops

from mmbench.tables.write import write_table
from perf.figure import Figure
from perf.mock import mock_server
from perf.process import Spent, measure
from perf.reporting import made_up_cases

CASES, QUICK_CASES = 40, 4
PHONE, SMALL = (4000, 3000), (320, 240)
UTTERANCES, CONCURRENCY = 6, 64


def make_store(folder: Path, cases: int, size: tuple[int, int]) -> Path:
    folder.mkdir()
    draw = random.Random(0)
    rows = made_up_cases(cases, draw)
    grain = np.random.default_rng(0).integers(0, 16, size[::-1], np.uint8)
    noise = Image.fromarray(grain).convert("RGB")
    for number, row in enumerate(rows):
        row["image"] = f"{number}.jpg"
        blotches = Image.frombytes("RGB", (16, 12), draw.randbytes(16 * 12 * 3))
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = 6 if number % 2 else 1
        photo = ImageChops.add(blotches.resize(size, Image.Resampling.BILINEAR), noise)
        photo.save(folder / row["image"], quality=90, exif=exif)
    write_table(rows, folder / "cases.jsonl", "jsonl")
    return folder / "cases.jsonl"


def trial(store: Path, url: str, out: Path) -> Spent:
    return measure(
        *("-m", "mmbench", "run", "--out", out, "--cases", store, "--embedder", "none"),
        *(f"--{role}=openai:{role}@{url}" for role in ("doctor", "patient", "assessor")),
        *("--max-utterances", UTTERANCES, "--concurrency", CONCURRENCY),
    )


def figures(quick: bool = False) -> list[Figure]:
    cases = QUICK_CASES if quick else CASES
    with tempfile.TemporaryDirectory() as folder, mock_server(delay=0.2) as url:
        phone, small = (
            trial(make_store(Path(folder, name), cases, size), url, Path(folder, name, "run"))
            for name, size in {"phone": PHONE, "small": SMALL}.items()
        )
    return [
        Figure(
            f"CPU time of {cases} cases with 12-megapixel photos",
            phone.busy,
            "s",
            f"{phone.busy / small.busy:.1f} times that with small photos: {small}",
            at_most=25,
        ),
        Figure("Their peak memory", phone.megabytes, "MB", str(phone), at_most=600),
    ]


if __name__ == "__main__":
    print(*figures(quick="--quick" in sys.argv), sep="\n")
