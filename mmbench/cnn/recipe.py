"""A training recipe: one TOML file."""

from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import NonNegativeFloat, PositiveFloat, model_validator

from mmbench.errors import InputError, suggestion
from mmbench.files import Settings, read_toml, validate
from mmbench.settings_fields import setting

DEFAULT_RECIPE = "efficientnetv2-s"
# Settings that change how fast training goes, but not its result.
OPERATING = {"workers"}
SIZE_DECIDED_BY = ("network", "image_size")
# What a name meant in an earlier release, so that training begun then goes on as it began.
EARLIER: dict[str, tuple[str, dict[str, Any]]] = {
    "cpu": ("resnet50", {}),
    **{
        name: (name, {"learning_rate": 1e-4, "freeze_norm_statistics": False})
        for name in (f"efficientnetv2-{size}" for size in ("s", "m", "l", "xl"))
    },
}


class Recipe(Settings):
    """The keys of a recipe."""

    network: str = setting(..., "A name that timm lists.")
    pretrained: bool = setting(True, "Start from pretrained weights.")
    weights: Path | None = setting(None, "A local .safetensors copy of those weights.")

    image_size: int = setting(..., "The side of training crops.", ge=32, le=1024)
    eval_size: int | None = setting(None, "The side of photos in prediction.", ge=32, le=1024)
    smallest_crop: float = setting(0.4, "A crop's least share of the area.", gt=0, le=1)
    mirror_average: bool = setting(True, "Predict from a photo and its mirror image.")

    epochs: int = setting(
        ..., "0 fits only the head. [default: the recipe's]", "--epochs N", ge=0, le=10_000
    )
    batch_size: int = setting(16, "Photos a step, over all processes.", ge=2, le=8192)
    learning_rate: PositiveFloat = setting(1e-4, "AdamW's, at the peak of a cosine schedule.")
    warmup: float = setting(0.1, "The share of steps before that peak.", ge=0, lt=1)
    weight_decay: NonNegativeFloat = setting(0.05, "AdamW's.")
    label_smoothing: float = setting(0.1, "Of the cross-entropy loss.", ge=0, lt=1)
    drop_path: float = setting(0, "The rate of stochastic depth.", ge=0, lt=1)
    balance: float = setting(1, "At 1 each class weighs the same, at 0 each photo.", ge=0, le=1)
    probe_first: bool = setting(True, "Fit the head first, on frozen features.")
    head_penalty: PositiveFloat = setting(1e-3, "The L2 penalty of that fit.")
    freeze_norm_statistics: bool = setting(False, "Keep batch norm's pretrained statistics.")
    seed: int = setting(0, "For every random choice. [default: the recipe's]", "--seed N", ge=0)

    mixed_precision: Literal["auto", "no", "bf16", "fp16"] = setting("auto", "Or no, bf16, fp16.")
    gradient_checkpointing: bool = setting(False, "Save memory, at the cost of speed.")
    workers: int = setting(4, "Processes that load photos.", ge=0, le=64)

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
    """Read a built-in recipe by its name, or a file. Overrides that are not None win.

    A built-in recipe's `eval_size` suits its own network and `image_size`, and goes with them.
    """
    built_in = built_in_recipes()
    overrides = {key: value for key, value in overrides.items() if value is not None}
    path = built_in.get(str(name), Path(name))
    if not path.is_file():
        raise InputError(f"there is no recipe '{name}'{suggestion(str(name), built_in)}")
    given = read_toml(path)
    if isinstance(given.get("weights"), str):
        given["weights"] = path.parent / Path(given["weights"]).expanduser()
    changed = any(overrides.get(key, given.get(key)) != given.get(key) for key in SIZE_DECIDED_BY)
    if changed and str(name) in built_in:
        given.pop("eval_size", None)
    return validate(Recipe, given | overrides, path)


def earlier_recipe(name: str | Path, **overrides: Any) -> Recipe | None:
    """The recipe that this name and these overrides gave in an earlier release, if another."""
    if str(name) not in EARLIER:
        return None
    base, settings = EARLIER[str(name)]
    settings = settings | {"eval_size": load_recipe(base).eval_size}  # it then held in any case
    return load_recipe(base, **settings | {k: v for k, v in overrides.items() if v is not None})
