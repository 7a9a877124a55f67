"""Training and using the cue CNN. Each function checks its input before it loads torch."""

from pathlib import Path
from typing import Any

from mmbench.api.result import Result
from mmbench.api.settings import PathLike, Paths, accepts, optional_path, paths
from mmbench.api.stores import STORE, open_cases
from mmbench.cnn.checkpoint import open_checkpoint
from mmbench.cnn.dataset import labelled, load_training_data, loose_photos
from mmbench.cnn.recipe import DEFAULT_RECIPE, Recipe, earlier_recipe, load_recipe
from mmbench.errors import InputError
from mmbench.optional import CNN, require_packages
from mmbench.report import frames
from mmbench.report.text import command_output
from mmbench.settings_fields import settings_of
from mmbench.tables.write import format_of, write_table


@accepts(settings_of(Recipe))
def train_cnn(
    recipe: PathLike = DEFAULT_RECIPE,
    *,
    cases: PathLike,
    out: PathLike,
    diagnoses: PathLike | None = None,
    personas: PathLike | None = None,
    photo_root: PathLike | None = None,
    **settings: Any,
) -> Result:
    """Start or resume training a CNN into the folder `out`, and return the epoch that was kept.

    `recipe` is a built-in name or a TOML file, and the settings below win over it. `cases` is a
    store with train and validation splits; `diagnoses`, `personas` and `photo_root` are as for
    `read_cases`. Of several processes, all but the main one return an empty result.

    >>> mmbench.train_cnn("cpu", cases="my-cases", out="cnn/mine")
    """
    chosen = load_recipe(recipe, **settings)
    train, validation = (
        open_cases(cases, split=name, diagnoses=diagnoses, personas=personas, photo_root=photo_root)
        for name in ("train", "validation")
    )
    training_data = load_training_data(train, validation)
    require_packages("the CNN", *CNN)
    from mmbench.cnn import train as training

    kept = {}
    if checkpoint := training.train(
        chosen, training_data, Path(out), earlier_recipe(recipe, **settings)
    ):
        history = checkpoint.card.history
        kept = {"checkpoint": str(out), **training.best_epoch(history).model_dump()}
        kept["epochs"] = [epoch.model_dump() for epoch in history]
    return Result(kept, command_output.training_text, frames.training_frames)


@accepts(STORE)
def evaluate_cnn(checkpoints: Paths, *, cases: PathLike, **options: Any) -> Result:
    """Score `checkpoints` on the photos of the store `cases`, overall and by diagnosis.

    The scores of several checkpoints are listed under "checkpoints".

    >>> mmbench.evaluate_cnn("cnn/mine", cases="my-cases")
    """
    opened, store = list(map(open_checkpoint, paths(checkpoints))), open_cases(cases, **options)
    photos = labelled(store.cases, store.source)
    require_packages("the CNN", *CNN)
    from mmbench.cnn.evaluate import evaluate

    each = [evaluate(checkpoint, photos) for checkpoint in opened]
    found = each[0] if len(each) == 1 else {"checkpoints": each}
    return Result(found, command_output.classifiers_text, frames.classifier_frames)


@accepts(STORE)
def predict_cues(
    checkpoint: PathLike,
    photos: Paths = (),
    *,
    cases: PathLike | None = None,
    out: PathLike | None = None,
    **options: Any,
) -> Result:
    """Give the top three guesses of the CNN in `checkpoint` for each photo or case.

    Name either `photos`, as files or folders, or the store `cases`. `out` gets a cues file.

    >>> mmbench.predict_cues("cnn/mine", cases="my-cases", out="cues.csv")
    """
    if bool(photos) == bool(cases):
        raise InputError("give either photos or --cases")
    opened, format = open_checkpoint(Path(checkpoint)), format_of(optional_path(out), "csv")
    if cases:
        named = {case.id: case.photos for case in open_cases(cases, **options).cases if case.photo}
    else:
        named = {name: (photo,) for name, photo in loose_photos(paths(photos)).items()}
    require_packages("the CNN", *CNN)
    from mmbench.cnn.predict import predictions

    rows = [each.row(name) for name, each in predictions(opened, named).items()]
    if out is not None:
        write_table(rows, Path(out), format)
    return Result({"predictions": rows}, command_output.cues_text, frames.cue_frames)
