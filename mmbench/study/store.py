"""A study's SQLite file. It holds all that raters need, photos too, so it can move by itself."""

import json
import secrets
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from mmbench.consultation.rubric import Rubric
from mmbench.errors import InputError, StoppedError
from mmbench.files import refuse_database
from mmbench.study.blinded_item import DIAGNOSIS, BlindedItem

FILE_NAME = "study.sqlite"
FORMAT_VERSION = 1
BUSY_SECONDS = 60
MAX_TEXT_LENGTH = 500

SCHEMA = f"""
CREATE TABLE design (body TEXT NOT NULL);
CREATE TABLE photos (hash TEXT PRIMARY KEY, jpeg BLOB NOT NULL);
CREATE TABLE cases (id TEXT PRIMARY KEY, hash TEXT NOT NULL, body TEXT NOT NULL);
CREATE TABLE responses (
    id INTEGER PRIMARY KEY, origin TEXT NOT NULL, exhibit TEXT NOT NULL, photo TEXT
);
CREATE TABLE raters (name TEXT PRIMARY KEY, "group" TEXT NOT NULL, token TEXT NOT NULL UNIQUE);
CREATE TABLE assignments (
    code TEXT PRIMARY KEY, rater TEXT NOT NULL, position INTEGER NOT NULL,
    scenario INTEGER NOT NULL, response INTEGER NOT NULL, seconds REAL
);
CREATE INDEX work ON assignments (rater, position);
CREATE TABLE answers (
    code TEXT NOT NULL, key TEXT NOT NULL, value NOT NULL, PRIMARY KEY (code, key)
);
PRAGMA user_version = {FORMAT_VERSION};
"""

Answers = Mapping[str, int | str]  # scores by criterion id, and a text under `DIAGNOSIS`


class Design(BaseModel):
    """A baseline has no rubric: its raters diagnose. `source` then says where its cases lay."""

    title: str
    rubric: Rubric | None
    seed: int
    simulated: bool = False
    synthetic: bool = False
    source: dict[str, Any] = {}


class Origin(BaseModel, frozen=True):
    """Where a response came from. No rater may learn any of it."""

    item: str
    system: str
    temperament: str = ""
    repeat: int = 0
    run: str = ""
    arm: str = ""
    scenario_words: int | None = None
    response_words: int | None = None


class Rater(NamedTuple):
    name: str
    group: str
    token: str


@dataclass(frozen=True)
class Assignment:
    """One response for one rater. Its `code` is random, and differs between raters.

    `position` and `scenario` count from 1, in this rater's own order.
    """

    code: str
    rater: str
    position: int
    scenario: int
    exhibit: BlindedItem
    has_photo: bool
    answers: Answers
    seconds: float | None

    @property
    def done(self) -> bool:
        return all(key in self.answers for key in self.exhibit.asks)

    def fault(self, key: str, value: object) -> str | None:
        """Why this answer cannot be kept, if it cannot."""
        if key == DIAGNOSIS and self.exhibit.prompt:
            if isinstance(value, str) and 0 < len(value.strip()) <= MAX_TEXT_LENGTH:
                return None
            return f"a diagnosis is a text of 1 to {MAX_TEXT_LENGTH} characters"
        for criterion in self.exhibit.criteria:
            if criterion.id == key:
                on_scale = type(value) is int and value in criterion.scale
                return None if on_scale else f"the scale is {', '.join(map(str, criterion.scale))}"
        return f"'{key[:40]}' is not asked of this response"


class Study:
    """Each method has a connection of its own, so threads and processes can share a study."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        refuse_database(folder)
        if not (folder / FILE_NAME).is_file():
            raise InputError(f"{folder} is not a study: it holds no {FILE_NAME}")
        with self._open() as db:
            if (found := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
                raise InputError(f"{folder} has format {found}, from a newer mmbench; upgrade")
            self.design = Design.model_validate_json(_one(db, "SELECT body FROM design"))
            self.raters = [Rater(*row) for row in db.execute("SELECT * FROM raters ORDER BY rowid")]
            rows = db.execute("SELECT id, exhibit FROM responses")
            self._exhibits = {
                number: BlindedItem.model_validate_json(body) for number, body in rows
            }

    def rater_with(self, token: str) -> Rater | None:
        given = token.encode(errors="replace")
        return next(
            (r for r in self.raters if secrets.compare_digest(r.token.encode(), given)), None
        )

    def work(self, rater: str) -> list[Assignment]:
        """In the rater's own order."""
        answers: dict[str, dict[str, int | str]] = defaultdict(dict)
        with self._open() as db:
            for code, key, value in db.execute(
                """SELECT code, key, value FROM answers JOIN assignments USING (code)
                   WHERE rater = ?""",
                (rater,),
            ):
                answers[code][key] = value
            rows = db.execute(
                """SELECT code, position, scenario, response, photo IS NOT NULL, seconds
                   FROM assignments JOIN responses ON id = response
                   WHERE rater = ? ORDER BY position""",
                (rater,),
            ).fetchall()
        return [
            Assignment(
                code, rater, at, scenario, self._exhibits[n], bool(photo), answers[code], took
            )
            for code, at, scenario, n, photo, took in rows
        ]

    def photo(self, rater: str, code: str) -> bytes | None:
        """A JPEG with no metadata, if this assignment is that rater's and has one."""
        with self._open() as db:
            found: bytes | None = _one(
                db,
                """SELECT jpeg FROM assignments JOIN responses ON id = response
                   JOIN photos ON hash = photo WHERE rater = ? AND code = ?""",
                *(rater, code),
            )
        return found

    def save(self, answers: Iterable[tuple[Assignment, str, int | str | None]]) -> None:
        """All on the disk, or none. None takes an answer back."""
        with self._open() as db:
            for assignment, key, value in answers:
                if value is None:
                    db.execute(
                        "DELETE FROM answers WHERE (code, key) = (?, ?)", (assignment.code, key)
                    )
                elif fault := assignment.fault(key, value):
                    raise InputError(fault)
                else:
                    kept = value.strip() if isinstance(value, str) else value
                    db.execute(
                        "REPLACE INTO answers VALUES (?, ?, ?)", (assignment.code, key, kept)
                    )

    def add_time(self, code: str, seconds: float) -> None:
        with self._open() as db:
            db.execute(
                "UPDATE assignments SET seconds = coalesce(seconds, 0) + ? WHERE code = ?",
                (seconds, code),
            )

    def origins(self) -> dict[str, Origin]:
        """By an assignment's code. This unblinds: it is for the analysis alone."""
        with self._open() as db:
            rows = db.execute(
                "SELECT code, origin FROM assignments JOIN responses ON id = response"
            )
            return {code: Origin(**json.loads(origin)) for code, origin in rows}

    def case_rows(self) -> list[tuple[str, str, str]]:
        """A baseline's cases, as a run stores them."""
        with self._open() as db:
            return db.execute("SELECT * FROM cases ORDER BY rowid").fetchall()

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        address = f"{(self.folder / FILE_NAME).absolute().as_uri()}?mode=rw"
        try:
            with closing(sqlite3.connect(address, BUSY_SECONDS, uri=True)) as db, db:
                yield db
        except sqlite3.OperationalError as error:
            raise StoppedError(f"cannot use {self.folder / FILE_NAME}: {error}.") from None
        except sqlite3.DatabaseError as error:
            raise InputError(f"cannot read {self.folder / FILE_NAME}: {error}") from None


def _one(db: sqlite3.Connection, query: str, *values: object) -> Any:
    row = db.execute(query, values).fetchone()
    return row[0] if row else None
