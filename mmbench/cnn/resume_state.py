"""The state that lets interrupted training resume, kept in one safetensors file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from mmbench.cnn.checkpoint import Epoch
from mmbench.errors import InputError
from mmbench.files import atomic_write

FILE_NAME = "resume.safetensors"
Tensors = dict[str, torch.Tensor]


class Notes(BaseModel):
    format: int = 1
    recipe: dict[str, Any]
    training_digest: str
    history: list[Epoch] = []
    scaler: dict[str, Any] = {}


@dataclass
class State:
    """Training state after an epoch. `best` and `best_logits` are the best epoch's so far."""

    notes: Notes
    weights: Tensors = field(default_factory=dict)
    optimiser: Tensors = field(default_factory=dict)
    best: Tensors = field(default_factory=dict)
    best_logits: Tensors = field(default_factory=dict)

    def _parts(self) -> dict[str, Tensors]:
        return {name: part for name, part in vars(self).items() if name != "notes"}

    def save(self, folder: Path) -> None:
        tensors = {
            f"{name}/{k}": v for name, part in self._parts().items() for k, v in part.items()
        }
        save_tensors(tensors, folder / FILE_NAME, {"notes": self.notes.model_dump_json()})

    @classmethod
    def load(cls, folder: Path) -> "State | None":
        if not (path := folder / FILE_NAME).exists():
            return None
        try:
            with safe_open(path, "pt") as file:
                state = cls(Notes.model_validate_json(file.metadata()["notes"]))
                for key in file.keys():  # noqa: SIM118 (it is no dict)
                    name, _, rest = key.partition("/")
                    state._parts()[name][rest] = file.get_tensor(key).clone()
        except (SafetensorError, ValueError, KeyError) as error:
            raise InputError(f"{path} is damaged ({error}); delete it to start again") from None
        return state


def save_tensors(tensors: Tensors, path: Path, metadata: dict[str, str] | None = None) -> None:
    with atomic_write(path) as draft:
        try:
            draft.touch()
            usual = draft.stat().st_mode
            save_file(tensors, draft, metadata)
            draft.chmod(usual)  # safetensors makes the file readable by its owner only
        except SafetensorError as error:
            raise OSError(0, str(error)) from None


def copy_to_cpu(tensors: dict[str, Any]) -> Tensors:
    return {
        name: tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }


def optimiser_tensors(optimiser: torch.optim.Optimizer) -> Tensors:
    moments = optimiser.state_dict()["state"]
    return copy_to_cpu(
        {f"{n}/{name}": t for n, named in moments.items() for name, t in named.items()}
    )


def restore_optimiser(optimiser: torch.optim.Optimizer, tensors: Tensors) -> None:
    moments: dict[int, Tensors] = {}
    for key, tensor in tensors.items():
        number, _, name = key.partition("/")
        moments.setdefault(int(number), {})[name] = tensor
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
