"""Recognising a data set of real patients from its folder, or from one of its tables."""

from os.path import expanduser
from pathlib import Path

from mmbench.cases.formats.datasets.common import DataSet, tables_named
from mmbench.cases.formats.datasets.pad_ufes import PAD_UFES
from mmbench.cases.formats.datasets.scin import SCIN
from mmbench.diagnoses.diagnosis_list import DiagnosisList, load_diagnoses


def find_dataset(source: str | Path) -> tuple[DataSet, tuple[Path, ...]] | None:
    """The data set and its tables. A folder's own table of cases comes first."""
    path = Path(expanduser(source))  # noqa: PTH111 (Path's raises on an unknown user)
    try:
        if not path.exists() or tables_named(path, "cases") or any(path.glob("cases.json*")):
            return None
        return next(
            ((each, found) for each in (SCIN, PAD_UFES) if (found := each.tables(path))), None
        )
    except OSError:
        return None  # opening it as any other store says what is wrong


def diagnoses_for(source: str | Path, own: Path | None) -> DiagnosisList:
    """The user's `own` list, or else the one that the store brings, or else the built-in one."""
    if own is None and (found := find_dataset(source)):
        dataset, tables = found
        return dataset.diagnoses(tables)
    return load_diagnoses(own)


def is_open_ended(source: str | Path) -> bool:
    """Whether the store has too many diagnoses to show to a doctor."""
    return bool((found := find_dataset(source)) and found[0].open_ended)
