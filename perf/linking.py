"""How often the ICD linker finds the right category, and how it agrees with a dermatologist.

python -m perf.linking [--quick]
"""

import csv
import json
import os
import random
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import correlation, fmean

from mmbench.diagnoses.icd.codebook import icd9_long_titles
from mmbench.diagnoses.icd.link import ICD_9, ICD_10, Link, category
from mmbench.diagnoses.icd.linker import CodeSearch, Linker
from perf.figure import Figure

SEED, HELD_OUT = 0, 2000


def short_titles(data: Path, quick: bool) -> list[dict[str, str]]:
    """The held-out rows, whose errors nobody may study. Quick runs and tuning use the others."""
    with (data / "mimic3-demo" / "D_ICD_DIAGNOSES.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    held_out = set(random.Random(SEED).sample(range(len(rows)), HELD_OUT))
    chosen = [row for at, row in enumerate(rows) if (at in held_out) != quick]
    return random.Random(SEED).sample(chosen, 200) if quick else chosen


def accuracy(name: str, link: Callable[[str], Link], rows: list[dict[str, str]]) -> Figure:
    codes = [link(row["short_title"]).code for row in rows]
    right = sum(
        code is not None and category(code) == category(row["icd9_code"])
        for code, row in zip(codes, rows, strict=True)
    )
    unlinked = codes.count(None)
    detail = f"{right} right, {len(rows) - right - unlinked} wrong, {unlinked} unlinked"
    return Figure(name, 100 * right / len(rows), "%", detail, at_least=82)


def dermatologist(data: Path) -> list[Figure]:
    """The file says how many of five names were accepted, not which, so counts are compared."""
    lines = (data / "craft-md" / "dermatologist_name_matching.jsonl").read_text("utf-8")
    linker = Linker(ICD_10)
    theirs, linked, spelt, unlinked = [], [], [], 0
    for row in map(json.loads, lines.splitlines()):
        truth, *answers = linker.link([row["correct_diagnosis"], *row["predicted"]])
        wanted = truth.code and category(truth.code)
        unlinked += truth.code is None
        theirs.append(row["dermatologist_count_correct"])
        linked.append(sum(category(answer.code) == wanted for answer in answers if answer.code))
        spelt.append(row["predicted"].count(row["correct_diagnosis"].lower()))

    def agreement(name: str, ours: list[int], note: str = "") -> Figure:
        gaps = [a - b for a, b in zip(ours, theirs, strict=True)]
        detail = (
            f"{len(gaps)} cases; more in {sum(gap > 0 for gap in gaps)}, fewer in "
            f"{sum(gap < 0 for gap in gaps)}; r {correlation(ours, theirs):.2f}; mean count "
            f"{fmean(ours):.2f} against {fmean(theirs):.2f}{note}"
        )
        return Figure(name, 100 * gaps.count(0) / len(gaps), "%", detail)

    return [
        agreement("Dermatologist's count, by category", linked, f"; {unlinked} truths unlinked"),
        agreement("Dermatologist's count, by equal text", spelt),
    ]


def figures(quick: bool = False) -> list[Figure]:
    folder = os.environ.get("MMBENCH_TEST_DATA")
    if not folder:
        print("Skipped: MMBENCH_TEST_DATA does not name the test data", file=sys.stderr)
        return []
    rows, shipped = short_titles(Path(folder), quick), Linker(ICD_9)
    titles = "Tuning short titles" if quick else "Held-out short titles"
    return [
        accuracy(f"{titles}, long titles only", CodeSearch(icd9_long_titles()).link, rows),
        accuracy(f"{titles}, the shipped index", lambda name: shipped.link([name])[0], rows),
        *dermatologist(Path(folder)),
    ]


if __name__ == "__main__":
    print(*figures("--quick" in sys.argv), sep="\n")
