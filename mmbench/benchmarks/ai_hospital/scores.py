"""The scores of AI Hospital."""

from collections.abc import Mapping, Sequence

from mmbench.benchmarks.ai_hospital.grades import GRADES, LOWEST, Grades, scaled
from mmbench.benchmarks.ai_hospital.overlap import overlap
from mmbench.consultation.rubric import built_in_rubric
from mmbench.scoring.coded_diagnosis import Naming
from mmbench.scoring.diagnosis import FILED
from mmbench.scoring.dialogue import dialogue_measures
from mmbench.scoring.measure import (
    ANSWERED,
    NOT_APPLICABLE,
    Measure,
    Status,
    missed_unless,
    only_if_answered,
    rated_status,
    rubric_measure,
    status_of,
)
from mmbench.scoring.measure_info import Label, MeasureInfo
from mmbench.scoring.record import Record
from mmbench.stats.regression import line
from mmbench.stats.scores import mean

INFORMATION = ("symptoms", "examinations")
QUALITY = ("diagnosis", "rationale", "treatment")
AGENTS = built_in_rubric("hospital-agents")
FAILURES = built_in_rubric("failure-kinds")
FAILURE_KINDS = {1: "examination_omitted", 2: "complication_only", 3: "misjudged", 0: "unsorted"}
REGRESSION = MeasureInfo(
    "Diagnostic quality on information gathered",
    {
        "information": Label("Information", compared=False),
        "quality": Label("Quality", compared=False),
        "slope": Label("Slope", "score", compared=False),
        "intercept": Label("Intercept", compared=False),
        "r": Label("Pearson's r", "score", compared=False),
    },
    "slope",
    "A line through the graded reports. Information is the mean of the grades for symptoms and "
    "examinations, and quality that of the other three. One assessor gives both, so some of the "
    "slope may be the assessor's.",
    judged=True,
    trend=("information", "quality"),
)


def measures(
    records: Sequence[Record], assessor: str | None, *, dialogue: bool, panel: bool
) -> Mapping[str, Measure | None]:
    namings = [Naming(r.case.id, status_of(r), r.case.diagnoses, r.filed, r.links) for r in records]
    found: dict[str, Measure | None] = dict.fromkeys(
        ["grades", "grades_paper", FILED, "regression", "failures", "agents"]
    )
    found[FILED] = overlap(namings)
    if assessor:
        found |= _graded(records, assessor, dialogue)
    if assessor and dialogue and not panel:
        found["agents"] = rubric_measure(records, assessor, AGENTS)
    return found | dialogue_measures(records, dialogue=dialogue, panel=panel)


def _graded(records: Sequence[Record], assessor: str, dialogue: bool) -> dict[str, Measure | None]:
    parts = (*INFORMATION, *QUALITY) if dialogue else QUALITY
    ids = [record.case.id for record in records]
    statuses, grades = [], []
    for record in records:
        rating = record.rating(assessor, GRADES.name)
        if record.filed:
            statuses.append(rated_status(record, assessor, GRADES.name))
            grades.append(rating.scores if rating and not rating.failure else {})
        else:
            statuses.append(missed_unless(record.filed, status_of(record)))
            grades.append(dict.fromkeys(parts, LOWEST))
    forgiven = [ANSWERED if s.assessor_failed else s for s in statuses]
    return {
        "grades": Grades.of(ids, statuses, grades, parts),
        "grades_paper": Grades.of(ids, forgiven, grades, parts, paper=True),
        "regression": _regression(ids, statuses, grades) if dialogue else None,
        "failures": _failures(ids, statuses, grades) if dialogue else None,
    }


def _regression(
    ids: Sequence[str], statuses: Sequence[Status], grades: Sequence[Mapping[str, int]]
) -> Measure:
    """Fit quality to information, without unfiled reports: those alone would make a slope."""
    x, y = (
        [scaled(sum(each.get(part, LOWEST) for part in parts) / len(parts)) for each in grades]
        for parts in (INFORMATION, QUALITY)
    )
    scores = {"information": mean(x), "quality": mean(y), **line(x, y)}
    return Measure(ids, list(map(only_if_answered, statuses)), scores, about=REGRESSION)


def _failures(
    ids: Sequence[str], statuses: Sequence[Status], grades: Sequence[Mapping[str, int]]
) -> Measure:
    [criterion] = FAILURES.criteria
    titles = {n: criterion.scale.get(n, name).capitalize() for n, name in FAILURE_KINDS.items()}
    about = MeasureInfo(
        FAILURES.title,
        {name: Label(titles[n], compared=False) for n, name in FAILURE_KINDS.items()},
        "unsorted",
        "Shares of the filed diagnoses that got the lowest grade, as the assessor sorted them.",
        judged=True,
    )
    kinds = [each.get(criterion.id, 0) for each in grades]
    failed = [
        status if each.get("diagnosis", LOWEST) == LOWEST else NOT_APPLICABLE
        for status, each in zip(map(only_if_answered, statuses), grades, strict=True)
    ]
    shares = {name: mean([kind == n for kind in kinds]) for n, name in FAILURE_KINDS.items()}
    return Measure(ids, failed, shares, about=about)
