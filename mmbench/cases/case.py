"""The `Case` type: one patient's complaints, photo or record, and true diagnoses."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from mmbench.cases.medical_record import MedicalRecord
from mmbench.cases.photos import Photo
from mmbench.tables.parse_values import yes_or_no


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
        photo: The patient's photo, if there is one.
        temperament: The persona that the store gives the patient, if any.
        split: The part of the store that it belongs to, such as "test", if any.
        metadata: The store's other columns, as text.
        record: Its examinations, codes, question and options, if it is a record case.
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

    @property
    def sections(self) -> Mapping[str, str]:
        """A scenario's sections by name. Empty for any other case."""
        return self.record.sections if self.record else {}

    @property
    def synthetic(self) -> bool:
        """Whether the store marks the case as made up."""
        return bool(yes_or_no(self.metadata.get("synthetic", "")))
