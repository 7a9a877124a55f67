"""Which prompts a run's stored calls rest on, and keeping a run on the prompts it began with."""

import json
import sqlite3
from collections.abc import Iterator

from mmbench.agents.prompt_templates import Prompts
from mmbench.benchmarks.base import Benchmark
from mmbench.benchmarks.manifest import RunManifest
from mmbench.benchmarks.registry import load_prompts
from mmbench.runs.storage.batches import paid_calls_sql
from mmbench.templates import fixed_texts


def recorded_prompts(manifest: RunManifest) -> Iterator[tuple[str, str]]:
    """The name and hash of each prompt: those of the dialogues, then each assessor's."""
    yield from manifest.prompts.items()
    for identity in manifest.assessors.values():
        yield from identity.get("prompts", {}).items()


def as_begun(prompts: Prompts, earlier: RunManifest | None, assessor: str | None) -> Prompts:
    """The prompts with the run's own copy of each built-in one, which a release may have edited."""
    if earlier is None:
        return prompts
    hashes = earlier.prompts | earlier.assessors.get(assessor or "", {}).get("prompts", {})
    shipped = load_prompts(Benchmark, None).sources
    own = {name for name, text in prompts.sources.items() if text != shipped.get(name)}
    own.update(earlier.overridden_prompts)
    texts = earlier.prompt_texts
    return prompts.with_texts(
        {n: texts[h] for n, h in hashes.items() if n not in own and h in texts}
    )


def unused_prompts(db: sqlite3.Connection, old: RunManifest, new: RunManifest) -> set[str]:
    """The hashes of prompts that `new` replaces, and whose text is in no stored request."""
    arms = [(old.for_arm(name), new.for_arm(name)) for name in old.arms.keys() & new.arms.keys()]
    replaced = {each for pair in [(old, new), *arms] for each in _replaced(*pair)}
    return {h for h in replaced & old.prompt_texts.keys() if not _was_sent(db, old.prompt_texts[h])}


def _replaced(old: RunManifest, new: RunManifest) -> set[str]:
    now = set(recorded_prompts(new))
    names = {name for name, _ in now}
    return {h for name, h in recorded_prompts(old) if name in names and (name, h) not in now}


def _was_sent(db: sqlite3.Connection, template: str) -> bool:
    """Whether a stored request holds this template. True if that cannot be told."""
    texts, all_needed = fixed_texts(template)
    if not texts:
        return True
    stored = [json.dumps(text)[1:-1] for text in texts]
    found = (" AND " if all_needed else " OR ").join(["instr(request, ?)"] * len(stored))
    query = f"SELECT 1 FROM {paid_calls_sql(db)} WHERE {found} LIMIT 1"
    return bool(db.execute(query, stored).fetchone())
