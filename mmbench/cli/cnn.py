"""The commands on the cue CNN."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import mmbench
from mmbench.cli.flags import EXPERIMENT, RECIPE, STORE, with_flags
from mmbench.cli.output import AsJson, keywords, resumable, show

app = Typer(help="Train, evaluate and use the cue CNN.", no_args_is_help=True)

STORE_HELP = "A table, its folder, 'starter' or hf:NAME."


@app.command()
@with_flags(EXPERIMENT, *STORE)
@with_flags(RECIPE)
def train(
    cases: Annotated[str, Option(help="A store with train and validation splits.")],
    out: Annotated[Path, Option(help="The checkpoint's folder. The same command resumes it.")],
    recipe: Annotated[
        str, Argument(help="efficientnetv2-s, -m, -l, -xl, cpu, dinov2, resnet50, or a TOML file.")
    ] = "efficientnetv2-s",
    as_json: AsJson = False,
    **flags: Any,
) -> None:
    """Fine-tune a network, and keep its best epoch by validation macro F1."""
    with resumable():
        show(mmbench.train_cnn(**keywords(locals())), as_json)


@app.command("eval")
@with_flags(EXPERIMENT, "split", *STORE)
def evaluate(
    checkpoints: Annotated[list[Path], Argument(help="One, or several to set side by side.")],
    cases: Annotated[str, Option(help=STORE_HELP)],
    as_json: AsJson = False,
    **flags: Any,
) -> None:
    """Score checkpoints on a store's photos."""
    show(mmbench.evaluate_cnn(**keywords(locals())), as_json)


@app.command()
@with_flags(EXPERIMENT, "split", *STORE)
def predict(
    checkpoint: Annotated[Path, Argument(help="The checkpoint's folder.")],
    photos: Annotated[list[Path] | None, Argument(help="Loose photos, or folders.")] = None,
    cases: Annotated[str | None, Option(help=STORE_HELP)] = None,
    out: Annotated[Path | None, Option(help="The cues file. [default: print it as CSV]")] = None,
    as_json: AsJson = False,
    **flags: Any,
) -> None:
    """Write the top three guesses for each photo, as a cues file."""
    found = mmbench.predict_cues(**keywords(locals()))
    if as_json:
        show(found, as_json)
    if out is None:
        from mmbench.tables.write import write_table

        write_table(found["predictions"], None, "csv")
