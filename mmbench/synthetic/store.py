"""The demo's case store: drawn pictures and set phrases, both made misleading at times."""

import random
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from PIL import Image, ImageEnhance, ImageFilter

from mmbench.diagnoses.diagnosis_list import load_diagnoses
from mmbench.files import atomic_write, read_toml
from mmbench.synthetic.pictures import SIZE, draw
from mmbench.tables.write import write_table

CASES_PER_DIAGNOSIS = {"train": 24, "validation": 6, "test": 6}
TYPICAL_FACT = 0.7  # the chance that a fact is that of the true diagnosis, and not another's
TYPICAL_OPENING = 0.5
MAX_RIVAL_SHARE = 0.6  # of a picture that shows another diagnosis


def write_store(folder: Path, temperaments: Sequence[str], seed: int = 0) -> None:
    """Write the demo's store. `cases.csv` comes last, so that it marks the store as complete."""
    texts = read_toml(Path(__file__).with_name("histories.toml"))
    rng, names = random.Random(seed), list(texts["facts"])
    seen: set[tuple[str, ...]] = set()
    wanted = [(s, name) for s, size in CASES_PER_DIAGNOSIS.items() for name in names * size]
    rng.shuffle(wanted)
    rows = []
    for number, (split, name) in enumerate(wanted, 1):
        case_id, rivals = f"d{number:03}", [other for other in names if other != name]
        with atomic_write(folder / f"{case_id}.jpg") as draft:
            _picture(f"{seed}/{case_id}", name, rng.choice(rivals), rng).save(draft, "JPEG")
        while (history := _history(texts, name, rng)) in seen:
            pass
        seen.add(history)
        rows.append(
            {
                "id": case_id,
                "image": f"{case_id}.jpg",
                "basic_complaint": history[0],
                "additional_complaints": " ".join(history[1:]),
                "diagnosis": name,
                "temperament": temperaments[number % len(temperaments)],
                "split": split,
                "synthetic": "yes",
            }
        )
    listed = [
        {"name": each.name, "category": each.category, "synonyms": "; ".join(each.synonyms)}
        for each in load_diagnoses().entries
        if each.name in names
    ]
    write_table(listed, folder / "diagnoses.csv", "csv")
    write_table(rows, folder / "cases.csv", "csv")


def _history(texts: Mapping[str, Any], name: str, rng: random.Random) -> tuple[str, ...]:
    """An opening, then one fact of each kind."""
    facts, openings = texts["facts"], texts["openings"]
    usual = openings[list(facts).index(name) % len(openings)]
    rivals = [other for other in facts if other != name]
    sources = [name if rng.random() < TYPICAL_FACT else rng.choice(rivals) for _ in facts[name]]
    opening = usual if rng.random() < TYPICAL_OPENING else rng.choice(openings)
    return opening, *(facts[source][kind] for kind, source in enumerate(sources))


def _picture(key: str, name: str, rival: str, rng: random.Random) -> Image.Image:
    """One diagnosis blended with another, then turned, cropped, lit and blurred at random."""
    mixed = Image.blend(draw(key, name), draw(key, rival), rng.uniform(0, MAX_RIVAL_SHARE))
    turned = mixed.rotate(rng.uniform(0, 360), Image.Resampling.BICUBIC)
    side = rng.uniform(0.4, 0.55) * SIZE
    # Crop inside the edge of the turned picture.
    left, top = (rng.uniform(0.15 * SIZE, 0.85 * SIZE - side) for _ in "xy")
    cropped = turned.resize((SIZE, SIZE), box=(left, top, left + side, top + side))
    lit = ImageEnhance.Brightness(cropped).enhance(rng.uniform(0.8, 1.1))
    return lit.filter(ImageFilter.GaussianBlur(rng.uniform(0, 1.5)))
