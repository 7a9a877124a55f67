"""Writing a new study: its responses, its raters, and the order in which each sees them."""

import base64
import random
import secrets
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from mmbench.cases.photos import Photo
from mmbench.errors import InputError
from mmbench.files import atomic_write, digest, lock_folder
from mmbench.models.types import Picture
from mmbench.scoring.human_ratings import rater_key
from mmbench.study.blinded_item import BlindedItem
from mmbench.study.store import FILE_NAME, FORMAT_VERSION, SCHEMA, Design, Origin, Rater, Study

MAX_RATERS, MAX_NAME_LENGTH = 200, 60
PHOTO_SIDE = 1536
# No vowels or digits, so that no spreadsheet takes a code for a date, a number or a word.
CODE_LETTERS, CODE_LENGTH = "BCDFGHJKLMNPQRSTVWXZ", 10


class DrawnResponse(NamedTuple):
    origin: Origin
    blinded: BlindedItem
    photos: Sequence[Photo] = ()


Scenario = Sequence[DrawnResponse]


def raters_from(given: Iterable[str]) -> list[Rater]:
    """Parse raters given as NAME or NAME:GROUP, and give each a secret token."""
    raters: dict[str, Rater] = {}
    for each in given:
        name, _, group = (" ".join(part.split()) for part in each.partition(":"))
        if not 0 < len(name) <= MAX_NAME_LENGTH or len(group) > MAX_NAME_LENGTH:
            raise InputError(
                f"a rater is NAME or NAME:GROUP, each of up to {MAX_NAME_LENGTH} letters"
            )
        if rater_key(name) in raters:
            raise InputError(f"two raters are called '{name}'; give each a different name")
        raters[rater_key(name)] = Rater(name, group, secrets.token_urlsafe(24))
    if not 0 < len(raters) <= MAX_RATERS:
        raise InputError(f"name 1 to {MAX_RATERS} raters, each as --rater NAME or NAME:GROUP")
    return list(raters.values())


def create_study(
    out: Path,
    design: Design,
    scenarios: Sequence[Scenario],
    raters: Sequence[Rater],
    case_rows: Sequence[tuple[str, str, str]] = (),
    sees: Callable[[int, int, int], bool] = lambda *_: True,
) -> Study:
    """Write a study to `out`. `sees(rater, scenario, response)` picks, by index, who rates what."""
    with lock_folder(out):
        if (out / FILE_NAME).exists():
            raise InputError(f"{out} is a study already; choose a new --out")
        if [path.name for path in out.iterdir()] in ([], [".lock"]):
            out.chmod(0o700)  # the unblinded analysis is written here too
        with atomic_write(out / FILE_NAME) as draft:
            draft.unlink(missing_ok=True)
            draft.touch(0o600)  # it holds the raters' links and the patients' photos
            with closing(sqlite3.connect(draft)) as db, db:
                db.executescript(SCHEMA)
                db.execute("INSERT INTO design VALUES (?)", (design.model_dump_json(),))
                db.executemany("INSERT INTO cases VALUES (?, ?, ?)", case_rows)
                db.executemany("INSERT INTO raters VALUES (?, ?, ?)", raters)
                numbers = [[_store(db, response) for response in each] for each in scenarios]
                for r, rater in enumerate(raters):
                    seen = [
                        [number for n, number in enumerate(each) if sees(r, s, n)]
                        for s, each in enumerate(numbers)
                    ]
                    _assign(db, rater.name, seen, random.Random(digest([design.seed, rater.name])))
    return Study(out)


def _store(db: sqlite3.Connection, response: DrawnResponse) -> int | None:
    for photo in response.photos:
        if not db.execute("SELECT 1 FROM photos WHERE hash = ?", (photo.sha256,)).fetchone():
            url = Picture(photo.load()).within(PHOTO_SIDE).data_url
            jpeg = base64.b64decode(url.split(",")[1])
            db.execute("INSERT INTO photos VALUES (?, ?)", (photo.sha256, jpeg))
    if len(response.photos) > 1:
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    key = " ".join(photo.sha256 for photo in response.photos) or None
    return db.execute(
        "INSERT INTO responses (origin, exhibit, photo) VALUES (?, ?, ?)",
        (response.origin.model_dump_json(), response.blinded.model_dump_json(), key),
    ).lastrowid


def _assign(
    db: sqlite3.Connection, rater: str, scenarios: list[list[int | None]], draw: random.Random
) -> None:
    order = [
        (scenario, response)
        for scenario, responses in enumerate(draw.sample(scenarios, len(scenarios)), 1)
        for response in draw.sample(responses, len(responses))
    ]
    db.executemany(
        "INSERT INTO assignments VALUES (?, ?, ?, ?, ?, NULL)",
        ((_code(), rater, position, *each) for position, each in enumerate(order, 1)),
    )


def _code() -> str:
    return "".join(secrets.choice(CODE_LETTERS) for _ in range(CODE_LENGTH))
