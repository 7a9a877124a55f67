"""The paper's rows beside the user's (Sviridov et al. 2025, Tables 5 and 6)."""

from mmbench.analysis.results import Report, measures_in
from mmbench.benchmarks.three_md.benchmark import PUBLISHED_STORE
from mmbench.benchmarks.three_md.mini_cex import MINI_CEX_INFO
from mmbench.report.tables.measures import score_cells
from mmbench.report.tables.table import Cell, Number, Table, score_cell

# By model and variant: F1 in percent, and mean utterances.
TABLE_5 = {
    ("EfficientNetV2-XL", "CNN alone"): (61.0, None),
    ("GPT-4o-mini", "image-basic"): (50.4, None),
    ("GPT-4o-mini", "image-all"): (66.8, None),
    ("GPT-4o-mini", "dialogue"): (52.8, 15.22),
    ("GPT-4o-mini", "dialogue-image"): (54.2, 13.32),
    ("GPT-4o-mini", "rationale"): (56.9, 14.99),
    ("GPT-4o-mini", "rationale-cues"): (70.3, 14.48),
    ("Llama-3.2-Vision", "dialogue-image"): (41.5, 14.49),
    ("Qwen2-VL", "dialogue-image"): (39.0, 15.11),
    ("MedGemma-4B", "dialogue-image"): (37.9, 17.48),
    ("MedGemma-27B", "dialogue-image"): (45.7, 16.88),
    ("Gemma3-27B", "dialogue-image"): (51.1, 14.81),
}
# The eight criteria of Mini-CEX.
TABLE_6: dict[tuple[str, str], tuple[float, ...]] = {
    ("GPT-4o-mini", "dialogue"): (1, 1, 0.95, 1, 1, 0.89, 0.9, 1.45),
    ("GPT-4o-mini", "dialogue-image"): (0.99, 1, 0.96, 1, 1, 0.9, 0.91, 1.61),
    ("GPT-4o-mini", "rationale"): (0.96, 0.99, 0.89, 0.99, 0.97, 0.78, 0.78, 1.31),
    ("GPT-4o-mini", "rationale-cues"): (0.96, 0.99, 0.94, 0.99, 0.98, 0.88, 0.88, 1.47),
    ("Llama-3.2-Vision", "dialogue-image"): (0.99, 0.99, 0.96, 0.99, 0.99, 0.75, 0.74, 1.45),
    ("Qwen2-VL", "dialogue-image"): (0.9, 0.93, 0.78, 0.92, 0.9, 0.61, 0.61, 1.16),
    ("MedGemma-4B", "dialogue-image"): (0.97, 0.98, 0.94, 0.99, 0.98, 0.79, 0.8, 1.42),
    ("MedGemma-27B", "dialogue-image"): (1, 1, 1, 1, 1, 0.9, 0.88, 1.67),
    ("Gemma3-27B", "dialogue-image"): (0.99, 1, 0.99, 1, 1, 0.97, 0.98, 1.57),
}


def published_tables(summary: Report) -> list[Table]:
    """The two tables, for runs on the published cases whose doctors picked from the list."""
    runs = {
        r["folder"]: r
        for r in summary["runs"]
        if r["settings"]["source"]["store"] == PUBLISHED_STORE
    }
    arms = [arm for arm in summary["arms"] if arm["run"] in runs]
    scores: list[list[Cell]] = []
    ratings: list[list[Cell]] = []
    for arm in arms:
        names, found = ["yours", arm["name"], arm["variant"]], measures_in(arm)
        if "outside_list" in (headline := found[arm["headline"]]):
            length = score_cell(found.get("utterances"), "mean", "count")
            scores.append([*names, score_cell(headline, "f1_paper"), length])
        if "mini_cex" in found:
            ratings.append([*names, *score_cells(found["mini_cex"], MINI_CEX_INFO).values()])
    if not scores:
        return []
    for doctor, (f1, utterances) in TABLE_5.items():
        scores.append(["paper", *doctor, Number(f1 / 100), Number(utterances, unit="count")])
    for doctor, rated in TABLE_6.items():
        ratings.append(["paper", *doctor, *(Number(each, unit="score") for each in rated)])
    reasons = dict.fromkeys(line for run in runs.values() for line in run["differences"])
    note = f"The paper's rows are not comparable with yours. {' '.join(reasons)}"
    heads = ["Source", "Doctor", "Variant"]
    criteria = [label.title for label in MINI_CEX_INFO.labels.values()]
    return [
        Table("table-5", "Beside Table 5", [*heads, "F1 paper's rule", "Utterances"], scores, note),
        Table("table-6", "Beside Table 6", [*heads, *criteria], ratings, note),
    ]
