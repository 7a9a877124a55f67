"""The run's SQLite file: its tables, its version, and how values are spelled in it."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from mmbench.benchmarks.manifest import SINCE_FORMAT_3, RunManifest
from mmbench.cases.case import Case, PointCriterion
from mmbench.cases.cues import Cue
from mmbench.cases.medical_record import MedicalRecord
from mmbench.consultation.rubric import Rating
from mmbench.consultation.transcript import Consultation
from mmbench.diagnoses.icd.link import Link
from mmbench.errors import InputError
from mmbench.models.types import Reply
from mmbench.scoring.record import Donor, FactCheck, Flag

FILE_NAME = "run.sqlite"
FIRST_FORMAT, FORMAT_VERSION = 2, 3  # those of the first release, and the newest
# A writer waits this long for readers, and they for it; network disks can be slow.
BUSY_SECONDS = 600

SCHEMA = f"""
BEGIN;
CREATE TABLE setup (id INTEGER PRIMARY KEY CHECK (id = 1), body TEXT NOT NULL);
CREATE TABLE notes (text TEXT PRIMARY KEY);
CREATE TABLE cases (id TEXT PRIMARY KEY, hash TEXT NOT NULL, body TEXT NOT NULL);
CREATE TABLE consultations (
    id INTEGER PRIMARY KEY,
    arm TEXT NOT NULL, case_id TEXT NOT NULL, temperament TEXT NOT NULL, repeat INTEGER NOT NULL,
    cues TEXT NOT NULL, next_attempt INTEGER NOT NULL DEFAULT 0, ending TEXT, body TEXT,
    flags TEXT NOT NULL DEFAULT '[]',
    UNIQUE (arm, case_id, temperament, repeat)
);
CREATE TABLE ratings (
    consultation INTEGER NOT NULL, assessor TEXT NOT NULL, task TEXT NOT NULL,
    next_attempt INTEGER NOT NULL, final INTEGER NOT NULL, body TEXT NOT NULL,
    PRIMARY KEY (consultation, assessor, task)
);
CREATE TABLE facts (consultation INTEGER PRIMARY KEY, checker TEXT NOT NULL, body TEXT NOT NULL);
CREATE TABLE links (name TEXT PRIMARY KEY, linker TEXT NOT NULL, body TEXT NOT NULL);
CREATE TABLE replies (
    consultation INTEGER NOT NULL, role TEXT NOT NULL, attempt INTEGER NOT NULL,
    call INTEGER NOT NULL, request_hash TEXT NOT NULL,
    input_tokens INTEGER, cached_tokens INTEGER NOT NULL, output_tokens INTEGER,
    ended REAL NOT NULL, seconds REAL NOT NULL, request TEXT NOT NULL, body TEXT NOT NULL
);
CREATE INDEX reply_tokens
    ON replies (consultation, role, input_tokens, cached_tokens, output_tokens);
PRAGMA user_version = {FIRST_FORMAT};
COMMIT;
"""

SAVE_LINK = "REPLACE INTO links VALUES (?, ?, ?)"
CONSULTATION = TypeAdapter(Consultation)
RATING = TypeAdapter(Rating)
FLAGS = TypeAdapter(tuple[Flag, ...])
FACTS = TypeAdapter(FactCheck)
LINK = TypeAdapter(Link)
MEDICAL_RECORD = TypeAdapter(MedicalRecord)
REPLY = TypeAdapter(Reply)
CUES = TypeAdapter(tuple[Cue, ...])
DONOR = TypeAdapter(Donor)
CRITERIA = TypeAdapter(tuple[PointCriterion, ...])
# Keys of a case's content that are absent unless set, and that format 2 lacks.
CASE_KEYS_SINCE_FORMAT_3 = ("more_photos_sha256", "weights", "profile", "urgency", "criteria")


def to_json(kind: TypeAdapter[Any], value: object) -> str:
    return kind.dump_json(value, exclude_defaults=True).decode()


def cache_writes(manifest: RunManifest) -> str:
    """SQL for a reply's tokens written to a cache. It reads every body, so only if priced."""
    priced = any(each.cache_write is not None for each in manifest.prices.values())
    return "ifnull(json_extract(replies.body, '$.cache_write_tokens'), 0)" if priced else "0"


