"""What commands share: common options, and how results are printed."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from mmbench.errors import StoppedError

AsJson = Annotated[bool, Option("--json", help="Print one JSON object, with scores from 0 to 1.")]
Diagnoses = Annotated[Path | None, Option(help="Your own list of diagnoses.", metavar="FILE")]
Personas = Annotated[Path | None, Option(help="Your own persona file, or a folder of them.")]
PhotoRoot = Annotated[Path | None, Option(help="A folder outside the store that holds its photos.")]
Format = Literal["jsonl", "csv", "parquet"]


def print_json(result: object) -> None:
    print(json.dumps(result, indent=2, allow_nan=False))


@contextmanager
def resumable() -> Iterator[None]:
    """Around work that the same command takes up again after Ctrl-C."""
    try:
        yield
    except KeyboardInterrupt:
        raise StoppedError("interrupted.") from None
