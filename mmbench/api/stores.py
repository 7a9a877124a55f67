"""The functions on case stores."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from mmbench.agents.personas import load_personas
from mmbench.api.result import Result, frame_of
from mmbench.api.settings import (
    BuildOptions,
    CaseOptions,
    Names,
    PathLike,
    Paths,
    optional_path,
    several,
)
from mmbench.cases.abbreviations import expanded, load_abbreviations
from mmbench.cases.checks.check_store import check_store, known_photos
from mmbench.cases.export import case_row, write_store
from mmbench.cases.store import CaseStore, open_store
from mmbench.curation import build
from mmbench.curation.duplicates import GROUP_COLUMNS
from mmbench.diagnoses.diagnosis_list import load_diagnoses
from mmbench.report.frames import store_frames
from mmbench.report.text.cases_output import build_text, check_text
from mmbench.runs.planning.check_cases import fixed_temperaments, refusals
from mmbench.scoring.audit.leakage import shortcuts
from mmbench.tables.write import Format, write_table

if TYPE_CHECKING:
    from pandas import DataFrame

_EVERY_SPLIT: CaseOptions = {"split": "all"}


def open_cases(
    store: PathLike,
    *,
    split: str | None = None,
    diagnoses: PathLike | None = None,
    personas: PathLike | None = None,
    photo_root: PathLike | None = None,
    abbreviations: PathLike | None = None,
) -> CaseStore:
    opened = open_store(
        store,
        diagnoses=load_diagnoses(optional_path(diagnoses)),
        temperaments=load_personas(optional_path(personas)),
        split=split,
        photo_root=optional_path(photo_root),
    )
    return expanded(opened, load_abbreviations(optional_path(abbreviations)))


def read_cases(store: PathLike, **options: Unpack[CaseOptions]) -> "DataFrame":
    """A row for each case as mmbench reads it, of every split unless one is named."""
    return frame_of(map(case_row, open_cases(store, **_EVERY_SPLIT | options).cases))


def export_cases(
    store: PathLike,
    out: PathLike | None = None,
    *,
    format: Format = "jsonl",
    **options: Unpack[CaseOptions],
) -> None:
    """Write a new store with its photos into `out`, or print the table alone."""
    cases = open_cases(store, **_EVERY_SPLIT | options).cases
    if out is None:
        write_table(map(case_row, cases), None, format)
    else:
        write_store(cases, Path(out), format)


def check_cases(
    store: PathLike,
    *,
    against: Paths = (),
    against_split: str = "all",
    benchmark: str | None = None,
    variants: Names = (),
    temperament: str = "case",
    **options: Unpack[CaseOptions],
) -> Result:
    """Count a store's cases and list its faults, decoding each photo. `ok` if it has none.

    What `run` would refuse with this `benchmark`, `variants` and `temperament` is a fault too, as
    is a near-copy of a photo in one of the stores `against`. "shortcuts", which are no fault,
    say how well the complaints or one column tell the diagnosis with no doctor.
    """
    known = known_photos(several(against), against_split, optional_path(options.get("photo_root")))
    opened = cache(lambda: open_cases(store, **_EVERY_SPLIT | options))
    found = check_store(opened, known)
    if "cases" in found:
        cases = opened().cases
        played = [case for case in cases if case.split == "test"] or cases
        fixed = fixed_temperaments(
            temperament, load_personas(optional_path(options.get("personas")))
        )
        found["faults"] += refusals(played, benchmark, several(variants), fixed)
        found["shortcuts"] = shortcuts(cases, GROUP_COLUMNS)
    return Result(found, check_text, store_frames, ok=not found["faults"])


def build_cases(
    source: PathLike,
    out: PathLike,
    *,
    settings: PathLike | None = None,
    **options: Unpack[BuildOptions],
) -> Result:
    """Build a store in `out` from folders named by diagnosis, or a table of photo and label.

    `options` win over the TOML file `settings`. Building into the same folder again takes up the
    review and the replies already paid for.
    """
    built = build.build_cases(source, out, settings=settings, **options)
    return Result(built, build_text, store_frames, ok=built["complete"])
