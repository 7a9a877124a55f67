"""Fine-tuning one epoch at a time. An epoch depends only on the seed and the prior state."""

import math
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch
from accelerate import Accelerator, InitProcessGroupKwargs
from timm.optim import create_optimizer_v2
from torch.nn import functional
from torch.utils.data import DataLoader

from mmbench.cnn.checkpoint import Preprocessing
from mmbench.cnn.dataset import TrainingData
from mmbench.cnn.network import features_of, fit_head, network_to_train, outputs
from mmbench.cnn.recipe import Recipe
from mmbench.cnn.resume_state import State, copy_to_cpu, optimiser_tensors, restore_optimiser
from mmbench.cnn.transforms import AugmentedPhotos, batches, seed_of
from mmbench.errors import InputError
from mmbench.progress import progress


def start_accelerator(recipe: Recipe) -> Accelerator:
    precision = recipe.mixed_precision
    if precision == "auto":
        precision = "no"
        if torch.cuda.is_available():
            precision = "bf16" if torch.cuda.is_bf16_supported(False) else "fp16"
    # Without `cpu`, accelerate would let each CPU process train separately.
    accelerator = Accelerator(
        mixed_precision=precision,
        cpu=not torch.accelerator.is_available(),
        # The others wait while the main process fits the head or validates.
        kwargs_handlers=[InitProcessGroupKwargs(timeout=timedelta(hours=3))],
    )
    share, left_over = divmod(recipe.batch_size, accelerator.num_processes)
    if left_over or share < 2:
        raise InputError(
            f"batch_size {recipe.batch_size} must give each of {accelerator.num_processes} "
            "processes the same number of photos, and at least two"
        )
    return accelerator


def class_weights(targets: list[int], balance: float) -> torch.Tensor:
    """Loss weights by class, averaging 1 over photos. With `balance` 1, classes weigh alike."""
    counts = torch.bincount(torch.tensor(targets)).float()
    weights = counts**-balance
    return weights * counts.sum() / (weights * counts).sum()


class Trainer:
    def __init__(
        self, accelerator: Accelerator, recipe: Recipe, data: TrainingData, state: State
    ) -> None:
        self._accelerator, self._recipe, self._data = accelerator, recipe, data
        torch.backends.cudnn.deterministic, torch.backends.cudnn.benchmark = True, False
        torch.manual_seed(recipe.seed)
        fresh = not state.weights
        with accelerator.main_process_first():
            network: Any = network_to_train(recipe, len(data.labels), fresh and recipe.pretrained)
        self._network = network.to(accelerator.device, memory_format=torch.channels_last)
        self.preprocessing = Preprocessing(
            size=recipe.prediction_size,
            mean=network.pretrained_cfg["mean"],
            std=network.pretrained_cfg["std"],
            mirror_average=recipe.mirror_average,
        )
        targets = data.targets(data.train)
        self._photos = AugmentedPhotos(data.train.photos, targets, recipe, self.preprocessing)
        self._weights = class_weights(targets, recipe.balance).to(accelerator.device)
        self.steps_per_epoch = len(batches(len(targets), recipe, 0))
        self._head_loss = 0.0
        if not fresh:
            network.load_state_dict(state.weights)
        elif recipe.pretrained and recipe.probe_first and accelerator.is_main_process:
            self._head_loss = self._fit_head(torch.tensor(targets))
        if recipe.gradient_checkpointing:
            network.set_grad_checkpointing()
        optimiser = create_optimizer_v2(network, "adamw", 0.0, recipe.weight_decay)
        restore_optimiser(optimiser, state.optimiser)
        # Every process then starts from the main one's weights.
        self._shared, self._optimiser = accelerator.prepare(network, optimiser)
        if accelerator.scaler and state.notes.scaler:
            accelerator.scaler.load_state_dict(state.notes.scaler)

    def _fit_head(self, targets: torch.Tensor) -> float:
        """Fit the head on frozen features first, so that its early errors cannot distort them."""
        network = self._network.eval()
        photos = self._data.train.photos
        with progress("Fitting the head", len(photos)) as advance:
            features = self._outputs(features_of(network), photos, advance)
        return fit_head(network, features, targets, self._weights.cpu(), self._recipe.head_penalty)

    def train_epoch(self, epoch: int, advance: Callable[[], None]) -> float:
        """Train one epoch and return its mean loss. Epoch 0 stands for fitting the head alone."""
        if not epoch:
            return self._head_loss
        accelerator, recipe = self._accelerator, self._recipe
        rank = accelerator.process_index
        torch.manual_seed(seed_of(recipe.seed, epoch, rank))
        self._shared.train()
        for module in self._network.modules() if recipe.freeze_norm_statistics else ():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.eval()
        count = len(self._data.train.photos)
        loader = DataLoader(
            self._photos,
            batch_sampler=batches(count, recipe, epoch, rank, accelerator.num_processes),
            num_workers=recipe.workers,
        )
        total = torch.zeros((), device=accelerator.device)
        for step, (pixels, targets) in enumerate(loader, (epoch - 1) * self.steps_per_epoch):
            for group in self._optimiser.param_groups:
                group["lr"] = self._learning_rate(step)
            targets = targets.to(accelerator.device)
            logits = self._shared(pixels.to(accelerator.device, memory_format=torch.channels_last))
            losses = functional.cross_entropy(
                logits, targets, reduction="none", label_smoothing=recipe.label_smoothing
            )
            loss = (losses * self._weights[targets]).mean()
            self._optimiser.zero_grad()
            accelerator.backward(loss)
            accelerator.clip_grad_norm_(self._shared.parameters(), 1.0)
            self._optimiser.step()
            total += loss.detach()
            advance()
        return float(accelerator.reduce(total, "mean")) / self.steps_per_epoch

    def _learning_rate(self, step: int) -> float:
        """The learning rate at a step: a linear warm-up, then half a cosine."""
        recipe = self._recipe
        done = (step + 0.5) / (self.steps_per_epoch * recipe.epochs)
        if done < recipe.warmup:
            return recipe.learning_rate * done / recipe.warmup
        angle = math.pi * (done - recipe.warmup) / (1 - recipe.warmup)
        return recipe.learning_rate * (1 + math.cos(angle)) / 2

    def validation_logits(self) -> torch.Tensor:
        return self._outputs(self._network.eval(), self._data.validation.photos)

    def _outputs(self, forward: Any, photos: Any, advance: Any = None) -> torch.Tensor:
        device, workers = self._accelerator.device, self._recipe.workers
        return outputs(forward, photos, self.preprocessing, device, workers, advance)

    def record_in(self, state: State) -> None:
        state.weights = copy_to_cpu(self._network.state_dict())
        state.optimiser = optimiser_tensors(self._optimiser)
        if self._accelerator.scaler:
            state.notes.scaler = self._accelerator.scaler.state_dict()
