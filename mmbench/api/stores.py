"""Reading, checking, exporting and building case stores."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmbench.agents.personas import known_personas
from mmbench.api.result import Result, frame_of
from mmbench.api.settings import Names, PathLike, Paths, accepts, optional_path, several
from mmbench.cases.abbreviations import expand_store, load_abbreviations
from mmbench.cases.checks.check_store import check_store, known_photos
from mmbench.cases.export import case_row, write_store
from mmbench.cases.formats.datasets.find import diagnoses_for
from mmbench.cases.store import CaseStore, open_store
from mmbench.curation import build
from mmbench.curation.duplicates import GROUP_COLUMNS
from mmbench.curation.settings import BuildSettings
from mmbench.report.frames import store_frames
from mmbench.report.text.cases_output import build_text, check_text
from mmbench.runs.planning.check_cases import fixed_temperaments, refusals
from mmbench.runs.planning.config import Experiment
from mmbench.scoring.audit.leakage import shortcuts
from mmbench.settings_fields import settings_of
from mmbench.tables.write import Format, write_table

if TYPE_CHECKING:
    from pandas import DataFrame

# The settings of an experiment that say how to read a store.
STORE = settings_of(Experiment, "split", "diagnoses", "personas", "photo_root")
_CASES = STORE | settings_of(Experiment, "abbreviations")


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
        diagnoses=diagnoses_for(store, optional_path(diagnoses)),
        temperaments=known_personas(optional_path(personas)),
        split=split,
        photo_root=optional_path(photo_root),
    )
    return expand_store(opened, load_abbreviations(optional_path(abbreviations)))


@accepts(_CASES)
def read_cases(store: PathLike, *, split: str | None = "all", **options: Any) -> "DataFrame":
    """Read the cases of `store` as a pandas frame: all of them, or one `split`.

    >>> mmbench.read_cases("starter", split="test")
    """
    return frame_of(map(case_row, open_cases(store, split=split, **options).cases))


@accepts(_CASES)
def export_cases(
    store: PathLike,
    out: PathLike | None = None,
    *,
    format: Format = "jsonl",
    split: str | None = "all",
    **options: Any,
) -> None:
    """Write the cases of `store`, or of one `split`, as mmbench reads them.

    The folder `out` becomes a new store, with photos and a table in `format`. Without `out`, the
    table is printed.

    >>> mmbench.export_cases("starter", "my-cases", format="csv")
    """
    cases = open_cases(store, split=split, **options).cases
    if out is None:
        write_table(map(case_row, cases), None, format)
    else:
        write_store(cases, Path(out), format)


@accepts(_CASES)
def check_cases(
    store: PathLike,
    *,
    against: Paths = (),
    against_split: str = "all",
    benchmark: str | None = None,
    variants: Names = (),
    temperament: str = "case",
    split: str | None = "all",
    **options: Any,
) -> Result:
    """Count the cases of `store`, or of one `split`, and list its faults. `ok` if it has none.

    Every photo is decoded. A near-copy of a photo in the stores `against`, or in their
    `against_split`, is a fault. So is whatever `run` would refuse with this `benchmark`, `variants`
    and `temperament`. "shortcuts" are no fault: they say how well the complaints or one column
    predict the diagnosis without a doctor.

    >>> mmbench.check_cases("my-cases", against="starter")
    """
    known = known_photos(several(against), against_split, optional_path(options.get("photo_root")))
    opened = cache(lambda: open_cases(store, split=split, **options))
    found = check_store(opened, known)
    if "cases" in found:
        cases = opened().cases
        played = [case for case in cases if case.split == "test"] or cases
        fixed = fixed_temperaments(temperament, optional_path(options.get("personas")))
        found["faults"] += refusals(played, benchmark, several(variants), fixed)
        found["shortcuts"] = shortcuts(cases, GROUP_COLUMNS)
    return Result(found, check_text, store_frames, ok=not found["faults"])


@accepts(settings_of(BuildSettings))
def build_cases(
    source: PathLike, out: PathLike, *, settings: PathLike | None = None, **options: Any
) -> Result:
    """Build a case store in the folder `out` from raw photos, which are never changed.

    `source` holds folders named by diagnosis, or is a table of photo and label. `settings` is a
    TOML file, and the settings below win over it. A second build into the same folder reuses the
    review and the replies already paid for.

    >>> mmbench.build_cases("photos", "my-cases", min_per_class=20)
    """
    built = build.build_cases(source, out, settings=settings, **options)
    return Result(built, build_text, store_frames, ok=built["complete"])
