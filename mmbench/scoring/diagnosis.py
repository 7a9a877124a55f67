"""Scores of a diagnosis that is picked from a list: F1 and accuracy."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress
from typing import Any

import numpy as np

from mmbench.consultation.transcript import Outcome
from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.scoring.measure import Mask, Measure, Status, missed_unless, rated_status, status_of
from mmbench.scoring.measure_info import Label, MeasureInfo
from mmbench.scoring.record import TOLD as TOLD
from mmbench.scoring.record import Record
from mmbench.stats.intervals import CASES_PER_CLASS
from mmbench.stats.scores import Score, f1, mean

FILED = "filed"
TOLD_AND_FILED = "Told is what the doctor said to the patient; filed is its private conclusion."
DIAGNOSIS = MeasureInfo(
    "Diagnosis",
    {
        "f1_weighted": Label("F1 weighted", long_title="Weighted F1"),
        "f1_macro": Label("F1 macro"),
        "f1_paper": Label("F1 paper's rule"),
        "accuracy": Label("Accuracy"),
    },
    "f1_weighted",
    f"{TOLD_AND_FILED} No diagnosis, several, or one outside the list is a miss. The paper's "
    "rule drops cases with no diagnosis, which rewards silence.",
    row_header="Diagnosis",
    second_score="accuracy",
    table_file="diagnosis",
    figure_file="f1",
)
TOP_3 = MeasureInfo(
    "Top-3 accuracy",
    {"accuracy": Label("Accuracy", compared=False, long_title="Top-3 accuracy")},
    "accuracy",
    "The share with the true diagnosis among the first three that were filed.",
)
DISAGREEMENT = MeasureInfo(
    "Told against filed", {"share": Label("Told ≠ filed, %", compared=False)}, "share", brief=True
)


@dataclass(frozen=True)
class Answers(Measure):
    """Diagnoses against the truth. An answer holds labels of the list, and any other names."""

    truths: Sequence[str] = ()
    answers: Sequence[tuple[str, ...]] = ()
    labels: frozenset[str] = frozenset()

    @classmethod
    def of(
        cls,
        case_ids: Sequence[str],
        statuses: Sequence[Status],
        truths: Sequence[str],
        answers: Sequence[tuple[str, ...]],
        labels: Collection[str],
    ) -> "Answers":
        statuses = [missed_unless(*pair) for pair in zip(answers, statuses, strict=True)]
        # No diagnosis, or several, is one miss. The paper's rule takes the answers as they are.
        single = [answer if len(answer) == 1 else ("",) for answer in answers]
        scores = {
            "f1_weighted": f1(truths, single, weighted=True),
            "f1_macro": f1(truths, single, weighted=False),
            "f1_paper": f1(truths, answers, weighted=True),
            "accuracy": mean([a == (t,) for t, a in zip(truths, single, strict=True)]),
        }
        return cls(case_ids, statuses, scores, truths, answers, frozenset(labels), about=DIAGNOSIS)

    def verdicts(self) -> list[str]:
        return [
            "not measured" if not measured else "right" if answer == (truth,) else "wrong"
            for truth, answer, measured in zip(
                self.truths, self.answers, self.measured, strict=True
            )
        ]

    def answer_labels(self) -> list[str | None]:
        """Each answer's label: "" for none, several or an unlisted one, and None if not scored."""
        return [
            None if not used else answer[0] if len(answer) == 1 and answer[0] in self.labels else ""
            for answer, used in zip(self.answers, self.usable(), strict=True)
        ]

    def scores_to_test(self, chosen: Mask) -> dict[str, Score]:
        # Made anew from the chosen cases, so that two arms count the same classes.
        columns: list[Sequence[Any]] = [self.case_ids, self.statuses, self.truths, self.answers]
        ids, statuses, truths, answers = (list(compress(each, chosen)) for each in columns)
        kept = self.of(ids, statuses, truths, answers, self.labels)
        return Measure.scores_to_test(kept, kept.measured)

    def summary(self, chosen: Mask | None = None) -> dict[str, Any]:
        chosen = np.ones(len(self.statuses), dtype=bool) if chosen is None else chosen
        summary = super().summary(chosen)
        used = np.flatnonzero(self.usable(chosen)).tolist()
        answers = [self.answers[index] for index in used]
        outside = Counter(name for answer in answers for name in answer if name not in self.labels)
        classes = {self.truths[index] for index in used}
        return summary | {
            "macro_interval_approximate": summary["cases"] < CASES_PER_CLASS * len(classes),
            "several": sum(len(answer) > 1 for answer in answers),
            "outside_list": dict(outside.most_common()),
            "accuracy_bounds": self._accuracy_bounds(chosen) if summary["not_measured"] else None,
        }

    def _accuracy_bounds(self, chosen: Mask) -> list[float]:
        """Accuracy had all that was not measured been wrong, and had it all been right."""
        right = self.scores["accuracy"].rows[:, 0]
        return [
            mean(np.where(self.measured, right, guess)[chosen]).by_case(self.cases[chosen]).value
            for guess in (0.0, 1.0)
        ]


def told(records: Sequence[Record], assessor: str, diagnoses: DiagnosisList) -> Answers:
    statuses = [rated_status(record, assessor, TOLD) for record in records]
    return _answers(records, statuses, [record.told(assessor) for record in records], diagnoses)


def filed(records: Sequence[Record], diagnoses: DiagnosisList) -> Answers:
    statuses = [status_of(record) for record in records]
    return _answers(records, statuses, [record.filed[:1] for record in records], diagnoses)


def top_3(records: Sequence[Record], first: Answers, diagnoses: DiagnosisList) -> Measure:
    """Whether one of the first three filed names gives the truth, and nothing else."""
    read = cache(diagnoses.read)
    hits = [
        any(read((name,)) == (truth,) for name in record.filed[:3])
        for record, truth in zip(records, first.truths, strict=True)
    ]
    return Measure(first.case_ids, first.statuses, {"accuracy": mean(hits)}, about=TOP_3)


def disagreement(first: Answers, second: Answers) -> Measure:
    """How often the told and the filed diagnosis differ, where both were measured."""
    statuses = [
        one if one.outcome is Outcome.NOT_MEASURED else other
        for one, other in zip(first.statuses, second.statuses, strict=True)
    ]
    differs = [one != other for one, other in zip(first.answers, second.answers, strict=True)]
    return Measure(first.case_ids, statuses, {"share": mean(differs)}, about=DISAGREEMENT)


def _answers(
    records: Sequence[Record],
    statuses: Sequence[Status],
    names: Sequence[Sequence[str]],
    diagnoses: DiagnosisList,
) -> Answers:
    return Answers.of(
        [record.key.case_id for record in records],
        statuses,
        [record.case.diagnoses[0] for record in records],
        [diagnoses.read(each) for each in names],
        diagnoses.names,
    )


def headline_of(measures: Mapping[str, Measure | None]) -> str:
    """The name of the first measure, or "filed" where the first lacks most of what that has."""
    first, measure = next((name, each) for name, each in measures.items() if each)
    on_file = measures.get(FILED)
    return FILED if on_file and 2 * measure.usable().sum() < on_file.usable().sum() else first
