"""The kinds of measure in the arms' summaries."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

Summary = Mapping[str, Any]


def described_in(arms: Sequence[Summary]) -> Iterator[tuple[str, Summary, list[Summary]]]:
    """Each kind of measure once: its name, its description, and the arms that have it."""
    kinds: dict[tuple[str, str], list[Summary]] = {}
    for arm in arms:
        for name, about in arm["measures"].items():
            kinds.setdefault((name, about["title"]), []).append(arm)
    for (name, _), having in kinds.items():
        abouts = sorted((arm["measures"][name] for arm in having), key=lambda a: -len(a["labels"]))
        labels = {score: label for about in abouts for score, label in about["labels"].items()}
        yield name, abouts[0] | {"labels": labels}, having
