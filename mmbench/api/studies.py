"""Creating, serving and analysing a blinded study."""

import shlex
from pathlib import Path
from typing import Any

from mmbench.api.reporting import write_report
from mmbench.api.result import Result
from mmbench.api.settings import Names, PathLike, Paths, accepts, paths, several
from mmbench.api.stores import STORE, open_cases
from mmbench.cases.formats.datasets.find import diagnoses_for
from mmbench.errors import InputError
from mmbench.runs.planning.config import load_experiment
from mmbench.scoring.human_ratings import COLUMNS, read_ratings
from mmbench.study import command_output
from mmbench.study.design import kinds
from mmbench.study.design.create import raters_from
from mmbench.study.design.from_cases import write_run
from mmbench.study.design.rubrics import COMPLAINTS
from mmbench.study.ratings import assessors_ratings, raters_ratings
from mmbench.study.store import Study
from mmbench.tables.write import write_table


@accepts(STORE)
def new_study(
    runs: Paths = (),
    *,
    out: PathLike,
    raters: Names,
    rubric: PathLike | None = None,
    size: int | None = None,
    arms: Names = (),
    seed: int = 0,
    mask: Names = (),
    baseline: bool = False,
    simulated: bool = False,
    cases: PathLike | None = None,
    benchmark: str | type | None = None,
    **options: Any,
) -> Result:
    """Start a study in the folder `out`, in which people rate responses from `runs` blind.

    Args:
        raters: Each as NAME or NAME:GROUP.
        rubric: A built-in name, that of a rubric added to the run, or a TOML file.
            By default the benchmark's.
        size: Responses for each rater, drawn with `seed`. By default all.
        benchmark: The runs' benchmark, if it is your own `py:` code.
        arms: Draw only from these.
        mask: Further names to hide from the raters.
        baseline: Have the raters diagnose the store `cases` themselves.
        simulated: The raters are not people, and every result says so.
        cases: The store for a baseline or the rubric on complaints; or a run's, if it has moved.

    >>> mmbench.new_study("runs/first", out="studies/first", raters=["r1", "r2"], size=40)
    """
    request = kinds.StudyRequest(Path(out), raters_from(several(raters)), size, seed, simulated)
    settings = load_experiment(cases=cases, benchmark=benchmark, **options)
    if baseline or rubric == COMPLAINTS:
        if runs or arms or (baseline and rubric):
            raise InputError("this study is of --cases alone; name no run, arm or other rubric")
        store = open_cases(settings.cases, **options)
        if baseline:
            listed = diagnoses_for(store.source, settings.diagnoses)
            study = kinds.of_diagnoses(request, store, listed)
        else:
            study = kinds.of_complaints(request, store)
    elif runs:
        study = kinds.of_runs(request, paths(runs), settings, rubric, several(arms), several(mask))
    else:
        raise InputError("name the runs to draw from, or pass --baseline with --cases")
    return Result(
        command_output.describe_study(study),
        command_output.new_study_text,
        command_output.new_study_frames,
    )


def serve_study(study: PathLike, *, host: str = "127.0.0.1", port: int = 8000) -> None:
    """Print each rater's link, and serve the rating page of `study` until interrupted.

    Other machines can reach it only if you change `host`. `port` 0 picks a free one.

    >>> mmbench.serve_study("studies/first")
    """
    from mmbench.study.web.server import serve

    serve(Study(Path(study)), host, port)


def export_study(study: PathLike, out: PathLike | None = None) -> list[Path]:
    """Write blinded sheets of `study` for raters who work offline, and return their paths.

    They go into the folder `out`, by default `sheets` in the study.

    >>> mmbench.export_study("studies/first")
    """
    from mmbench.study.sheets.export import export_sheets

    return export_sheets(Study(Path(study)), Path(out or Path(study, "sheets")))


def import_ratings(study: PathLike, files: Paths, *, replace: bool = False) -> Result:
    """Store ratings in `study` from `files`: sheets, or exports of Qualtrics or Google Forms.

    If one rating is invalid, none is stored. With `replace`, they overrule stored ratings.

    >>> mmbench.import_ratings("studies/first", ["r1.xlsx", "r2.xlsx"])
    """
    from mmbench.study.sheets import import_ratings

    counts = import_ratings.import_ratings(Study(Path(study)), paths(files), replace)
    return Result(counts, command_output.import_text, command_output.import_frames)


def analyze_study(source: PathLike, *, out: PathLike | None = None, threshold: float = 2) -> Result:
    """Analyse `source`, a study's folder or a long table of ratings, and write a page.

    `out` is the page, by default beside the ratings; its path is under "report". A score of
    `threshold` or less is critical. A baseline is scored as a run, and gives what `write_report`
    does.

    >>> mmbench.analyze_study("studies/first")
    """
    path, rubric, warnings = Path(source), None, list[str]()
    command = None
    if path.is_dir():
        study = Study(path)
        if (rubric := study.design.rubric) is None:
            return write_report(write_run(study), out=out)
        marks = raters_ratings(study)
        if not any(mark.score for mark in marks):
            raise InputError(f"nobody has rated anything in {path} yet")
        marks += assessors_ratings(study, warnings)
        if any(mark.kind == "model" for mark in marks):
            runs = sorted({origin.run for origin in study.origins().values()})
            command = shlex.join(["mmbench", "report", *runs, "--study", str(path)])
        rows = ({name: getattr(mark, name) for name in COLUMNS} for mark in marks)
        write_table(rows, path / "ratings.csv", "csv")
        page = path / "analysis.html"
    else:
        marks, page = read_ratings(path), path.with_name(f"{path.stem}-analysis.html")
    from mmbench.study.analysis.analyze import analyse
    from mmbench.study.analysis.html import write_analysis

    result = analyse(marks, rubric, threshold=threshold, source=source)
    result["warnings"] = warnings + result["warnings"]
    result["correction_command"] = command
    write_analysis(result, Path(out or page))
    result["report"] = str(out or page)
    return Result(result, command_output.analysis_report, command_output.analysis_frames)
