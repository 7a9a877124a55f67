"""What commands share: common options, and how results are printed."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any, Literal, NoReturn

from typer import Exit, Option

from mmbench.errors import StoppedError

if TYPE_CHECKING:
    from mmbench import Result

AsJson = Annotated[bool, Option("--json", help="Print one JSON object, with scores from 0 to 1.")]
Details = Annotated[
    bool, Option("--details", help="Print all tables and the differences from the paper too.")
]
Format = Literal["jsonl", "csv", "parquet"]


def keywords(arguments: Mapping[str, Any], *plural: str) -> dict[str, Any]:
    """A command's `locals()`, as the keywords of its function. Those in `plural` get an s."""
    return {
        name + "s" * (name in plural): value
        for name, value in {**arguments, **arguments.get("flags", {})}.items()
        if value is not None and name not in ("as_json", "flags")
    }


def show(result: "Result", as_json: bool) -> NoReturn:
    """Print a result, and exit with 0 if it is `ok` or else with 1."""
    if result:
        print(json.dumps(result, indent=2, allow_nan=False) if as_json else result)
    raise Exit(0 if result.ok else 1)


@contextmanager
def resumable() -> Iterator[None]:
    """Turn Ctrl-C into the message that the same command resumes the work."""
    try:
        yield
    except KeyboardInterrupt:
        raise StoppedError("interrupted.") from None
