"""The one writer of a run. What it has acknowledged is on the disk."""

import asyncio
import json
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from mmbench.benchmarks.manifest import RunManifest
from mmbench.cases.case import Case
from mmbench.consultation.stored import read_stored
from mmbench.consultation.transcript import Consultation, Ending
from mmbench.errors import StoppedError
from mmbench.files import lock_folder
from mmbench.runs.engine.call_cache import CallRecord
from mmbench.runs.engine.jobs import Job
from mmbench.runs.engine.messages import Entry, Note, Played, Rated
from mmbench.runs.storage import database
from mmbench.runs.storage.database import to_json
from mmbench.scoring.record import FactCheck

Found = TypeVar("Found")


@contextmanager
def locked(folder: Path) -> Iterator[sqlite3.Connection]:
    """The run's database, made if need be. No other process can write it meanwhile."""
    try:
        with lock_folder(folder), closing(database.connect(folder, "rwc")) as db:
            if not database.format_version(db):
                db.executescript(database.SCHEMA)
            yield db
    except sqlite3.OperationalError as error:
        raise StoppedError(f"cannot write to {folder}: {error}. Is the disk full?") from error


def save_manifest(db: sqlite3.Connection, manifest: RunManifest) -> None:
    db.execute("REPLACE INTO setup VALUES (1, ?)", (manifest.model_dump_json(),))
    needed = max(database.format_needed(manifest), database.cases_format(db))
    if database.has_table(db, "batches"):
        needed = database.FORMAT_VERSION
    if needed != database.format_version(db):
        db.execute(f"PRAGMA user_version = {needed}")


def reply_statement(consultation: int, call: CallRecord) -> tuple[Any, ...]:
    reply = call.reply
    return (
        "INSERT INTO replies VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        *(consultation, *call.key),
        *(reply.input_tokens, reply.cached_tokens, reply.output_tokens),
        *(time.time(), call.seconds, json.dumps(call.request)),
        to_json(database.REPLY, reply),
    )


def _statement(job: Job, entry: Entry) -> tuple[Any, ...]:
    """The SQL that stores an entry, followed by its values."""
    match entry:
        case CallRecord():
            return reply_statement(job.number, entry)
        case Played(result, flags):
            # A patient's failure would only be replayed, so it needs new seeds. After a server's,
            # the replies already paid for still hold.
            next_attempt = job.attempt + (result.ending is Ending.PATIENT_FAILED)
            return (
                "UPDATE consultations SET flags = ?, next_attempt = ?, ending = ?, body = ?"
                " WHERE id = ?",
                *(to_json(database.FLAGS, flags), next_attempt, result.ending.value),
                *(to_json(database.CONSULTATION, result), job.number),
            )
        case Rated(assessor, task, attempt, rating):
            next_attempt = attempt + (rating.failure == "unusable_reply")
            return (
                "REPLACE INTO ratings VALUES (?, ?, ?, ?, ?, ?)",
                *(job.number, assessor, task, next_attempt, rating.final),
                to_json(database.RATING, rating),
            )
        case Note(text):
            return "INSERT OR IGNORE INTO notes VALUES (?)", text


class Writer:
    """Writes a run on a thread of its own. Rows that arrive during one commit share the next."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._thread = ThreadPoolExecutor(1)
        self._waiting: deque[tuple[str, Sequence[Any]]] = deque()
        self._queued = self._committed = 0
        self._committing: asyncio.Future[None] | None = None
        # Making and deleting the journal's file would take most of each commit's time.
        db.execute("PRAGMA journal_mode = TRUNCATE")

    def close(self) -> None:
        self._thread.shutdown()
        self._commit()
        self._db.execute("PRAGMA journal_mode = DELETE")

    async def paid_calls(self, number: int) -> list[CallRecord]:
        rows = await self._read(
            "SELECT role, attempt, call, request_hash, body FROM replies WHERE consultation = ?",
            number,
        )
        return [
            CallRecord(role, attempt, call, request_hash, read_stored(database.REPLY, body))
            for role, attempt, call, request_hash, body in rows
        ]

    async def consultation(self, number: int) -> Consultation:
        [(body,)] = await self._read("SELECT body FROM consultations WHERE id = ?", number)
        return read_stored(database.CONSULTATION, body)

    async def case(self, case_id: str) -> Case:
        [(body,)] = await self._read("SELECT body FROM cases WHERE id = ?", case_id)
        return database.case_from_json(case_id, body)

    async def save(self, job: Job, entry: Entry) -> None:
        await self._write(*_statement(job, entry))

    async def save_link(self, row: tuple[str, str, str]) -> None:
        await self._write(database.SAVE_LINK, *row)

    async def save_manifest(self, manifest: RunManifest) -> None:
        await self._write("UPDATE setup SET body = ?", manifest.model_dump_json())

    async def save_facts(self, number: int, checker: str, found: FactCheck) -> None:
        body = to_json(database.FACTS, found)
        await self._write("REPLACE INTO facts VALUES (?, ?, ?)", number, checker, body)

    async def using(self, read: Callable[[sqlite3.Connection], Found]) -> Found:
        return await asyncio.get_running_loop().run_in_executor(self._thread, read, self._db)

    async def _read(self, query: str, *values: object) -> list[Any]:
        return await self.using(lambda db: db.execute(query, values).fetchall())

    async def _write(self, statement: str, *values: object) -> None:
        self._waiting.append((statement, values))
        self._queued = mine = self._queued + 1
        # One commit at a time: with one queued for each row, a row would wait for them all.
        while self._committed < mine:
            if self._committing is None or self._committing.done():
                loop = asyncio.get_running_loop()
                self._committing = loop.run_in_executor(self._thread, self._commit)
                # If all who wait are cancelled, asyncio would print its error as never retrieved.
                self._committing.add_done_callback(lambda done: done.exception())
            await asyncio.shield(self._committing)

    def _commit(self) -> None:
        """Commit the queued rows. They stay queued if that fails, so none is acknowledged."""
        count = len(self._waiting)
        with self._db:
            for index in range(count):
                self._db.execute(*self._waiting[index])
        for _ in range(count):
            self._waiting.popleft()
        self._committed += count
