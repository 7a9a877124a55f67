"""What is left to do in a run."""

import sqlite3
from collections.abc import Callable, Sequence
from typing import NamedTuple

from mmbench.cases.cues import Cue
from mmbench.consultation.transcript import Ending, Outcome
from mmbench.runs.storage import database
from mmbench.scoring.record import Key


class Job(NamedTuple):
    """One consultation to play or rate. `tried` marks those that failed in an earlier job."""

    number: int
    key: Key
    attempt: int = 0
    tried: bool = False
    task: str | None = None
    cues: tuple[Cue, ...] = ()
    donor: str | None = None  # the case whose photo it shows, should its arm swap photos


def to_play(db: sqlite3.Connection, keys: Sequence[Key]) -> list[Job]:
    """The consultations left to play, in the plan's order, with earlier failures last."""
    jobs = {
        Key(*key): Job(
            number, Key(*key), attempt, bool(ending), cues=database.CUES.validate_json(cues)
        )
        for number, attempt, ending, cues, *key in db.execute(
            """SELECT id, next_attempt, ending, cues, arm, case_id, temperament, repeat
               FROM consultations"""
        )
        if ending is None or not Ending(ending).final
    }
    if donors := {case_id: each.case_id for case_id, each in database.stored_donors(db).items()}:
        jobs = {key: job._replace(donor=donors.get(key.case_id)) for key, job in jobs.items()}
    return sorted((jobs[key] for key in keys if key in jobs), key=lambda job: job.tried)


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
