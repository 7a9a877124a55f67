"""Giving the arms that were played without a factor the level that they stand at."""

from typing import Any

from mmbench.benchmarks.manifest import OPTIONS, RunManifest
from mmbench.files import digest

_OF_THE_ARM = ("variant", "collaboration", "open_ended", "cues", "references", *OPTIONS)
_SHARED = ("prompts", "max_utterances", "patient")


def with_levels_completed(manifest: RunManifest) -> RunManifest:
    """An arm that lacks a factor gets the one level, if any, whose settings it has."""
    factors = dict.fromkeys(factor for arm in manifest.arms.values() for factor in arm.levels)
    if all(len(arm.levels) == len(factors) for arm in manifest.arms.values()):
        return manifest
    conditions = {name: condition_of(manifest, name) for name in manifest.arms}
    arms = dict(manifest.arms)
    for factor in factors:
        settings = _level_settings(manifest, conditions, factor)
        for name, arm in arms.items():
            found = [
                level for level, its in settings.items() if its.items() <= conditions[name].items()
            ]
            if factor not in arm.levels and len(found) == 1 and settings[found[0]]:
                arms[name] = arm.model_copy(update={"levels": arm.levels | {factor: found[0]}})
    return manifest.model_copy(update={"arms": arms})


def condition_of(manifest: RunManifest, name: str) -> dict[str, str]:
    """A digest of each setting of an arm that a factor could set."""
    arm: dict[str, Any] = manifest.arms[name].model_dump(include=set(_OF_THE_ARM))
    shared = manifest.for_arm(name).model_dump(include=set(_SHARED))
    return {key: digest((arm | shared).get(key)) for key in (*_OF_THE_ARM, *_SHARED)}


def _level_settings(
    manifest: RunManifest, conditions: dict[str, dict[str, str]], factor: str
) -> dict[str, dict[str, str]]:
    """Each level's settings: those that are alike within every level, but not across them."""
    at: dict[str, list[dict[str, str]]] = {}
    for name, arm in manifest.arms.items():
        if factor in arm.levels:
            at.setdefault(arm.levels[factor], []).append(conditions[name])
    keys = [
        key
        for key in (*_OF_THE_ARM, *_SHARED)
        if all(each[key] == group[0][key] for group in at.values() for each in group)
        and len({group[0][key] for group in at.values()}) > 1
    ]
    return {level: {key: group[0][key] for key in keys} for level, group in at.items()}
