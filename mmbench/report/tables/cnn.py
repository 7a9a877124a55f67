"""The tables of `cnn eval`."""

from collections.abc import Sequence

from mmbench.analysis.results import (
    JsonResult,
)
from mmbench.report.tables.table import APPROXIMATE, Number, Table, score_cell

SCORES = {
    "f1_macro": "F1 macro",
    "f1_weighted": "F1 weighted",
    "accuracy": "Accuracy",
    "top3_accuracy": "Top-3 accuracy",
}


def classifier_tables(results: Sequence[JsonResult]) -> list[Table]:
    names = [each["checkpoint"] for each in results]
    tables = [
        Table(
            "classifiers",
            "Classifiers",
            ["Checkpoint", "Network", "Cases", *SCORES.values(), "Calibration error"],
            [
                [
                    *(each["checkpoint"], each["network"], each["cases"]),
                    *(score_cell(each, name) for name in SCORES),
                    Number(each["calibration_error"]),
                ]
                for each in results
            ],
            f"Percent, with 95% intervals. {APPROXIMATE}",
        )
    ]
    for name, each in zip(names, results, strict=True):
        tables += [_per_class(name, each), _confusion(name, each)]
    return tables


def _per_class(name: str, result: JsonResult) -> Table:
    return Table(
        "per-class",
        f"By diagnosis: {name}",
        ["Diagnosis", "Cases", "Precision", "Recall", "F1"],
        [
            [label, each["cases"], *(Number(each[key]) for key in ("precision", "recall", "f1"))]
            for label, each in result["per_class"].items()
        ],
    )


def _confusion(name: str, result: JsonResult) -> Table:
    labels, counts = result["confusion"]["labels"], result["confusion"]["counts"]
    return Table(
        "confusion",
        f"Confusion: {name}",
        ["True \\ predicted", *(str(number) for number in range(1, len(labels) + 1))],
        [
            [f"{n} {label}", *row]
            for n, (label, row) in enumerate(zip(labels, counts, strict=True), 1)
        ],
    )
