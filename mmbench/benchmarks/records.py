"""One arm's records, and the usual ways to make measures of them."""

import math
from collections.abc import Callable, Iterable
from numbers import Real

import numpy as np

from mmbench.cases.case import Case
from mmbench.consultation.rubric import Rubric
from mmbench.consultation.transcript import Consultation, Outcome
from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.errors import InputError
from mmbench.scoring.diagnosis import FILED, TOLD, filed, told
from mmbench.scoring.measure import NOT_APPLICABLE, Measure, rubric_measure, status_of
from mmbench.scoring.measure_info import Label, MeasureInfo
from mmbench.scoring.record import Record
from mmbench.stats.scores import mean

Metric = Callable[[Case, Consultation], float | None]


class Records(list[Record]):
    """One arm's records, with the name of the `assessor` to score by and the run's `diagnoses`."""

    def __init__(
        self, records: Iterable[Record], assessor: str | None, diagnoses: DiagnosisList
    ) -> None:
        super().__init__(records)
        self.assessor, self.diagnoses = assessor, diagnoses

    @property
    def has_listed_truths(self) -> bool:
        listed = {(name,) for name in self.diagnoses.names}
        return all(not each.case.record and each.case.diagnoses in listed for each in self)

    def diagnosis_measures(self) -> dict[str, Measure | None]:
        """F1 and accuracy of the told diagnosis, if the assessor read any, and of the filed one."""
        if not self.has_listed_truths:
            raise InputError(
                "diagnosis_measures() needs cases with one diagnosis from the run's list; "
                "score others with records.measure(). The run is unharmed."
            )
        name = self.assessor
        as_told = None
        if name and any(record.rating(name, TOLD) for record in self):
            as_told = told(self, name, self.diagnoses)
        return {TOLD: as_told, FILED: filed(self, self.diagnoses)}

    def rubric_measure(self, rubric: Rubric) -> Measure | None:
        """The mean of each criterion, or None without an assessor."""
        return rubric_measure(self, self.assessor, rubric) if self.assessor else None

    def measure(self, title: str, metric: Metric, *, ranked: bool = False) -> Measure:
        """The mean of `metric(case, consultation)`, which returns None where it does not apply.

        It is not called where a server or the patient failed: those stay not measured.
        `ranked` says that higher is better, so that a headline can rank the arms.
        """
        statuses, values = list(map(status_of, self)), []
        for number, record in enumerate(self):
            value = None
            if statuses[number].outcome is not Outcome.NOT_MEASURED:
                value = _apply(title, metric, record)
                statuses[number] = NOT_APPLICABLE if value is None else statuses[number]
            values.append(False if value is None else value)
        # Only a share has known bounds, which its interval can use.
        is_share = all(isinstance(value, bool | np.bool_) for value in values)
        score = mean(values) if is_share else mean(values, -math.inf, math.inf)
        ranked_by = "{score}" if ranked else None
        about = MeasureInfo(title, {"mean": Label(title, "score")}, "mean", ranked_by=ranked_by)
        return Measure([record.case.id for record in self], statuses, {"mean": score}, about=about)


def _apply(title: str, metric: Metric, record: Record) -> float | None:
    held = record.consultation
    assert held is not None
    whole = Consultation(
        held.turns,
        held.ending,
        held.detail,
        held.conclusion,
        held.rounds,
        held.consensus,
        held.pressure,
    )
    where = f"on case {record.case.id} of {record.key.arm}"
    advice = "The run is unharmed: mend the function, and report again."
    try:
        value = metric(record.case, whole)
    except Exception as error:
        raise InputError(f"the metric '{title}' raised {error!r} {where}. {advice}") from error
    if value is not None and not (isinstance(value, Real | np.bool_) and math.isfinite(value)):
        found = f"{value!r:.60} {where}, which is no finite number or None"
        raise InputError(f"the metric '{title}' returned {found}. {advice}")
    return value
