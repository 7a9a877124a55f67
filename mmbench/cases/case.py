"""The `Case` type: one patient's complaints, photo or record, and true diagnoses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from mmbench.cases.complaints import sentences
from mmbench.cases.medical_record import MedicalRecord
from mmbench.cases.photos import Photo
from mmbench.tables.parse_values import yes_or_no


@dataclass(frozen=True)
class PointCriterion:
    """Something that a case rewards or, with negative `points`, penalises when it happens."""

    criterion: str
    points: float
    tags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Case:
    """One patient's case. It holds the answer, so never hand it to a doctor, patient or examiner.

    A photo case has no `record`. A record case has one. A scenario is a record case made of
    named sections.

    Attributes:
        id: Its name, unique within its store.
        basic_complaint: What the patient opens with. For a scenario, all its sections.
        additional_complaints: All else that the patient knows, one fact each.
        diagnoses: The true diagnoses, the main one first. They come from the store's list for a
            photo case and are free text otherwise. A scenario may have none.
        photo: The patient's first photo, if there is one.
        temperament: The persona that the store gives the patient, if any.
        split: The part of the store that it belongs to, such as "test", if any.
        metadata: The store's other columns, as text.
        record: Its examinations, codes, question and options, if it is a record case.
        more_photos: The photos after the first.
        weights: How likely each of `diagnoses` is, in their order. Empty if they are unweighted.
        profile: What the patient knows about themselves. Only the patient is told it.
        urgency: The acceptable levels of urgency, from the least urgent. Empty if unknown.
        criteria: Its own criteria, with their points.
    """

    id: str
    basic_complaint: str
    additional_complaints: tuple[str, ...]
    diagnoses: tuple[str, ...]
    photo: Photo | None = None
    temperament: str | None = None
    split: str | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)
    record: MedicalRecord | None = None
    more_photos: tuple[Photo, ...] = ()
    weights: tuple[float, ...] = ()
    profile: str = ""
    urgency: tuple[str, ...] = ()
    criteria: tuple[PointCriterion, ...] = ()

    @property
    def photos(self) -> tuple[Photo, ...]:
        """All of its photos, `photo` first."""
        return (self.photo, *self.more_photos) if self.photo else ()

    def with_photos(self, photos: Sequence[Photo]) -> "Case":
        """The case with these photos in place of its own."""
        return replace(self, photo=next(iter(photos), None), more_photos=tuple(photos[1:]))

    @property
    def patient_facts(self) -> tuple[str, ...]:
        """All that the patient can tell after the opening: the complaints, then the profile."""
        return (*self.additional_complaints, *sentences(self.profile))

    @property
    def truth(self) -> str:
        """The diagnoses as an assessor or a rater is told them. Weighted ones are rivals."""
        if len(self.weights) < 2:
            return "; ".join(self.diagnoses)
        weighted = zip(self.diagnoses, self.weights, strict=True)
        return "uncertain; one of " + ", ".join(f"{name} (weight {w:g})" for name, w in weighted)

    @property
    def top_diagnoses(self) -> tuple[str, ...]:
        """The diagnoses of the highest weight, or all of them if they are unweighted."""
        if not self.weights:
            return self.diagnoses
        weighted = zip(self.diagnoses, self.weights, strict=True)
        return tuple(name for name, weight in weighted if weight == max(self.weights))

    @property
    def sections(self) -> Mapping[str, str]:
        """A scenario's sections by name. Empty for any other case."""
        return self.record.sections if self.record else {}

    @property
    def synthetic(self) -> bool:
        """Whether the store marks the case as made up."""
        return bool(yes_or_no(self.metadata.get("synthetic", "")))
