"""Which shard a job plays, and which shard a case belongs to."""

import re

from mmbench.errors import InputError
from mmbench.files import digest

MAX_SHARDS = 10_000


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
