"""The batches that a run has ordered and not yet collected. Only such a run has their tables."""

import json
import sqlite3
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from mmbench.models.batch import BATCH_ID
from mmbench.runs.storage.database import FORMAT_VERSION, has_table

_TABLES = (
    """CREATE TABLE IF NOT EXISTS batches (
        number INTEGER PRIMARY KEY, model TEXT NOT NULL, upload TEXT NOT NULL,
        server TEXT NOT NULL, began REAL NOT NULL, id TEXT)""",
    """CREATE TABLE IF NOT EXISTS batch_calls (
        batch INTEGER NOT NULL, custom_id TEXT NOT NULL,
        consultation INTEGER NOT NULL, role TEXT NOT NULL, attempt INTEGER NOT NULL,
        call INTEGER NOT NULL, request_hash TEXT NOT NULL,
        request TEXT NOT NULL, reading TEXT NOT NULL, PRIMARY KEY (batch, custom_id))""",
    "CREATE INDEX IF NOT EXISTS batch_consultations ON batch_calls (consultation)",
)


class Batch(NamedTuple):
    """An order. `model` is a role's key, and `id` is None until the provider has confirmed it."""

    number: int
    model: str
    upload: str
    server: str  # a hash of the address that it was sent to
    began: float
    id: str | None


class BatchCall(NamedTuple):
    """A call in a batch: where its reply is to be stored, and how it is to be read."""

    custom_id: str
    consultation: int
    key: tuple[str, int, int, str]
    request: Mapping[str, Any]
    reading: Mapping[str, Any]


def add(
    db: sqlite3.Connection,
    model: str,
    upload: str,
    server: str,
    began: float,
    calls: Iterable[BatchCall],
) -> Batch:
    with db:
        db.execute("BEGIN")
        for statement in (*_TABLES, f"PRAGMA user_version = {FORMAT_VERSION}"):
            db.execute(statement)
        row = (model, upload, server, began)
        number = db.execute("INSERT INTO batches VALUES (NULL, ?, ?, ?, ?, NULL)", row).lastrowid
        db.executemany(
            "INSERT INTO batch_calls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            ((number, *c[:2], *c.key, json.dumps(c.request), json.dumps(c.reading)) for c in calls),
        )
    assert number is not None
    return Batch(number, *row, None)


def confirm(db: sqlite3.Connection, batch: Batch) -> None:
    with db:
        db.execute("UPDATE batches SET id = ? WHERE number = ?", (batch.id, batch.number))


def close(db: sqlite3.Connection, batch: Batch, writes: Iterable[tuple[Any, ...]] = ()) -> None:
    """Forget a batch, in one step with `writes`: the SQL and values that store its replies."""
    with db:
        for statement, *values in writes:
            db.execute(statement, values)
        db.execute("DELETE FROM batch_calls WHERE batch = ?", (batch.number,))
        db.execute("DELETE FROM batches WHERE number = ?", (batch.number,))


def open_batches(db: sqlite3.Connection) -> list[Batch]:
    rows = db.execute("SELECT * FROM batches") if has_table(db, "batches") else ()
    return [Batch(*row) for row in rows]


def calls_of(db: sqlite3.Connection, batch: Batch) -> list[BatchCall]:
    rows = db.execute("SELECT * FROM batch_calls WHERE batch = ?", (batch.number,))
    return [
        BatchCall(custom_id, number, tuple(key), json.loads(request), json.loads(reading))
        for _, custom_id, number, *key, request, reading in rows
    ]


def paid_calls_sql(db: sqlite3.Connection) -> str:
    """A table of the calls that are paid for, whether or not their replies have come."""
    if not open_batches(db):
        return "replies"
    select = "SELECT consultation, role, request FROM"
    return f"({select} replies UNION ALL {select} batch_calls)"


def batched_sql(db: sqlite3.Connection) -> str:
    """Whether a row of `replies` came from a batch. Other runs are spared reading the bodies."""
    marked = f"json_extract(replies.body, '$.sent.{BATCH_ID}') IS NOT NULL"
    return marked if has_table(db, "batches") else "FALSE"
