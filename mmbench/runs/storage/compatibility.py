"""What may change between two jobs of one run, and what may not."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from mmbench.benchmarks.manifest import SHARED, RunManifest
from mmbench.errors import InputError
from mmbench.files import diff_mappings, digest
from mmbench.models.custom.backend import was_edited
from mmbench.runs.storage.levels import with_levels_completed
from mmbench.runs.storage.prices import merged_prices

MAX_SHOWN = 50
# A rubric is as a rule the task of its name. These are asked as part of another task.
ASKED_WITH = {"failure-kinds": "report-grades"}


@dataclass(frozen=True)
class StoredResults:
    """What stored results rest on. The rest may still change, as after a refused first call."""

    arms: set[str] = field(default_factory=set)
    dialogues: set[str] = field(default_factory=set)  # the arms in which a patient has spoken
    cases: set[str] = field(default_factory=set)
    temperaments: set[str] = field(default_factory=set)
    assessors: set[str] = field(default_factory=set)
    parts: set[str] = field(default_factory=set)
    tasks: set[tuple[str, str]] = field(default_factory=set)  # each with its assessor

    def rated(self, task: str) -> bool:
        return any(task == each for _, each in self.tasks)


def refuse_if_changed(run: object, changes: list[str]) -> None:
    if not changes:
        return
    # A new name sets an arm or an assessor apart, but not what all of them share.
    renamable = all(line.startswith(("arm '", "assessor '")) for line in changes)
    rename = "give the changed doctor or assessor a new NAME=, " * renamable
    if all(line.startswith("rubric '") for line in changes):
        rename = "give the changed rubric a new name, "
    advice = f"{rename}or choose a new --out."
    if len(changes) == 1:
        raise InputError(f"Cannot resume {run}: {changes[0]}. Restore it, {advice}")
    more = [f"and {len(changes) - MAX_SHOWN:,} more"] * (len(changes) > MAX_SHOWN)
    lines = [*changes[:MAX_SHOWN], *more, f"Restore these, {advice}"]
    raise InputError("\n  ".join([f"Cannot resume {run}, as these have changed:", *lines]))


def manifest_changes(
    old: RunManifest, new: RunManifest, in_use: StoredResults, unused: Collection[str] = ()
) -> list[str]:
    """How `new` departs from what results rest on. `unused` holds hashes of old prompts."""
    if not in_use.arms:
        return []
    lines = _changes(_fixed(old, in_use), _fixed(new, in_use), unused)
    again = [name for name in old.arms if name in in_use.arms and name in new.arms]
    own = {name: arm_changes(old, new, name, in_use, unused) for name in again}
    if len(again) == len(in_use.arms):  # the run's prompts may change, if no arm's do
        prompts = tuple(f"{name}.jinja " for name in old.prompts)
        felt = {line for each in own.values() for line in each}
        lines = [line for line in lines if line in felt or not line.startswith(prompts)]
    return lines + [f"arm '{n}' {line}" for n in again for line in own[n] if line not in lines]


def arm_changes(
    old: RunManifest,
    new: RunManifest,
    name: str,
    in_use: StoredResults,
    unused: Collection[str] = (),
) -> list[str]:
    """How one arm has changed. It may name as its own what it had from the run, or the reverse."""
    talked = in_use.temperaments if name in in_use.dialogues else ()
    before, after = (each.arms[name].model_dump(exclude={"levels", *SHARED}) for each in (old, new))
    shared = (_shared(each.for_arm(name), talked) for each in (old, new))
    return [*diff_mappings(before, after), *_changes(next(shared), next(shared), unused)]


def _changes(before: dict[str, Any], after: dict[str, Any], unused: Collection[str]) -> list[str]:
    lines: list[str] = []
    for key in filter(after.__contains__, before):
        if not isinstance(before[key], _Hash):
            lines += diff_mappings(before[key], after[key], key)
        elif before[key] != after[key] and before[key] not in unused:
            lines.append(f"{key} has changed since the run began")
    return lines


class _Hash(str):
    """The hash of a text, which would tell a reader nothing."""


def _fixed(manifest: RunManifest, in_use: StoredResults) -> dict[str, Any]:
    fixed: dict[str, Any] = {
        "benchmark": manifest.benchmark,
        "seed": manifest.seed,
        "max_photos": manifest.source.max_photos,
        "imported": any(arm.imported for arm in manifest.arms.values()),
        "list of diagnoses": dict(enumerate((each.name for each in manifest.diagnoses), 1)),
    }
    for name in sorted(in_use.assessors & manifest.assessors.keys()):
        # Prompts go one by one, so that one which a later release adds is no change.
        identity = dict(manifest.assessors[name])
        prompts = identity.pop("prompts", {})
        fixed[f"assessor '{name}'"] = identity
        fixed |= {f"assessor '{name}' prompt {n}.jinja": _Hash(h) for n, h in prompts.items()}
        for rubric, asked in manifest.rubrics.get(name, {}).items():
            if (name, ASKED_WITH.get(rubric, rubric)) in in_use.tasks:
                fixed[f"assessor '{name}' rubric {rubric}"] = _Hash(asked)
    for name, added in manifest.added_rubrics.items():
        if in_use.rated(name):
            fixed[f"rubric '{name}'"] = _Hash(added.digest)
    return fixed | _shared(manifest, in_use.temperaments)


def _shared(manifest: RunManifest, temperaments: Collection[str]) -> dict[str, Any]:
    """What arms take from the run. Most of it counts only once a patient has spoken."""
    fixed: dict[str, Any] = {f"{n}.jinja": _Hash(h) for n, h in manifest.prompts.items()}
    if manifest.patients and temperaments:
        fixed |= {"patient": manifest.patient} if manifest.patient else {}
        fixed |= manifest.model_dump(include={"examiner", "max_utterances", "end_marker"})
        fixed |= {f"persona {n}": p for n, p in manifest.personas.items() if n in temperaments}
    return fixed


def code_changes(old: RunManifest, new: RunManifest, in_use: StoredResults) -> list[str]:
    """Notes on edits to the user's code. They refuse nothing, so that a bug can be mended."""
    return [
        f"The code of {spec} was edited after this run began. Results from before the edit stand; "
        "to measure the new code alone, give it a new NAME= or use another --out."
        for spec, now in new.own_code.items()
        if in_use.arms and was_edited(old.own_code.get(spec), now)
    ]


