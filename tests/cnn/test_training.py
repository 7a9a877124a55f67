import json
import os
import shutil
import socket
import subprocess

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from torch.utils.data import DataLoader

import mmbench
from mmbench.api.stores import open_cases
from mmbench.cases.photos import Photo
from mmbench.cnn.checkpoint import Epoch, Preprocessing, open_checkpoint
from mmbench.cnn.network import network_to_train
from mmbench.cnn.recipe import load_recipe
from mmbench.cnn.train import best_epoch
from mmbench.cnn.trainer import class_weights
from mmbench.cnn.transforms import AugmentedPhotos, augmentation, batches
from mmbench.errors import InputError
from mmbench.stats.calibration import log_loss
from tests.mock_run import cli, command

UNSCALED = Preprocessing(size=48, mean=(0, 0, 0), std=(1, 1, 1), mirror_average=False)


def weights(folder):
    return open_checkpoint(folder).card.weights_sha256


def test_a_checkpoint_learns_and_holds_safetensors_json_and_a_picture(painted, checkpoint):
    names = {path.name for path in checkpoint.glob("[!.]*")}
    assert names == {"model.safetensors", "checkpoint.json", "curves.png"}
    card = open_checkpoint(checkpoint).card
    assert card.labels == ["acne", "caries", "eczema", "stye"]
    store = open_cases(painted, split="all").cases
    taught = {case.photo.sha256 for case in store if case.split != "test"}
    assert {each.sha256 for each in card.learned_from} == taught
    assert mmbench.evaluate_cnn(checkpoint, cases=painted)["f1_macro"] == 1


def test_the_weights_are_those_of_the_best_epoch(painted, checkpoint):
    from mmbench.cnn.predict import probabilities

    opened, cases = (
        open_checkpoint(checkpoint),
        open_cases(painted, split="validation").cases,
    )
    card = opened.card
    logits = np.log(probabilities(opened, [c.photo for c in cases])) * card.calibration.temperature
    loss = log_loss(logits, [card.labels.index(case.diagnoses[0]) for case in cases])
    assert loss == pytest.approx(card.history[card.best_epoch - 1].validation_loss, abs=1e-4)
    history = [
        Epoch(epoch=n, train_loss=0, validation_loss=loss, validation_f1_macro=score)
        for n, (score, loss) in enumerate([(0.8, 0.5), (0.8, 0.4), (0.7, 0.1)], 1)
    ]
    assert best_epoch(history).epoch == 2


def test_a_seed_repeats_exactly_with_or_without_workers(painted, checkpoint, tmp_path):
    mmbench.train_cnn(painted / "tiny.toml", cases=painted, out=tmp_path / "same", workers=2)
    mmbench.train_cnn(painted / "tiny.toml", cases=painted, out=tmp_path / "other", seed=1)
    assert weights(checkpoint) == weights(tmp_path / "same") != weights(tmp_path / "other")


@pytest.mark.slow
def test_training_that_was_killed_resumes_to_the_same_weights(painted, checkpoint, tmp_path):
    words = ["cnn", "train", painted / "tiny.toml", "--cases", painted, "--out", tmp_path]
    with subprocess.Popen(command(*words), stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("Epoch 3"))
        process.kill()
    with pytest.raises(InputError, match="not a finished checkpoint"):
        open_checkpoint(tmp_path)
    with pytest.raises(InputError, match="seed: was 0, now 1"):
        mmbench.train_cnn(painted / "tiny.toml", cases=painted, out=tmp_path, seed=1)
    resumed = cli(*words)
    assert "Epoch 8" in resumed.stderr and "Epoch 2" not in resumed.stderr
    assert open_checkpoint(tmp_path).card == open_checkpoint(checkpoint).card


def test_a_finished_checkpoint_is_never_overwritten(painted, checkpoint, tmp_path):
    before = (checkpoint / "model.safetensors").stat().st_mtime_ns
    assert mmbench.train_cnn(painted / "tiny.toml", cases=painted, out=checkpoint)["epoch"] > 0
    other = shutil.copytree(painted, tmp_path / "other")
    Image.new("RGB", (64, 64)).save(other / "c01.png")
    with pytest.raises(InputError, match="photos, or their labels, differ"):
        mmbench.train_cnn(painted / "tiny.toml", cases=other, out=checkpoint)
    assert (checkpoint / "model.safetensors").stat().st_mtime_ns == before


