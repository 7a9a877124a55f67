"""Checking a build's output folder, and writing the store into it."""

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
    """Refuse a folder that holds input or other files, since a build replaces its contents."""
    real = out.resolve()
    if inside := next((path for path in inputs if path.resolve().is_relative_to(real)), None):
        raise InputError(f"{out} holds {inside}, which the build reads. Name another folder.")
    occupied = out.is_file() or any(path.name != ".lock" for path in out.glob("*"))
    if occupied and not (out / MARKER).is_file():
        raise InputError(f"{out} is neither empty nor an earlier build. Name a new folder.")


def check_exclusions(out: Path, stores: Iterable[str]) -> None:
    """Refuse a rebuild that drops an earlier --exclude, which would let test photos back in."""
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


def write_cases(candidates: Sequence[Candidate], out: Path) -> None:
    """Write new photos, then the table, then delete old photos, so the store is always whole."""
    # A hash tells nothing of the label, by itself or by its place in the order.
    ordered = sorted(candidates, key=lambda each: each.sha256)
    sizes = Counter(each.group for each in ordered)
    groups: dict[int, str] = {}
    rows = []
    for candidate in ordered:
        name = groups.setdefault(candidate.group, f"g{candidate.sha256[:ID_LENGTH]}")
        rows.append(_row(candidate, name if sizes[candidate.group] > 1 else "", out))
    if rows:
        write_table(rows, out / TABLE, "csv")
    elif (out / TABLE).exists():
        raise InputError(f"no case is left with these settings, so the store in {out} is unchanged")
    used = {out / row["image"] for row in rows}
    for path in set(out.glob("photos/*")) - used:
        if re.fullmatch(r"[0-9a-f]{64}", path.stem):
            path.unlink()


def _row(candidate: Candidate, group: str, out: Path) -> dict[str, Any]:
    assert candidate.photo is not None
    image = f"photos/{candidate.sha256}{candidate.photo.suffix()}"
    if not (out / image).exists():
        with atomic_write(out / image) as draft:
            shutil.copyfile(candidate.photo.path, draft)
    metadata = candidate.metadata | {
        "source_photo": candidate.name,
        "source_label": candidate.source_label,
    }
    if "group" in metadata:
        metadata["source_group"] = metadata["group"]
    case = Case(
        id=f"c{candidate.sha256[:ID_LENGTH]}",  # the letter keeps spreadsheets from seeing a number
        basic_complaint=candidate.basic_complaint,
        additional_complaints=candidate.complaints,
        diagnoses=(candidate.diagnosis,),
        photo=candidate.photo,
        temperament=candidate.temperament,
        split=candidate.split,
        metadata=metadata | {"group": group},
    )
    return {"id": case.id, "image": image} | case_row(case)
