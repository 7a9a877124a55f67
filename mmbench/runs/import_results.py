"""`import`: the authors' result folders as a run, to be scored and assessed like any other."""

from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import NamedTuple

from mmbench.benchmarks.manifest import IMPORTED, Arm, RunManifest, Source
from mmbench.benchmarks.three_md.authors_results import END_MARKER, AuthorsResult, read_results
from mmbench.benchmarks.three_md.benchmark import ThreeMDBench
from mmbench.cases.case import Case
from mmbench.cases.store import CaseStore
from mmbench.consultation.rubric import Rating
from mmbench.consultation.transcript import Consultation
from mmbench.diagnoses.diagnosis_list import load_diagnoses
from mmbench.errors import InputError, InvalidFileError
from mmbench.runs.engine.writer import locked, save_manifest
from mmbench.runs.save_plan import case_row
from mmbench.runs.storage import database
from mmbench.runs.storage.database import to_json
from mmbench.scoring.audit.flags import Auditor
from mmbench.scoring.record import Flag, Key

ASSESSOR = "authors"
AUTHORS_CAP = 29


class Imported(NamedTuple):
    """A consultation that was held elsewhere, or None if it was not. Ratings go by task."""

    key: Key
    consultation: Consultation | None
    flags: tuple[Flag, ...]
    ratings: Mapping[str, Rating]


def import_results(folder: Path, store: CaseStore, out: Path) -> None:
    results, cases = read_results(folder), {case.id: case for case in store.cases}
    if problems := list(_mismatches(results, cases)):
        raise InvalidFileError(f"{folder}, with the cases of {store.source},", problems)
    store_results(results, store, out)


def store_results(
    results: Mapping[str, Mapping[str, AuthorsResult]], store: CaseStore, out: Path
) -> None:
    played = [case for case in store.cases if any(case.id in each for each in results.values())]
    arms = {name: _arm(name, by_case) for name, by_case in results.items()}
    unknown = {"model": IMPORTED}
    manifest = RunManifest(
        mmbench_version=version("mmbench"),
        benchmark="3mdbench",
        seed=0,
        max_utterances=AUTHORS_CAP,
        end_marker=END_MARKER,
        source=Source(
            store=store.source,
            revision=store.revision,
            split=store.split,
            cases=len(played),
            rich_columns=store.rich,
        ),
        diagnoses=list(load_diagnoses().entries),
        arms=arms,
        patient=unknown,
        temperament_choices=["case"],
        assessors={ASSESSOR: unknown},
    )
    auditor, entries = Auditor(load_diagnoses(), END_MARKER, scripted=False), []
    for case, arm in product(played, arms.values()):
        dialogue = ThreeMDBench.variants[arm.variant].dialogue
        key = Key(arm.name, case.id, (case.temperament or "unknown") * dialogue, 0)
        if result := results[arm.name].get(case.id):
            consultation = result.consultation
            entries.append(
                Imported(key, consultation, auditor.flag_turns(case, consultation), result.ratings)
            )
        else:
            entries.append(Imported(key, None, (), {}))
    store_imported(out, manifest, map(case_row, played), entries)


def store_imported(
    out: Path,
    manifest: RunManifest,
    case_rows: Iterable[tuple[str, str, str]],
    entries: Iterable[Imported],
) -> None:
    [assessor] = manifest.assessors
    with locked(out) as db, db:
        if database.stored_manifest(db):
            raise InputError(f"{out} is a run already; name a new folder")
        db.executemany("INSERT INTO cases VALUES (?, ?, ?)", case_rows)
        for key, consultation, flags, ratings in entries:
            number = db.execute(
                """INSERT INTO consultations
                   (arm, case_id, temperament, repeat, cues, ending, body, flags)
                   VALUES (?, ?, ?, ?, '[]', ?, ?, ?)""",
                (
                    *key,
                    consultation.ending.value if consultation else None,
                    to_json(database.CONSULTATION, consultation) if consultation else None,
                    to_json(database.FLAGS, flags),
                ),
            ).lastrowid
            db.executemany(
                "INSERT INTO ratings VALUES (?, ?, ?, 0, 1, ?)",
                [(number, assessor, t, to_json(database.RATING, r)) for t, r in ratings.items()],
            )
        save_manifest(db, manifest)


def _arm(name: str, results: Mapping[str, AuthorsResult]) -> Arm:
    """The arm of imported results, whose files tell only whether there was a dialogue."""
    dialogue = any(len(each.consultation.turns) > 2 for each in results.values())
    variant = ThreeMDBench.default_variant if dialogue else "image-basic"
    return Arm(name=name, variant=variant, doctor={"model": f"{IMPORTED}:{name}"})


def _mismatches(
    results: Mapping[str, Mapping[str, AuthorsResult]], cases: Mapping[str, Case]
) -> Iterator[str]:
    """Signs that the store is not the one of the results, which name only row numbers."""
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
