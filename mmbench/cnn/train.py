"""`cnn train`: from a recipe and labelled photos to a checkpoint, resumably."""

import logging
import math
from contextlib import nullcontext
from pathlib import Path

import torch
from accelerate import Accelerator

from mmbench.cnn import resume_state
from mmbench.cnn.checkpoint import (
    CARD,
    CURVES,
    WEIGHTS,
    Calibration,
    Card,
    Checkpoint,
    Epoch,
    Preprocessing,
    open_checkpoint,
)
from mmbench.cnn.curves import draw_curves
from mmbench.cnn.dataset import TrainingData
from mmbench.cnn.network import check_network
from mmbench.cnn.recipe import OPERATING, Recipe
from mmbench.cnn.resume_state import Notes, State, save_tensors
from mmbench.cnn.trainer import Trainer, start_accelerator
from mmbench.errors import InputError, InvalidFileError
from mmbench.files import atomic_write, diff_mappings, digest, file_digest, lock_folder
from mmbench.progress import progress
from mmbench.stats.calibration import fit_temperature, log_loss
from mmbench.stats.scores import f1

log = logging.getLogger("mmbench")


def train(
    recipe: Recipe, training_data: TrainingData, out: Path, earlier: Recipe | None = None
) -> Checkpoint | None:
    """Start or resume. Of several processes, only the main one returns the checkpoint.

    `earlier` takes the recipe's place if `out` was begun with it.
    """
    check_network(recipe.network)
    accelerator = start_accelerator(recipe)
    with lock_folder(out) if accelerator.is_main_process else nullcontext():
        card = open_checkpoint(out).card if (out / CARD).exists() else None
        state = (None if card else State.load(out)) or State(_notes(recipe, training_data))
        found = card or state.notes
        if earlier and not _changes(found, _notes(earlier, training_data)):
            recipe = earlier
        if changes := _changes(found, _notes(recipe, training_data)):
            raise InvalidFileError(f"{out}, trained otherwise,", [*changes, "Use another --out."])
        if not card:
            _fit(accelerator, recipe, training_data, state, out)
    accelerator.end_training()
    return open_checkpoint(out) if accelerator.is_main_process else None


def _notes(recipe: Recipe, training_data: TrainingData) -> Notes:
    settings = recipe.model_dump(mode="json", exclude=OPERATING)
    if recipe.weights and recipe.weights.is_file():
        settings["weights"] = file_digest(recipe.weights)
    parts = (training_data.train, training_data.validation)
    data = [[part.truths, [photo.sha256 for photo in part.photos]] for part in parts]
    return Notes(recipe=settings, training_digest=digest(data))


def _changes(found: Notes | Card, wanted: Notes) -> list[str]:
    # A key that the folder's recipe lacks came with a later release, and had its default.
    defaults = {key: Recipe.model_fields[key].default for key in wanted.recipe}
    changes = list(diff_mappings(defaults | found.recipe, wanted.recipe))
    if found.training_digest != wanted.training_digest:
        changes.append("the training or validation photos, or their labels, differ")
    return changes


def _fit(
    accelerator: Accelerator, recipe: Recipe, training_data: TrainingData, state: State, out: Path
) -> None:
    main, history = accelerator.is_main_process, state.notes.history
    epochs = (range(1, recipe.epochs + 1) or range(1))[len(history) :]
    if main:
        log.info(
            "Training %s on %d photos of %d diagnoses%s; %s.",
            *(recipe.network, len(training_data.train.photos), len(training_data.labels)),
            f" in {accelerator.num_processes} processes" * (accelerator.num_processes > 1),
            f"{len(epochs)} of {recipe.epochs} epochs are left" if recipe.epochs else "head only",
        )
    fitter = Trainer(accelerator, recipe, training_data, state)
    steps = len(epochs) * fitter.steps_per_epoch
    with progress("Training", steps, shown=main and recipe.epochs > 0) as advance:
        for epoch in epochs:
            loss = fitter.train_epoch(epoch, advance)
            if not math.isfinite(loss):
                raise InputError(f"the loss diverged in epoch {epoch}; lower learning_rate")
            if main:
                logits = fitter.validation_logits()
                history.append(_scored(epoch, loss, logits, training_data))
                fitter.record_in(state)
                if best_epoch(history).epoch == epoch:
                    state.best, state.best_logits = resume_state.copied(state.weights), {"": logits}
                state.save(out)
            accelerator.wait_for_everyone()
    if main:
        _finish(state, training_data, fitter.preprocessing, out)


def _scored(
    epoch: int, train_loss: float, logits: torch.Tensor, training_data: TrainingData
) -> Epoch:
    guesses = [[training_data.labels[index]] for index in logits.argmax(1).tolist()]
    scored = Epoch(
        epoch=epoch,
        train_loss=train_loss,
        validation_loss=log_loss(
            logits.double().numpy(), training_data.targets(training_data.validation)
        ),
        validation_f1_macro=f1(training_data.validation.truths, guesses, weighted=False).value,
    )
    log.info(
        "Epoch %d: loss %.3f; validation loss %.3f, macro F1 %.1f",
        *(epoch, train_loss, scored.validation_loss, 100 * scored.validation_f1_macro),
    )
    return scored


def best_epoch(history: list[Epoch]) -> Epoch:
    return max(history, key=lambda each: (each.validation_f1_macro, -each.validation_loss))


def _finish(
    state: State, training_data: TrainingData, preprocessing: Preprocessing, out: Path
) -> None:
    """The card comes last, and marks the checkpoint as whole."""
    notes = state.notes
    save_tensors(state.best, out / WEIGHTS)
    logits = state.best_logits[""].double().numpy()
    card = Card(
        network=notes.recipe["network"],
        labels=training_data.labels,
        preprocessing=preprocessing,
        calibration=Calibration(
            temperature=fit_temperature(logits, training_data.targets(training_data.validation))
        ),
        weights_sha256=file_digest(out / WEIGHTS),
        best_epoch=best_epoch(notes.history).epoch,
        history=notes.history,
        recipe=notes.recipe,
        training_digest=notes.training_digest,
        learned_from=training_data.fingerprints,
    )
    with atomic_write(out / CURVES) as draft:
        draw_curves(card, draft)
    with atomic_write(out / CARD) as draft:
        draft.write_text(card.model_dump_json(indent=1), encoding="utf-8")
    (out / resume_state.FILE_NAME).unlink()
