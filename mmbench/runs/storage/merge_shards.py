"""Which folders make up one run, whether its shards fit together, and what they lack."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import NamedTuple

from mmbench.benchmarks.manifest import RunManifest, Shard
from mmbench.errors import InputError, InvalidFileError
from mmbench.files import diff_mappings
from mmbench.models.custom.backend import was_edited
from mmbench.runs.storage.compatibility import StoredResults, manifest_changes, merge_manifests
from mmbench.runs.storage.database import FILE_NAME
from mmbench.runs.storage.shards import shards_in

NUMBERS_SHOWN = 20
ADVICE = "Run the odd shard again with the others' settings, or move it to another folder."


class ShardFile(NamedTuple):
    """One started file of a run: a shard, or all of an undivided run."""

    folder: Path
    setup: RunManifest

    @property
    def shard(self) -> Shard:
        return self.setup.shard or Shard(number=1, of=1, cases=self.setup.source.cases)


@dataclass(frozen=True)
class MergedRun:
    """A run's shards as one. `gaps` say what they lack, and `notes` how else they differ."""

    folder: Path
    setup: RunManifest
    pieces: Sequence[ShardFile]
    gaps: list[str]
    notes: list[str]


def files_by_run(named: Sequence[Path]) -> dict[Path, list[Path]]:
    """The folders to read, under the folder of their run. Shards side by side are one run's."""
    runs: dict[Path, tuple[Path, list[Path]]] = {}
    for folder in named:
        shards, real = list(shards_in(folder).values()), folder.resolve()
        if shards and (folder / FILE_NAME).exists():
            raise InputError(f"{folder} holds both shards and an undivided run; move one of them")
        key = real.parent if not shards and real in shards_in(real.parent).values() else real
        if key in runs:
            parent = folder.parent if folder.parent.resolve() == key else key
            runs[key] = (parent, runs[key][1] + (shards or [folder]))
        else:
            runs[key] = (folder, shards or [folder])
    files = [file.resolve() for _, each in runs.values() for file in each]
    if len(set(files)) < len(files):
        raise InputError("the same run is named twice")
    return dict(runs.values())


def merge_shards(found: Mapping[Path, Sequence[ShardFile]]) -> list[MergedRun]:
    """Join shards into runs. Those under one folder must fit; others are joined if they do."""
    runs: list[MergedRun] = []
    for folder, pieces in found.items():
        if not pieces:
            raise InputError(f"the run in {folder} has not started yet")
        new = _joined(folder, pieces)
        for place, run in enumerate(runs):
            if _completes(run, new):
                runs[place] = _joined(run.folder, [*run.pieces, *pieces])
                break
        else:
            runs.append(new)
    return runs


def _completes(run: MergedRun, other: MergedRun) -> bool:
    """Whether two folders hold different shards of the very same plan."""

    def plan(each: MergedRun) -> object:
        manifest = each.setup
        return (
            (each.pieces[0].shard.of, _planned(each.pieces), manifest.source.store),
            (manifest.source.revision, set(manifest.arms), manifest.temperament_choices),
        )

    taken = {piece.shard.number for piece in run.pieces}
    return (
        taken.isdisjoint(piece.shard.number for piece in other.pieces)
        and plan(run) == plan(other)
        and not _conflicts(run.setup, other.setup)
    )


def _joined(folder: Path, pieces: Sequence[ShardFile]) -> MergedRun:
    pieces = sorted(pieces, key=lambda piece: piece.shard.number)
    if len(pieces) == 1:
        return MergedRun(folder, pieces[0].setup, pieces, list(_gaps(folder, pieces)), [])
    if problems := list(_misfits(pieces)):
        raise InvalidFileError(f"{folder}, whose shards differ,", [*problems, ADVICE])
    # An empty shard has no results, so it has no say in the settings.
    manifests = [p.setup for p in pieces if p.setup.source.cases] or [pieces[0].setup]
    manifest = reduce(_union, manifests)
    disputed = sorted(
        {
            part
            for s in manifests
            for part, price in s.prices.items()
            if price != manifest.prices[part]
        }
    )
    cases = sum(each.source.cases for each in manifests)
    whole = {
        "shard": None,
        "source": manifest.source.model_copy(update={"cases": cases}),
        "prices": {part: price for part, price in manifest.prices.items() if part not in disputed},
    }
    notes = [f"The shards of {folder} {note}" for note in _notes(manifests, disputed)]
    return MergedRun(
        folder, manifest.model_copy(update=whole), pieces, [*_gaps(folder, pieces)], notes
    )


