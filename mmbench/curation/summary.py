"""What a build made, and what its user must know before trusting it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mmbench.curation.candidate import Candidate, Reason, remaining
from mmbench.curation.complaints import names_diagnosis
from mmbench.curation.settings import BuildSettings
from mmbench.diagnoses.diagnosis_list import DiagnosisList

_MODEL_FAULTS = {
    "watermark_fault": "were kept without a watermark check",
    "complaints_fault": "have no additional complaints, as the model wrote none that could be used",
}
_NOT_USABLE = set(Reason) - {Reason.FEW, Reason.SURPLUS}


def summarise(
    entries: Sequence[Candidate],
    settings: BuildSettings,
    shares: Mapping[str, float],
    diagnoses: DiagnosisList,
) -> dict[str, Any]:
    kept = remaining(entries)
    usable = Counter(e.diagnosis for e in entries if not (e.rejected and e.reason in _NOT_USABLE))
    labels = sorted({entry.diagnosis for entry in entries} - {""})
    few = {name: usable[name] for name in labels if usable[name] < max(settings.min_per_class, 1)}
    unknown = Counter(entry.source_label or "no label" for entry in entries if not entry.diagnosis)
    faults = {key: sum(key in entry.metadata for entry in kept) for key in _MODEL_FAULTS}
    warnings = [
        *(
            f"{n} cases {_MODEL_FAULTS[key]}; see the column {key}."
            for key, n in faults.items()
            if n
        ),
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
        "complete": bool(kept) and not any(faults.values()),
        "photos": len(entries),
        "cases": len(kept),
        "splits": dict(Counter(entry.split for entry in kept).most_common()),
        "diagnoses": dict(Counter(entry.diagnosis for entry in kept).most_common()),
        "rejected": dict(Counter(e.reason for e in entries if e.rejected).most_common()),
        "overruled": sum(bool(entry.keep) for entry in kept),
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
    counts = Counter(entry.diagnosis for entry in kept)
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
    for entry in kept:
        splits_of[entry.group].add(entry.split)
    if spread := sum(len(splits) > 1 for splits in splits_of.values()):
        yield f"{spread} patients or sets of copies lie in several splits, which inflates scores."
    present = {(entry.diagnosis, entry.split) for entry in kept}
    wanted = [split for split, share in settings.shares.items() if share]
    for split in sorted({split for _, split in present}) if settings.keep_splits else wanted:
        if lacking := sorted({name for name, _ in present if (name, split) not in present}):
            yield f"The split {split} has no {', '.join(lacking)}."
    if not settings.keep_splits and any("source_split" in entry.metadata for entry in kept):
        yield "The source's own splits were drawn anew; --keep-splits keeps them."


def _complaint_warnings(
    kept: Sequence[Candidate], settings: BuildSettings, diagnoses: DiagnosisList
) -> Iterator[str]:
    if telling := [
        entry.name
        for entry in kept
        if names_diagnosis([entry.basic_complaint, *entry.complaints], entry.diagnosis, diagnoses)
    ]:
        yield f"The complaints of {len(telling)} cases name their diagnosis; see {telling[0]}."
    if settings.basic_complaint == "diagnosis":
        yield "Each diagnosis has a basic complaint of its own, which gives the label away."
    if not settings.complaint_model and (silent := sum(not entry.complaints for entry in kept)):
        yield (
            f"{silent} cases have no additional complaints, so their patients have nothing to "
            "tell. They serve to train a CNN; for dialogues, name a --complaint-model."
        )
