"""`qualify patients`: the paper's Table 3, for any candidates."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmbench.benchmarks.manifest import SCRIPTED
from mmbench.consultation.transcript import Ending, Outcome
from mmbench.errors import InputError
from mmbench.runs.assess import assess_run
from mmbench.runs.engine.worker import PATIENT_TASK
from mmbench.runs.planning.config import NONE, Experiment
from mmbench.runs.planning.plan import assessor_of, make_plan
from mmbench.runs.run import run_experiment
from mmbench.runs.storage.read import StoredRun, read_run
from mmbench.scoring.audit.fact_scores import fact_measures
from mmbench.scoring.measure import Measure, Status, only_if_answered, rated_status
from mmbench.stats.agreement import mean_ranks
from mmbench.stats.scores import mean

RANKED = ("instruction_following", "relevance", "factuality")


def qualify(experiment: Experiment, candidates: Sequence[str], out: Path) -> dict[str, Any]:
    """Rank the candidates, each in a run of its own in `out` with the same doctor and cases."""
    if assessor_of(experiment) is None or experiment.embedder == NONE or SCRIPTED in candidates:
        raise InputError("qualifying takes model-driven patients, an assessor and an embedder")
    if experiment.shard:
        raise InputError("qualifying is not divided into shards")
    plan = make_plan(experiment.model_copy(update={"patient": candidates[0]}))
    if not all(key.temperament for key in plan.keys):
        raise InputError("a variant without dialogue has no patient to qualify")
    if any(arm.patient for arm in plan.arms.values()):
        raise InputError("the candidates play the patient, so no arm or factor may name one")
    names = [re.sub(r"[^\w.-]+", "-", experiment.model(each).name) for each in candidates]
    if len(set(names)) < len(names):
        raise InputError("two candidates have one name; name each, as in NAME=MODEL")
    rows, complete = [], True
    for name, candidate in zip(names, candidates, strict=True):
        playing = experiment.model_copy(update={"patient": candidate, "assessor": NONE})
        complete &= run_experiment(playing, out / name)
        complete &= assess_run(out / name, experiment, tasks=[PATIENT_TASK])
        rows.append({"name": name, **_scores(read_run(out / name), str(experiment.assessor_name))})
    ranked = [row for row in rows if all(row[score]["share"] is not None for score in RANKED)]
    ranks = mean_ranks([[row[score]["share"] for row in ranked] for score in RANKED])
    for row in rows:
        row["mean_rank"] = ranks[ranked.index(row)] if row in ranked else None
    return {"complete": complete, "patients": rows}


def _scores(run: StoredRun, assessor: str) -> dict[str, Any]:
    ratings = [record.rating(assessor, PATIENT_TASK) for record in run.records]
    given = [dict(rating.scores) if rating else {} for rating in ratings]
    following = [scores.pop("following", 1) for scores in given]
    relevance = [sum(scores.values()) / max(len(scores), 1) for scores in given]
    ids = [record.key.case_id for record in run.records]
    statuses = [only_if_answered(rated_status(r, assessor, PATIENT_TASK)) for r in run.records]
    # Here the patient is what is under test, so its silence is no longer another's fault.
    failed = [record.ending == Ending.PATIENT_FAILED for record in run.records]
    statuses = [
        Status(Outcome.NOT_ANSWERED) if f else s for f, s in zip(failed, statuses, strict=True)
    ]
    measures = {
        "instruction_following": Measure(ids, statuses, {"share": mean(following, 1, 5)}),
        "relevance": Measure(ids, statuses, {"share": mean(relevance)}),
        **fact_measures(run.records, scripted=False),
    }
    scores = {name: measure.summary() for name, measure in measures.items() if measure}
    return {**scores, "patient_failed": sum(failed)}
