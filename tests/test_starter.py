"""The starter case store, and the script that draws its pictures."""

import csv
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from PIL import Image, ImageChops, ImageStat

from mmbench.diagnoses.diagnosis_list import load_diagnoses

STORE = Path(__file__).parents[1] / "images"
with (STORE / "cases.csv").open(encoding="utf-8", newline="") as file:
    ROWS = list(csv.DictReader(file))
NAMES = [row["image"] for row in ROWS]


def draw_into(folder: Path) -> dict[str, bytes]:
    subprocess.run([sys.executable, STORE / "draw.py", folder], check=True)
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def drawn(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("starter") / "new"
    draw_into(folder)
    return folder


def test_drawing_is_repeatable(drawn: Path, tmp_path: Path) -> None:
    assert draw_into(tmp_path) == {name: (drawn / name).read_bytes() for name in NAMES}


def test_every_row_gets_its_own_picture(drawn: Path) -> None:
    assert sorted(path.name for path in drawn.iterdir()) == NAMES
    assert len({(drawn / name).read_bytes() for name in NAMES}) == len(ROWS)


def test_shipped_pictures_match_the_script_and_hold_no_metadata(drawn: Path) -> None:
    for name in NAMES:
        with Image.open(STORE / name) as shipped, Image.open(drawn / name) as fresh:
            assert not shipped.info, name
            # Not byte for byte: Pillow's versions round edges and choose palettes differently.
            difference = ImageChops.difference(shipped.convert("RGB"), fresh.convert("RGB"))
            assert max(ImageStat.Stat(difference).mean) < 2, name


def test_there_is_one_synthetic_case_for_each_diagnosis() -> None:
    assert len({row["diagnosis"] for row in ROWS}) == len(ROWS) == 34
    assert {row["synthetic"] for row in ROWS} == {"yes"}


def test_ids_and_openings_do_not_give_the_diagnosis_away() -> None:
    diagnoses = [row["diagnosis"] for row in ROWS]
    assert diagnoses != sorted(diagnoses)
    assert min(Counter(row["basic_complaint"] for row in ROWS).values()) > 1


def test_temperaments_are_balanced() -> None:
    counts = Counter(row["temperament"] for row in ROWS)
    assert set(counts) == {"sanguine", "choleric", "melancholic", "phlegmatic"}
    assert max(counts.values()) - min(counts.values()) <= 1


def test_no_complaint_names_a_diagnosis() -> None:
    for row in ROWS:
        text = f"{row['basic_complaint']} {row['additional_complaints']}"
        assert not load_diagnoses().mentions(text), row["id"]
