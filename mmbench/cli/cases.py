"""The commands on case stores."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import mmbench
from mmbench.cli.flags import BUILD, EXPERIMENT, STORE, with_flags
from mmbench.cli.output import AsJson, Format, keywords, resumable, show

app = Typer(help="Build, check and export case stores.", no_args_is_help=True)

Store = Annotated[
    str,
    Argument(help="A table, its folder, hf:NAME, starter or starter-{records,scenarios,triage}."),
]
Split = Annotated[str, Option(help="Read only this split.")]


@app.command()
@with_flags(EXPERIMENT, *STORE, "abbreviations")
def check(
    store: Store,
    split: Split = "all",
    against: Annotated[
        list[str] | None, Option(help="Find near-copies of this store's photos.", metavar="STORE")
    ] = None,
    against_split: Annotated[str, Option(help="Compare with only this split of it.")] = "all",
    benchmark: Annotated[
        str | None, Option(help="As for run. [default: the one that fits the cases]")
    ] = None,
    variant: Annotated[
        list[str] | None, Option(help="As for run. May be repeated.", metavar="NAME")
    ] = None,
    temperament: Annotated[str, Option(help="As for run.", metavar="case|all|NAME")] = "case",
    as_json: AsJson = False,
    **flags: Any,
) -> None:
    """Read every case and photo, list all that is wrong or odd, and look for shortcuts."""
    show(mmbench.check_cases(**keywords(locals(), "variant")), as_json)


@app.command()
@with_flags(EXPERIMENT, *STORE, "abbreviations")
def export(
    store: Store,
    out: Annotated[
        Path | None, Option(help="A new folder for a store with photos. [default: print the table]")
    ] = None,
    format: Format = "jsonl",
    split: Split = "all",
    **flags: Any,
) -> None:
    """Write the cases as mmbench reads them."""
    mmbench.export_cases(**keywords(locals()))


@app.command()
@with_flags(BUILD)
def build(
    source: Annotated[
        str, Argument(help="Folders named by diagnosis, or a table of photo and label.")
    ],
    out: Annotated[Path, Option(help="A new folder, or that of an earlier build.")],
    settings: Annotated[Path | None, Option(help="A TOML file; flags win over it.")] = None,
    as_json: AsJson = False,
    **flags: Any,
) -> None:
    """Make a case store from raw photos, which are never changed."""
    with resumable():
        show(mmbench.build_cases(**keywords(locals())), as_json)
