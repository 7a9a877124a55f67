"""The demo: the whole path, from a case store through a CNN to a ranked table."""

import logging
from functools import partial
from pathlib import Path
from typing import cast

from mmbench import synthetic
from mmbench.agents.personas import load_personas
from mmbench.api.cnn import train_cnn
from mmbench.api.reporting import write_report
from mmbench.api.result import Result
from mmbench.api.settings import PathLike
from mmbench.benchmarks.three_md.mini_cex import MINI_CEX
from mmbench.report import frames
from mmbench.report.text.demo_output import Demo, demo_text
from mmbench.runs.assess import assess_run
from mmbench.runs.planning.config import NONE, load_experiment
from mmbench.runs.run import run_experiment
from mmbench.runs.storage.read import earlier_manifest
from mmbench.synthetic.store import write_store

FIRST_PART, SECOND_PART = (
    Path(synthetic.__file__).with_name(name) for name in ("demo.toml", "demo-patient.toml")
)
log = logging.getLogger("mmbench")


def demo(out: PathLike = "runs/demo") -> Result:
    """Draw synthetic cases, fit a CNN, and rank the reference doctor and a small vision model.

    `out` becomes that run. It also holds the folders `cases`, `cnn` and `model-patient`, a short
    run with a model as the patient, whose figures are under "model_patient".

    >>> mmbench.demo("runs/demo")
    """
    folder = Path(out)
    if (earlier := earlier_manifest(folder)) and earlier.source.store == "starter":
        folder = folder.with_name(f"{folder.name}-2")
        log.warning("%s holds a run on the starter cases, so the demo goes into %s.", out, folder)
    cases, cnn, second = folder / "cases", folder / "cnn", folder / "model-patient"

    log.info("Step 1 of 4: drawing synthetic cases into %s", cases)
    if not (cases / "cases.csv").exists():
        write_store(cases, list(load_personas()))
    log.info("Step 2 of 4: fitting EfficientNetV2 on their train split")
    train_cnn("cpu", cases=cases, out=cnn)
    log.info("Step 3 of 4: consulting on their test split")
    experiment = partial(load_experiment, cases=cases, diagnoses=cases / "diagnoses.csv")
    complete = run_experiment(experiment(FIRST_PART, cues=cnn), folder)
    first_part = write_report(folder)

    log.info("Step 4 of 4: a language model as the patient, and a small assessor")
    rating = experiment(SECOND_PART)
    complete &= run_experiment(rating.model_copy(update={"assessor": NONE}), second)
    # Only Mini-CEX: this assessor is too small to extract the told diagnosis.
    complete &= assess_run(second, rating, tasks=[MINI_CEX.name])
    second_part = write_report(second, assessor=rating.assessor_name)
    figures = cast(Demo, first_part | {"model_patient": dict(second_part)})
    return Result(figures, demo_text, frames.report_frames, complete)
