"""Stored runs to the figures of a report, as plain data. No model is called."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from mmbench.analysis.costs import spending
from mmbench.analysis.groups import MARGIN, group_contrasts, metadata_groups
from mmbench.analysis.scored_arms import ScoredArm, classifiers
from mmbench.analysis.trends import trends
from mmbench.analysis.warnings import run_warnings
from mmbench.benchmarks.registry import benchmark_named
from mmbench.consultation.transcript import Ending
from mmbench.curation.duplicates import GROUP_COLUMNS
from mmbench.errors import InputError
from mmbench.runs.storage.read import StoredRun
from mmbench.scoring.audit.flags import kinds_in
from mmbench.scoring.audit.leakage import shortcuts
from mmbench.scoring.diagnosis import Answers

SCHEMA_VERSION = 1


def summarise(
    arms: Sequence[ScoredArm], by: Sequence[str] = (), margin: float = MARGIN
) -> dict[str, Any]:
    runs = {arm.run.folder: arm for arm in arms}.values()
    synthetic = any(record.case.synthetic for arm in arms for record in arm.records)
    if not 0 < margin < 1:
        raise InputError(
            "the margin is a difference in F1, or the headline score, from 0 to 1, such as 0.05"
        )
    # A store's own column must not take the place of a breakdown that every report has.
    taken = {"category", "temperament"}
    groups = {c + "_column" * (c.casefold() in taken): metadata_groups(arms, c) for c in by}
    flagged = {
        (arm.run.setup.benchmark, record.case.id)
        for arm in arms
        for record in compress(arm.records, arm.flags)
    }
    summaries = [_arm_summary(arm, margin) | _audit(arm, flagged) for arm in arms]
    alone = {arm.name: name for name, arm in classifiers(arms).items()}
    for number, (arm, summary) in enumerate(zip(arms, summaries, strict=True)):
        summary["cues_alone_name"] = alone.get(arm.name)
        summary["by_metadata"] = {
            column: {
                "groups": arm.figures_by(values[number]),
                "tests": group_contrasts(arm, values[number], margin),
            }
            for column, values in groups.items()
        }
    return {
        "schema_version": SCHEMA_VERSION,
        "synthetic": synthetic,
        "warnings": run_warnings(arms),
        "arms": summaries,
        "trends": list(trends(summaries)),
        "audit": {
            "flagged_cases": len(flagged),
            "basic_complaint": {
                str(arm.run.folder): _basic_complaint(arm.run) for arm in runs if not arm.charted
            },
        },
        "runs": [_run_summary(arm.run, arm.assessor) for arm in runs],
    }


def _basic_complaint(run: StoredRun) -> dict[str, Any] | None:
    cases = {record.case.id: record.case for record in run.records}
    found = shortcuts(cases.values(), GROUP_COLUMNS, basic_only=True)
    if found["why_not"]:
        return None
    return {
        "cases": found["cases"],
        "accuracy": found["basic_complaint"]["accuracy"],
        "commonest": found["commonest"]["accuracy"],
    }


def _run_summary(run: StoredRun, assessor: str | None) -> dict[str, Any]:
    return {
        "folder": str(run.folder),
        "gaps": run.gaps,
        "assessor": assessor,
        "differences": benchmark_named(run.setup.benchmark).differences(run.setup, assessor),
        "settings": run.setup.model_dump(mode="json", exclude={"diagnoses", "prompt_texts"}),
    }


def _audit(arm: ScoredArm, flagged: set[tuple[str, str]]) -> dict[str, Any]:
    """A count is None where that fault cannot occur."""
    counted = Counter(flag.kind for flags in arm.flags for flag in flags)
    kinds = kinds_in(
        [record.case for record in arm.records],
        dialogue=any(record.key.temperament for record in arm.records),
        scripted=arm.run.setup.scripted,
        told=not arm.arm.panel and bool(arm.assessor or not arm.arm.open_ended),
    )
    ids = [case_id for benchmark, case_id in flagged if benchmark == arm.run.setup.benchmark]
    return {
        "flags": {kind: counted[kind] if possible else None for kind, possible in kinds.items()},
        "without_flagged": arm.main.summary(~np.isin(arm.main.cases, ids)),
    }


def _confusion(arm: ScoredArm) -> dict[str, Counter[str]]:
    """By truth, then answer. An empty answer stands for none, several, or one outside the list."""
    if not isinstance(given := arm.main, Answers):
        return {}
    counts: dict[str, Counter[str]] = {}
    for truth, answer in compress(zip(given.truths, given.answers, strict=True), given.usable()):
        label = answer[0] if len(answer) == 1 and answer[0] in given.labels else ""
        counts.setdefault(truth, Counter())[label] += 1
    return counts


def _arm_summary(arm: ScoredArm, margin: float) -> dict[str, Any]:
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
        "benchmark": arm.run.setup.benchmark,
        "variant": arm.arm.variant,
        "collaboration": arm.arm.collaboration,
        "members": [member["model"] for member in arm.arm.members],
        "open_ended": arm.arm.open_ended,
        "doctor": arm.arm.doctor["model"],
        "cues": arm.arm.cues.model_dump() if arm.arm.cues else None,
        "judge_passed": arm.run.setup.judge_passed(arm.assessor) if arm.assessor else None,
        "scripted_patient": arm.run.setup.scripted and any(r.key.temperament for r in records),
        "cases": len({record.key.case_id for record in records}),
        "consultations": len(records),
        "headline": arm.headline,
        "not_measured": figures[arm.headline]["not_measured"],
        "measures": {name: m.description for name, m in arm.measures.items() if m and m.about},
        **figures,
        "filtered_by_diagnosis": dict(
            Counter(name for r in filtered for name in r.case.diagnoses[:1]).most_common()
        ),
        "confusion": _confusion(arm),
        **spending(arm),
        "by_temperament": arm.figures_by([record.key.temperament for record in records]),
        "temperament_tests": group_contrasts(arm, [r.key.temperament for r in records], margin),
        "by_category": arm.figures_by(
            ["" if r.case.record else arm.diagnoses.category(r.case.diagnoses[0]) for r in records]
        ),
    }
