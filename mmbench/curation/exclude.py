"""Leaving out photos and patients that are also in other stores, such as a test set."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from mmbench.cases.checks.check_store import KnownPhoto
from mmbench.cases.checks.duplicate_photos import near_copies
from mmbench.curation.candidate import Candidate, Reason
from mmbench.curation.duplicates import GROUP_COLUMNS
from mmbench.curation.settings import BuildSettings
from mmbench.tables.headers import columns_among
from mmbench.tables.parse_values import whole

COUNTED_DIGITS = 5  # a number up to this long may be a mere count from 1
_NO_ID = {"", "-", "?", "na", "n/a", "nan", "none", "null", "unknown"}

Copies = Mapping[Candidate, Sequence[KnownPhoto]]


def flag_excluded(
    candidates: Sequence[Candidate], known: Sequence[KnownPhoto], settings: BuildSettings
) -> list[str]:
    """Reject copies of `known` photos, and other photos of the same patients.

    Returns a warning wherever it is in doubt whether an id means one patient in both stores.
    """
    decoded = [each for each in candidates if each.stats]
    prints = [each.decoded.fingerprint for each in decoded]
    matches = near_copies(prints, [each.fingerprint for each in known])
    copies = {c: [known[at] for at in found] for c, found in zip(decoded, matches, strict=True)}
    details = {each: f"a near-copy of {found[0]}" for each, found in copies.items() if found}
    warnings: list[str] = []
    for store in dict.fromkeys(each.store for each in known):
        photos = [each for each in known if each.store == store]
        for ours, theirs in _id_columns(decoded, photos, settings):
            same, doubts = _same_patients(copies, photos, ours, theirs, settings)
            details = same | details
            warnings += doubts
    twins = {}
    for candidate, detail in details.items():
        candidate.reject(Reason.EXCLUDED, detail)
        if not candidate.keep:
            twins[candidate.group] = candidate
    for candidate in decoded:
        if twin := twins.get(candidate.group):
            detail = f"the same patient or picture as {twin.name}, which is excluded"
            candidate.reject(Reason.EXCLUDED, detail, twin)
    return warnings


def _id_columns(
    candidates: Sequence[Candidate], photos: Sequence[KnownPhoto], settings: BuildSettings
) -> Iterator[tuple[str, str]]:
    """Each pair of our column and theirs that may hold the same ids."""
    if settings.exclude_patients == "never":
        return
    named = [settings.group_column] if settings.group_column else []
    ours = columns_among((each.metadata for each in candidates), named or GROUP_COLUMNS)
    # A built store names its groups anew, and keeps the old names in source_group.
    wanted = [*named, *GROUP_COLUMNS, "source_group"]
    for one, other in product(ours, columns_among((each.metadata for each in photos), wanted)):
        if ("lesion" in one) == ("lesion" in other):
            yield one, other


def _id(metadata: Mapping[str, str], column: str) -> str:
    text = whole(metadata.get(column, ""))
    return "" if text in _NO_ID else text


def _same_patients(
    copies: Copies, photos: Sequence[KnownPhoto], ours: str, theirs: str, settings: BuildSettings
) -> tuple[dict[Candidate, str], list[str]]:
    """The photos to exclude, each with its reason, and warnings about doubtful ids.

    Unrelated stores may both count their patients from 1. The photos that they share show
    whether their ids agree; with none, only the form of an id is left to go by.
    """
    store = photos[0].store
    by_id = {name: each for each in photos if (name := _id(each.metadata, theirs))}
    ids = {each: name for each in copies if (name := _id(each.metadata, ours))}
    alike = {each: name for each, name in ids.items() if name in by_id}
    votes = [
        name in named
        for each, name in ids.items()
        if (named := {_id(c.metadata, theirs) for c in copies[each] if c.store == store} - {""})
    ]
    sure = settings.exclude_patients == "always" or 2 * sum(votes) > len(votes)
    details = {
        each: f"the same {ours}, {each.metadata[ours]}, as {by_id[name]}"
        for each, name in alike.items()
        if sure or (not votes and not (name.isdigit() and len(name) <= COUNTED_DIGITS))
    }
    doubts = []
    if details and not sure:
        doubts.append(
            f"Photos excluded because {store} has their {ours} too: {len(details)}. If its ids "
            "mean other people, pass --exclude-patients never."
        )
    if kept := [each for each in alike if each not in details and not copies[each]]:
        why = "shared photos have other ids there" if votes else "both may just count from 1"
        doubts.append(
            f"Photos not excluded although {store} has their {ours} too, since {why}: "
            f"{len(kept)}. If its ids mean the same people, pass --exclude-patients always."
        )
    return details, doubts
