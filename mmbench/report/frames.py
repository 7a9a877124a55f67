"""Results as flat rows, under column names that stay the same from release to release."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from mmbench.analysis.results import Comparison, JsonResult, Report, ScoreTest, measures_in

Columns = Mapping[str, type | str]
MAYBE = "boolean"  # pandas' name for a truth value that may be missing
ESTIMATE: Columns = {"value": float, "low": float, "high": float}
SCORES: Columns = {"measure": str, "score": str, **ESTIMATE, "cases": int, "not_measured": int}
TESTS: Columns = {
    **dict.fromkeys(["first", "second", "measure", "score"], str),
    **dict.fromkeys(["first_value", "second_value", "difference", "low", "high"], float),
    **{"cases": int, "p_adjusted": float, "p_unadjusted": float, "significant": MAYBE},
    "detectable": float,
}


class Frame(NamedTuple):
    """A frame's columns and rows. A row may hold other keys, and lack some columns."""

    columns: Columns
    rows: Iterable[JsonResult]


def ends(interval: Any) -> dict[str, float]:
    return dict(zip(("low", "high"), interval or (), strict=False))


def _scores(measure: JsonResult) -> Iterator[JsonResult]:
    for score, interval in measure["intervals"].items():
        yield {**measure, "score": score, "value": measure[score], **ends(interval)}


def _measures(group: Mapping[str, object], /, **names: str) -> Iterator[JsonResult]:
    for name, measure in measures_in(group).items():
        yield from ({**row, **names, "measure": name} for row in _scores(measure))


def report_frames(summary: Report) -> dict[str, Frame]:
    arms = summary["arms"]
    groups = {
        "temperament": [arm["by_temperament"] for arm in arms],
        "category": [arm["by_category"] for arm in arms],
    }
    for column in arms[0]["by_metadata"]:
        groups[column] = [arm["by_metadata"][column]["groups"] for arm in arms]
    overall = [row for arm in arms for row in _measures(arm, arm=arm["name"])]
    frames = {"scores": Frame({"arm": str, **SCORES}, overall)}
    for column, by_arm in groups.items():
        rows = [
            row
            for arm, each in zip(arms, by_arm, strict=True)
            for group, figures in each.items()
            for row in _measures(figures, arm=arm["name"], group=group)
        ]
        frames[f"by_{column}"] = Frame({"arm": str, "group": str, **SCORES}, rows)
    costs = [
        {"arm": arm["name"], "role": role, "calls": spent["calls"]}
        | {"input_tokens": spent["input"], "output_tokens": spent["output"]}
        | {"cached_tokens": arm["cached_tokens"][role], "cost": arm["cost"]["by_role"][role]}
        for arm in arms
        for role, spent in arm["tokens"].items()
    ]
    frames["costs"] = Frame({"arm": str, "role": str, "calls": int, **_SPENT}, costs)
    levels = {a["name"]: {f"level_{f}": level for f, level in a["levels"].items()} for a in arms}
    added: Columns = {column: str for each in levels.values() for column in each}
    return {
        name: Frame({**columns, **added}, [{**row, **levels[row["arm"]]} for row in listed])
        for name, (columns, listed) in frames.items()
    } | (_factor_frames(summary) | _correction_frames(summary))


def _correction_frames(summary: Report) -> dict[str, Frame]:
    if not (correction := summary.get("correction")):
        return {}
    estimated: Columns = {"measure": str, "criterion": str, "estimate": str, **ESTIMATE}
    return {
        f"corrected_{kind}": Frame(
            {**dict.fromkeys(arms, str), **estimated, "rated_cases": int},
            [
                {**row, "estimate": name, "value": row[name]["value"]} | ends(row[name]["interval"])
                for row in correction[kind]
                for name in ("corrected", "assessor", "people")
            ],
        )
        for kind, arms in {"means": ["arm"], "differences": ["first", "second"]}.items()
    }


