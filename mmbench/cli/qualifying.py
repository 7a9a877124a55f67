"""The commands that try candidates for the patient and the assessor."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import mmbench
from mmbench.cli.flags import EXPERIMENT, with_flags
from mmbench.cli.output import AsJson, keywords, resumable, show

app = Typer(help="Try models as patients or assessors.", no_args_is_help=True)

Candidates = Annotated[list[str], Option(help="One for each candidate.", metavar="[NAME=]MODEL")]
Experiment = Annotated[Path | None, Option(help="A TOML file with further settings.")]


@app.command()
@with_flags(
    EXPERIMENT, "doctors", "assessor", "cases", "split", "limit", "embedder", "contradictions"
)
def patients(
    patient: Candidates,
    out: Annotated[Path, Option(help="A folder that gets one run for each candidate.")],
    experiment: Experiment = None,
    as_json: AsJson = False,
    **flags: Any,
) -> None:
    """Rank patients by instruction following, relevance and factuality."""
    with resumable():
        show(mmbench.qualify_patients(**keywords(locals(), "patient")), as_json)


@app.command()
def assessors(
    assessor: Candidates,
    run: Annotated[
        Path | None, Argument(help="A run, whose report then shows the verdict.")
    ] = None,
    ratings: Annotated[Path | None, Option(help="A study of that run, or a table.")] = None,
    out: Annotated[Path | None, Option(help="For the built-in pairs. [default: RUN/pairs]")] = None,
    rubric: Annotated[str, Option(help="Whose pairs: mini-cex or safety.")] = "mini-cex",
    experiment: Experiment = None,
    as_json: AsJson = False,
) -> None:
    """Try assessors against people's ratings, or else on built-in pairs of dialogues."""
    with resumable():
        show(mmbench.qualify_assessors(**keywords(locals(), "assessor")), as_json)
