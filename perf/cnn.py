"""CNN training on a GPU, beside the same machine's CPU.

python -m perf.cnn [--recipe NAME] [--quick]

Each side trains from random weights in a process of its own. Its first epoch warms up.
"""

import argparse
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any
from unittest.mock import patch

import mmbench
from mmbench.cnn.recipe import DEFAULT_RECIPE, load_recipe
from perf.figure import Figure


def figures(quick: bool = False, recipe: str = DEFAULT_RECIPE) -> list[Figure]:
    import torch

    if not torch.cuda.is_available():
        print("CNN training is not compared: there is no CUDA device.", file=sys.stderr)
        return []
    smaller = {"image_size": 64, "eval_size": 64} if quick else {}
    rates = {}
    for device, epochs in (("gpu", 6), ("cpu", 2)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart:
            rates[device] = apart.submit(rate, device, recipe, epochs=epochs, **smaller).result()
    detail = (
        f"{rates['gpu']:.1f} photos a second on one {torch.cuda.get_device_name()}, "
        f"{rates['cpu']:.1f} on {torch.get_num_threads()} threads"
    )
    name = f"Training {recipe} on the GPU against the CPU"
    return [Figure(name, rates["gpu"] / rates["cpu"], "times as fast", detail)]


def rate(device: str, recipe: str, **settings: Any) -> float:
    """Photos a second, loading and augmentation included, in the median epoch after the first."""
    if device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    multiprocessing.set_start_method(None, force=True)  # loaders start as they do for a user
    from mmbench.cnn.trainer import Trainer

    rates, train_epoch, batch_size = [], Trainer.train_epoch, load_recipe(recipe).batch_size

    def timed(trainer: Trainer, *given: Any) -> float:
        began = time.perf_counter()
        loss = train_epoch(trainer, *given)
        rates.append(trainer.steps_per_epoch * batch_size / (time.perf_counter() - began))
        return loss

    photos = Path(os.environ.get("MMBENCH_TEST_DATA", "")) / "photos"
    cases = photos if (photos / "cases.csv").is_file() else "starter"
    with tempfile.TemporaryDirectory() as out, patch.object(Trainer, "train_epoch", timed):
        mmbench.train_cnn(recipe, cases=cases, out=out, pretrained=False, **settings)
    return statistics.median(rates[1:])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recipe", default=DEFAULT_RECIPE)
    parser.add_argument("--quick", action="store_true")
    print(*figures(**vars(parser.parse_args())), sep="\n")
