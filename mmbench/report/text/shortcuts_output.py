"""The shortcuts to a store's diagnoses, for the terminal."""

from collections.abc import Iterator

from rich.cells import cell_len, set_cell_size

from mmbench.analysis.results import (
    JsonResult,
)
from mmbench.report.tables.table import Number
from mmbench.report.text.terminal import folded, printable, shortened

COLUMNS_SHOWN = 10
NAME_WIDTH = 60
TEXTS = {"basic_complaint": "the basic complaint", "all_complaints": "all complaints"}


def shortcut_lines(found: JsonResult) -> list[str]:
    if found["why_not"]:
        return [f"Shortcuts: cannot tell, as {found['why_not']}."]
    meaning, method = (" ".join(sentences(found)) for sentences in (_meaning, _method))
    return ["", *folded(f"Shortcuts: {meaning}"), *_table(found), *folded(method), ""]


def _meaning(found: JsonResult) -> Iterator[str]:
    best = max(TEXTS, key=lambda key: found[key]["accuracy"])
    figures = (
        f"a simple classifier gets {found[best]['accuracy']:.0%} of the diagnoses right from "
        f"{TEXTS[best]} alone, where guessing gets {found['commonest']['accuracy']:.0%}"
    )
    if found[best]["gives_away"]:
        yield f"{figures}. So a doctor can score that well from the patient's words, with no photo."
    else:
        yield f"{figures}. So no shortcut was found in the patient's words."
    if telling := sum(column["gives_away"] for column in found["columns"].values()):
        yield (
            f"The {'columns marked * tell' if telling > 1 else 'column marked * tells'} much of "
            "the diagnosis. No doctor sees a column, but what goes with it, such as a clinic's "
            "camera, may show in a case."
        )


def _table(found: JsonResult) -> Iterator[str]:
    columns = list(found["columns"].items())[:COLUMNS_SHOWN]
    inputs = [
        (f"always guessing {found['commonest']['diagnosis']}", found["commonest"]),
        *((title, found[key]) for key, title in TEXTS.items()),
        *((f"column {name}", scores) for name, scores in columns),
    ]
    rows = [("From", "Accuracy", "F1 weighted", "")] + [
        (
            shortened(printable(name), NAME_WIDTH),
            str(Number(scores["accuracy"])),
            str(Number(scores["f1_weighted"])),
            " *" * scores.get("gives_away", False),
        )
        for name, scores in inputs
    ]
    width = max(cell_len(name) for name, *_ in rows)
    for name, accuracy, f1, mark in rows:
        yield f"  {set_cell_size(name, width)}  {accuracy:>8}  {f1:>11}{mark}"
    if more := len(found["columns"]) - len(columns):
        yield f"  and {more} more with no higher accuracy, which --json lists"


def _method(found: JsonResult) -> Iterator[str]:
    sample = f", a seeded sample of {size:,}" if (size := found["sampled_from"]) else ""
    yield f"Percent, by cross-validation on {found['cases']:,} cases{sample}."
    yield "* is well above guessing."
    if found["columns"]:
        yield "A blank cell is a value of its own."
    if found["grouped_by"]:
        yield f"Cases with the same {' or '.join(found['grouped_by'])} stay in one fold."
    if found["left_out"]:
        yield f"Left out, as their diagnosis is too rare to learn: {found['left_out']:,}."