def _still_qualified(old: RunManifest, new: RunManifest) -> dict[str, dict[str, Any]]:
    """The verdicts on assessors that have only gained prompts, as with a later release."""
    verdicts = {}
    for name in old.assessors.keys() & new.assessors.keys():
        before, now = old.assessors[name], new.assessors[name]
        shared = {n: h for n, h in now.get("prompts", {}).items() if n in before.get("prompts", {})}
        if now | {"prompts": shared} == before and digest(before) in old.qualifications:
            verdicts[digest(now)] = old.qualifications[digest(before)]
    return verdicts


def merge_manifests(old: RunManifest, new: RunManifest, in_use: StoredResults) -> RunManifest:
    """The new manifest, together with the parts of the old one that results rest on."""
    if not in_use.arms:
        return new
    arms = {name: arm for name, arm in old.arms.items() if name in in_use.arms}
    for name, arm in new.arms.items():
        levels = (arms[name].levels if name in arms else {}) | arm.levels
        arms[name] = arm.model_copy(update={"levels": levels})
    kept: dict[str, Any] = {
        "arms": arms,
        "arm_personas": {
            part: old.arm_personas.get(part, {}) | new.arm_personas.get(part, {})
            for part in old.arm_personas | new.arm_personas
        },
        "assessors": {n: a for n, a in old.assessors.items() if n in in_use.assessors}
        | new.assessors,
        "rubrics": old.rubrics | new.rubrics,
        "added_rubrics": {n: r for n, r in old.added_rubrics.items() if in_use.rated(n)}
        | new.added_rubrics,
        "case_urgency": old.case_urgency or new.case_urgency,
        "case_criteria": old.case_criteria or new.case_criteria,
        "fact_checker": old.fact_checker,
        "linker": old.linker or new.linker,
        "on_trial": [n for n in old.on_trial if n not in new.full_assessors],
        "qualifications": _still_qualified(old, new) | old.qualifications,
        "personas": old.personas | new.personas,
        "temperament_choices": sorted({*old.temperament_choices, *new.temperament_choices}),
        "prompts": old.prompts | new.prompts,
        "overridden_prompts": sorted({*old.overridden_prompts, *new.overridden_prompts}),
        "prompt_texts": old.prompt_texts | new.prompt_texts,
        "metrics": list(dict.fromkeys(old.metrics + new.metrics)),
        "own_code": old.own_code | new.own_code,
        **merged_prices(old, new, in_use.parts),
    }
    if new.patient is None:
        kept["patient"] = old.patient
    if not new.patients:
        kept |= old.model_dump(include={"examiner", "max_utterances", "end_marker"})
    return with_levels_completed(new.model_copy(update=kept))
