"""Dividing a run's cases among jobs that share nothing but a parent folder."""

import re
from pathlib import Path

from mmbench.errors import InputError
from mmbench.files import digest, refuse_database
from mmbench.runs.storage.database import FILE_NAME

MAX_SHARDS = 10_000
_FOLDER = re.compile(r"shard-(\d+)-of-(\d+)")


def parse_shard(given: str) -> tuple[int, int]:
    """Read I/N as (I, N). Shard 0 is shard N, so that job arrays may count from either 0 or 1."""
    if found := re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", given):
        number, of = map(int, found.groups())
        if number <= of and 1 <= of <= MAX_SHARDS:
            return number or of, of
    raise InputError(f"a shard is I/N, such as 2/8, with I up to N and N up to {MAX_SHARDS:,}")


def shard_of(case_id: str, of: int) -> int:
    """A case's shard, by its id alone, so that no case moves when the store or limit grows."""
    return int(digest(["shard", case_id]), 16) % of + 1


def shards_in(folder: Path) -> dict[tuple[int, int], Path]:
    refuse_database(folder)  # every command that takes a run looks for its shards first
    named = ((_FOLDER.fullmatch(path.name), path) for path in folder.glob("shard-*-of-*"))
    return dict(
        sorted(
            ((int(name[1]), int(name[2])), path)
            for name, path in named
            if name and (path / FILE_NAME).is_file()
        )
    )


def folders_of(run: Path) -> list[Path]:
    """The folders that hold a run's files: its shards, or else itself."""
    return list(shards_in(run).values()) or [run]


def folder_for(out: Path, shard: tuple[int, int] | None) -> Path:
    """Where a job writes. One folder holds one division, or cases would be paid for twice."""
    divisions = {of for _, of in shards_in(out)}
    if divisions and divisions != {shard[1] if shard else None}:
        raise InputError(
            f"{out} is divided into {min(divisions)} shards; "
            f"pass --shard I/{min(divisions)}, or use another --out"
        )
    if shard is None:
        return out
    if (out / FILE_NAME).exists():
        raise InputError(f"{out} holds a run that is not divided; give the shards another --out")
    return out / "shard-{}-of-{}".format(*shard)
