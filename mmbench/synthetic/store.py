"""The demo's case store: drawn pictures and set phrases, both made misleading at times."""

import random
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

from PIL import Image, ImageEnhance, ImageFilter

from mmbench.cases.writing import write_table
from mmbench.files import read_toml, replacing
from mmbench.synthetic.pictures import SIZE, draw

CASES_PER_DIAGNOSIS = {"train": 24, "validation": 6, "test": 8}
TYPICAL_FACT = 0.7  # the chance that a fact is that of the true diagnosis, and not a rival's
TYPICAL_OPENING = 0.4
MAX_RIVAL_SHARE = 0.7  # of a picture that shows another diagnosis


def write_store(folder: Path, temperaments: Sequence[str], seed: int = 0) -> None:
    """Write `cases.csv` and its pictures. The table comes last, and marks the store as whole."""
    texts = read_toml(Path(__file__).with_name("histories.toml"))
    facts, openings = texts["facts"], texts["openings"]
    rng, names = random.Random(seed), list(facts)
    usual_opening = dict(zip(names, cycle(openings), strict=False))
    wanted = [(s, name) for s, size in CASES_PER_DIAGNOSIS.items() for name in names * size]
    rng.shuffle(wanted)
    rows = []
    for number, (split, name) in enumerate(wanted, 1):
        case_id, rivals = f"d{number:03}", [other for other in names if other != name]
        with replacing(folder / f"{case_id}.jpg") as draft:
            _picture(f"{seed}/{case_id}", name, rng.choice(rivals), rng).save(draft, "JPEG")
        sources = [name if rng.random() < TYPICAL_FACT else rng.choice(rivals) for _ in facts[name]]
        typical = rng.random() < TYPICAL_OPENING
        rows.append(
            {
                "id": case_id,
                "image": f"{case_id}.jpg",
                "basic_complaint": usual_opening[name] if typical else rng.choice(openings),
                "additional_complaints": " ".join(facts[s][n] for n, s in enumerate(sources)),
                "diagnosis": name,
                "temperament": temperaments[number % len(temperaments)],
                "split": split,
                "synthetic": "yes",
            }
        )
    write_table(rows, folder / "cases.csv", "csv")


def _picture(key: str, name: str, rival: str, rng: random.Random) -> Image.Image:
    """One diagnosis blended with another, then turned, cropped, lit and blurred at random."""
    mixed = Image.blend(draw(key, name), draw(key, rival), rng.uniform(0, MAX_RIVAL_SHARE))
    turned = mixed.rotate(rng.uniform(0, 360), Image.Resampling.BICUBIC)
    side = rng.uniform(0.4, 0.55) * SIZE
    left, top = (
        rng.uniform(0.15 * SIZE, 0.85 * SIZE - side) for _ in "xy"
    )  # inside the turned edge
    cropped = turned.resize((SIZE, SIZE), box=(left, top, left + side, top + side))
    lit = ImageEnhance.Brightness(cropped).enhance(rng.uniform(0.8, 1.1))
    return lit.filter(ImageFilter.GaussianBlur(rng.uniform(0, 1.5)))
