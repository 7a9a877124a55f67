"""Building a timm network, running it over photos, and fitting its last layer."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import timm
import torch
from torch.nn import functional
from torch.utils.data import DataLoader

from mmbench.cases.photos import Photo
from mmbench.cnn.checkpoint import Preprocessing
from mmbench.cnn.recipe import Recipe
from mmbench.cnn.transforms import PlainPhotos
from mmbench.errors import InputError, suggestion

BATCH_SIZE = 16


def check_network(name: str) -> None:
    """Refuse a name that is not timm's own: `hf-hub:` and `local-dir:` load untrusted files."""
    known = {*timm.list_models(), *timm.list_pretrained()}
    if name not in known:
        raise InputError(f"timm has no network '{name}'{suggestion(name, known)}")


def fixed_input_size(name: str) -> int | None:
    """The image size of a network that has a fixed one, such as a vision transformer."""
    config = timm.get_pretrained_cfg(name)
    return config.input_size[-1] if config and config.fixed_input_size else None


def blank_network(name: str, classes: int, size: int, **options: Any) -> torch.nn.Module:
    check_network(name)
    if fixed_input_size(name) not in {None, size}:
        options["img_size"] = size
    network: torch.nn.Module = timm.create_model(name, num_classes=classes, **options)
    return network


def network_to_train(recipe: Recipe, classes: int, pretrained: bool) -> torch.nn.Module:
    options: dict[str, Any] = {"drop_path_rate": recipe.drop_path} if recipe.drop_path else {}
    if fixed_input_size(recipe.network) and recipe.image_size != recipe.prediction_size:
        raise InputError(f"{recipe.network} takes pictures of one size; remove eval_size")
    build = partial(blank_network, recipe.network, classes, recipe.image_size)
    if not pretrained:
        return build(**options)
    if recipe.weights:
        if recipe.weights.suffix != ".safetensors" or not recipe.weights.is_file():
            raise InputError(f"the recipe's weights, {recipe.weights}, are no .safetensors file")
        options["pretrained_cfg_overlay"] = {"file": str(recipe.weights), "custom_load": False}
    build = partial(build, pretrained=True, **options)
    try:
        network = build()
    except InputError:
        raise
    except Exception as error:  # timm passes on whatever its sources raise
        cause = " ".join(str(error).split())[:300]
        raise InputError(
            f"cannot get the pretrained weights of {recipe.network} ({cause}). Without the hub, "
            "set `weights` in the recipe to a copy of its model.safetensors."
        ) from None
    if recipe.weights and (unfilled := _unset_parameters(network, build)):
        raise InputError(
            f"{recipe.weights} holds no weights of {recipe.network}: {len(unfilled)} are missing, "
            f"such as {unfilled[0]}"
        )
    return network


def _unset_parameters(network: Any, build: Callable[[], torch.nn.Module]) -> list[str]:
    """The parameters that the weights file left unset.

    timm skips missing keys and renames old ones, so only a second load can tell.
    """
    with torch.random.fork_rng(devices=[]):
        again = build()
    head = network.pretrained_cfg.get("classifier") or ()
    return [
        name
        for name, values in again.named_parameters()
        if not name.startswith(head) and not torch.equal(values, network.get_parameter(name))
    ]


@torch.no_grad()
def outputs(
    forward: Callable[[torch.Tensor], torch.Tensor],
    photos: Sequence[Photo],
    preprocessing: Preprocessing,
    device: torch.device,
    workers: int = 0,
    advance: Callable[[int], None] | None = None,
) -> torch.Tensor:
    """Run `forward`, which must be in evaluation mode, on the photos. Returns a row for each."""
    rows = []
    for batch in DataLoader(PlainPhotos(photos, preprocessing), BATCH_SIZE, num_workers=workers):
        pixels = batch.to(device, memory_format=torch.channels_last)
        result = forward(pixels).float()
        if preprocessing.mirror_average:
            result = (result + forward(pixels.flip(-1)).float()) / 2
        rows.append(result.cpu())
        if advance:
            advance(len(batch))
    return torch.cat(rows)


def features_of(network: Any) -> Callable[[torch.Tensor], torch.Tensor]:
    """The network up to the input of its last layer."""
    return lambda pixels: network.forward_head(network.forward_features(pixels), pre_logits=True)


def fit_head(
    network: Any,
    features: torch.Tensor,
    targets: torch.Tensor,
    class_weights: torch.Tensor,
    penalty: float,
) -> float:
    """Set the last layer by penalised logistic regression, and return its training loss."""
    centre = features.mean(0)
    spread = (features - centre).norm(dim=1).mean().clamp_min(1e-6)
    scaled = (features - centre) / spread
    weight = torch.zeros(len(class_weights), features.shape[1], requires_grad=True)
    bias = torch.zeros(len(class_weights), requires_grad=True)
    solver = torch.optim.LBFGS([weight, bias], max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        return functional.cross_entropy(scaled @ weight.T + bias, targets, class_weights)

    def objective() -> torch.Tensor:
        solver.zero_grad()
        penalised = loss() + penalty * weight.square().sum() / 2
        penalised.backward()
        return penalised

    solver.step(objective)
    head = network.get_classifier()
    with torch.no_grad():
        head.weight.copy_((weight / spread).view_as(head.weight))
        head.bias.copy_(bias - weight @ centre / spread)
        return float(loss())