def _misfits(pieces: Sequence[ShardFile]) -> Iterator[str]:
    first, numbered = pieces[0], dict[int, ShardFile]()
    for piece in pieces:
        if piece.shard.of != first.shard.of:
            yield (
                f"{piece.folder} is one of {piece.shard.of} shards, "
                f"and {first.folder} one of {first.shard.of}"
            )
        elif (twin := numbered.setdefault(piece.shard.number, piece)) is not piece:
            yield f"{twin.folder} and {piece.folder} are both shard {piece.shard.number}"
    so_far = None
    for piece in pieces:
        if not piece.setup.source.cases:
            continue
        if so_far and (conflicts := _conflicts(so_far, piece.setup)):
            yield from (f"{piece.folder}, against the shards before: {line}" for line in conflicts)
        else:
            so_far = _union(so_far, piece.setup) if so_far else piece.setup


def _all_of(*manifests: RunManifest) -> StoredResults:
    return StoredResults(
        arms={name for manifest in manifests for name in manifest.arms},
        temperaments={name for manifest in manifests for name in manifest.personas},
        assessors={name for manifest in manifests for name in manifest.assessors},
    )


def _conflicts(old: RunManifest, new: RunManifest) -> list[str]:
    """How two shards conflict. One may lack an arm or an assessor, if they share another."""
    found = manifest_changes(old, new, _all_of(old, new))
    found += diff_mappings(old.source.split, new.source.split, "split")
    for label, ours, theirs in [
        ("arms", list(old.arms), list(new.arms)),
        ("assessors", old.full_assessors, new.full_assessors),
        ("temperament", old.temperament_choices, new.temperament_choices),
    ]:
        if ours and theirs and set(ours).isdisjoint(theirs):
            found += diff_mappings(", ".join(ours), ", ".join(theirs), label)
    return found


def _union(old: RunManifest, new: RunManifest) -> RunManifest:
    rated_all = {*old.full_assessors, *new.full_assessors}
    both = merge_manifests(old, new, _all_of(old, new))
    return both.model_copy(
        update={
            "source": old.source,
            "fact_checker": old.fact_checker or new.fact_checker,
            "on_trial": [name for name in both.assessors if name not in rated_all],
            "qualifications": new.qualifications | old.qualifications,
            "prices": new.prices | old.prices,
        }
    )


def _notes(manifests: Sequence[RunManifest], disputed_prices: Sequence[str]) -> Iterator[str]:
    if disputed_prices:
        yield f"give different prices for {', '.join(disputed_prices)}, so that cost is unknown."
    sources = [manifest.source for manifest in manifests]
    stores = dict.fromkeys(s.store + (f" at {s.revision}" if s.revision else "") for s in sources)
    if len(stores) > 1:
        yield f"read their cases from {' and '.join(list(stores)[:2])}. Check that these are alike."
    checkers = [manifest.fact_checker for manifest in manifests if manifest.fact_checker]
    if any(checker != checkers[0] for checker in checkers):
        yield "checked the patient's facts with different models. Only the first one's are counted."
    versions = {pair for manifest in manifests for pair in manifest.own_code.items()}
    for spec in dict(sorted(versions, key=str)):
        digests = [digest for name, digest in versions if name == spec]
        if any(was_edited(one, other) for one in digests for other in digests):
            yield f"ran different versions of the code of {spec}."


def _planned(pieces: Sequence[ShardFile]) -> int:
    return max(piece.shard.cases for piece in pieces)


def _gaps(folder: Path, pieces: Sequence[ShardFile]) -> Iterator[str]:
    def held(among: Sequence[ShardFile]) -> int:
        return sum(piece.setup.source.cases for piece in among)

    of, planned = pieces[0].shard.of, max(_planned(pieces), held(pieces))
    covered = f"{held(pieces):,} of {planned:,} cases"
    if len(pieces) == 1 < of and pieces[0].folder == folder:
        yield (
            f"PARTIAL: {folder} is shard {pieces[0].shard.number} of {of}, a part of a run, with "
            f"{covered}. For the run's scores, report on all its shards together."
        )
    elif missing := set(range(1, of + 1)) - {piece.shard.number for piece in pieces}:
        yield (
            f"PARTIAL: {folder} covers {covered}. Of its {of} shards, these are missing or "
            f"have not started: {_listed(sorted(missing))}."
        )
    elif held(pieces) < planned or len({piece.shard.cases for piece in pieces}) > 1:
        yield f"PARTIAL: {folder} covers {covered}, as its shards differ in their limit or store."
    filled = [piece for piece in pieces if piece.setup.source.cases]
    for arm in dict.fromkeys(name for piece in filled for name in piece.setup.arms):
        if lacking := [piece for piece in filled if arm not in piece.setup.arms]:
            yield (
                f"PARTIAL: in {folder}, the arm {arm} covers {held(pieces) - held(lacking):,} of "
                f"{planned:,} cases. These shards lack it: "
                f"{_listed([piece.shard.number for piece in lacking])}."
            )


def _listed(numbers: Sequence[int]) -> str:
    more = f" and {len(numbers) - NUMBERS_SHOWN} more" if len(numbers) > NUMBERS_SHOWN else ""
    return ", ".join(map(str, numbers[:NUMBERS_SHOWN])) + more
