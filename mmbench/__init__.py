"""Measure how well vision-language models work as online doctors.

The names in `__all__` are the public API. All that lies below this module may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "CallFailedError",
    "Conclusion",
    "Doctor",
    "InputError",
    "Intake",
    "MmbenchError",
    "Model",
    "ModelUnavailableError",
    "Reply",
    "Request",
    "Result",
    "StoppedError",
    "Turn",
    "Utterance",
    "analyze_study",
    "assess",
    "build_cases",
    "check_cases",
    "compare",
    "demo",
    "dry_run",
    "evaluate_cnn",
    "export",
    "export_cases",
    "export_study",
    "fetch",
    "import_ratings",
    "import_run",
    "new_study",
    "predict_cues",
    "qualify_assessors",
    "qualify_patients",
    "read_cases",
    "read_run",
    "run",
    "score",
    "serve_study",
    "train_cnn",
    "write_report",
]

# The lightest first, as each is imported in the search for a name.
_HOMES = (
    *("errors", "consultation.roles", "models.types", "api.stores", "api.cnn", "api.running"),
    *("api.reporting", "api.qualifying", "api.studies", "api.demo"),
)

if TYPE_CHECKING:
    from mmbench.api.cnn import evaluate_cnn, predict_cues, train_cnn
    from mmbench.api.demo import demo
    from mmbench.api.qualifying import qualify_assessors, qualify_patients
    from mmbench.api.reporting import compare, export, import_run, read_run, score, write_report
    from mmbench.api.result import Result
    from mmbench.api.running import assess, dry_run, fetch, run
    from mmbench.api.stores import build_cases, check_cases, export_cases, read_cases
    from mmbench.api.studies import (
        analyze_study,
        export_study,
        import_ratings,
        new_study,
        serve_study,
    )
    from mmbench.consultation.roles import Doctor, Intake, Utterance
    from mmbench.consultation.transcript import Conclusion, Turn
    from mmbench.errors import InputError, MmbenchError, StoppedError
    from mmbench.models.types import CallFailedError, Model, ModelUnavailableError, Reply, Request

    __version__: str
else:

    def __getattr__(name: str) -> object:
        """Loaded on first use, so that the command starts quickly."""
        if name == "__version__":
            return import_module("importlib.metadata").version("mmbench")
        for home in _HOMES if name in __all__ else ():
            if hasattr(module := import_module(f"mmbench.{home}"), name):
                return getattr(module, name)
        raise AttributeError(f"module 'mmbench' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return __all__
