"""A training recipe: one TOML file."""

from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from mmbench.errors import InputError, suggestion
from mmbench.files import Settings, read_toml, validate

DEFAULT_RECIPE = "efficientnetv2-s"
# Changes how fast training goes, and not what it gives.
OPERATING = {"workers"}
# What a name meant in an earlier release, so that training begun then goes on as it began.
EARLIER: dict[str, tuple[str, dict[str, Any]]] = {
    "cpu": ("resnet50", {}),
    **{
        name: (name, {"learning_rate": 1e-4, "freeze_norm_statistics": False})
        for name in (f"efficientnetv2-{size}" for size in ("s", "m", "l", "xl"))
    },
}


class Recipe(Settings):
    network: str
    pretrained: bool = True
    weights: Path | None = None

    image_size: int = Field(ge=32, le=1024)
    eval_size: int | None = Field(default=None, ge=32, le=1024)
    smallest_crop: float = Field(default=0.4, gt=0, le=1)
    mirror_average: bool = True

    epochs: int = Field(ge=0, le=10_000)  # with 0, only the head is fitted
    batch_size: int = Field(default=16, ge=2, le=8192)
    learning_rate: PositiveFloat = 1e-4
    warmup: float = Field(default=0.1, ge=0, lt=1)
    weight_decay: NonNegativeFloat = 0.05
    label_smoothing: float = Field(default=0.1, ge=0, lt=1)
    drop_path: float = Field(default=0, ge=0, lt=1)
    balance: float = Field(default=1, ge=0, le=1)
    probe_first: bool = True
    head_penalty: PositiveFloat = 1e-3
    freeze_norm_statistics: bool = False
    seed: int = Field(default=0, ge=0)

    mixed_precision: Literal["auto", "no", "bf16", "fp16"] = "auto"
    gradient_checkpointing: bool = False
    workers: int = Field(default=4, ge=0, le=64)

    @model_validator(mode="after")
    def _check_head_only(self) -> Self:
        if not self.epochs and not (self.pretrained and self.probe_first):
            raise ValueError(
                "epochs = 0 fits the head alone, which needs pretrained and probe_first"
            )
        return self

    @property
    def prediction_size(self) -> int:
        return self.eval_size or self.image_size


def built_in_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(str(files("mmbench._recipes"))).glob("*.toml"))}


def load_recipe(name: str | Path, **overrides: Any) -> Recipe:
    """A built-in recipe by its name, or a file. Overrides that are not None win."""
    built_in = built_in_recipes()
    path = built_in.get(str(name), Path(name))
    if not path.is_file():
        raise InputError(f"there is no recipe '{name}'{suggestion(str(name), built_in)}")
    given = read_toml(path)
    if isinstance(given.get("weights"), str):
        given["weights"] = path.parent / Path(given["weights"]).expanduser()
    return validate(Recipe, given | {k: v for k, v in overrides.items() if v is not None}, path)


def earlier_recipe(name: str | Path, **overrides: Any) -> Recipe | None:
    """The recipe that this name and these overrides gave in an earlier release, if another."""
    if str(name) not in EARLIER:
        return None
    base, settings = EARLIER[str(name)]
    return load_recipe(base, **settings | {k: v for k, v in overrides.items() if v is not None})
