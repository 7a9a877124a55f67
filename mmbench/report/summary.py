"""Stored runs to the figures of a report, as plain data. No model is called."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from mmbench.benchmarks.registry import benchmark_named
from mmbench.benchmarks.setup import Arm
from mmbench.cases.diagnoses import DiagnosisList
from mmbench.consultation.dialogue import OUT_OF_TOKENS
from mmbench.consultation.transcript import DOCTOR, Ending
from mmbench.errors import InputError
from mmbench.runs.reading import StoredRun
from mmbench.scoring.measures import Mask, Measure
from mmbench.scoring.records import NOT_RUN, Record

SCHEMA_VERSION = 1
SYNTHETIC = (
    "SYNTHETIC CASES: the complaints are model-written and the pictures are drawn. "
    "These scores show that the harness works, and say nothing about medicine."
)


@dataclass(frozen=True)
class ScoredArm:
    name: str
    run: StoredRun
    arm: Arm
    assessor: str | None
    diagnoses: DiagnosisList
    records: Sequence[Record]
    measures: Mapping[str, Measure | None]

    @property
    def headline(self) -> str:
        return next(name for name, measure in self.measures.items() if measure)

    def figures(self, chosen: Mask | None = None) -> dict[str, Any]:
        records = self.records if chosen is None else compress(self.records, chosen)
        endings = Counter(record.ending for record in records)
        figures = {name: m.summary(chosen) if m else None for name, m in self.measures.items()}
        return figures | {"endings": dict(endings.most_common())}

    def figures_by(self, groups: Sequence[str]) -> dict[str, dict[str, Any]]:
        """`groups` names each record's group, or is empty for a record in none."""
        named = np.asarray(groups)
        return {group: self.figures(named == group) for group in sorted(set(groups) - {""})}


def scored_arms(runs: Sequence[StoredRun], assessor: str | None) -> list[ScoredArm]:
    """An arm whose name occurs in several runs gets its run's folder before the name."""
    if len({run.folder.resolve() for run in runs}) < len(runs):
        raise InputError("the same run is named twice")
    uses = Counter(name for run in runs for name in run.setup.arms)
    distinct_folders = len({run.folder.name for run in runs}) == len(runs)
    scored = []
    for run in runs:
        benchmark, judge = benchmark_named(run.setup.benchmark), run.assessor(assessor)
        diagnoses = DiagnosisList(run.setup.diagnoses)
        records = defaultdict(list)
        for record in run.records:
            records[record.key.arm].append(record)
        for name, arm in run.setup.arms.items():
            folder = run.folder.name if distinct_folders else run.folder
            shown = name if uses[name] == 1 else f"{folder}:{name}"
            measures = benchmark.measures(records[name], arm, judge, diagnoses)
            scored.append(ScoredArm(shown, run, arm, judge, diagnoses, records[name], measures))
    return scored


def summarise(arms: Sequence[ScoredArm]) -> dict[str, Any]:
    runs = {arm.run.folder: arm for arm in arms}.values()
    synthetic = any(record.case.synthetic for arm in arms for record in arm.records)
    summaries = [_arm_summary(arm) for arm in arms]
    warnings = [SYNTHETIC] if synthetic else []
    warnings += dict.fromkeys(note for arm in runs for note in arm.run.notes)
    for arm, summary in zip(arms, summaries, strict=True):
        warnings += [f"{arm.name}: {warning}" for warning in _warnings(arm, summary)]
    return {
        "schema_version": SCHEMA_VERSION,
        "synthetic": synthetic,
        "warnings": warnings,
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


def _warnings(arm: ScoredArm, summary: Mapping[str, Any]) -> Iterator[str]:
    total = summary["consultations"]
    if waiting := summary["endings"].get(NOT_RUN):
        yield f"{waiting} of {total} consultations have not been run yet."
    talks = [record.consultation for record in arm.records if record.consultation]
    failures = Counter(t.detail for t in talks if not t.ending.final or OUT_OF_TOKENS in t.detail)
    for detail, count in failures.most_common(3):
        yield f"in {count} of {total} consultations, {detail}"
    ratings = [r for each in arm.records for r in each.ratings.get(arm.assessor or "", {}).values()]
    for detail, count in Counter(r.detail for r in ratings if r.failure).most_common(3):
        yield f"{count} of {len(ratings)} ratings are unscored: {detail}"
    cut = [turn.cut_off for talk in talks for turn in talk.turns if turn.speaker == DOCTOR]
    if any(cut):
        yield f"{sum(cut)} of the doctor's {len(cut)} utterances were cut off at max_tokens."
