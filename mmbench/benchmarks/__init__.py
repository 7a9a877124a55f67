"""The names of benchmarks and metrics. It imports none of them, so that `--help` stays quick."""

from mmbench.plugins import Plugins

BENCHMARKS = Plugins(
    "benchmark",
    "mmbench.benchmarks",
    {
        "3mdbench": "mmbench.benchmarks.three_md.benchmark:ThreeMDBench",
        "ai-hospital": "mmbench.benchmarks.ai_hospital.benchmark:AIHospital",
        "consult-note": "mmbench.benchmarks.consult_note.benchmark:ConsultNote",
        "dynamicare": "mmbench.benchmarks.dynamicare.benchmark:DynamiCare",
        "mediq": "mmbench.benchmarks.mediq.benchmark:MediQ",
        "triage": "mmbench.benchmarks.triage.benchmark:TriageBenchmark",
    },
)
METRICS = Plugins("metric", "mmbench.metrics", {})