def case_content(case: Case) -> dict[str, Any]:
    """What a consultation depends on. Its hash is the case's."""
    medical = case.record and MEDICAL_RECORD.dump_python(
        case.record, mode="json", exclude_defaults=True
    )
    optional = {
        "more_photos_sha256": [photo.sha256 for photo in case.more_photos],
        "weights": list(map(float, case.weights)),
        "profile": case.profile,
        "urgency": list(case.urgency),
        "criteria": CRITERIA.dump_python(case.criteria, mode="json"),
    }
    return {
        **({} if medical is None else {"chart": medical}),
        "basic_complaint": case.basic_complaint,
        "additional_complaints": list(case.additional_complaints),
        "diagnoses": list(case.diagnoses),
        "temperament": case.temperament,
        "photo_sha256": case.photo.sha256 if case.photo else None,
        **{key: value for key, value in optional.items() if value},
    }


def case_from_json(case_id: str, body: str) -> Case:
    """A stored case. It has no photo, as a run keeps only the photo's hash."""
    stored = json.loads(body)
    content = stored["content"]
    return Case(
        case_id,
        content["basic_complaint"],
        tuple(content["additional_complaints"]),
        tuple(content["diagnoses"]),
        temperament=content["temperament"],
        split=stored["split"],
        metadata=stored["metadata"],
        record=MEDICAL_RECORD.validate_python(content["chart"]) if "chart" in content else None,
        weights=tuple(content.get("weights", ())),
        profile=content.get("profile", ""),
        urgency=tuple(content.get("urgency", ())),
        criteria=CRITERIA.validate_python(content.get("criteria", ())),
    )


def connect(folder: Path, mode: str) -> sqlite3.Connection:
    path = folder / FILE_NAME
    db = sqlite3.connect(
        f"{path.absolute().as_uri()}?mode={mode}",
        uri=True,
        timeout=BUSY_SECONDS,
        check_same_thread=False,
    )
    if (found := format_version(db)) and not FIRST_FORMAT <= found <= FORMAT_VERSION:
        db.close()
        newer = "a newer mmbench; upgrade to open it"
        origin = newer if found > FORMAT_VERSION else "before the first release; use another folder"
        raise InputError(f"{path} has format {found}, from {origin}")
    return db


def format_version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def format_needed(manifest: RunManifest) -> int:
    """The oldest format that can hold this run. Version 0.1.0 would ignore an arm's new fields."""
    plain = all(arm.unset.issuperset(SINCE_FORMAT_3) for arm in manifest.arms.values())
    return FIRST_FORMAT if plain and not manifest.added_rubrics else FORMAT_VERSION


def cases_format(db: sqlite3.Connection) -> int:
    """The oldest format that can hold the run's stored cases."""
    newer = db.execute(
        """SELECT 1 FROM cases, json_each(body, '$.content') AS entry
           WHERE entry.key IN (SELECT value FROM json_each(?)) LIMIT 1""",
        (json.dumps(CASE_KEYS_SINCE_FORMAT_3),),
    )
    return FORMAT_VERSION if newer.fetchone() else FIRST_FORMAT


def stored_manifest(db: sqlite3.Connection) -> RunManifest | None:
    row = db.execute("SELECT body FROM setup").fetchone() if format_version(db) else None
    return RunManifest.model_validate_json(row[0]) if row else None


def has_table(db: sqlite3.Connection, name: str) -> bool:
    return bool(db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).fetchone())


def stored_donors(db: sqlite3.Connection) -> dict[str, Donor]:
    """Each case's donor. Only a run that swaps photos has their table."""
    if not has_table(db, "donors"):
        return {}
    rows = db.execute("SELECT case_id, body FROM donors")
    return {case_id: DONOR.validate_json(body) for case_id, body in rows}


def save_donors(db: sqlite3.Connection, donors: dict[str, Donor]) -> None:
    if donors:
        db.execute("CREATE TABLE IF NOT EXISTS donors (case_id TEXT PRIMARY KEY, body TEXT)")
        db.execute("DELETE FROM donors")
        rows = ((case_id, to_json(DONOR, donor)) for case_id, donor in donors.items())
        db.executemany("INSERT INTO donors VALUES (?, ?)", rows)


@contextmanager
def snapshot(folder: Path) -> Iterator[sqlite3.Connection]:
    """One consistent view of a run, which may be going on. It holds up the writer: be brief."""
    if not (folder / FILE_NAME).is_file():
        raise InputError(f"{folder} is not a run: it holds no {FILE_NAME}")
    try:
        # "rw" lets SQLite undo the half-written step of a killed job. It still opens a
        # write-protected file.
        with closing(connect(folder, "rw")) as db:
            db.execute("BEGIN")
            yield db
    except sqlite3.DatabaseError as error:
        raise InputError(f"cannot read {folder / FILE_NAME}: {error}") from None
