"""A photo from the source, with all that a build finds out and decides about it."""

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
class PhotoStats:
    """What a build keeps of a decoded photo."""

    fingerprint: Fingerprint
    size: tuple[int, int]
    sharpness: float
    thumbnail: str  # a JPEG in base64


@dataclass(eq=False)
class Candidate:
    name: str  # as the source calls it
    source_label: str
    photo: Photo | None = None
    diagnosis: str = ""
    stats: PhotoStats | None = None

    keep: bool | None = None  # the user's decision in the review
    reviewed_as: frozenset[str] = frozenset()  # the reasons that the user then saw
    pardoned: dict[str, None] = field(default_factory=dict)
    rejected: bool = False
    reason: str = ""  # stays when the user overrules it
    detail: str = ""
    twin: "Candidate | None" = None  # the copy shown beside it in the review

    basic_complaint: str = ""
    complaints: tuple[str, ...] = ()
    group: int = -1
    split: str = ""
    temperament: str = ""
    metadata: dict[str, str] = field(default_factory=dict)

    @property
    def decoded(self) -> PhotoStats:
        assert self.stats is not None, "an unreadable photo is rejected for good"
        return self.stats

    @property
    def sha256(self) -> str:
        return self.decoded.fingerprint.sha256

    def reject(
        self, reason: Reason, detail: str, twin: "Candidate | None" = None, *, final: bool = False
    ) -> None:
        """Reject, unless already rejected or the user overruled this reason and it is not final."""
        if self.rejected:
            return
        if self.keep and reason in self.reviewed_as and not final:
            self.pardoned[reason.value] = None
        else:
            self.rejected = True
            if self.keep and reason not in self.reviewed_as:
                self.keep = None  # the user has yet to see this one
        self.reason, self.detail, self.twin = reason.value, detail, twin


def remaining(candidates: Iterable[Candidate]) -> list[Candidate]:
    return [each for each in candidates if not each.rejected]


def shuffled(candidates: Iterable[Candidate], seed: int, purpose: str) -> list[Candidate]:
    """Shuffle by content hash, so that names and the order of rows have no effect."""
    return sorted(candidates, key=lambda each: digest([seed, purpose, each.sha256]))
