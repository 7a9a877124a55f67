"""The scores of a single diagnosis that was named with no list to pick from."""

from collections.abc import Mapping, Sequence

from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.diagnoses.icd.hierarchy import closeness
from mmbench.diagnoses.icd.link import category
from mmbench.scoring.coded_diagnosis import UNLINKED_TALLIES, Naming, only_if_coded, unlinked
from mmbench.scoring.diagnosis import FILED, TOLD
from mmbench.scoring.measure import Measure, rated_status, status_of
from mmbench.scoring.measure_info import Label, MeasureInfo
from mmbench.scoring.record import Record
from mmbench.stats.scores import mean


def measures(
    records: Sequence[Record], assessor: str | None, diagnoses: DiagnosisList
) -> Mapping[str, Measure | None]:
    filed = [
        Naming(r.case.id, status_of(r), r.case.diagnoses, r.filed[:1], r.links) for r in records
    ]
    told = None
    if assessor:
        told = [
            each._replace(status=rated_status(record, assessor, TOLD), given=record.told(assessor))
            for record, each in zip(records, filed, strict=True)
        ]
    return {
        TOLD: None if told is None else _measure(told, TOLD, diagnoses),
        FILED: _measure(filed, FILED, diagnoses),
    }


def _measure(namings: Sequence[Naming], kind: str, diagnoses: DiagnosisList) -> Measure:
    statuses, right, close, several = [], [], [], []
    for each in namings:
        truths = each.codes(each.truths)
        statuses.append(only_if_coded(truths, each.linked_status))
        # "Eczema or psoriasis" gets one link, yet is two answers.
        answers = diagnoses.read(each.given)
        several.append(len(answers) > 1)
        codes = [] if several[-1] else each.codes(each.given)[:1]
        # A label such as eczema spans several categories, and any of its synonyms is right.
        if answers == tuple(each.truths):
            codes = truths
        pairs = [(code, truth) for code in codes for truth in truths]
        right.append(any(category(a) == category(b) for a, b in pairs))
        close.append(max((closeness(a, b) for a, b in pairs), default=0.0))
    about = MeasureInfo(
        f"Open-ended diagnosis, {kind}",
        {"category": Label("Right category"), "closeness": Label("Closeness")},
        "category",
        "The answer and the truth are linked to ICD-10, and compared by category and by closeness "
        "(full in the same category, two thirds in the block, a third in the chapter). "
        "A synonym of the true label is right. No diagnosis, several, or any other unlinked one "
        "is a miss.",
        {"unlinked": UNLINKED_TALLIES["unlinked"], "several": "Several given"},
    )
    return Measure(
        [each.case_id for each in namings],
        statuses,
        {"category": mean(right), "closeness": mean(close)},
        about=about,
        tallies={
            "unlinked": unlinked(namings)["unlinked"],
            "several": several,
        },
    )
