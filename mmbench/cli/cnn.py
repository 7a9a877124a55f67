"""The commands on the cue CNN."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from mmbench.cli.output import AsJson, Diagnoses, Personas, PhotoRoot, print_json, resumable
from mmbench.errors import InputError

app = Typer(help="Train, evaluate and use the cue CNN.", no_args_is_help=True)

STORE = "A table, its folder, 'starter' or hf:NAME."
Split = Annotated[str | None, Option(help="[default: test, where there is one]")]


@app.command()
def train(
    cases: Annotated[str, Option(help="A store with train and validation splits.")],
    out: Annotated[Path, Option(help="The checkpoint's folder. The same command resumes it.")],
    recipe: Annotated[
        str, Argument(help="efficientnetv2-s, -m, -l or -xl, cpu, or a TOML file.")
    ] = "efficientnetv2-s",
    seed: Annotated[int | None, Option(help="Instead of the recipe's.")] = None,
    epochs: Annotated[int | None, Option(help="Instead of the recipe's.")] = None,
    diagnoses: Diagnoses = None,
    personas: Personas = None,
    photo_root: PhotoRoot = None,
    as_json: AsJson = False,
) -> None:
    """Fine-tune a network, and keep its best epoch by validation macro F1."""
    from mmbench import api

    with resumable():
        kept = api.train_cnn(
            recipe,
            cases=cases,
            out=out,
            seed=seed,
            epochs=epochs,
            diagnoses=diagnoses,
            personas=personas,
            photo_root=photo_root,
        )
    if kept and as_json:
        print_json(kept)
    elif kept:
        score = 100 * kept["validation_f1_macro"]
        print(
            f"Kept epoch {kept['epoch']}, with validation macro F1 {score:.1f}.\nCheckpoint: {out}"
        )


@app.command("eval")
def evaluate(
    checkpoints: Annotated[list[Path], Argument(help="One, or several to set side by side.")],
    cases: Annotated[str, Option(help=STORE)],
    split: Split = None,
    diagnoses: Diagnoses = None,
    personas: Personas = None,
    photo_root: PhotoRoot = None,
    as_json: AsJson = False,
) -> None:
    """Score checkpoints on a store's photos."""
    from mmbench import api
    from mmbench.report.classifiers import classifier_tables
    from mmbench.report.terminal import text_of

    store = api.open_cases(
        cases, split=split, diagnoses=diagnoses, personas=personas, photo_root=photo_root
    )
    results = [api.evaluate_cnn(checkpoint, store) for checkpoint in checkpoints]
    if as_json:
        print_json(results[0] if len(results) == 1 else {"checkpoints": results})
    else:
        print(text_of([], classifier_tables(results)))


@app.command()
def predict(
    checkpoint: Annotated[Path, Argument(help="The checkpoint's folder.")],
    photos: Annotated[list[Path] | None, Argument(help="Loose photos, or folders.")] = None,
    cases: Annotated[str | None, Option(help=STORE)] = None,
    out: Annotated[Path | None, Option(help="The cues file. [default: print it as CSV]")] = None,
    split: Split = None,
    diagnoses: Diagnoses = None,
    personas: Personas = None,
    photo_root: PhotoRoot = None,
    as_json: AsJson = False,
) -> None:
    """Write the top three guesses for each photo, as a cues file."""
    from mmbench import api
    from mmbench.cases.writing import write_table

    if bool(photos) == bool(cases):
        raise InputError("give either photos or --cases")
    chosen = photos or api.open_cases(
        str(cases), split=split, diagnoses=diagnoses, personas=personas, photo_root=photo_root
    )
    rows = api.predict_cues(checkpoint, chosen, out)
    if as_json:
        print_json({"predictions": rows})
    elif out is None:
        write_table(rows, None, "csv")
