"""Running and assessing experiments."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmbench.analysis.power import MIN_DIFFERENCE, planned_power
from mmbench.analysis.scored_arms import ScoredArm, scored_arms
from mmbench.api.reporting import write_report
from mmbench.api.result import Result
from mmbench.api.settings import PathLike, accepts, optional_path
from mmbench.errors import InputError
from mmbench.plugins import PY
from mmbench.report.frames import forecast_frames
from mmbench.report.text.dry_run_output import forecast_text
from mmbench.runs.assess import assess_run
from mmbench.runs.dry_run import forecast
from mmbench.runs.fetch import fetch_all
from mmbench.runs.planning.config import Experiment, load_experiment
from mmbench.runs.run import run_experiment
from mmbench.runs.storage.read import earlier_manifest, read_run
from mmbench.runs.storage.shards import folder_for
from mmbench.settings_fields import settings_of

log = logging.getLogger("mmbench")


@accepts(settings_of(Experiment))
def run(
    experiment: PathLike | None = None, *, out: PathLike, details: bool = False, **settings: Any
) -> Result:
    """Start or resume a run in the folder `out`, and report on it.

    `experiment` is a TOML file, and the settings below win over it. `details` makes the result
    print all its tables. The result is `ok` if nothing is left that the same call could try again.

    >>> mmbench.run("examples/small.toml", out="runs/first", limit=12)
    """
    chosen = load_experiment(optional_path(experiment), **settings)
    complete = run_experiment(chosen, Path(out))
    folder = folder_for(Path(out), chosen.shard_numbers)
    return _report(folder, chosen, complete, details)


@accepts(settings_of(Experiment))
def dry_run(
    experiment: PathLike | None = None, *, out: PathLike, difference: float = 0.05, **settings: Any
) -> Result:
    """Count the calls that `run` has left to make, without making any.

    `experiment` and `out` are as for `run`. "estimate" is a range for the cost. If `out` holds a
    pilot, this projects tokens, hours and cost from that instead.
    "power" says what difference between two arms the run can detect, and how many
    cases it takes to detect `difference`, where 0.05 is 5 points of F1.

    >>> mmbench.dry_run("examples/paper.toml", out="runs/paper")
    """
    if not MIN_DIFFERENCE <= difference < 1:
        raise InputError(
            f"the difference must be at least {MIN_DIFFERENCE} and below 1, not {difference}; "
            "5 points of F1 are 0.05"
        )
    chosen = load_experiment(optional_path(experiment), **settings)
    left, plan = forecast(chosen, Path(out))
    pilot = _pilot(folder_for(Path(out), chosen.shard_numbers), chosen)
    cases = plan.shard.cases if plan.shard else len(plan.cases)
    left["power"] = planned_power(pilot, plan.keys, cases, difference)
    return Result(left, forecast_text, forecast_frames)


def _pilot(folder: Path, chosen: Experiment) -> list[ScoredArm]:
    """The arms that `folder` holds, if there are two to pair."""
    earlier = earlier_manifest(folder)
    if earlier is None or len(earlier.arms) < 2:
        return []
    run = replace(read_run(folder), named_benchmark=chosen.benchmark)
    assessor = chosen.assessor_name if chosen.assessor_name in earlier.assessors else None
    try:
        return scored_arms([run], assessor)
    except InputError as error:  # such as no score without an assessor; the calls still count
        log.warning(f"The pilot cannot say how many cases are needed: {error}")
        return []


def fetch(experiment: PathLike) -> list[str]:
    """Download an experiment's cases and local models, and return their names.

    `experiment` is a TOML file. Use this before you run it on a machine without a network.

    >>> mmbench.fetch("examples/small.toml")
    """
    return fetch_all(load_experiment(Path(experiment)))


@accepts(settings_of(Experiment, rating=True))
def assess(
    run: PathLike, experiment: PathLike | None = None, *, details: bool = False, **settings: Any
) -> Result:
    """Rate the consultations stored in the folder `run`, and report those ratings.

    `experiment` is a TOML file, and the settings below win over it. `details` makes the result
    print all its tables. The result is `ok` if every rating was made.

    >>> mmbench.assess("runs/first", assessor="strict=openai:gpt-4o")
    """
    chosen = load_experiment(optional_path(experiment), **settings)
    complete = assess_run(Path(run), chosen)
    return _report(Path(run), chosen, complete, details)


def _report(folder: Path, chosen: Experiment, complete: bool, details: bool) -> Result:
    named = chosen.benchmark if chosen.benchmark.startswith(PY) else None
    result = write_report(
        folder,
        assessor=chosen.assessor_name,
        benchmark=named,
        metrics=chosen.metrics,
        details=details,
    )
    result.ok = complete
    return result
