"""`--dry-run`: what is left of a run, and what that will take. It writes nothing."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from mmbench.benchmarks.added_rubrics import added_tasks, call_bounds, tasks_of
from mmbench.benchmarks.manifest import Identity, RunManifest
from mmbench.consultation.transcript import DOCTOR, EXAMINER, PATIENT, Ending
from mmbench.files import digest
from mmbench.runs import save_plan
from mmbench.runs.engine.jobs import to_rate
from mmbench.runs.estimate import estimate
from mmbench.runs.fact_check import checker_to_run, to_check
from mmbench.runs.planning.budget import at_batch_prices, batch_groups
from mmbench.runs.planning.config import BY_ASSESSOR, Experiment
from mmbench.runs.planning.plan import Plan
from mmbench.runs.run import prepare_run
from mmbench.runs.storage import database
from mmbench.runs.storage.compatibility import merge_manifests, refuse_if_changed
from mmbench.runs.storage.database import cache_writes
from mmbench.runs.storage.role_keys import CONTRADICTIONS, assessor_role, role_key
from mmbench.runs.storage.shards import folder_for
from mmbench.scoring.record import TOLD, Key

SCHEMA_VERSION = 1
MEASURED = ("calls", "input_tokens", "cached_tokens", "output_tokens", "call_seconds")
Role = tuple[str, str]  # an arm, and a role in its consultations
Bounds = tuple[int, int | None]  # the fewest and most calls in one consultation
Calls = list[tuple[float | None, ...]]  # what was `MEASURED` of each, then its cache writes


@dataclass
class _Pilot:
    """What a run has used so far, by role.

    `used` is what the `done` consultations took, and `advanced` what was paid for in the others.
    """

    played: set[Key] = field(default_factory=set)
    owed: dict[Role, list[Key]] = field(default_factory=lambda: defaultdict(list))
    done: dict[Role, set[int]] = field(default_factory=lambda: defaultdict(set))
    used: dict[Role, Calls] = field(default_factory=lambda: defaultdict(list))
    advanced: dict[Role, Calls] = field(default_factory=lambda: defaultdict(list))
    in_flight: float | None = None


def forecast(experiment: Experiment, out: Path) -> tuple[dict[str, Any], Plan]:
    """The figures, and the plan that they are of."""
    folder = folder_for(out, experiment.shard_numbers)
    plan, manifest, earlier = prepare_run(experiment, folder)
    pilot = _Pilot()
    if earlier:
        with database.snapshot(folder) as db:
            used = save_plan.stored_results(db)
            refuse_if_changed(folder, save_plan.changes(db, plan, earlier, manifest, used))
            manifest = merge_manifests(earlier, manifest, used)
            pilot = _read_pilot(db, plan, manifest, checker_to_run(experiment, manifest, earlier))
    left: dict[str, list[Key]] = defaultdict(list)
    for key in plan.keys:
        if key not in pilot.played:
            left[key.arm].append(key)
    billed = at_batch_prices(manifest, plan.models) if experiment.batch else manifest

    def priced(role: str) -> RunManifest:
        return manifest if role.startswith(CONTRADICTIONS) else billed  # which is never batched

    rows = [
        _row((arm, role), [*left[arm], *pilot.owed[arm, role]], calls, pilot, priced(role))
        for arm in plan.arms
        for role, calls in _roles(plan, manifest, arm).items()
    ]
    total = {
        name: _sum(row[name] for row in rows)
        for name in ("fewest_calls", "most_calls", *MEASURED, "cost")
    }
    seconds = total["call_seconds"]
    figures = {
        "schema_version": SCHEMA_VERSION,
        "consultations": len(plan.keys),
        "left": sum(map(len, left.values())),
        "roles": rows,
        "total": total,
        "known_cost": sum(row["cost"] or 0 for row in rows),
        "estimate": estimate(plan, billed, rows) if _lacks_pilot(rows) else None,
        "prices": {key: price.model_dump() for key, price in manifest.prices.items()},
        "price_sources": manifest.price_sources,
        "batch": batch_groups(plan.paying) if experiment.batch else None,
        "calls_in_flight": pilot.in_flight,
        "hours": seconds / pilot.in_flight / 3600 if seconds and pilot.in_flight else seconds,
    }
    return figures, plan


def _lacks_pilot(rows: Sequence[dict[str, Any]]) -> bool:
    return any(row["left"] and not row["pilot"] for row in rows)


def _roles(
    plan: Plan, manifest: RunManifest, arm: str
) -> dict[str, Bounds | Callable[[Key], Bounds]]:
    """Each role's calls in one consultation. Those of an added task depend on the case."""
    cap = manifest.for_arm(arm).max_utterances
    roles: dict[str, Bounds | Callable[[Key], Bounds]] = dict(
        plan.benchmark.call_bounds(manifest.arms[arm], cap)
    )

    def of_case(task: str, key: Key) -> Bounds:
        return call_bounds(manifest, task, plan.cases[key.case_id], cap)

    if manifest.for_arm(arm).scripted:
        roles.pop(PATIENT, None)
    if manifest.arms[arm].reference:
        del roles[DOCTOR]
    if not plan.examiner:
        roles.pop(EXAMINER, None)
    if plan.assessor:
        name = plan.assessor.name
        if (
            PATIENT in roles
            and not plan.benchmark.plays_records
            and plan.experiment.contradictions == BY_ASSESSOR
        ):
            roles[f"{CONTRADICTIONS}/{name}"] = (0, None)  # one for each claim of the patient
        pressed = manifest.arms[arm].pressure != "none"  # told may then take a second reading
        roles |= {
            assessor_role(name, task): (1, 1 + (task == TOLD and pressed))
            for task in plan.benchmark.assessor_tasks(manifest.arms[arm])
        }
        for task in added_tasks(manifest, manifest.arms[arm]):
            roles[assessor_role(name, task)] = partial(of_case, task)
    return roles


