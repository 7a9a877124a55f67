"""What commands share: common options, and how results are printed."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NoReturn

from typer import Exit, Option

from mmbench.errors import StoppedError

if TYPE_CHECKING:
    from mmbench import Result

AsJson = Annotated[bool, Option("--json", help="Print one JSON object, with scores from 0 to 1.")]
Details = Annotated[
    bool, Option("--details", help="Print all tables and the differences from the paper too.")
]
Diagnoses = Annotated[Path | None, Option(help="Your own list of diagnoses.", metavar="FILE")]
Personas = Annotated[Path | None, Option(help="Your own persona file, or a folder of them.")]
PhotoRoot = Annotated[Path | None, Option(help="A folder outside the store that holds its photos.")]
Format = Literal["jsonl", "csv", "parquet"]


def keywords(flags: Mapping[str, Any], *plural: str) -> dict[str, Any]:
    """The flags that were given, as the keywords of the function behind the command."""
    return {
        name + "s" * (name in plural): value
        for name, value in flags.items()
        if value is not None and name != "as_json"
    }


def show(result: "Result", as_json: bool) -> NoReturn:
    if result:
        print(json.dumps(result, indent=2, allow_nan=False) if as_json else result)
    raise Exit(0 if result.ok else 1)


@contextmanager
def resumable() -> Iterator[None]:
    """Around work that the same command takes up again after Ctrl-C."""
    try:
        yield
    except KeyboardInterrupt:
        raise StoppedError("interrupted.") from None
