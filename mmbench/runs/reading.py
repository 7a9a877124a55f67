"""A stored run, read whole."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmbench.benchmarks.setup import Setup
from mmbench.consultation.rubric import Rating
from mmbench.errors import InputError, suggestion
from mmbench.files import digest
from mmbench.runs import database
from mmbench.scoring.records import Key, Record


@dataclass(frozen=True)
class StoredRun:
    """`tokens` go by arm, then role. A total is None where some call's count is unknown."""

    folder: Path
    setup: Setup
    records: list[Record]
    case_hashes: Mapping[str, str]
    tokens: Mapping[str, Mapping[str, Mapping[str, int | None]]]
    notes: list[str]

    def assessor(self, name: str | None) -> str | None:
        """The assessor asked for, or else the run's first."""
        if name is None:
            return next(iter(self.setup.full_assessors), None)
        if name not in self.setup.assessors:
            hint = suggestion(name, self.setup.assessors)
            raise InputError(f"{self.folder} has no assessor called '{name}'{hint}")
        return name


def earlier_setup(folder: Path) -> Setup | None:
    if not (folder / database.FILE_NAME).exists():
        return None
    with database.snapshot(folder) as db:
        return database.stored_setup(db)


def read_run(folder: Path) -> StoredRun:
    with database.snapshot(folder) as db:
        if (setup := database.stored_setup(db)) is None:
            raise InputError(f"the run in {folder} has not started yet")
        case_rows = db.execute("SELECT id, hash, body FROM cases").fetchall()
        rows = db.execute(
            "SELECT id, arm, case_id, temperament, repeat, cues, flags, body FROM consultations"
        ).fetchall()
        rating_rows = db.execute(
            "SELECT consultation, assessor, task, body FROM ratings"
        ).fetchall()
        checker = (digest(setup.fact_checker),)
        facts = dict(db.execute("SELECT consultation, body FROM facts WHERE checker = ?", checker))
        notes = [text for (text,) in db.execute("SELECT text FROM notes ORDER BY rowid")]
        token_rows = db.execute(
            """SELECT arm, role, count(*),
                   iif(count(input_tokens) = count(*), sum(input_tokens), NULL),
                   iif(count(output_tokens) = count(*), sum(output_tokens), NULL)
               FROM replies JOIN consultations ON id = consultation GROUP BY arm, role"""
        ).fetchall()

    cases = {case_id: database.case_from_json(case_id, body) for case_id, _, body in case_rows}
    ratings: dict[int, dict[str, dict[str, Rating]]] = defaultdict(dict)
    for number, assessor, task, body in rating_rows:
        ratings[number].setdefault(assessor, {})[task] = database.RATING.validate_json(body)
    records = [
        Record(
            Key(arm, case_id, temperament, repeat),
            cases[case_id],
            database.CONSULTATION.validate_json(body) if body else None,
            ratings[number],
            database.CUES.validate_json(cues),
            database.FACTS.validate_json(facts[number]) if number in facts else None,
            database.FLAGS.validate_json(flags),
        )
        for number, arm, case_id, temperament, repeat, cues, flags, body in rows
    ]
    tokens: dict[str, dict[str, dict[str, int | None]]] = {name: {} for name in setup.arms}
    for arm, role, calls, read, written in token_rows:
        tokens[arm][role] = {"calls": calls, "input": read, "output": written}
    hashes = {case_id: case_hash for case_id, case_hash, _ in case_rows}
    return StoredRun(folder, setup, records, hashes, tokens, notes)


def read_calls(folder: Path) -> Iterator[dict[str, Any]]:
    """Every paid call, with its request rebuilt from the parts that were stored."""
    with database.snapshot(folder) as db:
        numbers = [number for (number,) in db.execute("SELECT id FROM consultations")]
    for number in numbers:
        with database.snapshot(folder) as db:
            rows = db.execute(
                """SELECT arm, case_id, temperament, repeat, role, attempt, call, request_hash,
                       request, replies.body
                   FROM replies JOIN consultations ON id = consultation
                   WHERE id = ? ORDER BY replies.rowid""",
                (number,),
            ).fetchall()
        chats: dict[str | None, list[Any]] = {None: []}
        for *key, role, attempt, call, request_hash, request, body in rows:
            sent = json.loads(request)
            chats[request_hash] = chats[sent["follows"]][: sent["shared"]] + sent["messages"]
            yield {
                **Key(*key)._asdict(),
                "role": role,
                "attempt": attempt,
                "call": call,
                "messages": chats[request_hash],
                "reply": database.REPLY.dump_python(database.REPLY.validate_json(body)),
            }
