"""One visit to the doctor."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from mmbench.cases.medical_record import MedicalRecord
from mmbench.cases.photos import Photo
from mmbench.tables.parse_values import yes_or_no


@dataclass(frozen=True)
class Case:
    """Holds the truth, so no doctor, patient or examiner is ever handed one.

    A record case has a `chart`. Its diagnoses are free text, its basic complaint is the opening,
    and its additional complaints are all else that the patient knows. A scenario's chart
    holds its sections, its basic complaint is all of them, and it may have no diagnosis.
    """

    id: str
    basic_complaint: str
    additional_complaints: tuple[str, ...]
    diagnoses: tuple[str, ...]
    photo: Photo | None = None
    temperament: str | None = None
    split: str | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)
    chart: MedicalRecord | None = None

    @property
    def sections(self) -> Mapping[str, str]:
        """Empty unless it is a scenario."""
        return self.chart.sections if self.chart else {}

    @property
    def synthetic(self) -> bool:
        return bool(yes_or_no(self.metadata.get("synthetic", "")))
