"""One source photo on its way into a store."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from mmbench.cases.checks.duplicate_photos import Fingerprint
from mmbench.cases.photos import Photo
from mmbench.files import digest


class Reason(StrEnum):
    UNREADABLE = "unreadable"
    UNKNOWN_LABEL = "unknown label"
    REVIEW = "review"
    EXCLUDED = "excluded"
    CONFLICT = "conflicting labels"
    SMALL = "small"
    BLURRED = "blurred"
    WATERMARK = "watermark"
    DUPLICATE = "duplicate"
    FEW = "too few"
    SURPLUS = "over prevalence"


@dataclass(frozen=True)
class Look:
    """All that is kept of a photo's pixels."""

    fingerprint: Fingerprint
    size: tuple[int, int]
    sharpness: float
    thumbnail: bytes


@dataclass(eq=False)
class Candidate:
    name: str  # as the source calls it
    source_label: str
    photo: Photo | None = None
    diagnosis: str = ""
    look: Look | None = None

    keep: bool | None = None  # the user's word after review
    reviewed_as: frozenset[str] = frozenset()  # the reasons that the user then saw
    pardoned: dict[str, None] = field(default_factory=dict)
    rejected: bool = False
    reason: str = ""  # stays when the user overrules it
    detail: str = ""
    twin: "Candidate | None" = None  # the copy to look at beside it

    basic_complaint: str = ""
    complaints: tuple[str, ...] = ()
    group: int = -1
    split: str = ""
    temperament: str = ""
    metadata: dict[str, str] = field(default_factory=dict)

    @property
    def seen(self) -> Look:
        assert self.look is not None, "an unreadable photo is rejected for good"
        return self.look

    @property
    def sha256(self) -> str:
        return self.seen.fingerprint.sha256

    def reject(
        self, reason: Reason, detail: str, twin: "Candidate | None" = None, *, final: bool = False
    ) -> None:
        """The first reason stands. A yes overrules the reasons that the user saw, unless final."""
        if self.rejected:
            return
        if self.keep and reason in self.reviewed_as and not final:
            self.pardoned[reason.value] = None
        else:
            self.rejected = True
            if self.keep and reason not in self.reviewed_as:
                self.keep = None  # the user has yet to see this one
        self.reason, self.detail, self.twin = reason.value, detail, twin


def remaining(entries: Iterable[Candidate]) -> list[Candidate]:
    return [entry for entry in entries if not entry.rejected]


def shuffled(entries: Iterable[Candidate], seed: int, purpose: str) -> list[Candidate]:
    """By content, so that neither names nor the order of rows has any effect."""
    return sorted(entries, key=lambda entry: digest([seed, purpose, entry.sha256]))
