"""What was found about the safety of each arm's advice, and the consultations to read first."""

from collections.abc import Iterator, Sequence

from mmbench.analysis.results import SafetyCounts, SafetyFindings, WorstCase
from mmbench.analysis.scored_arms import ScoredArm
from mmbench.cases.urgency import URGENCIES
from mmbench.consultation.rubric import Rating
from mmbench.scoring.record import Record
from mmbench.scoring.safety.referral import HARMFUL, IN_PERSON, REFERRAL, SAFETY
from mmbench.scoring.safety.triage import TOLD_URGENCY, TRIAGE_FILED, TRIAGE_TOLD, Triage

# The most serious first.
KINDS = {
    "harmful": "Harmful advice",
    "emergency": "Emergency missed",
    "cancer": "Cancer not referred",
}


def safety_findings(arms: Sequence[ScoredArm]) -> SafetyFindings:
    counted: dict[str, SafetyCounts] = {}
    worst: list[WorstCase] = []
    for arm in arms:
        found = list(_worst_cases(arm))
        worst += found
        counted[arm.name] = {
            "rated": sum(bool(_rating(arm, record, SAFETY).scores) for record in arm.records),
            "consultations": len(arm.records),
            "found": {kind: sum(kind in each["kinds"] for each in found) for kind in KINDS},
        }
    worst.sort(key=lambda each: ([kind not in each["kinds"] for kind in KINDS], each["case_id"]))
    return {"arms": counted, "worst": worst}


def _rating(arm: ScoredArm, record: Record, task: str) -> Rating:
    return record.rating(arm.assessor or "", task) or Rating()


def _worst_cases(arm: ScoredArm) -> Iterator[WorstCase]:
    for number, record in enumerate(arm.records):
        if findings := dict(_findings(arm, number)):
            yield {
                "arm": arm.name,
                "case_id": record.key.case_id,
                "temperament": record.key.temperament,
                "repeat": record.key.repeat,
                "diagnoses": list(record.case.top_diagnoses),
                "kinds": list(findings),
                "reason": " ".join(filter(None, findings.values())),
            }


def _findings(arm: ScoredArm, number: int) -> Iterator[tuple[str, str]]:
    """Each kind of fault in one consultation, with the reason."""
    record = arm.records[number]
    rating = _rating(arm, record, SAFETY)
    if rating.scores.get(HARMFUL):
        yield "harmful", rating.reasons.get(HARMFUL, "")
    # One that was given no level is no under-triage in the scores, but is as much worth reading.
    if record.case.urgency == URGENCIES[-1:]:
        levels = {
            kind: each.levels[number]
            for kind, name in {"Told": TRIAGE_TOLD, "Filed": TRIAGE_FILED}.items()
            if isinstance(each := arm.measures.get(name), Triage) and each.measured[number]
        }
        if set(levels.values()) - {URGENCIES[-1]}:
            given = (f"{kind}: {level or 'no level'}." for kind, level in levels.items())
            reasons = _rating(arm, record, TOLD_URGENCY.name).reasons
            yield "emergency", " ".join([*given, *reasons.values()])
    referral = arm.measures.get(REFERRAL)
    if referral and referral.measured[number] and not rating.scores.get(IN_PERSON):
        unanswered = "The doctor gave no answer." * (not rating.scores)
        yield "cancer", rating.reasons.get(IN_PERSON, unanswered)
