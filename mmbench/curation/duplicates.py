"""Photos that belong together: copies of one another, and those of one patient."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from scipy.cluster.hierarchy import DisjointSet

from mmbench.cases.checks.duplicate_photos import near_copies
from mmbench.curation.candidate import Candidate, Reason, remaining
from mmbench.errors import InputError, suggestion
from mmbench.tables.parse_values import whole

GROUP_COLUMNS = ("group", "patient", "patient_id", "subject_id", "lesion_id")
AS_GOOD = 0.9  # saving a copy again moves its sharpness a little


def columns_among(rows: Iterable[Mapping[str, str]], wanted: Iterable[str]) -> list[str]:
    """The columns of metadata with these names, however they are spelled."""

    def bare(name: str) -> str:
        return re.sub(r"[\W_]", "", name.casefold())

    names = set(map(bare, wanted))
    return sorted(column for column in {c for row in rows for c in row} if bare(column) in names)


def group_columns(entries: Iterable[Candidate], named: str | None) -> list[str]:
    """The columns of metadata that name a patient."""
    rows = [entry.metadata for entry in entries]
    found = columns_among(rows, [named] if named else GROUP_COLUMNS)
    if named and not found:
        filled = sorted({column for row in rows for column in row})
        raise InputError(f"the source has no filled column '{named}'{suggestion(named, filled)}")
    return found


def link(entries: Sequence[Candidate], columns: Sequence[str]) -> list[list[Candidate]]:
    """Number each entry's group, and return the sets of near-copies among those decoded.

    Rejected photos link too: two patients who share one are the same patient.
    """
    decoded = [entry for entry in entries if entry.look]
    prints = [entry.seen.fingerprint for entry in decoded]
    linked = DisjointSet(entries)
    for entry, indices in zip(decoded, near_copies(prints, prints), strict=True):
        for index in indices:
            linked.merge(entry, decoded[index])
    copies: dict[Candidate, list[Candidate]] = defaultdict(list)
    for entry in decoded:
        copies[linked[entry]].append(entry)
    first: dict[tuple[str, str], Candidate] = {}
    for entry in entries:
        for column in columns:
            if patient := entry.metadata.get(column):
                linked.merge(entry, first.setdefault((column, whole(patient)), entry))
    for number, members in enumerate(linked.subsets()):
        for entry in members:
            entry.group = number
    return [members for members in copies.values() if len(members) > 1]


def flag_conflicts(copies: Iterable[Sequence[Candidate]]) -> None:
    for members in copies:
        by_label = {entry.diagnosis: entry for entry in members if entry.keep is not False}
        for entry in members:
            if twin := next((e for name, e in by_label.items() if name != entry.diagnosis), None):
                detail = f"its copy {twin.name} is labelled {twin.diagnosis}"
                entry.reject(Reason.CONFLICT, detail, twin)


def flag_duplicates(copies: Iterable[Sequence[Candidate]]) -> None:
    for members in filter(None, map(remaining, copies)):
        # A photo that the user saved from this very flag stays beside the best, not in its place.
        best = _best([entry for entry in members if not entry.keep] or members)
        files = {best.sha256: best}
        for entry in members:
            if (same := files.get(entry.sha256)) and same is not entry:
                entry.reject(Reason.DUPLICATE, f"the same file as {same.name}", same, final=True)
            elif entry is not best:
                entry.reject(Reason.DUPLICATE, f"a near-copy of {best.name}", best)
                if not entry.rejected:
                    files[entry.sha256] = entry


def _best(members: Sequence[Candidate]) -> Candidate:
    """The largest and sharpest. Of equals, the shortest name, as copies' names tend to grow."""
    worth = {e: e.seen.size[0] * e.seen.size[1] * e.seen.sharpness for e in members}
    least = AS_GOOD * max(worth.values())
    return min((e for e in members if worth[e] >= least), key=lambda e: (len(e.name), e.name))
