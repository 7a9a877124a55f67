"""Linking the names of diagnoses in a run to codes. Each link is stored with its score."""

import asyncio
import json
import logging
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from mmbench.benchmarks.manifest import RunManifest
from mmbench.benchmarks.registry import load_benchmark
from mmbench.diagnoses.icd.linker import Linker
from mmbench.errors import InputError
from mmbench.files import digest
from mmbench.runs.engine.messages import Entry, Played, Rated
from mmbench.runs.engine.writer import save_manifest
from mmbench.runs.storage import database

log = logging.getLogger("mmbench")
LinkRow = tuple[str, str, str]

_NAMES = """
WITH linked AS (SELECT * FROM consultations WHERE arm IN (SELECT value FROM json_each(:arms)))
SELECT cases.id, value FROM cases, json_each(body, '$.content.diagnoses')
    WHERE cases.id IN (SELECT case_id FROM linked)
UNION SELECT case_id, value FROM linked, json_each(body, '$.conclusion.diagnoses')
UNION SELECT case_id, value FROM linked JOIN ratings ON linked.id = consultation,
    json_each(ratings.body, '$.diagnoses')
"""


def linker_for(manifest: RunManifest, table: Path | None) -> Linker | None:
    systems = map(load_benchmark(manifest.benchmark).code_system, manifest.arms.values())
    if system := next(filter(None, systems), None):
        return Linker(system, table)
    if table:
        raise InputError("no arm links names to codes, so --icd-table would have no effect")
    return None


@dataclass
class Linking:
    """Links a run's new names to codes. `skipped` cases are in a language that the table lacks."""

    linker: Linker
    identity: str
    arms: list[str]
    skipped: set[str]
    known: set[str]

    @classmethod
    def caught_up(
        cls, db: sqlite3.Connection, manifest: RunManifest, table: Path | None
    ) -> "Linking | None":
        """Links the run's names that this linker has not seen. Its links replace another's."""
        if (linker := linker_for(manifest, table)) is None:
            return None
        if (manifest.linker or {}).get("own_table") and not table:
            log.warning("This run is linked to your own table. New names need --icd-table again.")
            return None
        manifest.linker = {**linker.identity, "own_table": table is not None}
        identity, linked = digest(manifest.linker), load_benchmark(manifest.benchmark).code_system
        chinese = "SELECT id FROM cases WHERE json_extract(body, '$.content.chart.language') = 'zh'"
        linking = cls(
            linker,
            identity,
            [name for name, arm in manifest.arms.items() if linked(arm)],
            set() if table else {case_id for (case_id,) in db.execute(chinese)},
            {
                name
                for (name,) in db.execute("SELECT name FROM links WHERE linker = ?", (identity,))
            },
        )
        if linking.skipped:
            log.warning("Chinese names need --icd-table to be linked. You can add it later.")
        found = db.execute(_NAMES, {"arms": json.dumps(linking.arms)})
        rows = linking._rows(name for case_id, name in found if case_id not in linking.skipped)
        with db:
            db.executemany(database.SAVE_LINK, rows)
            save_manifest(db, manifest)
        return linking

    async def of(self, arm: str, case_id: str, entry: Entry) -> list[LinkRow]:
        """The links of the new names in an entry."""
        names: Iterable[str] = ()
        if isinstance(entry, Played) and entry.result.conclusion:
            names = entry.result.conclusion.diagnoses
        elif isinstance(entry, Rated):
            names = entry.rating.diagnoses
        if arm not in self.arms or case_id in self.skipped or self.known.issuperset(names):
            return []
        return await asyncio.to_thread(self._rows, names)

    def _rows(self, names: Iterable[str]) -> list[LinkRow]:
        new = sorted(set(names) - self.known)
        links = self.linker.link(new) if new else []
        self.known.update(new)
        return [
            (name, self.identity, database.to_json(database.LINK, link))
            for name, link in zip(new, links, strict=True)
        ]
