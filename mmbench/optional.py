"""Packages that an install may lack, and the command that brings each."""

import importlib.util

from mmbench.errors import InputError

# By module, the extra that brings it. Any other comes with the full install.
EXTRAS = {"bitsandbytes": "quantisation", "pydantic_ai": "providers", "ray": "ray"}
EXTRAS |= dict.fromkeys(("anthropic", "google.genai", "openai"), "providers")
LOCAL_MODELS = ("torch", "transformers")
CNN = ("torch", "timm")


def installed(*modules: str) -> bool:
    try:
        return all(importlib.util.find_spec(module) for module in modules)
    except ModuleNotFoundError:  # the package above a dotted name
        return False


def require_packages(what: str, *modules: str, otherwise: str = "") -> None:
    """Raise InputError if `what` lacks a module. `otherwise` is a way to do without it."""
    if missing := [module for module in modules if not installed(module)]:
        advice = f"\nOr {otherwise}." if otherwise else ""
        raise InputError(
            f"{what} needs {' and '.join(missing)}; in mmbench's folder, run: "
            f"{_command(missing[0])}{advice}"
        )


def _command(module: str) -> str:
    if module not in EXTRAS:
        return "pip install ."
    if EXTRAS[module] == "providers" and not installed("torch"):  # the extra would bring torch too
        return "pip install -r requirements-light.txt"
    return f"pip install '.[{EXTRAS[module]}]'"
