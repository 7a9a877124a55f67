"""Sentences on how a run departs from a paper, for any benchmark."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict

from mmbench.benchmarks.manifest import Identity, RunManifest
from mmbench.consultation.transcript import DOCTOR
from mmbench.models.types import Sampling


def prompt_differences(manifest: RunManifest) -> Iterator[str]:
    own = (name for arm in manifest.arms.values() for name in arm.overridden_prompts)
    if yours := ", ".join(sorted({*manifest.overridden_prompts, *own})):
        yield f"The prompts are mmbench's own, and yours for {yours}."
    else:
        yield "The prompts are mmbench's own, not the authors'."


def cap_differences(manifest: RunManifest, usual: int) -> Iterator[str]:
    caps = {arm.max_utterances or manifest.max_utterances for arm in manifest.arms.values()}
    if manifest.patients and (others := " or ".join(map(str, sorted(caps - {usual})))):
        which = "Some dialogues" if usual in caps else "Dialogues"
        yield f"{which} are cut at {others} utterances, not {usual}."


def sampling_differences(
    role: str, identity: Identity, sampling: Mapping[str, Sampling], whose: str
) -> Iterator[str]:
    changed = [
        f"{name} {'unset' if given is None else given} ({whose}: {usual})"
        for name, usual in asdict(sampling[role]).items()
        if usual is not None and (given := identity.get(name, usual)) != usual
    ]
    if changed:
        yield f"The {role} {identity['model']} has {', '.join(changed)}."


def doctor_differences(
    manifest: RunManifest, sampling: Mapping[str, Sampling], whose: str = "default"
) -> Iterator[str]:
    doctors = [each for arm in manifest.arms.values() for each in (arm.doctor, *arm.members)]
    yield from dict.fromkeys(
        line for each in doctors for line in sampling_differences(DOCTOR, each, sampling, whose)
    )


def collaboration_differences(manifest: RunManifest, in_paper: set[str]) -> Iterator[str]:
    if others := sorted({arm.collaboration for arm in manifest.arms.values()} - in_paper):
        yield f"The paper has no {' and no '.join(others)}."
