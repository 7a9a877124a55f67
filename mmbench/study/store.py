"""A study's SQLite file. It holds all that raters need, photos too, so it can be moved."""

import math
import secrets
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, TypeAdapter

from mmbench.consultation.rubric import Rubric
from mmbench.diagnoses.diagnosis_list import Diagnosis, DiagnosisList
from mmbench.errors import InputError, StoppedError
from mmbench.files import refuse_database
from mmbench.study.blinded_item import DIAGNOSIS, BlindedItem

FILE_NAME = "study.sqlite"
# In format 2, the `photo` of a response may be several hashes, separated by spaces.
FIRST_FORMAT, FORMAT_VERSION = 1, 2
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
PRAGMA user_version = {FIRST_FORMAT};
"""
# Made by the first save, so that every study of format 1 can take it. Deletions have times too.
ANSWER_TIMES = """CREATE TABLE IF NOT EXISTS answer_times (
    code TEXT NOT NULL, key TEXT NOT NULL, given REAL NOT NULL, PRIMARY KEY (code, key)
)"""

Answers = Mapping[str, int | str]  # scores by criterion id, and a text under `DIAGNOSIS`


class Design(BaseModel):
    """A study's settings. A baseline has no rubric, and `source` is the manifest of its run."""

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
    """One response given to one rater, with the answers so far.

    `code` is random and differs between raters. `position` and `scenario` count from 1.
    """

    code: str
    rater: str
    position: int
    scenario: int
    blinded: BlindedItem
    photo_count: int
    answers: Answers
    seconds: float | None
    diagnoses: DiagnosisList | None = None  # a baseline's list, which also knows synonyms

    @property
    def done(self) -> bool:
        return all(key in self.answers for key in self.blinded.asks)

    def problem(self, key: str, value: object) -> str | None:
        """Why this answer cannot be stored, or None if it can."""
        if key == DIAGNOSIS and self.blinded.prompt:
            if not (isinstance(value, str) and 0 < len(value.strip()) <= MAX_TEXT_LENGTH):
                return f"a diagnosis is a text of 1 to {MAX_TEXT_LENGTH} characters"
            names = [name.casefold() for name in self.blinded.suggestions]
            listed = value.strip().casefold() in names or (
                self.diagnoses is not None and self.diagnoses.label(value) is not None
            )
            return None if listed or not names else "the diagnosis must be a name from the list"
        for criterion in self.blinded.criteria:
            if criterion.id == key:
                on_scale = type(value) is int and value in criterion.scale
                return None if on_scale else f"the scale is {', '.join(map(str, criterion.scale))}"
        return f"'{key[:40]}' is not asked of this response"


class Study:
    """An open study. Each method connects anew, so threads and processes can share one."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        refuse_database(folder)
        if not (folder / FILE_NAME).is_file():
            raise InputError(f"{folder} is not a study: it holds no {FILE_NAME}")
        with self._open() as db:
            if (found := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
                raise InputError(f"{folder} has format {found}, from a newer mmbench; upgrade")
            design = next((body for (body,) in db.execute("SELECT body FROM design")), "")
            self.design = Design.model_validate_json(design)
            self.raters = [Rater(*row) for row in db.execute("SELECT * FROM raters ORDER BY rowid")]
            rows = db.execute("SELECT id, exhibit FROM responses")
            self._items = {n: BlindedItem.model_validate_json(body) for n, body in rows}
        entries = TypeAdapter(list[Diagnosis]).validate_python(
            self.design.source.get("diagnoses", [])
        )
        self._diagnoses = DiagnosisList(entries) if entries else None

    def rater_with(self, token: str) -> Rater | None:
        given = token.encode(errors="replace")
        return next(
            (r for r in self.raters if secrets.compare_digest(r.token.encode(), given)), None
        )

    def work(self, rater: str) -> list[Assignment]:
        """A rater's assignments, in the order in which that rater sees them."""
        answers: dict[str, dict[str, int | str]] = defaultdict(dict)
        with self._open() as db:
            for code, key, value in db.execute(
                """SELECT code, key, value FROM answers JOIN assignments USING (code)
                   WHERE rater = ?""",
                (rater,),
            ):
                answers[code][key] = value
            rows = db.execute(
                """SELECT code, position, scenario, response, coalesce(photo, ''), seconds
                   FROM assignments JOIN responses ON id = response
                   WHERE rater = ? ORDER BY position""",
                (rater,),
            ).fetchall()
        return [
            Assignment(
                code,
                rater,
                at,
                scenario,
                self._items[n],
                len(photo.split()),
                answers[code],
                took,
                self._diagnoses,
            )
            for code, at, scenario, n, photo, took in rows
        ]

    def photos(self, rater: str, code: str) -> list[bytes]:
        """The assignment's JPEGs, without metadata. None of another rater's."""
        query = """SELECT photo FROM assignments JOIN responses ON id = response
                   WHERE rater = ? AND code = ? AND photo IS NOT NULL"""
        with self._open() as db:
            return [
                db.execute("SELECT jpeg FROM photos WHERE hash = ?", (key,)).fetchone()[0]
                for (keys,) in db.execute(query, (rater, code)).fetchall()
                for key in keys.split()
            ]

    def now(self) -> float:
        """The study's clock: Unix time, but never before an answer that is already stored."""
        with self._open() as db:
            if not db.execute("PRAGMA table_info(answer_times)").fetchall():
                return time.time()
            latest: float | None = db.execute("SELECT max(given) FROM answer_times").fetchone()[0]
        return max(time.time(), latest or 0)

    def save(
        self,
        answers: Iterable[tuple[Assignment, str, int | str | None]],
        given: float = math.inf,
    ) -> list[str]:
        """Store these answers, or none if one is invalid. A value of None deletes an answer.

        `given` is their time on the study's clock, and at the latest now. An answer never replaces
        a later one. Returns the keys of those that gave way to a later, different answer.
        """
        given, outdated = min(given, self.now()), []
        with self._open() as db:
            db.execute(ANSWER_TIMES)
            for assignment, key, value in answers:
                if value is not None and (problem := assignment.problem(key, value)):
                    raise InputError(problem)
                place = assignment.code, key
                kept = value.strip() if isinstance(value, str) else value
                is_latest = db.execute(
                    """INSERT INTO answer_times VALUES (?, ?, ?)
                       ON CONFLICT (code, key) DO UPDATE SET given = ? WHERE given <= ?""",
                    (*place, given, given, given),
                ).rowcount
                if is_latest and kept is None:
                    db.execute("DELETE FROM answers WHERE (code, key) = (?, ?)", place)
                elif is_latest:
                    db.execute("REPLACE INTO answers VALUES (?, ?, ?)", (*place, kept))
                elif kept != assignment.answers.get(key):
                    outdated.append(key)
        return outdated

    def add_time(self, code: str, seconds: float) -> None:
        with self._open() as db:
            db.execute(
                "UPDATE assignments SET seconds = coalesce(seconds, 0) + ? WHERE code = ?",
                (seconds, code),
            )

    def origins(self) -> dict[str, Origin]:
        """Each assignment's origin, by its code. This unblinds, so only the analysis may use it."""
        with self._open() as db:
            rows = db.execute(
                "SELECT code, origin FROM assignments JOIN responses ON id = response"
            )
            return {code: Origin.model_validate_json(origin) for code, origin in rows}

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
