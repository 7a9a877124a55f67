"""Measure how well vision-language models work as online doctors.

The names in `__all__` are the public API. All that lies below this module may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Arm",
    "Backend",
    "Benchmark",
    "CallFailedError",
    "Case",
    "Conclusion",
    "Consultation",
    "ConsultationContext",
    "Cue",
    "Doctor",
    "InputError",
    "Intake",
    "Measure",
    "Message",
    "MmbenchError",
    "Model",
    "ModelSettings",
    "ModelUnavailableError",
    "Record",
    "Records",
    "Reply",
    "Request",
    "Result",
    "Rubric",
    "Sampling",
    "StoppedError",
    "Turn",
    "Utterance",
    "Variant",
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
    *("errors", "consultation.roles", "models.types", "models.backends", "benchmarks.base"),
    *("benchmarks.context", "benchmarks.records", "api.stores", "api.cnn", "api.running"),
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
    from mmbench.benchmarks.base import Benchmark
    from mmbench.benchmarks.context import ConsultationContext, Variant
    from mmbench.benchmarks.manifest import Arm
    from mmbench.benchmarks.records import Records
    from mmbench.cases.case import Case
    from mmbench.cases.cues import Cue
    from mmbench.consultation.roles import Doctor, Intake, Utterance
    from mmbench.consultation.rubric import Rubric
    from mmbench.consultation.transcript import Conclusion, Consultation, Turn
    from mmbench.errors import InputError, MmbenchError, StoppedError
    from mmbench.models.backends import Backend
    from mmbench.models.settings import ModelSettings
    from mmbench.models.types import (
        CallFailedError,
        Message,
        Model,
        ModelUnavailableError,
        Reply,
        Request,
        Sampling,
    )
    from mmbench.scoring.measure import Measure
    from mmbench.scoring.record import Record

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
