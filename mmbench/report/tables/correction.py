"""The assessor's scores as corrected by people's ratings: a verdict and its tables."""

from collections import defaultdict

from mmbench.analysis.results import JsonResult, Report
from mmbench.report.tables.table import Cell, Number, Table

ESTIMATES = {"corrected": "Corrected", "assessor": "Assessor alone", "people": "People alone"}
MEANS_NOTE = (
    "Corrected estimates what these raters would give, had they rated every case. Yes or no is in "
    "percent, and other scores are on their own scale. All three columns are means over the cases "
    "that every arm answered, and people's ratings are weighted by their chance of being drawn."
)
DIFFERENCES_NOTE = "Paired by case. The 95% intervals are not adjusted for their number."


def correction_verdict(correction: JsonResult) -> str:
    """How many ratings there are, the largest correction, and what it does not cover."""
    means = correction["means"]
    in_percent = [row for row in means if row["unit"] == "percent"]
    row = max(
        in_percent or means, key=lambda r: abs(r["corrected"]["value"] - r["assessor"]["value"])
    )
    corrected, raw, sign = (
        _number(row, "corrected"),
        _number(row, "assessor"),
        "%" * bool(in_percent),
    )
    assert corrected.interval is not None
    low, high = map(corrected.shown, corrected.interval)
    who = "SIMULATED ratings" if correction["simulated"] else "People's ratings"
    sentences = [
        f"{who} of {max(each['rated_cases'] for each in means)} of the {correction['cases']} cases "
        f"correct the assessor. The largest change is in {row['title']}, for {row['arm']}: from "
        f"{raw.main}{sign} to {corrected.main}{sign} (95% interval {low} to {high})."
    ]
    if left_out := sum(arm["left_out"] for arm in correction["arms"]):
        sentences.append(f"Consultations left out, as some arm gave no answer there: {left_out}.")
    if any(each["skipped"] for each in means):
        sentences.append("The intervals are widened for responses that the raters passed over.")
    if refused := len(correction["left_out"]):
        sentences.append(f"Figures that could not be corrected: {refused}.")
    return " ".join([*sentences, "The report's other scores are not corrected."])


def correction_tables(summary: Report) -> list[Table]:
    if not (correction := summary.get("correction")):
        return []
    by = "SIMULATED ratings" if correction["simulated"] else "people's ratings"
    columns = [*ESTIMATES.values(), "Rated cases"]
    reasons = defaultdict(list)
    for row in correction["left_out"]:
        reasons[" minus ".join(row["arms"]), row["reason"]].append(row["title"])
    return [
        Table(
            "corrected-means",
            f"Means, corrected by {by}",
            ["Criterion", "Arm", *columns],
            [_cells(row, row["arm"]) for row in correction["means"]],
            MEANS_NOTE,
            correction_verdict(correction),
        ),
        Table(
            "corrected-differences",
            f"Differences, corrected by {by}",
            ["Criterion", "Arms", *columns],
            [_cells(r, f"{r['first']} minus {r['second']}") for r in correction["differences"]],
            DIFFERENCES_NOTE,
        ),
        Table(
            "not-corrected",
            "Not corrected",
            ["Criteria", "Arms", "Reason"],
            [[", ".join(titles), *rest] for rest, titles in reasons.items()],
        ),
    ]


def _number(row: JsonResult, name: str) -> Number:
    return Number(row[name]["value"], row[name]["interval"], row["unit"])


def _cells(row: JsonResult, arms: str) -> list[Cell]:
    return [row["title"], arms, *(_number(row, name) for name in ESTIMATES), row["rated_cases"]]
