"""The commands that call models."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import mmbench
from mmbench.cli.cases import Abbreviations
from mmbench.cli.output import (
    AsJson,
    Details,
    Diagnoses,
    Personas,
    PhotoRoot,
    keywords,
    resumable,
    show,
)

app = Typer()

MODEL_FORMS = "hf:HUB_ID_OR_FOLDER, openai:NAME, openai:NAME@BASE_URL or py:module:name"
Prompts = Annotated[Path | None, Option(help="A folder of templates that override ours.")]
Embedder = Annotated[
    str | None,
    Option(
        help="For the fact check. If named, the scripted patient matches with it too, in place of "
        "its cross-encoder. [default: all-MiniLM-L6-v2]",
        metavar="MODEL|none",
    ),
]
Contradictions = Annotated[
    str | None, Option(help="What finds a patient's contradictions.", metavar="NLI_MODEL|assessor")
]
Concurrency = Annotated[
    int | None, Option(help="Consultations at once, on each worker. [default: 16]")
]
IcdTable = Annotated[
    Path | None, Option(help="Your own table of code and name, to link to.", metavar="FILE")
]
MaxCost = Annotated[
    float | None, Option(help="Stop, resumably, once the whole run has cost this much.")
]
Ray = Annotated[
    str | None, Option(help="Spread the work over this Ray cluster.", metavar="HOST:PORT|auto")
]
Workers = Annotated[
    int | None, Option(help="Ray workers. [default: what the GPUs hold, or one a node]")
]


@app.command()
def demo(
    out: Annotated[Path, Option(help="The run's folder.")] = Path("runs/demo"),
    as_json: AsJson = False,
) -> None:
    """Show the whole path on synthetic cases: a CNN, four arms and a ranked table."""
    with resumable():
        show(mmbench.demo(**keywords(locals())), as_json)


@app.command(epilog=f"MODEL is {MODEL_FORMS}, or a name under [models] in the experiment file.")
def run(
    out: Annotated[Path, Option(help="The run's folder. The same command resumes it.")],
    experiment: Annotated[Path | None, Argument(help="A TOML file; flags win over it.")] = None,
    doctor: Annotated[
        list[str] | None,
        Option(
            help="The model to test. Repeats. 'reference' is a baseline with no language model, "
            "fitted on the store's train split; 'reference:STORE' is fitted on another store.",
            metavar="[NAME=]MODEL",
        ),
    ] = None,
    patient: Annotated[str | None, Option(help="No default.", metavar="MODEL|scripted")] = None,
    assessor: Annotated[str | None, Option(help="No default.", metavar="MODEL|none")] = None,
    cases: Annotated[
        str | None,
        Option(
            help="A table, its folder, 'starter' or hf:NAME. [default: hf:univanxx/3mdbench, "
            "or the starter records or scenarios]"
        ),
    ] = None,
    benchmark: Annotated[
        str | None,
        Option(
            help="3mdbench, ai-hospital, dynamicare, mediq or consult-note. [default: 3mdbench]"
        ),
    ] = None,
    variant: Annotated[
        list[str] | None,
        Option(
            help="image-basic, image-all, dialogue, dialogue-image, rationale, rationale-cues "
            "or all. Repeats. [default: dialogue-image] AI Hospital has dialogue and one-step; "
            "MediQ has dialogue, no-question and full-information; consult-note has "
            "zero-shot and retrieval.",
            metavar="NAME",
        ),
    ] = None,
    collaboration: Annotated[
        list[str] | None,
        Option(
            help="solo, team, panel or panel-no-disputes. Repeats. All the doctors sit on one "
            "panel. [default: solo]",
            metavar="NAME",
        ),
    ] = None,
    moderator: Annotated[
        str | None, Option(help="Chairs the panel. [default: the first doctor]", metavar="MODEL")
    ] = None,
    examiner: Annotated[
        str | None, Option(help="AI Hospital's. [default: as --patient]", metavar="MODEL|scripted")
    ] = None,
    open_ended: Annotated[
        bool | None, Option("--open-ended", help="3MDBench without the list, scored by ICD-10.")
    ] = None,
    icd_table: IcdTable = None,
    temperament: Annotated[
        str | None, Option(help="[default: case, each case's own]", metavar="case|all|NAME")
    ] = None,
    cues: Annotated[
        Path | None, Option(help="For rationale-cues.", metavar="CHECKPOINT|FILE")
    ] = None,
    cue_probabilities: Annotated[
        bool | None, Option("--cue-probabilities", help="Show the doctor each cue's probability.")
    ] = None,
    allow_overlap: Annotated[
        bool | None, Option("--allow-overlap", help="Accept a CNN that learned from these photos.")
    ] = None,
    references: Annotated[
        Path | None, Option(help="For retrieval: .txt or .md texts.", metavar="FILE|FOLDER")
    ] = None,
    abbreviations: Abbreviations = None,
    split: Annotated[str | None, Option(help="[default: test, where there is one]")] = None,
    limit: Annotated[int | None, Option(help="The first N cases of one seeded order.")] = None,
    repeats: Annotated[int | None, Option(help="Times to play each case. [default: 1]")] = None,
    max_utterances: Annotated[int | None, Option(help="[default: 28]")] = None,
    concurrency: Concurrency = None,
    max_cost: MaxCost = None,
    ray: Ray = None,
    workers: Workers = None,
    shard: Annotated[
        str | None, Option(help="Play one of N parts, in a folder under --out.", metavar="I/N")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Count what is left, and project its cost from a pilot.")
    ] = False,
    seed: Annotated[int | None, Option(help="[default: 0]")] = None,
    embedder: Embedder = None,
    contradictions: Contradictions = None,
    prompts: Prompts = None,
    personas: Personas = None,
    diagnoses: Diagnoses = None,
    photo_root: PhotoRoot = None,
    details: Details = False,
    as_json: AsJson = False,
) -> None:
    """Benchmark one or more doctors, then report."""
    settings = keywords(locals(), "doctor", "variant", "collaboration")
    if settings.pop("dry_run"):
        del settings["details"]  # a forecast has no short form
        show(mmbench.dry_run(**settings), as_json)
    with resumable():
        show(mmbench.run(**settings), as_json)


@app.command()
def assess(
    run: Annotated[Path, Argument(help="The run's folder.")],
    assessor: Annotated[str | None, Option(help=MODEL_FORMS, metavar="[NAME=]MODEL")] = None,
    experiment: Annotated[Path | None, Option(help="A TOML file with its settings.")] = None,
    cases: Annotated[str | None, Option(help="The case store, if it has moved.")] = None,
    photo_root: PhotoRoot = None,
    icd_table: IcdTable = None,
    embedder: Embedder = None,
    contradictions: Contradictions = None,
    prompts: Prompts = None,
    concurrency: Concurrency = None,
    max_cost: MaxCost = None,
    ray: Ray = None,
    workers: Workers = None,
    details: Details = False,
    as_json: AsJson = False,
) -> None:
    """Rate a stored run, again or for the first time. Other assessors' ratings stay."""
    with resumable():
        show(mmbench.assess(**keywords(locals())), as_json)


@app.command()
def fetch(experiment: Annotated[Path, Argument(help="An experiment file.")]) -> None:
    """Download all that a run needs, for machines without a network."""
    print("\n".join(mmbench.fetch(experiment)))
