"""The functions of a blinded study."""

from pathlib import Path
from typing import Any

from mmbench.api.reporting import write_report
from mmbench.api.result import Result
from mmbench.api.settings import Names, PathLike, Paths, accepts, paths, several
from mmbench.api.stores import STORE, open_cases
from mmbench.diagnoses.diagnosis_list import load_diagnoses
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
    **options: Any,
) -> Result:
    """Draw `size` responses from the runs, for raters given as NAME or NAME:GROUP.

    A `baseline`, and the rubric on complaints, draw from `cases` instead.
    """
    order = kinds.StudyRequest(Path(out), raters_from(several(raters)), size, seed, simulated)
    settings = load_experiment(cases=cases, **options)
    if baseline or rubric == COMPLAINTS:
        if runs or arms or (baseline and rubric):
            raise InputError("this study is of --cases alone; name no run, arm or other rubric")
        store = open_cases(settings.cases, **options)
        if baseline:
            study = kinds.of_diagnoses(order, store, load_diagnoses(settings.diagnoses))
        else:
            study = kinds.of_complaints(order, store)
    elif runs:
        study = kinds.of_runs(order, paths(runs), settings, rubric, several(arms), several(mask))
    else:
        raise InputError("name the runs to draw from, or pass --baseline with --cases")
    return Result(
        command_output.describe_study(study),
        command_output.new_study_text,
        command_output.new_study_frames,
    )


def serve_study(study: PathLike, *, host: str = "127.0.0.1", port: int = 8000) -> None:
    """Print each rater's link, and serve the rating page until interrupted."""
    from mmbench.study.web.server import serve

    serve(Study(Path(study)), host, port)


def export_study(study: PathLike, out: PathLike | None = None) -> list[Path]:
    """Write blinded sheets for raters who work offline, by default into `sheets` in the study."""
    from mmbench.study.sheets.export import export_sheets

    return export_sheets(Study(Path(study)), Path(out or Path(study, "sheets")))


def import_ratings(study: PathLike, files: Paths, *, replace: bool = False) -> Result:
    """Read sheets, or exports of Qualtrics or Google Forms: all of their ratings, or none."""
    from mmbench.study.sheets import import_ratings

    counts = import_ratings.import_ratings(Study(Path(study)), paths(files), replace)
    return Result(counts, command_output.import_text, command_output.import_frames)


def analyze_study(source: PathLike, *, out: PathLike | None = None, threshold: float = 2) -> Result:
    """Analyse a study or a long table of ratings, and write the page, named under "report".

    A baseline is scored as a run instead, and gives what `write_report` does.
    """
    path, rubric, warnings = Path(source), None, list[str]()
    if path.is_dir():
        study = Study(path)
        if (rubric := study.design.rubric) is None:
            return write_report(write_run(study), out=out)
        marks = raters_ratings(study)
        if not any(mark.score for mark in marks):
            raise InputError(f"nobody has rated anything in {path} yet")
        marks += assessors_ratings(study, warnings)
        rows = ({name: getattr(mark, name) for name in COLUMNS} for mark in marks)
        write_table(rows, path / "ratings.csv", "csv")
        page = path / "analysis.html"
    else:
        marks, page = read_ratings(path), path.with_name(f"{path.stem}-analysis.html")
    from mmbench.study.analysis.analyze import analyse
    from mmbench.study.analysis.html import write_analysis

    result = analyse(marks, rubric, threshold=threshold, source=source)
    result["warnings"] = warnings + result["warnings"]
    write_analysis(result, Path(out or page))
    result["report"] = str(out or page)
    return Result(result, command_output.analysis_report, command_output.analysis_frames)
