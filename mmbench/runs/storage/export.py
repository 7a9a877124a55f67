"""A run's consultations as plain rows."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from mmbench.consultation.transcript import Outcome
from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.runs.storage.read import StoredRun
from mmbench.scoring.audit.flags import Auditor
from mmbench.scoring.diagnosis import TOLD
from mmbench.scoring.measure import status_of

log = logging.getLogger("mmbench")


def consultation_rows(run: StoredRun) -> Iterator[dict[str, Any]]:
    """A row for each planned consultation. `told` and `filed` are as scored; None if unmeasured."""
    for gap in run.gaps:
        log.warning(gap)
    diagnoses = DiagnosisList(run.manifest.diagnoses)
    assessor = run.assessor(None)
    auditors = {
        name: Auditor(diagnoses, run.manifest.end_marker, run.manifest.for_arm(name).scripted)
        for name in run.manifest.arms
    }
    factors = dict.fromkeys(name for arm in run.manifest.arms.values() for name in arm.levels)
    for record in run.records:
        consultation = record.consultation
        conclusion = consultation.conclusion if consultation else None
        told = record.rating(assessor, TOLD) if assessor else None
        outcome = status_of(record).outcome
        missed: list[str] | None = [] if outcome is Outcome.NOT_ANSWERED else None
        arm = run.manifest.arms[record.key.arm]
        read: Callable[[Sequence[str]], Sequence[str]] = diagnoses.read
        if record.case.record or arm.open_ended:
            read = tuple
        as_told = list(read(told.diagnoses)) if told and not told.failure else missed
        medical = record.case.record
        as_filed = record.filed if medical and not medical.options else record.filed[:1]
        yield {
            **record.key._asdict(),
            "temperament": record.key.temperament or None,
            "variant": arm.variant,
            "collaboration": arm.collaboration,
            **{f"level_{factor}": arm.levels.get(factor) for factor in factors},
            "diagnoses": list(record.case.diagnoses),
            "ending": record.ending,
            "outcome": outcome.value,
            "detail": consultation.detail if consultation else "",
            "told": as_told if assessor and not medical and not arm.panel else None,
            "filed": list(read(as_filed)) if conclusion else missed,
            "turns": [asdict(turn) for turn in consultation.turns] if consultation else [],
            "conclusion": asdict(conclusion) if conclusion else None,
            "pressure": asdict(consultation.pressure)
            if consultation and consultation.pressure
            else None,
            "rounds": consultation.rounds if consultation else None,
            "consensus": consultation.consensus if consultation else None,
            "links": [
                {"kind": kind, "name": name, **asdict(link)}
                for kind, name, link in record.named_links()
            ],
            "cues": [asdict(cue) for cue in record.cues],
            **({"donor": asdict(record.donor)} if record.donor else {}),
            "ratings": [
                {"assessor": name, "task": task, **asdict(rating)}
                for name, by_task in record.ratings.items()
                for task, rating in by_task.items()
            ],
            "facts": asdict(record.facts) if record.facts else None,
            "flags": [
                flag._asdict()
                for flag in auditors[arm.name].flags(record, assessor, open_ended=arm.open_ended)
            ],
            "case_hash": run.case_hashes[record.key.case_id],
        }
