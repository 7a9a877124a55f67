"""Recognising a planned arm that the run already holds under another name, so as to pay once.

A run without factors holds `a`. `--vary photo=original,swapped` then plans `a/photo=original`,
which is `a` again. It keeps the stored name, since a name seeds the calls.
"""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from mmbench.benchmarks.manifest import RunManifest
from mmbench.cases.treatments import SWAPPED
from mmbench.runs.planning.arms import PlannedArm
from mmbench.runs.planning.plan import Plan
from mmbench.runs.save_plan import stored_cues
from mmbench.runs.storage import database
from mmbench.runs.storage.compatibility import StoredResults, arm_changes

log = logging.getLogger("mmbench")


def stored_names(
    plan: Plan, manifest: RunManifest, begun: RunManifest, folder: Path
) -> dict[str, str]:
    """The stored name of each newly named arm that the run in `folder` has in all but name."""
    names: dict[str, str] = {}
    for name, arm in plan.arms.items():
        if name in begun.arms:
            continue
        for old, stored in begun.arms.items():
            if (
                old not in plan.arms
                and old not in names.values()
                and stored.is_level_of(arm.stem)
                and _is_alike(begun, old, manifest.for_arm(name))
                and not _cues_differ(arm, old, folder)
            ):
                names[name] = old
                log.info("%s is the stored arm %s, which keeps its name and results.", name, old)
                break
    return names


def _is_alike(begun: RunManifest, name: str, alone: RunManifest) -> bool:
    [arm] = alone.arms.values()
    as_stored = alone.model_copy(update={"arms": {name: arm.model_copy(update={"name": name})}})
    in_use = StoredResults(dialogues={name}, temperaments=set(alone.personas))
    return not arm_changes(begun, as_stored, name, in_use)


def _cues_differ(arm: PlannedArm, name: str, folder: Path) -> bool:
    """Two files of cues look alike in a manifest, so the stored cues decide."""
    if arm.cues is None:
        return False
    with database.snapshot(folder) as db:
        donors = database.stored_donors(db) if arm.settings.photo == SWAPPED else {}
        return bool(arm.cues.changed(stored_cues(db, name), donors))


def renamed(plan: Plan, names: Mapping[str, str]) -> Plan:
    arms = {names.get(n, n): replace(arm, name=names.get(n, n)) for n, arm in plan.arms.items()}
    keys = [key._replace(arm=names.get(key.arm, key.arm)) for key in plan.keys]
    return replace(plan, arms=arms, keys=keys)