def _row(
    role: Role,
    keys: Sequence[Key],
    calls: Bounds | Callable[[Key], Bounds],
    pilot: _Pilot,
    manifest: RunManifest,
) -> dict[str, Any]:
    """One role's forecast. A figure is None without a pilot, a token count or a price."""
    size, left = len(pilot.done[role]), len(keys)
    bounds = [calls(key) if callable(calls) else calls for key in keys]
    projected: dict[str, Any] = dict.fromkeys([*MEASURED, "cost"], None if left else 0)
    if size and left:
        for index, name in enumerate([*MEASURED, "cache_write"]):
            used = _sum(each[index] for each in pilot.used[role])
            paid = sum(each[index] or 0 for each in pilot.advanced[role])
            projected[name] = None if used is None else max(0, used / size * left - paid)
        tokens = [projected[f"{kind}_tokens"] for kind in ("input", "cached", "output")]
        tokens.append(projected.pop("cache_write"))
        price = manifest.prices.get(role_key(manifest.arms[role[0]], role[1]))
        if price and None not in tokens:
            projected["cost"] = price.of(*tokens)
    return {
        "arm": role[0],
        "role": role[1],
        "left": left,
        "fewest_calls": sum(fewest for fewest, _ in bounds),
        "most_calls": _sum(most for _, most in bounds),
        "pilot": size,
        **projected,
    }


def _sum(values: Iterable[float | None]) -> float | None:
    listed = list(values)
    return None if None in listed else sum(filter(None, listed))


def _read_pilot(
    db: sqlite3.Connection, plan: Plan, manifest: RunManifest, checker: Identity | None
) -> _Pilot:
    pilot, keys = _Pilot(), set(plan.keys)
    roles = {
        arm: plan.benchmark.call_bounds(manifest.arms[arm], manifest.for_arm(arm).max_utterances)
        for arm in plan.arms
    }
    arm_of = {}
    for number, ending, *key in db.execute(
        "SELECT id, ending, arm, case_id, temperament, repeat FROM consultations WHERE ending != ''"
    ):
        arm = arm_of[number] = key[0]
        if Ending(ending).final:
            pilot.played.add(Key(*key))
            for role in roles.get(arm, ()):
                pilot.done[arm, role].add(number)
    if plan.assessor:
        name = plan.assessor.name
        for job in to_rate(db, name, partial(tasks_of, plan.benchmark, manifest)):
            if job.key in keys:
                pilot.owed[job.key.arm, assessor_role(name, str(job.task))].append(job.key)
        for number, task in db.execute(
            "SELECT consultation, task FROM ratings WHERE final AND assessor = ?", (name,)
        ):
            pilot.done[arm_of[number], assessor_role(name, task)].add(number)
        role = f"{CONTRADICTIONS}/{name}"
        for job in to_check(db, checker):
            pilot.owed[job.key.arm, role].append(job.key)
        checked = db.execute("SELECT consultation FROM facts WHERE checker = ?", (digest(checker),))
        for (number,) in checked:
            pilot.done[arm_of[number], role].add(number)
    for number, arm, role, current, *used in db.execute(
        f"""SELECT id, arm, role, attempt = next_attempt,
               1, input_tokens, cached_tokens, output_tokens, seconds, {cache_writes(manifest)}
           FROM replies JOIN consultations ON id = consultation"""
    ):
        if number in pilot.done[arm, role]:
            pilot.used[arm, role].append(tuple(used))
        elif current and role in roles.get(arm, ()):
            pilot.advanced[arm, role].append(tuple(used))
    pilot.in_flight = _calls_in_flight(db)
    return pilot


def _calls_in_flight(db: sqlite3.Connection) -> float | None:
    """The calls in flight during the median call, so that pauses and the tail do not count."""
    seconds_at: dict[int, float] = defaultdict(float)
    flying, last = 0, 0.0
    for time, change in db.execute(
        "SELECT ended - seconds, 1 FROM replies UNION ALL SELECT ended, -1 FROM replies ORDER BY 1"
    ):
        seconds_at[flying] += max(flying, 0) * (time - last)
        flying, last = flying + change, time
    below, half = 0.0, sum(seconds_at.values()) / 2
    for count, seconds in sorted(seconds_at.items()):
        if (below := below + seconds) > half:
            return count
    return None
