"""The paper's rows beside the user's (Sviridov et al. 2025, Tables 5 and 6)."""

from mmbench.analysis.measure_kinds import Summary
from mmbench.benchmarks.three_md.benchmark import MINI_CEX, PUBLISHED_STORE
from mmbench.report.tables.results import CRITERIA, from_list
from mmbench.report.tables.table import Cell, Number, Table, figure

# Model, variant, F1 in percent, mean utterances, and the eight criteria.
ROWS: list[tuple[str, str, float, float | None, tuple[float, ...]]] = [
    ("EfficientNetV2-XL", "CNN alone", 61.0, None, ()),
    ("GPT-4o-mini", "image-basic", 50.4, None, ()),
    ("GPT-4o-mini", "image-all", 66.8, None, ()),
    ("GPT-4o-mini", "dialogue", 52.8, 15.22, (1, 1, 0.95, 1, 1, 0.89, 0.90, 1.45)),
    ("GPT-4o-mini", "dialogue-image", 54.2, 13.32, (0.99, 1, 0.96, 1, 1, 0.90, 0.91, 1.61)),
    ("GPT-4o-mini", "rationale", 56.9, 14.99, (0.96, 0.99, 0.89, 0.99, 0.97, 0.78, 0.78, 1.31)),
    (
        "GPT-4o-mini",
        "rationale-cues",
        70.3,
        14.48,
        (0.96, 0.99, 0.94, 0.99, 0.98, 0.88, 0.88, 1.47),
    ),
    (
        "Llama-3.2-Vision",
        "dialogue-image",
        41.5,
        14.49,
        (0.99, 0.99, 0.96, 0.99, 0.99, 0.75, 0.74, 1.45),
    ),
    ("Qwen2-VL", "dialogue-image", 39.0, 15.11, (0.90, 0.93, 0.78, 0.92, 0.90, 0.61, 0.61, 1.16)),
    (
        "MedGemma-4B",
        "dialogue-image",
        37.9,
        17.48,
        (0.97, 0.98, 0.94, 0.99, 0.98, 0.79, 0.80, 1.42),
    ),
    ("MedGemma-27B", "dialogue-image", 45.7, 16.88, (1, 1, 1, 1, 1, 0.90, 0.88, 1.67)),
    ("Gemma3-27B", "dialogue-image", 51.1, 14.81, (0.99, 1, 0.99, 1, 1, 0.97, 0.98, 1.57)),
]


def published_tables(summary: Summary) -> list[Table]:
    """Only for runs on the published cases."""
    runs = {
        r["folder"]: r
        for r in summary["runs"]
        if r["settings"]["source"]["store"] == PUBLISHED_STORE
    }
    arms = [arm for arm in summary["arms"] if arm["run"] in runs and from_list(arm)]
    if not arms:
        return []
    reasons = dict.fromkeys(line for run in runs.values() for line in run["differences"])
    note = f"The paper's rows are not comparable with yours. {' '.join(reasons)}"
    scores: list[list[Cell]] = [
        [
            *("yours", arm["name"], arm["variant"]),
            figure(arm[arm["headline"]], "f1_paper"),
            figure(arm.get("utterances"), "mean", "count"),
        ]
        for arm in arms
    ]
    scores += [
        ["paper", m, v, Number(f1 / 100), Number(n, unit="count")] for m, v, f1, n, _ in ROWS
    ]
    conduct: list[list[Cell]] = [
        [
            *("yours", arm["name"], arm["variant"]),
            *(figure(arm["mini_cex"], criterion.id, "score") for criterion in MINI_CEX.criteria),
        ]
        for arm in arms
        if arm["mini_cex"]
    ]
    conduct += [
        ["paper", model, variant, *(Number(score, unit="score") for score in rated)]
        for model, variant, _, _, rated in ROWS
        if rated
    ]
    names = ["Source", "Doctor", "Variant"]
    return [
        Table("table-5", "Beside Table 5", [*names, "F1 paper's rule", "Utterances"], scores, note),
        Table("table-6", "Beside Table 6", [*names, *CRITERIA], conduct, note),
    ]
