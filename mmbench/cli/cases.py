"""The commands on case stores."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from mmbench.cli.output import AsJson, Diagnoses, Format, Personas, PhotoRoot, print_json

app = Typer(help="Check and export case stores.", no_args_is_help=True)

Store = Annotated[str, Argument(help="A table, its folder, 'starter' or hf:NAME.")]
Split = Annotated[str, Option(help="One split alone.")]


@app.command()
def check(
    store: Store,
    split: Split = "all",
    diagnoses: Diagnoses = None,
    personas: Personas = None,
    photo_root: PhotoRoot = None,
    as_json: AsJson = False,
) -> None:
    """Read every case and photo, and list all that is wrong."""
    from mmbench import api
    from mmbench.report.tables import counts
    from mmbench.report.terminal import printable

    found = api.check_cases(
        store, split=split, diagnoses=diagnoses, personas=personas, photo_root=photo_root
    )
    if as_json:
        print_json(found)
    else:
        if "cases" in found:
            print(
                f"{found['cases']} cases, {found['photos']} photos"
                + ", synthetic" * found["synthetic"]
            )
            for name in ("splits", "temperaments", "diagnoses"):
                print(f"{name.capitalize()}: {counts(found[name], most=50)}")
        print(f"Faults: {len(found['faults']) or 'none'}")
        for fault in found["faults"]:
            print(f"  {printable(fault)}")
    raise Exit(1 if found["faults"] else 0)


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
) -> None:
    """Write the cases as mmbench reads them."""
    from mmbench import api

    cases = api.open_cases(
        store, split=split, diagnoses=diagnoses, personas=personas, photo_root=photo_root
    )
    api.export_cases(cases, out, format=format)
