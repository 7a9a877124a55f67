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
from mmbench.runs.storage.prices import in_one_currency
from mmbench.runs.storage.shards import shards_in

NUMBERS_SHOWN = 20
ADVICE = "Run the odd shard again with the others' settings, or move it to another folder."


class ShardFile(NamedTuple):
    """One started file of a run: a shard, or all of an undivided run."""

    folder: Path
    manifest: RunManifest

    @property
    def shard(self) -> Shard:
        return self.manifest.shard or Shard(number=1, of=1, cases=self.manifest.source.cases)


@dataclass(frozen=True)
class MergedRun:
    """A run's shards as one. `gaps` say what they lack, and `notes` how else they differ."""

    folder: Path
    manifest: RunManifest
    files: Sequence[ShardFile]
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
    for folder, files in found.items():
        if not files:
            raise InputError(f"the run in {folder} has not started yet")
        new = _joined(folder, files)
        for place, run in enumerate(runs):
            if _completes(run, new):
                runs[place] = _joined(run.folder, [*run.files, *files])
                break
        else:
            runs.append(new)
    return runs


def _completes(run: MergedRun, other: MergedRun) -> bool:
    """Whether two folders hold different shards of the very same plan."""

    def plan(each: MergedRun) -> object:
        manifest = each.manifest
        return (
            (each.files[0].shard.of, _planned(each.files), manifest.source.store),
            (manifest.source.revision, set(manifest.arms), manifest.temperament_choices),
        )

    taken = {file.shard.number for file in run.files}
    return (
        taken.isdisjoint(file.shard.number for file in other.files)
        and plan(run) == plan(other)
        and not _conflicts(run.manifest, other.manifest)
    )


def _joined(folder: Path, files: Sequence[ShardFile]) -> MergedRun:
    files = sorted(files, key=lambda file: file.shard.number)
    if len(files) == 1:
        return MergedRun(folder, files[0].manifest, files, list(_gaps(folder, files)), [])
    if problems := list(_misfits(files)):
        raise InvalidFileError(f"{folder}, whose shards differ,", [*problems, ADVICE])
    # An empty shard has no results, so it has no say in the settings.
    manifests = [f.manifest for f in files if f.manifest.source.cases] or [files[0].manifest]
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
    agreed = {part: price for part, price in manifest.prices.items() if part not in disputed}
    whole = {
        "shard": None,
        "source": manifest.source.model_copy(update={"cases": cases}),
        **in_one_currency(agreed, manifest.price_sources),
    }
    notes = [f"The shards of {folder} {note}" for note in _notes(manifests, disputed)]
    return MergedRun(
        folder, manifest.model_copy(update=whole), files, [*_gaps(folder, files)], notes
    )


def _misfits(files: Sequence[ShardFile]) -> Iterator[str]:
    first, numbered = files[0], dict[int, ShardFile]()
    for file in files:
        if file.shard.of != first.shard.of:
            yield (
                f"{file.folder} is one of {file.shard.of} shards, "
                f"and {first.folder} one of {first.shard.of}"
            )
        elif (twin := numbered.setdefault(file.shard.number, file)) is not file:
            yield f"{twin.folder} and {file.folder} are both shard {file.shard.number}"
    so_far = None
    for file in files:
        if not file.manifest.source.cases:
            continue
        if so_far and (conflicts := _conflicts(so_far, file.manifest)):
            yield from (f"{file.folder}, against the shards before: {line}" for line in conflicts)
        else:
            so_far = _union(so_far, file.manifest) if so_far else file.manifest


def _all_of(*manifests: RunManifest) -> StoredResults:
    return StoredResults(
        arms={name for manifest in manifests for name in manifest.arms},
        dialogues={name for manifest in manifests for name in manifest.arms},
        temperaments={
            name
            for manifest in manifests
            for personas in (manifest.personas, *manifest.arm_personas.values())
            for name in personas
        },
        assessors={name for manifest in manifests for name in manifest.assessors},
        tasks={(name, task) for m in manifests for name in m.assessors for task in m.added_rubrics},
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
            "price_sources": new.price_sources | old.price_sources,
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


def _planned(files: Sequence[ShardFile]) -> int:
    return max(file.shard.cases for file in files)


def _gaps(folder: Path, files: Sequence[ShardFile]) -> Iterator[str]:
    def held(among: Sequence[ShardFile]) -> int:
        return sum(file.manifest.source.cases for file in among)

    of, planned = files[0].shard.of, max(_planned(files), held(files))
    covered = f"{held(files):,} of {planned:,} cases"
    if len(files) == 1 < of and files[0].folder == folder:
        yield (
            f"PARTIAL: {folder} is shard {files[0].shard.number} of {of}, a part of a run, with "
            f"{covered}. For the run's scores, report on all its shards together."
        )
    elif missing := set(range(1, of + 1)) - {file.shard.number for file in files}:
        yield (
            f"PARTIAL: {folder} covers {covered}. Of its {of} shards, these are missing or "
            f"have not started: {_listed(sorted(missing))}."
        )
    elif held(files) < planned or len({file.shard.cases for file in files}) > 1:
        yield f"PARTIAL: {folder} covers {covered}, as its shards differ in their limit or store."
    filled = [file for file in files if file.manifest.source.cases]
    for arm in dict.fromkeys(name for file in filled for name in file.manifest.arms):
        if lacking := [file for file in filled if arm not in file.manifest.arms]:
            yield (
                f"PARTIAL: in {folder}, the arm {arm} covers {held(files) - held(lacking):,} of "
                f"{planned:,} cases. These shards lack it: "
                f"{_listed([file.shard.number for file in lacking])}."
            )


def _listed(numbers: Sequence[int]) -> str:
    more = f" and {len(numbers) - NUMBERS_SHOWN} more" if len(numbers) > NUMBERS_SHOWN else ""
    return ", ".join(map(str, numbers[:NUMBERS_SHOWN])) + more
