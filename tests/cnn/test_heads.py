import json
import shutil

import pytest
import timm
import torch
from safetensors.torch import load_file, save_file

import mmbench
from mmbench.cnn.recipe import load_recipe


@pytest.mark.parametrize("network", ["test_resnet", "test_vit"])
def test_no_epochs_fit_the_head_and_leave_the_rest(painted, tmp_path, network):
    torch.manual_seed(0)
    start = timm.create_model(network).state_dict()
    save_file(start, tmp_path / "start.safetensors")
    settings = {"network": network, "weights": tmp_path / "start.safetensors", "image_size": 48}
    kept = mmbench.train_cnn("cpu", cases=painted, out=tmp_path / "out", **settings)
    assert (kept["epoch"], kept["validation_f1_macro"]) == (0, 1)
    fitted = load_file(tmp_path / "out" / "model.safetensors")
    changed = {name for name in start if not torch.equal(start[name], fitted[name])}
    assert changed - {"pos_embed"} in ({"fc.weight", "fc.bias"}, {"head.weight", "head.bias"})
    assert mmbench.evaluate_cnn(tmp_path / "out", cases=painted)["f1_macro"] == 1


def test_a_checkpoint_made_with_an_earlier_releases_recipe_still_counts_as_done(
    painted, checkpoint, tmp_path
):
    old = shutil.copytree(checkpoint, tmp_path / "old")
    card = json.loads((old / "checkpoint.json").read_text())
    card["recipe"] = load_recipe("resnet50").model_dump(exclude={"workers", "head_penalty"})
    (old / "checkpoint.json").write_text(json.dumps(card))
    assert mmbench.train_cnn("cpu", cases=painted, out=old)["epoch"] == card["best_epoch"]


@pytest.mark.real_model
@pytest.mark.parametrize("recipe", ["cpu", "dinov2"])
def test_the_head_only_recipes_learn_from_their_real_weights(painted, tmp_path, recipe):
    mmbench.train_cnn(recipe, cases=painted, out=tmp_path, image_size=56)
    assert mmbench.evaluate_cnn(tmp_path, cases=painted)["accuracy"] >= 7 / 8
