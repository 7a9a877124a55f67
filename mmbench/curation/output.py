"""The folder of a build, and the store in it."""

import json
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from mmbench.cases.case import Case
from mmbench.cases.export import case_row
from mmbench.curation.candidate import Candidate
from mmbench.curation.collect import MARKER
from mmbench.errors import InputError
from mmbench.files import atomic_write, read_text
from mmbench.tables.write import write_table

TABLE, RECORD = "cases.csv", "build.json"
ID_LENGTH = 12


def check_folder(out: Path, inputs: Iterable[Path]) -> None:
    """A build replaces what is in its folder, so that must be its own and hold no input."""
    real = out.resolve()
    if inside := next((path for path in inputs if path.resolve().is_relative_to(real)), None):
        raise InputError(f"{out} holds {inside}, which the build reads. Name another folder.")
    occupied = out.is_file() or any(path.name != ".lock" for path in out.glob("*"))
    if occupied and not (out / MARKER).is_file():
        raise InputError(f"{out} is neither empty nor an earlier build. Name a new folder.")


def check_exclusions(out: Path, stores: Iterable[str]) -> None:
    """A forgotten flag must not let a test set's photos back in."""
    if (path := out / RECORD).exists():
        try:
            earlier = json.loads(read_text(path, 100))["excluded_stores"]
        except (ValueError, LookupError, TypeError):
            raise InputError(f"{path} is damaged; delete it") from None
        if dropped := sorted(set(earlier) - set(stores)):
            raise InputError(
                f"{out} was built without the photos of {', '.join(dropped)}. Pass --exclude "
                f"again, or delete {RECORD} to let them in."
            )


def write_cases(entries: Sequence[Candidate], out: Path) -> None:
    """Photos first and old ones last, so that the table is whole and true at every moment."""
    # A hash tells nothing of the label, by itself or by its place in the order.
    ordered = sorted(entries, key=lambda entry: entry.sha256)
    sizes = Counter(entry.group for entry in ordered)
    groups: dict[int, str] = {}
    rows = []
    for entry in ordered:
        name = groups.setdefault(entry.group, f"g{entry.sha256[:ID_LENGTH]}")
        rows.append(_row(entry, name if sizes[entry.group] > 1 else "", out))
    if rows:
        write_table(rows, out / TABLE, "csv")
    elif (out / TABLE).exists():
        raise InputError(f"no case is left with these settings, so the store in {out} is unchanged")
    used = {out / row["image"] for row in rows}
    for path in set(out.glob("photos/*")) - used:
        if re.fullmatch(r"[0-9a-f]{64}", path.stem):
            path.unlink()


def _row(entry: Candidate, group: str, out: Path) -> dict[str, Any]:
    assert entry.photo is not None
    image = f"photos/{entry.sha256}{entry.photo.suffix()}"
    if not (out / image).exists():
        with atomic_write(out / image) as draft:
            shutil.copyfile(entry.photo.path, draft)
    metadata = entry.metadata | {"source_photo": entry.name, "source_label": entry.source_label}
    if "group" in metadata:
        metadata["source_group"] = metadata["group"]
    case = Case(
        id=f"c{entry.sha256[:ID_LENGTH]}",  # the letter keeps spreadsheets from seeing a number
        basic_complaint=entry.basic_complaint,
        additional_complaints=entry.complaints,
        diagnoses=(entry.diagnosis,),
        photo=entry.photo,
        temperament=entry.temperament,
        split=entry.split,
        metadata=metadata | {"group": group},
    )
    return {"id": case.id, "image": image} | case_row(case)
