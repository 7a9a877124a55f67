"""mmbench's measures, as Inspect's scores and metrics."""

import math
from collections.abc import Sequence
from functools import lru_cache

from inspect_ai.model import get_model, model_roles
from inspect_ai.scorer import Score
from inspect_ai.solver import TaskState

from mmbench.benchmarks.records import Records
from mmbench.benchmarks.three_md.benchmark import ThreeMDBench
from mmbench.diagnoses.diagnosis_list import Diagnosis, DiagnosisList, load_diagnoses
from mmbench.errors import InputError
from mmbench.inspect_adapter.sample_record import SampleRecord
from mmbench.runs.storage.role_keys import ASSESSOR
from mmbench.scoring.diagnosis import FILED, TOLD, Answers
from mmbench.scoring.measure import Measure

_VALUES = {"right": 1, "wrong": 0, "not measured": None}


def score_of(state: TaskState) -> Score:
    """Score a sample. It is never "unscored" as a whole, as Inspect hides those from metrics."""
    sample = SampleRecord.of(state)
    _check_assessor(sample)
    measures = _measures([sample])
    headline = next(iter(measures.values()))
    assert isinstance(headline, Answers)
    consultation, reason = sample.consultation, headline.statuses[0].reason
    details = [
        consultation.detail if consultation else "",
        *(each.detail for each in sample.ratings.values()),
    ]
    return Score(
        value={n: _VALUES[measures[n].verdicts()[0]] for n in (TOLD, FILED) if n in measures},
        answer="; ".join(headline.answers[0]),
        explanation="\n".join(filter(None, [reason, *details])),
        metadata=sample.model_dump(mode="json"),
    )


def figures_of(scores: Sequence[Score]) -> dict[str, float]:
    """The metrics of all samples, the headline first. One that rests on no case is NaN."""
    if not scores:
        return {}
    measures = _measures([SampleRecord.model_validate(score.metadata) for score in scores])
    figures: dict[str, float | None] = {}
    for name, measure in measures.items():
        summary = measure.summary()
        if not figures:
            lead = f"{name}_{measure.primary_score}"
            low, high = summary["intervals"][measure.primary_score] or (None, None)
            figures = {
                lead: summary[measure.primary_score],
                f"{lead}_low": low,
                f"{lead}_high": high,
            }
            figures["not_measured"] = summary["not_measured"]
        figures |= {f"{name}_{key}": summary[key] for key in (*measure.scores, "not_measured")}
    return {name: math.nan if value is None else value for name, value in figures.items()}


def _check_assessor(sample: SampleRecord) -> None:
    """Refuse another assessor, or `inspect score` would seem to give that model's ratings."""
    rated_by = sample.assessor["model"] if sample.assessor else None
    if ASSESSOR in model_roles() and str(get_model(role=ASSESSOR)) != rated_by:
        raise InputError(
            "scoring reads the log's ratings, which this assessor did not give. To rate "
            "dialogues again, use `mmbench run` and `mmbench assess`"
        )


def _measures(samples: Sequence[SampleRecord]) -> dict[str, Measure]:
    first = samples[0]
    assessor = ASSESSOR if first.assessor else None
    diagnoses = _diagnoses(tuple(first.diagnoses or ()))
    records = Records((sample.record() for sample in samples), assessor, diagnoses)
    found = ThreeMDBench().measures(records, first.arm)
    return {name: measure for name, measure in found.items() if measure}


@lru_cache(1)
def _diagnoses(own: tuple[Diagnosis, ...]) -> DiagnosisList:
    return DiagnosisList(own) if own else load_diagnoses()
