"""Stored runs to the figures of a report, as plain data. No model is called."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from mmbench.benchmarks.registry import benchmark_named
from mmbench.consultation.transcript import Ending
from mmbench.report.arms import ScoredArm
from mmbench.report.cautions import cautions
from mmbench.runs.reading import StoredRun

SCHEMA_VERSION = 1


def summarise(arms: Sequence[ScoredArm]) -> dict[str, Any]:
    runs = {arm.run.folder: arm for arm in arms}.values()
    synthetic = any(record.case.synthetic for arm in arms for record in arm.records)
    summaries = [_arm_summary(arm) for arm in arms]
    return {
        "schema_version": SCHEMA_VERSION,
        "synthetic": synthetic,
        "warnings": cautions(arms),
        "arms": summaries,
        "runs": [_run_summary(arm.run, arm.assessor) for arm in runs],
    }


def _run_summary(run: StoredRun, assessor: str | None) -> dict[str, Any]:
    return {
        "folder": str(run.folder),
        "assessor": assessor,
        "differences": benchmark_named(run.setup.benchmark).differences(run.setup, assessor),
        "settings": run.setup.model_dump(mode="json", exclude={"diagnoses", "prompt_texts"}),
    }


def _arm_summary(arm: ScoredArm) -> dict[str, Any]:
    records, figures = arm.records, arm.figures()
    filtered = [
        record
        for record in records
        if record.ending == Ending.FILTERED
        or any(r.failure == "filtered" for r in record.ratings.get(arm.assessor or "", {}).values())
    ]
    return {
        "name": arm.name,
        "run": str(arm.run.folder),
        "variant": arm.arm.variant,
        "doctor": arm.arm.doctor["model"],
        "cues": arm.arm.cues.model_dump() if arm.arm.cues else None,
        "scripted_patient": arm.run.setup.scripted and any(r.key.temperament for r in records),
        "cases": len({record.key.case_id for record in records}),
        "consultations": len(records),
        "headline": arm.headline,
        "not_measured": figures[arm.headline]["not_measured"],
        **figures,
        "filtered_by_diagnosis": dict(Counter(r.case.diagnoses[0] for r in filtered).most_common()),
        "tokens": arm.run.tokens[arm.arm.name],
        "by_temperament": arm.figures_by([record.key.temperament for record in records]),
        "by_category": arm.figures_by(
            [arm.diagnoses.category(record.case.diagnoses[0]) for record in records]
        ),
    }
