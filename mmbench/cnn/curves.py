"""Drawing a checkpoint's learning curves."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mmbench.cnn.checkpoint import Card


def draw_curves(card: Card, path: Path) -> None:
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
