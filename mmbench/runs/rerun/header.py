"""The comment that opens a run's experiment file: how to use it, and what it leaves out."""

import shlex
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from textwrap import wrap
from urllib.parse import quote

from mmbench.benchmarks.manifest import RunManifest
from mmbench.runs.planning.variables import texts_in, variables_in
from mmbench.runs.rerun.portable import INPUTS, Table

_IN_A_SCRIPT = "py:__main__:"


def assessor_file(name: str) -> str:
    return f"{INPUTS}/assessor-{quote(name, safe='')}.toml"


def is_portable(metric: str) -> bool:
    """Whether another process could import it."""
    return not metric.startswith(_IN_A_SCRIPT) and "<" not in metric


def header(db: sqlite3.Connection, path: Path, table: Table, manifest: RunManifest) -> list[str]:
    lines = [
        f"To repeat this run of mmbench {manifest.mmbench_version}:",
        f"    mmbench run {path.name} --out NEW",
    ]
    missing = []
    for name in manifest.assessors:
        if name in manifest.on_trial or not (path.parent / assessor_file(name)).exists():
            missing.append(name)
        elif name != table["assessor"].partition("=")[0]:
            lines.append(f"    mmbench assess NEW --experiment {shlex.quote(assessor_file(name))}")
    sections = {
        "First set these variables, which stand for addresses and secrets:": variables_in(table),
        "Not copied. They were at:": list(_places(table)),
        "Code that must be importable:": list(_code(table)),
        "Where this file differs from the run:": list(_gaps(db, table, manifest, missing)),
    }
    for title, items in sections.items():
        if items:
            lines += ["", title]
        for item in dict.fromkeys(items):
            lines += wrap(
                item,
                96,
                initial_indent="  - ",
                subsequent_indent="    ",
                break_long_words=False,
                break_on_hyphens=False,
            )
    return lines


def _places(table: Table) -> Iterator[str]:
    for text in texts_in(table):
        if Path(place := text.removeprefix("hf:").removeprefix("reference:")).is_absolute():
            yield place


def _code(table: Table) -> Iterator[str]:
    for text in texts_in(table):
        if text.startswith(_IN_A_SCRIPT):
            yield f"{text}, from a script or notebook. Put it in a module, and name that below."
        elif text.startswith("py:"):
            yield text


def _gaps(
    db: sqlite3.Connection, table: Table, manifest: RunManifest, assessors: list[str]
) -> Iterator[str]:
    described = {arm["name"] for arm in table["arms"]}
    for kind, names in (
        ("arms", [name for name in manifest.arms if name not in described]),
        ("assessors", assessors),
        ("metrics", [name for name in manifest.metrics if not is_portable(name)]),
    ):
        if names:
            yield f"It lacks these {kind}: {', '.join(names)}."
    if shard := manifest.shard:
        yield f"It is one shard. For the whole run, give each --shard I/{shard.of} in turn."
    sizes = db.execute(
        """SELECT arm, count(*), sum(temperament != '') > 0 FROM consultations
           GROUP BY arm ORDER BY min(id)"""
    ).fetchall()
    (temperaments,) = db.execute(
        """SELECT count(*) FROM (SELECT DISTINCT case_id, temperament FROM consultations
           WHERE temperament != '')"""
    ).fetchone()
    for arm, held, talks in sizes:
        whole = max(temperaments * talks, manifest.source.cases) * table["repeats"]
        if held < whole and arm in described:
            yield f"It plays all arms alike, but {arm} had {held:,} consultations of {whole:,}."