@pytest.mark.slow
def test_two_processes_train_one_checkpoint(painted, checkpoint, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = ["cnn", "train", painted / "tiny.toml", "--cases", painted, "--out", tmp_path, "--json"]
    meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "WORLD_SIZE": "2"}
    processes = [
        subprocess.Popen(
            command(*words),
            env=os.environ | meeting | {"RANK": rank, "LOCAL_RANK": rank, "OMP_NUM_THREADS": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in "01"
    ]
    try:
        (main, log), (other, _) = [process.communicate(timeout=600) for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0, 0], log
    assert json.loads(main)["validation_f1_macro"] == 1 and other == ""
    assert "in 2 processes" in log and weights(tmp_path) != weights(checkpoint)


def test_processes_share_each_batch_and_an_epoch_shows_every_photo(painted):
    recipe = load_recipe(painted / "tiny.toml")
    halves = [batches(21, recipe, 1, rank, 2) for rank in (0, 1)]
    whole = batches(21, recipe, 1)
    assert [sorted(a + b) for a, b in zip(*halves, strict=True)] == list(map(sorted, whole))
    assert {index for batch in whole for _, index in batch} == set(range(21))


def test_two_epochs_with_loader_workers_see_different_augmentations(painted):
    recipe = load_recipe(painted / "tiny.toml")
    photos = AugmentedPhotos([Photo(painted / "c01.png", "")] * 4, [0] * 4, recipe, UNSCALED)

    def seen(epoch):
        keys = [[(epoch, index)] for index in range(4)]
        loader = DataLoader(photos, batch_sampler=keys, num_workers=2)
        return [pixels.numpy().tobytes() for pixels, _ in loader]

    assert len({*seen(1), *seen(2)}) == 8
    assert seen(1) == seen(1)


@pytest.mark.parametrize("colour", [(224, 172, 150), (110, 70, 50), (200, 60, 60)])
def test_augmentation_keeps_the_colour(colour):
    augment = augmentation(load_recipe("resnet50"))
    for seed in range(40):
        augment.set_random_seed(seed)
        pixels = augment(image=np.full((64, 64, 3), colour, np.uint8))["image"].astype(float)
        shares = pixels / pixels.sum(axis=2, keepdims=True)
        assert np.abs(shares - np.divide(colour, sum(colour))).max() < 0.01


def test_a_rare_class_weighs_as_much_as_a_common_one():
    assert class_weights([0, 0, 0, 1], 1).tolist() == pytest.approx([2 / 3, 2])
    assert class_weights([0, 0, 0, 1], 0).tolist() == [1, 1]


@pytest.mark.parametrize("size", ["s", "m", "l", "xl"])
def test_each_efficientnet_recipe_names_listed_weights_and_builds(size):
    recipe = load_recipe(f"efficientnetv2-{size}")
    assert recipe.network in timm.list_pretrained(f"tf_efficientnetv2_{size}.*")
    with torch.no_grad():
        network = network_to_train(recipe, 34, pretrained=False).eval()
        assert network(torch.zeros(1, 3, 32, 32)).shape == (1, 34)


def test_efficientnetv2_s_trains_some_steps_and_reloads(painted, tmp_path):
    start = timm.create_model(load_recipe("efficientnetv2-s").network)
    save_file(start.state_dict(), tmp_path / "start.safetensors")
    small = {"image_size": 64, "eval_size": 64, "epochs": 1, "batch_size": 16, "workers": 0}
    out = tmp_path / "out"
    kept = mmbench.train_cnn(
        cases=painted,
        out=out,
        weights=tmp_path / "start.safetensors",
        gradient_checkpointing=True,
        **small,
    )
    moved = load_file(out / "model.safetensors")["conv_stem.weight"] - start.conv_stem.weight
    assert 0 < moved.abs().max() < 1e-3
    scores = mmbench.evaluate_cnn(out, cases=painted, split="validation")
    assert scores["f1_macro"] == pytest.approx(kept["validation_f1_macro"])
    assert scores["learned_photos"] == 8


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"network": "hf-hub:someone/model"}, "timm has no network"),
        ({"epoch": 3}, "did you mean 'epochs'"),
        ({"cases": "starter"}, "no split 'train'"),
        ({"recipe": "efficientnet-s"}, "did you mean 'efficientnetv2-s'"),
    ],
)
def test_wrong_use_is_refused(painted, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        mmbench.train_cnn(**{"recipe": "cpu", "cases": painted, "out": tmp_path} | settings)


def test_augmentations_are_drawn_apart_from_each_other(painted):
    photos = AugmentedPhotos(
        [Photo(painted / "c01.png", "")], [0], load_recipe("resnet50"), UNSCALED
    )
    transforms = photos._augment.transforms
    applied = set()
    for epoch in range(300):
        photos[epoch, 0]
        applied.add(tuple(bool(each.params) for each in transforms))
    assert len(applied) == 16
