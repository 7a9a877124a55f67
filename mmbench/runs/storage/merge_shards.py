"""Which folders make up one run, whether its shards fit together, and what they lack."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import NamedTuple

from mmbench.benchmarks.manifest import Setup, Shard
from mmbench.errors import FaultyFileError, InputError
from mmbench.files import differences
from mmbench.runs.storage.compatibility import InUse, merged, setup_changes
from mmbench.runs.storage.database import FILE_NAME
from mmbench.runs.storage.shards import shards_in

NUMBERS_SHOWN = 20
ADVICE = "Run the odd shard again with the others' settings, or move it to another folder."


class Piece(NamedTuple):
    """One started file of a run: a shard, or all of an undivided run."""

    folder: Path
    setup: Setup

    @property
    def shard(self) -> Shard:
        return self.setup.shard or Shard(number=1, of=1, cases=self.setup.source.cases)


@dataclass(frozen=True)
class Joined:
    """`gaps` say what the scores do not cover, and `notes` what else sets the shards apart."""

    folder: Path
    setup: Setup
    pieces: Sequence[Piece]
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


def join(found: Mapping[Path, Sequence[Piece]]) -> list[Joined]:
    """Shards under one folder must fit. Those under several are joined where they do."""
    runs: list[Joined] = []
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


def _completes(run: Joined, other: Joined) -> bool:
    """With no common folder to vouch for them, they must have the very same plan too."""

    def plan(each: Joined) -> object:
        setup = each.setup
        return (
            (each.pieces[0].shard.of, _planned(each.pieces), setup.source.store),
            (setup.source.revision, set(setup.arms), setup.temperament_choices),
        )

    taken = {piece.shard.number for piece in run.pieces}
    return (
        taken.isdisjoint(piece.shard.number for piece in other.pieces)
        and plan(run) == plan(other)
        and not _conflicts(run.setup, other.setup)
    )


def _joined(folder: Path, pieces: Sequence[Piece]) -> Joined:
    pieces = sorted(pieces, key=lambda piece: piece.shard.number)
    if len(pieces) == 1:
        return Joined(folder, pieces[0].setup, pieces, list(_gaps(folder, pieces)), [])
    if faults := list(_misfits(pieces)):
        raise FaultyFileError(f"{folder}, whose shards differ,", [*faults, ADVICE])
    # An empty shard has no results, so it has no say in the settings.
    setups = [p.setup for p in pieces if p.setup.source.cases] or [pieces[0].setup]
    setup = reduce(_union, setups)
    disputed = sorted(
        {part for s in setups for part, price in s.prices.items() if price != setup.prices[part]}
    )
    cases = sum(each.source.cases for each in setups)
    whole = {
        "shard": None,
        "source": setup.source.model_copy(update={"cases": cases}),
        "prices": {part: price for part, price in setup.prices.items() if part not in disputed},
    }
    notes = [f"The shards of {folder} {note}" for note in _notes(setups, disputed)]
    return Joined(folder, setup.model_copy(update=whole), pieces, [*_gaps(folder, pieces)], notes)


def _misfits(pieces: Sequence[Piece]) -> Iterator[str]:
    first, numbered = pieces[0], dict[int, Piece]()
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


def _all_of(*setups: Setup) -> InUse:
    return InUse(
        arms={name for setup in setups for name in setup.arms},
        temperaments={name for setup in setups for name in setup.personas},
        assessors={name for setup in setups for name in setup.assessors},
    )


def _conflicts(old: Setup, new: Setup) -> list[str]:
    """A shard may lag behind the others in an arm or an assessor, but must share one with them."""
    found = setup_changes(old, new, _all_of(old, new))
    found += differences(old.source.split, new.source.split, "split")
    for label, ours, theirs in [
        ("arms", list(old.arms), list(new.arms)),
        ("assessors", old.full_assessors, new.full_assessors),
        ("temperament", old.temperament_choices, new.temperament_choices),
    ]:
        if ours and theirs and set(ours).isdisjoint(theirs):
            found += differences(", ".join(ours), ", ".join(theirs), label)
    return found


def _union(old: Setup, new: Setup) -> Setup:
    rated_all = {*old.full_assessors, *new.full_assessors}
    both = merged(old, new, _all_of(old, new))
    return both.model_copy(
        update={
            "source": old.source,
            "fact_checker": old.fact_checker or new.fact_checker,
            "on_trial": [name for name in both.assessors if name not in rated_all],
            "qualifications": new.qualifications | old.qualifications,
            "prices": new.prices | old.prices,
        }
    )


def _notes(setups: Sequence[Setup], disputed_prices: Sequence[str]) -> Iterator[str]:
    if disputed_prices:
        yield f"give different prices for {', '.join(disputed_prices)}, so that cost is unknown."
    sources = [setup.source for setup in setups]
    stores = dict.fromkeys(s.store + (f" at {s.revision}" if s.revision else "") for s in sources)
    if len(stores) > 1:
        yield f"read their cases from {' and '.join(list(stores)[:2])}. Check that these are alike."
    checkers = [setup.fact_checker for setup in setups if setup.fact_checker]
    if any(checker != checkers[0] for checker in checkers):
        yield "checked the patient's facts with different models. Only the first one's are counted."
    versions = {pair for setup in setups for pair in setup.own_code.items()}
    for spec in dict(sorted(versions, key=str)):
        if sum(name == spec for name, _ in versions) > 1:
            yield f"ran different versions of the code of {spec}."


def _planned(pieces: Sequence[Piece]) -> int:
    return max(piece.shard.cases for piece in pieces)


def _gaps(folder: Path, pieces: Sequence[Piece]) -> Iterator[str]:
    def held(among: Sequence[Piece]) -> int:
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
