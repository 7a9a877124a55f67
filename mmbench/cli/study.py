"""The commands of a blinded study."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import mmbench
from mmbench.cli.flags import EXPERIMENT, STORE, with_flags
from mmbench.cli.output import AsJson, keywords, show

app = Typer(
    help="Have people rate responses blind, and analyse their ratings.", no_args_is_help=True
)

Folder = Annotated[Path, Argument(help="The study's folder.")]


@app.command()
@with_flags(EXPERIMENT, "benchmark", "split", *STORE)
def new(
    out: Annotated[Path, Option(help="A new folder for the study.")],
    rater: Annotated[list[str], Option(help="One for each rater.", metavar="NAME[:GROUP]")],
    runs: Annotated[list[Path] | None, Argument(help="The runs to draw from.")] = None,
    rubric: Annotated[
        str | None,
        Option(
            help="consult-note, mini-cex, report-grades, patient-replies, hospital-agents, "
            "complaint-relevance, one added to the run, or your TOML file. "
            "[default: the benchmark's]"
        ),
    ] = None,
    size: Annotated[int | None, Option(help="Responses for each rater. [default: all]")] = None,
    arm: Annotated[list[str] | None, Option(help="Only the arms named so.", metavar="NAME")] = None,
    seed: int = 0,
    mask: Annotated[
        list[str] | None, Option(help="A further name to hide. May be repeated.", metavar="NAME")
    ] = None,
    baseline: Annotated[
        bool, Option("--baseline", help="Have the raters diagnose --cases themselves.")
    ] = False,
    simulated: Annotated[
        bool, Option("--simulated", help="The raters are not people, and every result says so.")
    ] = False,
    cases: Annotated[
        str | None, Option(help="The store to draw cases from, or a run's if it has moved.")
    ] = None,
    as_json: AsJson = False,
    **flags: Any,
) -> None:
    """Start a study: draw a balanced sample, and shuffle it for each rater."""
    show(mmbench.new_study(**keywords(locals(), "rater", "arm")), as_json)


@app.command()
def serve(
    study: Folder,
    host: Annotated[str, Option(help="Others can reach it only if you change this.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
) -> None:
    """Print each rater's link, and serve the rating page."""
    mmbench.serve_study(study, host=host, port=port)


@app.command()
def export(
    study: Folder, out: Annotated[Path | None, Option(help="[default: STUDY/sheets]")] = None
) -> None:
    """Write blinded sheets and booklets, for raters who work offline."""
    print(*mmbench.export_study(study, out), sep="\n")


@app.command("import")
def import_ratings(
    study: Folder,
    files: Annotated[list[Path], Argument(help="Sheets, or Qualtrics or Google Forms exports.")],
    replace: Annotated[
        bool, Option("--replace", help="Let them overrule ratings that are stored.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Read filled-in sheets. If one rating is invalid, none is stored."""
    show(mmbench.import_ratings(**keywords(locals())), as_json)


@app.command()
def analyze(
    source: Annotated[Path, Argument(help="A study's folder, or a long table of ratings.")],
    threshold: Annotated[float, Option(help="A score of this or less is critical.")] = 2,
    out: Annotated[Path | None, Option(help="The page. [default: beside the ratings]")] = None,
    as_json: AsJson = False,
) -> None:
    """Give the protocol's statistics, and the agreement of raters and assessors."""
    show(mmbench.analyze_study(**keywords(locals())), as_json)
