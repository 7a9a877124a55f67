"""The ranked table that a run's printed summary opens with."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from mmbench.analysis.results import Ranking, Report
from mmbench.analysis.scored_arms import CNN_ALONE
from mmbench.report.tables.results import currency
from mmbench.report.tables.table import MISSING, Number
from mmbench.report.text.terminal import WIDTH, folded, printable, shortened
from mmbench.report.verdict import UNRANKED, scope
from mmbench.scoring.diagnosis import FILED, TOLD, TOLD_AND_FILED

NO_RANK = "-"
GAP = "  "


def ranking_lines(summary: Report) -> list[str]:
    """What is ranked, the table, and how to read it. Each kind of score has its own header."""
    found, arms = summary["leaderboard"], summary["arms"]
    priced = any(arm["cost"]["doctor_priced"] for arm in arms)
    listed = any(arm["cost"]["default_prices"] for arm in arms)
    costs = {arm["name"]: Number(arm["doctor_cost"], unit="money").main for arm in arms}
    rows: list[list[str]] = []
    for each in found:
        titles = [score["title"] for score in each["scores"]]
        arm = "Arm" if len(found) == 1 else f"{each['benchmark']}, {each['measure']}"
        rows.append(["Rank", arm, *[*titles, ""][:2], "Cases", "Not measured", "Cost"])
        rows += _rows(each, costs)
    units = {score["unit"] for each in found for score in each["scores"]}
    legend = [
        "Percent, with [95% interval]." if units == {"percent"} else "With [95% interval].",
        "Not measured counts consultations.",
        *["Cost is the doctor's, in all."] * priced,
        *[f"It is in {currency(arms)}."] * (priced and listed),
    ]
    table = _aligned([row if priced else row[:-1] for row in rows])
    scopes = [line for each in found if scope(each) for line in folded(scope(each))]
    return [*_opening(found), *scopes, "", *table, " ".join(legend)]


def _opening(found: Sequence[Ranking]) -> list[str]:
    sizes = [each["cases"] for each in found]
    cases = " to ".join(f"{size:,}" for size in sorted({min(sizes), max(sizes)}))
    benchmarks = ", ".join(dict.fromkeys(each["benchmark"] for each in found))
    shared = " shared" * any(each["left_out"] for each in found)
    subject = f"{benchmarks}, {cases}{shared} case{'s' * (cases != '1')}"
    first, *others = found
    if others:
        explained = [TOLD_AND_FILED] * any(each["measure"] in (TOLD, FILED) for each in found)
        kinds = {(each["benchmark"], each["measure"]) for each in found}
        what = "kind of score" if len(kinds) == len(found) else "set of cases"
        return [*folded(f"{subject}: each {what} is ranked apart."), *explained]
    if not first["ranked_by"]:
        return folded(f"{subject}, not ranked: {UNRANKED}.")
    order = ", lowest first" * first["lower_is_better"]
    return folded(f"{subject}, ranked by {first['ranked_by']}{order}.")


def _rows(ranking: Ranking, costs: dict[str, str]) -> Iterator[list[str]]:
    primary, *rest = ranking["scores"]
    # One CNN is placed by its score. Each of several follows its arm, which spares its long name.
    following = {
        row["arm"]: row
        for row in ranking["rows"]
        if row["role"] == "classifier" and row["name"] != CNN_ALONE
    }
    for placed in ranking["rows"]:
        if placed is (follower := following.get(placed["arm"])):
            continue
        for row in filter(None, (placed, follower)):
            yield [
                str(row["rank"] or NO_RANK),
                f"its {CNN_ALONE}" if row is follower else row["name"],
                str(Number(row["value"], row["interval"], primary["unit"])),
                "".join(Number(row["second"], unit=score["unit"]).main for score in rest),
                *(f"{row['cases']:,}", f"{row['not_measured']:,}"),
                MISSING if row["role"] == "classifier" else costs[row["arm"]],
            ]


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """The rows in columns. A long name has a line to itself, so no number is cut or moved."""
    ranks, names, primary, *numbers = zip(*rows, strict=True)
    columns = [
        _padded(primary, left=True),
        *(_padded(column) for column in numbers if any(column)),
    ]
    tails = [GAP + GAP.join(cells) for cells in zip(*columns, strict=True)]
    heads = [rank + GAP for rank in _padded(ranks)]
    room = WIDTH - len(heads[0])
    shown = [shortened(printable(name), room) for name in names]
    fitting = (size for size in map(cell_len, shown) if size <= room - len(tails[0]))
    width = max(fitting, default=0)
    for head, name, tail in zip(heads, shown, tails, strict=True):
        if cell_len(name) > width:
            yield head + name
            head, name = " " * len(head), ""
        yield (head + name + " " * (width - cell_len(name)) + tail).rstrip()


def _padded(column: Sequence[str], left: bool = False) -> list[str]:
    width = max(map(len, column))
    return [cell.ljust(width) if left else cell.rjust(width) for cell in column]
