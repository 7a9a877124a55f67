import pytest
import timm
import torch

from mmbench.cnn.network import network_to_train
from mmbench.cnn.recipe import earlier_recipe, load_recipe
from mmbench.errors import InputError

RECIPE = 'network = "test_resnet"\nimage_size = 32\nepochs = 1\nbatch_size = 2\nlearning_rate = 1\n'


def test_a_recipes_weights_may_lie_at_home_but_never_in_a_pickle(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    torch.save(timm.create_model("test_resnet").state_dict(), tmp_path / "start.pth")
    (tmp_path / "recipe.toml").write_text(f'{RECIPE}weights = "~/start.pth"')
    recipe = load_recipe(tmp_path / "recipe.toml")
    assert recipe.weights == tmp_path / "start.pth"
    with pytest.raises(InputError, match=r"no \.safetensors file"):
        network_to_train(recipe, 3, pretrained=True)


def test_only_a_pretrained_network_can_have_just_its_head_fitted():
    with pytest.raises(InputError, match="needs pretrained"):
        load_recipe("cpu", pretrained=False)


def test_a_transformer_is_trained_and_used_at_one_size():
    with pytest.raises(InputError, match="remove eval_size"):
        network_to_train(load_recipe("dinov2", eval_size=280), 3, pretrained=False)


def test_a_built_in_eval_size_goes_with_the_recipes_network_and_image_size():
    name, transformer = "efficientnetv2-s", "test_vit.r160_in1k"
    network_to_train(load_recipe(name, network=transformer, image_size=160), 3, pretrained=False)
    assert load_recipe(name, network=transformer).prediction_size == 300
    assert load_recipe(name, image_size=64).prediction_size == 64
    assert load_recipe(name, image_size=64, eval_size=96).prediction_size == 96
    assert load_recipe(name, image_size=300, epochs=1).prediction_size == 384
    assert earlier_recipe(name, image_size=64).prediction_size == 384
