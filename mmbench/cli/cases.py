"""The commands on case stores."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option, Typer

import mmbench
from mmbench.cli.output import (
    AsJson,
    Diagnoses,
    Format,
    Personas,
    PhotoRoot,
    keywords,
    resumable,
    show,
)

app = Typer(help="Build, check and export case stores.", no_args_is_help=True)

Store = Annotated[
    str,
    Argument(help="A table, its folder, starter, starter-records, starter-scenarios or hf:NAME."),
]
Abbreviations = Annotated[
    Path | None, Option(help="A table of short and long, to expand in scenarios.", metavar="FILE")
]
Split = Annotated[str, Option(help="One split alone.")]


@app.command()
def check(
    store: Store,
    split: Split = "all",
    against: Annotated[
        list[str] | None, Option(help="Find near-copies of this store's photos.", metavar="STORE")
    ] = None,
    against_split: Annotated[str, Option(help="Compare with one split of it alone.")] = "all",
    benchmark: Annotated[
        str | None, Option(help="As for run. [default: the one that fits the cases]")
    ] = None,
    variant: Annotated[
        list[str] | None, Option(help="As for run. Repeats.", metavar="NAME")
    ] = None,
    temperament: Annotated[str, Option(help="As for run.", metavar="case|all|NAME")] = "case",
    diagnoses: Diagnoses = None,
    personas: Personas = None,
    photo_root: PhotoRoot = None,
    abbreviations: Abbreviations = None,
    as_json: AsJson = False,
) -> None:
    """Read every case and photo, list all that is wrong or odd, and look for shortcuts."""
    show(mmbench.check_cases(**keywords(locals(), "variant")), as_json)


@app.command()
def export(
    store: Store,
    out: Annotated[
        Path | None, Option(help="A new folder for a store with photos. [default: print the table]")
    ] = None,
    format: Format = "jsonl",
    split: Split = "all",
    diagnoses: Diagnoses = None,
    personas: Personas = None,
    photo_root: PhotoRoot = None,
    abbreviations: Abbreviations = None,
) -> None:
    """Write the cases as mmbench reads them."""
    mmbench.export_cases(**keywords(locals()))


def _option(text: str, metavar: str | None = None) -> Any:
    return Option(help=text, metavar=metavar, show_default=False)


@app.command()
def build(
    source: Annotated[
        str, Argument(help="Folders named by diagnosis, or a table of photo and label.")
    ],
    out: Annotated[Path, Option(help="A new folder, or that of an earlier build.")],
    settings: Annotated[Path | None, _option("A TOML file; flags win over it.", "FILE")] = None,
    exclude: Annotated[
        list[str] | None, _option("Drop its patients, and near-copies of its photos.", "STORE")
    ] = None,
    exclude_split: Annotated[str | None, _option("One split of it alone. [default: all]")] = None,
    exclude_patients: Annotated[
        Literal["auto", "always", "never"] | None,
        _option("Whether its patient ids mean the source's patients. [default: auto]"),
    ] = None,
    min_side: Annotated[int | None, _option("In pixels. [default: 112]")] = None,
    min_sharpness: Annotated[float | None, _option("0 accepts any blur. [default: 0.4]")] = None,
    min_per_class: Annotated[int | None, _option("Photos a diagnosis needs. [default: 64]")] = None,
    prevalences: Annotated[Path | None, _option("A table of diagnosis and share.", "FILE")] = None,
    validation: Annotated[float | None, _option("Its share. [default: 0.15]")] = None,
    test: Annotated[float | None, _option("Its share. [default: 0.25]")] = None,
    keep_splits: Annotated[
        bool | None, Option("--keep-splits", help="Use the source's own splits.")
    ] = None,
    group_column: Annotated[str | None, _option("The column that names the patient.")] = None,
    seed: Annotated[int | None, _option("[default: 0]")] = None,
    watermark_model: Annotated[str | None, _option("Finds watermarks.", "MODEL")] = None,
    complaint_model: Annotated[str | None, _option("Writes missing complaints.", "MODEL")] = None,
    basic_complaint: Annotated[
        Literal["site", "diagnosis"] | None,
        _option("One for each body site, or for each diagnosis. [default: site]"),
    ] = None,
    diagnoses: Diagnoses = None,
    photo_root: PhotoRoot = None,
    as_json: AsJson = False,
) -> None:
    """Make a case store from raw photos, which are never changed."""
    with resumable():
        show(mmbench.build_cases(**keywords(locals())), as_json)
