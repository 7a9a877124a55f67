"""The counts and warnings that a build reports."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mmbench.curation.candidate import Candidate, Reason, remaining
from mmbench.curation.complaints import names_diagnosis
from mmbench.curation.settings import BuildSettings
from mmbench.diagnoses.diagnosis_list import DiagnosisList

_MODEL_PROBLEMS = {
    "watermark_fault": "were kept without a watermark check",
    "complaints_fault": "have no additional complaints, as the model wrote none that could be used",
}
_NOT_USABLE = set(Reason) - {Reason.FEW, Reason.SURPLUS}


def summarise(
    candidates: Sequence[Candidate],
    settings: BuildSettings,
    shares: Mapping[str, float],
    diagnoses: DiagnosisList,
) -> dict[str, Any]:
    kept = remaining(candidates)
    usable = Counter(
        c.diagnosis for c in candidates if not (c.rejected and c.reason in _NOT_USABLE)
    )
    labels = sorted({each.diagnosis for each in candidates} - {""})
    few = {name: usable[name] for name in labels if usable[name] < max(settings.min_per_class, 1)}
    unknown = Counter(each.source_label or "no label" for each in candidates if not each.diagnosis)
    problems = {key: sum(key in each.metadata for each in kept) for key in _MODEL_PROBLEMS}
    warnings = [
        *(f"{n} cases {_MODEL_PROBLEMS[k]}; see the column {k}." for k, n in problems.items() if n),
        *_class_warnings(kept, few, shares, settings),
        *_split_warnings(kept, settings),
        *_complaint_warnings(kept, settings, diagnoses),
    ]
    if unknown:
        warnings.append(
            f"{unknown.total()} photos have a label outside the list of diagnoses. "
            "Map it with the setting `labels`, or give your own list."
        )
    return {
        "complete": bool(kept) and not any(problems.values()),
        "photos": len(candidates),
        "cases": len(kept),
        "splits": dict(Counter(each.split for each in kept).most_common()),
        "diagnoses": dict(Counter(each.diagnosis for each in kept).most_common()),
        "rejected": dict(Counter(c.reason for c in candidates if c.rejected).most_common()),
        "overruled": sum(bool(each.keep) for each in kept),
        "under_minimum": few,
        "unknown_labels": dict(unknown.most_common()),
        "warnings": warnings,
    }


def _class_warnings(
    kept: Sequence[Candidate],
    few: dict[str, int],
    shares: Mapping[str, float],
    settings: BuildSettings,
) -> Iterator[str]:
    if few:
        listing = ", ".join(f"{name} ({count})" for name, count in few.items())
        yield f"Left out, with under {settings.min_per_class or 1} usable photos: {listing}."
    if not kept:
        yield "No photo is left, so there is no store."
    counts = Counter(each.diagnosis for each in kept)
    total = sum(shares.values())
    missed = [
        f"{name} is {counts[name] / len(kept):.1%}, not {share / total:.1%}"
        for name, share in shares.items()
        if kept and total
        if abs(counts[name] - share / total * len(kept)) > 1 or (share and not counts[name])
    ]
    if missed:
        yield f"The minimum, or a lack of photos, bends the prevalences: {'; '.join(missed)}."


def _split_warnings(kept: Sequence[Candidate], settings: BuildSettings) -> Iterator[str]:
    splits_of: dict[int, set[str]] = defaultdict(set)
    for candidate in kept:
        splits_of[candidate.group].add(candidate.split)
    if spread := sum(len(splits) > 1 for splits in splits_of.values()):
        yield f"{spread} patients or sets of copies lie in several splits, which inflates scores."
    present = {(each.diagnosis, each.split) for each in kept}
    wanted = [split for split, share in settings.shares.items() if share]
    for split in sorted({split for _, split in present}) if settings.keep_splits else wanted:
        if lacking := sorted({name for name, _ in present if (name, split) not in present}):
            yield f"The split {split} has no {', '.join(lacking)}."
    if not settings.keep_splits and any("source_split" in each.metadata for each in kept):
        yield "The source's own splits were drawn anew; --keep-splits keeps them."


def _complaint_warnings(
    kept: Sequence[Candidate], settings: BuildSettings, diagnoses: DiagnosisList
) -> Iterator[str]:
    if telling := [
        each.name
        for each in kept
        if names_diagnosis([each.basic_complaint, *each.complaints], each.diagnosis, diagnoses)
    ]:
        yield f"The complaints of {len(telling)} cases name their diagnosis; see {telling[0]}."
    if settings.basic_complaint == "diagnosis":
        yield "Each diagnosis has a basic complaint of its own, which gives the label away."
    if not settings.complaint_model and (silent := sum(not each.complaints for each in kept)):
        yield (
            f"{silent} cases have no additional complaints, so their patients have nothing to "
            "tell. They serve to train a CNN; for dialogues, name a --complaint-model."
        )
