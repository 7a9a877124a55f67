"""Entering a plan in a run, and finding what is left to do."""

import json
import sqlite3
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mmbench.benchmarks.setup import Setup
from mmbench.cases.case import Case
from mmbench.cases.photos import photo_faults
from mmbench.consultation.transcript import Ending, Outcome
from mmbench.errors import FaultyFileError
from mmbench.files import differences, digest
from mmbench.runs import database
from mmbench.runs.calls import assessor_in
from mmbench.runs.plan import Plan
from mmbench.runs.resume import (
    InUse,
    code_changes,
    merged,
    refuse_if_changed,
    setup_changes,
)
from mmbench.runs.writing import save_setup
from mmbench.scoring.records import Key

_PAID = "EXISTS (SELECT 1 FROM replies WHERE consultation = consultations.id)"
_HAS_RESULTS = f"({_PAID} OR coalesce(ending, 'server_failed') != 'server_failed')"


class Job(NamedTuple):
    """One consultation to play or rate. `tried` marks those that failed in an earlier job."""

    number: int
    key: Key
    attempt: int = 0
    tried: bool = False
    task: str | None = None


def in_use(db: sqlite3.Connection) -> InUse:
    used = InUse()
    for arm, case_id, temperament, ending in db.execute(
        f"SELECT arm, case_id, temperament, ending FROM consultations WHERE {_HAS_RESULTS}"
    ):
        used.arms.add(arm)
        used.cases.add(case_id)
        if temperament and ending and Ending(ending).final:
            used.temperaments.add(temperament)
    for role, temperament in db.execute(
        "SELECT DISTINCT role, temperament FROM replies JOIN consultations ON id = consultation"
    ):
        if role == "patient":
            used.temperaments.add(temperament)
        elif assessor := assessor_in(role):
            used.assessors.add(assessor)
    used.assessors.update(
        name for (name,) in db.execute("SELECT assessor FROM ratings WHERE final")
    )
    return used


def enter(db: sqlite3.Connection, folder: Path, plan: Plan, setup: Setup) -> Setup:
    """Add the plan to the run in one step, or refuse it and change nothing."""
    used = in_use(db)
    notes = []
    if earlier := database.stored_setup(db):
        changed_cases = case_changes(db, {case.id: case for case in plan.store.cases}, used.cases)
        changes = [*setup_changes(earlier, setup, used), *changed_cases, *_cue_changes(db, plan)]
        refuse_if_changed(folder, changes)
        notes = code_changes(earlier, setup, used)
        setup = merged(earlier, setup, used)
    _check_new_photos(db, plan)

    with db:
        _forget_unused(db, plan, setup, used)
        db.executemany("INSERT OR IGNORE INTO notes VALUES (?)", [(note,) for note in notes])
        db.executemany("REPLACE INTO cases VALUES (?, ?, ?)", map(_case_row, plan.cases.values()))
        db.executemany(
            """INSERT INTO consultations (arm, case_id, temperament, repeat, cues)
               VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET cues = excluded.cues""",
            ((*key, database.to_json(database.CUES, plan.cues_for(key))) for key in plan.keys),
        )
        db.execute("DELETE FROM cases WHERE id NOT IN (SELECT case_id FROM consultations)")
        (setup.source.cases,) = db.execute("SELECT count(*) FROM cases").fetchone()
        save_setup(db, setup)
    return setup


def _forget_unused(db: sqlite3.Connection, plan: Plan, setup: Setup, used: InUse) -> None:
    """An arm or assessor that never got a reply, such as a mistyped one, leaves no trace.

    Nor does work that was planned for these arms earlier and never begun, so a run can shrink.
    """
    db.execute(
        f"""DELETE FROM consultations
            WHERE arm IN (SELECT value FROM json_each(?)) AND ending IS NULL AND NOT {_PAID}""",
        (json.dumps(list(plan.arms)),),
    )
    db.execute(
        "DELETE FROM consultations WHERE arm NOT IN (SELECT value FROM json_each(?))",
        (json.dumps(list(used.arms)),),
    )
    db.execute(
        "DELETE FROM ratings WHERE assessor NOT IN (SELECT value FROM json_each(?))",
        (json.dumps(list(setup.assessors)),),
    )


def _case_row(case: Case) -> tuple[str, str, str]:
    content = database.case_content(case)
    body = {"content": content, "split": case.split, "metadata": dict(case.metadata)}
    return case.id, digest(content), json.dumps(body)


def case_changes(
    db: sqlite3.Connection, cases: Mapping[str, Case], among: Collection[str]
) -> Iterator[str]:
    for case_id, body in db.execute("SELECT id, body FROM cases").fetchall():
        if case_id in among and case_id not in cases:
            yield f"case {case_id} is no longer in the store, or in the chosen split"
        elif case_id in among:
            now = database.case_content(cases[case_id])
            yield from differences(json.loads(body)["content"], now, f"case {case_id}")


def _cue_changes(db: sqlite3.Connection, plan: Plan) -> Iterator[str]:
    for arm, case_id, stored in db.execute(
        f"SELECT DISTINCT arm, case_id, cues FROM consultations WHERE cues != '[]' AND {_PAID}"
    ).fetchall():
        if arm in plan.arms and case_id in plan.cases:
            before = database.CUES.validate_json(stored)
            now = plan.arms[arm].cues.get(case_id, ())
            yield from differences(before, now, f"arm '{arm}' cues of case {case_id}")


def _check_new_photos(db: sqlite3.Connection, plan: Plan) -> None:
    known = {
        sha
        for (sha,) in db.execute("SELECT json_extract(body, '$.content.photo_sha256') FROM cases")
    }
    photos = [c.photo for c in plan.cases.values() if c.photo and c.photo.sha256 not in known]
    if faults := photo_faults(photos):
        raise FaultyFileError(plan.store.source, faults)


def to_play(db: sqlite3.Connection, keys: Sequence[Key]) -> list[Job]:
    """In the plan's order, and those that failed before come last."""
    jobs = {
        Key(*key): (number, attempt, ending is not None)
        for number, attempt, ending, *key in db.execute(
            "SELECT id, next_attempt, ending, arm, case_id, temperament, repeat FROM consultations"
        )
        if ending is None or not Ending(ending).final
    }
    chosen = (Job(jobs[key][0], key, *jobs[key][1:]) for key in keys if key in jobs)
    return sorted(chosen, key=lambda job: job.tried)


def to_rate(
    db: sqlite3.Connection, assessor: str, tasks_of: Callable[[str], Sequence[str]]
) -> list[Job]:
    """The ratings that this assessor still owes on finished consultations."""
    given = {
        (number, task): (attempt, final)
        for number, task, attempt, final in db.execute(
            "SELECT consultation, task, next_attempt, final FROM ratings WHERE assessor = ?",
            (assessor,),
        )
    }
    jobs = []
    for number, ending, *key in db.execute(
        "SELECT id, ending, arm, case_id, temperament, repeat FROM consultations WHERE ending != ''"
    ):
        if Ending(ending).outcome is Outcome.ANSWERED:
            for task in tasks_of(key[0]):
                attempt, final = given.get((number, task), (0, False))
                if not final:
                    jobs.append(Job(number, Key(*key), attempt, (number, task) in given, task))
    return sorted(jobs, key=lambda job: job.tried)
