"""Fitting a network's last layer on its frozen features."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional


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