def _factor_frames(summary: Report) -> dict[str, Frame]:
    effects = [
        {**_test_row(effect["test"]), "first": effect["level"], "second": factor["levels"][0]}
        | {"factor": factor["name"], "doctor": effect["doctor"]}
        | {"measure": factor["measure"], "score": factor["lead"]}
        for factor in summary["factors"]
        for effect in factor["effects"]
    ]
    lines = [
        {**line, **ends(line["interval"]), "doctor": card["doctor"], "question": question}
        for card in summary["stress"]
        for question, line in card["lines"].items()
    ]
    asked: Columns = {"doctor": str, "question": str, "answer": str, **ESTIMATE, "cases": int}
    frames = {
        "effects": Frame({"factor": str, "doctor": str, **TESTS}, effects),
        "stress": Frame(asked, lines),
    }
    return {name: frame for name, frame in frames.items() if frame.rows}


def _test_row(test: ScoreTest) -> dict[str, Any]:
    values = {"first_value": test["first"], "second_value": test["second"]}
    return {**test, **values, "p_unadjusted": test["p"], **ends(test["interval"])}


_SPENT: Columns = dict.fromkeys(["input_tokens", "cached_tokens", "output_tokens", "cost"], float)


def comparison_frames(result: Comparison) -> dict[str, Frame]:
    rows = (
        {**_test_row(test), "first": each["first"], "second": each["second"]}
        for each in result["comparisons"]
        for test in each["tests"].values()
    )
    return {"tests": Frame(TESTS, rows)}


def prediction_frames(scores: JsonResult) -> dict[str, Frame]:
    measures = {name: scores.get(name, scores) for name in scores.get("measures", ["filed"])}
    return {"scores": Frame(SCORES, _measures(measures))}


def forecast_frames(forecast: JsonResult) -> dict[str, Frame]:
    counts = {"left": int, "pilot": int, "fewest_calls": int, "most_calls": float, "calls": float}
    return {"roles": Frame({"arm": str, "role": str, **counts, **_SPENT}, forecast["roles"])}


def store_frames(found: JsonResult) -> dict[str, Frame]:
    rows = ({"diagnosis": name, "cases": n} for name, n in found.get("diagnoses", {}).items())
    return {"diagnoses": Frame({"diagnosis": str, "cases": int}, rows)}


def training_frames(kept: JsonResult) -> dict[str, Frame]:
    scores = dict.fromkeys(["train_loss", "validation_loss", "validation_f1_macro"], float)
    return {"epochs": Frame({"epoch": int, **scores}, kept.get("epochs", ()))}


def classifier_frames(result: JsonResult) -> dict[str, Frame]:
    results = result.get("checkpoints", [result])
    by_diagnosis = (
        {"checkpoint": each["checkpoint"], "diagnosis": name, **scores}
        for each in results
        for name, scores in each["per_class"].items()
    )
    shares = dict.fromkeys(["precision", "recall", "f1"], float)
    return {
        "scores": Frame(
            {"checkpoint": str, "score": str, **ESTIMATE, "cases": int},
            (row for each in results for row in _scores(each)),
        ),
        "by_diagnosis": Frame(
            {"checkpoint": str, "diagnosis": str, **shares, "cases": int}, by_diagnosis
        ),
    }


def cue_frames(result: JsonResult) -> dict[str, Frame]:
    rows = (
        {"id": row["id"], "rank": rank, "diagnosis": name, "probability": share}
        for row in result["predictions"]
        for rank, (name, share) in enumerate(
            zip(row["cues"].split("; "), row["probabilities"].split("; "), strict=True), 1
        )
    )
    return {"cues": Frame({"id": str, "rank": int, "diagnosis": str, "probability": float}, rows)}


def patient_frames(result: JsonResult) -> dict[str, Frame]:
    rows = (
        {**row, "score": row["measure"], "mean_rank": each["mean_rank"]}
        for each in result["patients"]
        for row in _measures(each, patient=each["name"])
    )
    scores = {name: kind for name, kind in SCORES.items() if name != "measure"}
    return {"patients": Frame({"patient": str, **scores, "mean_rank": float}, rows)}


def assessor_frames(result: JsonResult) -> dict[str, Frame]:
    figures = ["pairs", "share_right", "consultations", "kappa", "kappa_between_people", "f1"]
    columns: Columns = {"assessor": str, "method": str, "passed": MAYBE}
    return {"assessors": Frame({**columns, **dict.fromkeys(figures, float)}, result["assessors"])}
