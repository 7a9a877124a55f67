"""Running and assessing experiments."""

from pathlib import Path
from typing import Any

from mmbench.api.reporting import write_report
from mmbench.api.result import Result
from mmbench.api.settings import PathLike, accepts, optional_path
from mmbench.plugins import PY
from mmbench.report.frames import forecast_frames
from mmbench.report.text.dry_run_output import forecast_text
from mmbench.runs.assess import assess_run
from mmbench.runs.dry_run import forecast
from mmbench.runs.fetch import fetch_all
from mmbench.runs.planning.config import Experiment, load_experiment
from mmbench.runs.run import run_experiment
from mmbench.runs.storage.shards import folder_for
from mmbench.settings_fields import settings_of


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
def dry_run(experiment: PathLike | None = None, *, out: PathLike, **settings: Any) -> Result:
    """Count the calls that `run` has left to make, without making any.

    `experiment` and `out` are as for `run`. If `out` holds a pilot, this also projects tokens,
    hours and cost.

    >>> mmbench.dry_run("examples/paper.toml", out="runs/paper")
    """
    left = forecast(load_experiment(optional_path(experiment), **settings), Path(out))
    return Result(left, forecast_text, forecast_frames)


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
