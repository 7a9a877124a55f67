"""The functions that try candidates for the patient and the assessor."""

from pathlib import Path
from typing import Any

from mmbench.api.result import Result
from mmbench.api.settings import Models, PathLike, accepts, optional_path
from mmbench.errors import InputError, suggestion
from mmbench.models.naming import specs_of
from mmbench.report import frames
from mmbench.report.text import command_output
from mmbench.runs.planning.config import Experiment, load_experiment
from mmbench.runs.qualify.assessors import PAIRS, record_verdict, try_against_people, try_on_pairs
from mmbench.runs.qualify.patients import qualify
from mmbench.runs.storage.read import earlier_manifest
from mmbench.runs.storage.shards import folders_of
from mmbench.scoring.human_ratings import read_ratings
from mmbench.scoring.safety.referral import SAFETY
from mmbench.settings_fields import settings_of
from mmbench.study.ratings import ratings_of_run
from mmbench.study.store import Study

# The candidates take the place of a role, and these settings would have no effect.
_NOT_FOR_PATIENTS = ("patient", "reranker", "scripted_threshold", "shard", "metrics")
_FACT_CHECK = ("embedder", "embedder_prefix", "contradictions")
_NOT_FOR_ASSESSORS = ("assessor", "icd_table", "metrics", "rubrics", *_FACT_CHECK)


@accepts(settings_of(Experiment, without=_NOT_FOR_PATIENTS))
def qualify_patients(
    patients: Models, experiment: PathLike | None = None, *, out: PathLike, **settings: Any
) -> Result:
    """Score and rank the models `patients` as candidates for the patient.

    Each gets its own run under `out`. `experiment` is a TOML file, and the settings below win over
    it.

    >>> mmbench.qualify_patients(["openai:gpt-4o", "openai:gpt-4o-mini"], "my.toml", out="runs/p")
    """
    chosen = load_experiment(optional_path(experiment), **settings)
    found = qualify(chosen, specs_of(patients), Path(out))
    return Result(found, command_output.patients_text, frames.patient_frames, ok=found["complete"])


@accepts(settings_of(Experiment, rating=True, without=_NOT_FOR_ASSESSORS))
def qualify_assessors(
    assessors: Models,
    experiment: PathLike | None = None,
    *,
    run: PathLike | None = None,
    ratings: PathLike | None = None,
    out: PathLike | None = None,
    rubric: str = "mini-cex",
    **settings: Any,
) -> Result:
    """Test the models `assessors` as candidates for the assessor. `ok` if all pass.

    Args:
        experiment: A TOML file. The settings below win over it.
        run: A run's folder. The verdicts are stored there, and its report then shows them.
        ratings: People's ratings of that run, as a study or a table, to compare with. Without
            them, candidates are tested on built-in pairs of dialogues.
        out: The folder for those pairs. By default `pairs` or `pairs-safety` in the run.
        rubric: Whose pairs to test on: "mini-cex" or "safety". Each has a verdict of its own.

    >>> mmbench.qualify_assessors("openai:gpt-4o", run="runs/first", ratings="studies/first")
    """
    if run is None and (ratings is not None or out is None):
        raise InputError("name the run, or for the built-in pairs alone a folder with --out")
    if run is not None and earlier_manifest(folders_of(Path(run))[0]) is None:
        raise InputError(f"{run} is not a run that has started")
    if rubric not in PAIRS:
        raise InputError(f"there are no pairs for the rubric '{rubric}'{suggestion(rubric, PAIRS)}")
    if rubric == SAFETY and ratings is not None:
        raise InputError("--ratings is for Mini-CEX; leave it out to test on the pairs for safety")
    pairs = Path(out) if out else Path(str(run)) / ("pairs-safety" if rubric == SAFETY else "pairs")
    verdicts, common = [], load_experiment(optional_path(experiment), **settings)
    for assessor in specs_of(assessors):
        chosen = common.model_copy(update={"assessor": assessor, "rubrics": ()})
        if run is not None and ratings is not None:
            source = Path(ratings)
            marks = (
                ratings_of_run(Study(source), Path(run))
                if source.is_dir()
                else read_ratings(source)
            )
            verdicts.append(try_against_people(chosen, Path(run), marks, source))
        else:
            verdicts.append(try_on_pairs(chosen, pairs, rubric))
        if run is not None:
            record_verdict(Path(run), verdicts[-1], pairs if ratings is None else None)
    passed = all(each["passed"] for each in verdicts)
    return Result(
        {"assessors": verdicts}, command_output.assessors_text, frames.assessor_frames, passed
    )
