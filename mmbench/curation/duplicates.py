"""Grouping near-copies and the photos of one patient, and rejecting duplicates."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import scipy

from mmbench.cases.checks.duplicate_photos import near_copies
from mmbench.curation.candidate import Candidate, Reason, remaining
from mmbench.errors import InputError, suggestion
from mmbench.tables.headers import columns_among
from mmbench.tables.parse_values import whole

GROUP_COLUMNS = ("group", "patient", "patient_id", "subject_id", "lesion_id")
AS_GOOD = 0.9  # saving a copy again moves its sharpness a little


def group_columns(candidates: Iterable[Candidate], named: str | None) -> list[str]:
    """The columns of metadata that name a patient."""
    rows = [each.metadata for each in candidates]
    found = columns_among(rows, [named] if named else GROUP_COLUMNS)
    if named and not found:
        filled = sorted({column for row in rows for column in row})
        raise InputError(f"the source has no filled column '{named}'{suggestion(named, filled)}")
    return found


def link(candidates: Sequence[Candidate], columns: Sequence[str]) -> list[list[Candidate]]:
    """Number each photo's group, and return the sets of near-copies among those decoded.

    Rejected photos link too: two patients who share one are the same patient.
    """
    decoded = [each for each in candidates if each.stats]
    prints = [each.decoded.fingerprint for each in decoded]
    linked = scipy.cluster.hierarchy.DisjointSet(candidates)
    for candidate, indices in zip(decoded, near_copies(prints, prints), strict=True):
        for index in indices:
            linked.merge(candidate, decoded[index])
    copies: dict[Candidate, list[Candidate]] = defaultdict(list)
    for candidate in decoded:
        copies[linked[candidate]].append(candidate)
    first: dict[tuple[str, str], Candidate] = {}
    for candidate in candidates:
        for column in columns:
            if patient := candidate.metadata.get(column):
                linked.merge(candidate, first.setdefault((column, whole(patient)), candidate))
    for number, members in enumerate(linked.subsets()):
        for candidate in members:
            candidate.group = number
    return [members for members in copies.values() if len(members) > 1]


def flag_conflicts(copies: Iterable[Sequence[Candidate]]) -> None:
    for members in copies:
        by_label = {each.diagnosis: each for each in members if each.keep is not False}
        for candidate in members:
            if twin := next(
                (c for name, c in by_label.items() if name != candidate.diagnosis), None
            ):
                detail = f"its copy {twin.name} is labelled {twin.diagnosis}"
                candidate.reject(Reason.CONFLICT, detail, twin)


def flag_duplicates(copies: Iterable[Sequence[Candidate]]) -> None:
    for members in filter(None, map(remaining, copies)):
        # A photo that the user saved from this very flag stays beside the best, not in its place.
        best = _best([each for each in members if not each.keep] or members)
        files = {best.sha256: best}
        for candidate in members:
            if (same := files.get(candidate.sha256)) and same is not candidate:
                candidate.reject(
                    Reason.DUPLICATE, f"the same file as {same.name}", same, final=True
                )
            elif candidate is not best:
                candidate.reject(Reason.DUPLICATE, f"a near-copy of {best.name}", best)
                if not candidate.rejected:
                    files[candidate.sha256] = candidate


def _best(members: Sequence[Candidate]) -> Candidate:
    """The largest and sharpest copy. Of equals, the shortest name, as copies' names grow."""
    worth = {c: c.decoded.size[0] * c.decoded.size[1] * c.decoded.sharpness for c in members}
    least = AS_GOOD * max(worth.values())
    return min((c for c in members if worth[c] >= least), key=lambda c: (len(c.name), c.name))
