"""The functions that call models for a run."""

from pathlib import Path
from typing import Any

from mmbench.api.reporting import write_report
from mmbench.api.result import Result
from mmbench.api.settings import PathLike, accepts, optional_path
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
    """Start or resume a run, and report on it. `settings` win over the experiment file.

    The result is `ok` if nothing is left that the same call could try again. With `details`, it
    prints all its tables before the short summary.
    """
    chosen = load_experiment(optional_path(experiment), **settings)
    complete = run_experiment(chosen, Path(out))
    folder = folder_for(Path(out), chosen.shard_numbers)
    return _report(folder, chosen.assessor_name, complete, details)


@accepts(settings_of(Experiment))
def dry_run(experiment: PathLike | None = None, *, out: PathLike, **settings: Any) -> Result:
    """Count what `run` has left to do. With a pilot in `out`, project tokens, hours and cost."""
    left = forecast(load_experiment(optional_path(experiment), **settings), Path(out))
    return Result(left, forecast_text, forecast_frames)


def fetch(experiment: PathLike) -> list[str]:
    """Download the cases and local models of an experiment, and list them."""
    return fetch_all(load_experiment(Path(experiment)))


@accepts(settings_of(Experiment, rating=True))
def assess(
    run: PathLike, experiment: PathLike | None = None, *, details: bool = False, **settings: Any
) -> Result:
    """Rate a stored run with `assessor=...`, and report by it. `ok` if every rating was made."""
    chosen = load_experiment(optional_path(experiment), **settings)
    complete = assess_run(Path(run), chosen)
    return _report(Path(run), chosen.assessor_name, complete, details)


def _report(folder: Path, assessor: str | None, complete: bool, details: bool) -> Result:
    result = write_report(folder, assessor=assessor, details=details)
    result.ok = complete
    return result
