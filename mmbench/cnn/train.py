"""`cnn train`: resumable training, from a recipe and labelled photos to a checkpoint."""

import logging
import math
from contextlib import nullcontext
from pathlib import Path

import torch
from accelerate import Accelerator
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mmbench.cnn import checkpoint, resume_state
from mmbench.cnn.checkpoint import Calibration, Card, Checkpoint, Epoch, Preprocessing
from mmbench.cnn.dataset import TrainingData
from mmbench.cnn.network import check_network
from mmbench.cnn.recipe import OPERATING, Recipe
from mmbench.cnn.resume_state import Notes, State, copy_to_cpu, save_tensors
from mmbench.cnn.trainer import Trainer, start_accelerator
from mmbench.errors import InputError, InvalidFileError
from mmbench.files import atomic_write, diff_mappings, digest, file_digest, lock_folder
from mmbench.progress import progress
from mmbench.stats.calibration import fit_temperature, log_loss
from mmbench.stats.scores import f1

log = logging.getLogger("mmbench")


def train(
    recipe: Recipe, data: TrainingData, out: Path, earlier: Recipe | None = None
) -> Checkpoint | None:
    """Start or resume. Of several processes, only the main one returns the checkpoint.

    `earlier` takes the recipe's place if `out` was begun with it.
    """
    check_network(recipe.network)
    accelerator = start_accelerator(recipe)
    with lock_folder(out) if accelerator.is_main_process else nullcontext():
        card = checkpoint.open_checkpoint(out).card if (out / checkpoint.CARD).exists() else None
        state = (None if card else State.load(out)) or State(_notes(recipe, data))
        found = card or state.notes
        if earlier and not _changes(found, _notes(earlier, data)):
            recipe = earlier
        if changes := _changes(found, _notes(recipe, data)):
            changes.append("Use another --out.")
            raise InvalidFileError(f"{out}, trained with other settings,", changes)
        if not card:
            _fit(accelerator, recipe, data, state, out)
    accelerator.end_training()
    return checkpoint.open_checkpoint(out) if accelerator.is_main_process else None


def _notes(recipe: Recipe, data: TrainingData) -> Notes:
    settings = recipe.model_dump(mode="json", exclude=OPERATING)
    if recipe.weights and recipe.weights.is_file():
        settings["weights"] = file_digest(recipe.weights)
    parts = (data.train, data.validation)
    hashes = [[part.truths, [photo.sha256 for photo in part.photos]] for part in parts]
    return Notes(recipe=settings, training_digest=digest(hashes))


def _changes(found: Notes | Card, wanted: Notes) -> list[str]:
    # A key that the folder's recipe lacks came with a later release, and had its default.
    defaults = {key: Recipe.model_fields[key].default for key in wanted.recipe}
    changes = list(diff_mappings(defaults | found.recipe, wanted.recipe))
    if found.training_digest != wanted.training_digest:
        changes.append("the training or validation photos, or their labels, differ")
    return changes


def _fit(
    accelerator: Accelerator, recipe: Recipe, data: TrainingData, state: State, out: Path
) -> None:
    main, history = accelerator.is_main_process, state.notes.history
    epochs = (range(1, recipe.epochs + 1) or range(1))[len(history) :]
    if main:
        log.info(
            "Training %s on %d photos of %d diagnoses%s; %s.",
            *(recipe.network, len(data.train.photos), len(data.labels)),
            f" in {accelerator.num_processes} processes" * (accelerator.num_processes > 1),
            f"{len(epochs)} of {recipe.epochs} epochs are left" if recipe.epochs else "head only",
        )
    trainer = Trainer(accelerator, recipe, data, state)
    steps = len(epochs) * trainer.steps_per_epoch
    with progress("Training", steps, shown=main and recipe.epochs > 0) as advance:
        for epoch in epochs:
            loss = trainer.train_epoch(epoch, advance)
            if not math.isfinite(loss):
                raise InputError(f"the loss diverged in epoch {epoch}; lower learning_rate")
            if main:
                logits = trainer.validation_logits()
                history.append(_score_epoch(epoch, loss, logits, data))
                trainer.record_in(state)
                if best_epoch(history).epoch == epoch:
                    state.best, state.best_logits = copy_to_cpu(state.weights), {"": logits}
                state.save(out)
            accelerator.wait_for_everyone()
    if main:
        _finish(state, data, trainer.preprocessing, out)


def _score_epoch(epoch: int, train_loss: float, logits: torch.Tensor, data: TrainingData) -> Epoch:
    guesses = [[data.labels[index]] for index in logits.argmax(1).tolist()]
    scored = Epoch(
        epoch=epoch,
        train_loss=train_loss,
        validation_loss=log_loss(logits.double().numpy(), data.targets(data.validation)),
        validation_f1_macro=f1(data.validation.truths, guesses, weighted=False).value,
    )
    log.info(
        "Epoch %d: loss %.3f; validation loss %.3f, macro F1 %.1f",
        *(epoch, train_loss, scored.validation_loss, 100 * scored.validation_f1_macro),
    )
    return scored


def best_epoch(history: list[Epoch]) -> Epoch:
    return max(history, key=lambda each: (each.validation_f1_macro, -each.validation_loss))


def _finish(state: State, data: TrainingData, preprocessing: Preprocessing, out: Path) -> None:
    """Write the checkpoint. The card comes last, since it marks the checkpoint as complete."""
    notes = state.notes
    save_tensors(state.best, out / checkpoint.WEIGHTS)
    logits, targets = state.best_logits[""].double().numpy(), data.targets(data.validation)
    card = Card(
        network=notes.recipe["network"],
        labels=data.labels,
        preprocessing=preprocessing,
        calibration=Calibration(temperature=fit_temperature(logits, targets)),
        weights_sha256=file_digest(out / checkpoint.WEIGHTS),
        best_epoch=best_epoch(notes.history).epoch,
        history=notes.history,
        recipe=notes.recipe,
        training_digest=notes.training_digest,
        learned_from=data.fingerprints,
    )
    with atomic_write(out / checkpoint.CURVES) as draft:
        _draw_curves(card, draft)
    with atomic_write(out / checkpoint.CARD) as draft:
        draft.write_text(card.model_dump_json(indent=1), encoding="utf-8")
    (out / resume_state.FILE_NAME).unlink()


def _draw_curves(card: Card, path: Path) -> None:
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    losses, scores = figure.subplots(1, 2)
    epochs = [each.epoch for each in card.history]
    train = [each.train_loss for each in card.history]
    losses.plot(epochs, train, ".-", label="train (smoothed labels)")
    losses.plot(epochs, [each.validation_loss for each in card.history], ".-", label="validation")
    scores.plot(epochs, [100 * each.validation_f1_macro for each in card.history], ".-C1")
    for axes, title in ((losses, "Loss"), (scores, "Validation macro F1, %")):
        axes.axvline(card.best_epoch, color="grey", linestyle=":", label="kept")
        axes.set(title=title, xlabel="Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    losses.legend()
    figure.suptitle(card.network)
    figure.savefig(path, format="png", dpi=120)
