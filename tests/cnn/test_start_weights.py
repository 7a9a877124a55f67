import pytest
import timm
import torch
from safetensors.torch import save_file

from mmbench.cnn.network import network_to_train
from mmbench.cnn.recipe import load_recipe
from mmbench.errors import InputError


def started(name, tensors, folder):
    save_file(tensors, folder / "start.safetensors")
    recipe = load_recipe("cpu", network=name, weights=folder / "start.safetensors")
    return network_to_train(recipe, 3, pretrained=True)


def test_weights_of_another_network_do_not_leave_it_random_in_silence(tmp_path):
    other = timm.create_model("test_convnext").state_dict()
    with pytest.raises(InputError, match=r"no weights of test_resnet.*such as conv1"):
        started("test_resnet", other, tmp_path)


def test_a_network_that_was_published_as_npz_loads_its_safetensors(tmp_path):
    name = "vit_tiny_patch16_224.augreg_in21k_ft_in1k"
    tensors = timm.create_model(name).state_dict()
    assert torch.equal(started(name, tensors, tmp_path).pos_embed, tensors["pos_embed"])
