"""The functions that score stored runs and files. None calls a model."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmbench.analysis.comparison import compare_arms
from mmbench.analysis.groups import MARGIN
from mmbench.analysis.scored_arms import scored_arms
from mmbench.analysis.summary import summarise
from mmbench.api.result import Result, frame_of
from mmbench.api.settings import Names, PathLike, Paths, optional_path, paths, several
from mmbench.api.stores import open_cases
from mmbench.benchmarks.score_file import score_file
from mmbench.cases.photos import Photo
from mmbench.report import frames
from mmbench.report.text import command_output
from mmbench.report.transcripts import browser_data
from mmbench.runs.import_results import import_results
from mmbench.runs.planning.config import load_experiment
from mmbench.runs.reload_photos import photos_of
from mmbench.runs.storage import read
from mmbench.runs.storage.export import consultation_rows
from mmbench.tables.write import Format, format_of, write_table

if TYPE_CHECKING:
    from pandas import DataFrame


def write_report(
    runs: Paths,
    *,
    assessor: str | None = None,
    out: PathLike | None = None,
    by: Names = (),
    margin: float = MARGIN,
    assets: PathLike | None = None,
    photos: bool = False,
    cases: PathLike | None = None,
    details: bool = False,
) -> Result:
    """Write the page, by default `report.html` in the first run, and return its figures.

    `by` names metadata columns to break the scores down by. Groups count as equivalent when their
    F1 is shown to differ by less than `margin`. The folder `assets` gets each table and figure
    as files. `photos` puts them into the page, from `cases` if the store has moved. With
    `details`, the result prints all its tables before the short summary.
    """
    folders = paths(runs)
    stored = read.read_runs(folders)
    shown: dict[str, Photo] = {}
    for each in stored if photos else ():
        shown |= photos_of(each, load_experiment(cases=cases))
    arms = scored_arms(stored, assessor)
    summary = summarise(arms, several(by), margin)
    from mmbench.report.html import write_page  # matplotlib is slow to load

    page = Path(out or folders[0] / "report.html")
    write_page(summary, browser_data(arms, shown), page, optional_path(assets))
    text = command_output.details_text if details else command_output.summary_text
    return Result(summary | {"report": str(page)}, text, frames.report_frames)


def compare(runs: Paths, *, assessor: str | None = None, baseline: str | None = None) -> Result:
    """Paired tests between all arms, or of each against the `baseline`, on their common cases.

    The result is `ok` unless no two arms have a measured case in common.
    """
    found = compare_arms(scored_arms(read.read_runs(paths(runs)), assessor), baseline)
    paired = any(each["cases"] for each in found["comparisons"])
    return Result(found, command_output.comparison_text, frames.comparison_frames, ok=paired)


def read_run(run: PathLike, *, calls: bool = False) -> "DataFrame":
    """A row for each consultation, with its transcript and ratings, or for each model call."""
    return frame_of(_rows(Path(run), calls))


def export(
    run: PathLike, out: PathLike | None = None, *, format: Format | None = None, calls: bool = False
) -> None:
    """Write the rows of `read_run` to `out`, or to standard output."""
    file = optional_path(out)
    write_table(_rows(Path(run), calls), file, format or format_of(file, "jsonl"))


def _rows(run: Path, calls: bool) -> Iterator[dict[str, Any]]:
    return read.read_calls(run) if calls else consultation_rows(read.read_run(run))


def import_run(
    folder: PathLike, *, cases: PathLike, out: PathLike, details: bool = False
) -> Result:
    """Make a run of the result folders that the code of 3MDBench's authors wrote, and report."""
    import_results(Path(folder), open_cases(cases), Path(out))
    return write_report(out, details=details)


def score(
    predictions: PathLike,
    *,
    benchmark: str = "3mdbench",
    diagnoses: PathLike | None = None,
    icd_table: PathLike | None = None,
) -> Result:
    """Score a table of `id`, `diagnosis` and `prediction`, or for AI Hospital one of grades."""
    files = optional_path(diagnoses), optional_path(icd_table)
    scores = score_file(Path(predictions), benchmark, *files)
    return Result(scores, command_output.predictions_text, frames.prediction_frames)
