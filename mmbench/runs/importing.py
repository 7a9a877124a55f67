"""`import`: the authors' result folders as a run, to be scored and assessed like any other."""

from collections.abc import Iterator, Mapping
from importlib.metadata import version
from pathlib import Path

from mmbench.benchmarks import three_md
from mmbench.benchmarks.authors_files import END_MARKER, Result, read_results
from mmbench.benchmarks.setup import IMPORTED, Arm, Setup, Source
from mmbench.cases.case import Case
from mmbench.cases.diagnoses import load_diagnoses
from mmbench.cases.store import CaseStore
from mmbench.errors import FaultyFileError, InputError
from mmbench.runs import database
from mmbench.runs.database import to_json
from mmbench.runs.ledger import case_row
from mmbench.runs.writing import locked, save_setup
from mmbench.scoring.audit import Auditor

ASSESSOR = "authors"
AUTHORS_CAP = 29


def import_results(folder: Path, store: CaseStore, out: Path) -> None:
    results, cases = read_results(folder), {case.id: case for case in store.cases}
    if faults := list(_mismatches(results, cases)):
        raise FaultyFileError(f"{folder}, with the cases of {store.source},", faults)
    store_results(results, store, out)


def store_results(results: Mapping[str, Mapping[str, Result]], store: CaseStore, out: Path) -> None:
    played = [case for case in store.cases if any(case.id in each for each in results.values())]
    arms = {name: _arm(name, by_case) for name, by_case in results.items()}
    unknown = {"model": IMPORTED}
    setup = Setup(
        mmbench_version=version("mmbench"),
        benchmark="3mdbench",
        seed=0,
        max_utterances=AUTHORS_CAP,
        end_marker=END_MARKER,
        source=Source(
            store=store.source, revision=store.revision, split=store.split, cases=len(played)
        ),
        diagnoses=list(load_diagnoses().entries),
        arms=arms,
        patient=unknown,
        temperament_choices=["case"],
        assessors={ASSESSOR: unknown},
    )
    auditor = Auditor(load_diagnoses(), END_MARKER, scripted=False)
    with locked(out) as db, db:
        if database.stored_setup(db):
            raise InputError(f"{out} is a run already; name a new folder")
        db.executemany("INSERT INTO cases VALUES (?, ?, ?)", map(case_row, played))
        for case, arm in ((case, arm) for case in played for arm in arms.values()):
            result = results[arm.name].get(case.id)
            talk = result.consultation if result else None
            temperament = three_md.VARIANTS[arm.variant].dialogue and (
                case.temperament or "unknown"
            )
            number = db.execute(
                """INSERT INTO consultations
                   (arm, case_id, temperament, repeat, cues, ending, body, flags)
                   VALUES (?, ?, ?, 0, '[]', ?, ?, ?)""",
                (
                    *(arm.name, case.id, temperament or ""),
                    talk.ending.value if talk else None,
                    to_json(database.CONSULTATION, talk) if talk else None,
                    to_json(database.FLAGS, auditor.in_talk(case, talk) if talk else ()),
                ),
            ).lastrowid
            db.executemany(
                "INSERT INTO ratings VALUES (?, ?, ?, 0, 1, ?)",
                [
                    (number, ASSESSOR, task, to_json(database.RATING, rating))
                    for task, rating in (result.ratings if result else {}).items()
                ],
            )
        save_setup(db, setup)


def _arm(name: str, results: Mapping[str, Result]) -> Arm:
    """The files tell only whether there was a dialogue, not what else the doctor saw."""
    dialogue = any(len(each.consultation.turns) > 2 for each in results.values())
    variant = three_md.DEFAULT_VARIANT if dialogue else "image-basic"
    return Arm(name=name, variant=variant, doctor={"model": f"{IMPORTED}:{name}"})


def _mismatches(
    results: Mapping[str, Mapping[str, Result]], cases: Mapping[str, Case]
) -> Iterator[str]:
    """Row numbers are all that joins the two, so the wrong store must not pass."""
    diagnoses = load_diagnoses()
    for name, by_case in results.items():
        for number, result in by_case.items():
            place = f"{name}/case_{number}.json"
            if number not in cases:
                yield f"{place}: the store has no case with the id {number}"
            elif (
                result.diagnosis
                and (diagnoses.label(str(result.diagnosis)),) != cases[number].diagnoses
            ):
                yield f"{place} is of {result.diagnosis}, not {cases[number].diagnoses[0]}"
