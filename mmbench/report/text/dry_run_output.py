"""A dry run's figures, for the terminal."""

from mmbench.analysis.results import JsonResult
from mmbench.report.tables.table import UNKNOWN, Table
from mmbench.report.text.terminal import table_text, wrapped


def forecast_text(forecast: JsonResult) -> str:
    rows = [*forecast["roles"], {"arm": "total", "role": "", "pilot": "", **forecast["total"]}]
    piloted = any(row["pilot"] for row in rows)
    header = ["arm", "role", "calls"]
    cells = [[row["arm"], row["role"], _range(row)] for row in rows]
    if piloted:
        header += ["pilot", "likely calls", "input tokens", "output tokens", "cost"]
        for line, row in zip(cells, rows, strict=True):
            counts = (_count(row[name]) for name in ("calls", "input_tokens", "output_tokens"))
            line += [row["pilot"], *counts, _money(row["cost"])]
    left = f"{forecast['left']:,} of {forecast['consultations']:,} consultations are left to play."
    note = "Calls leave out those repeated for an unusable reply, and those of embedders."
    table = table_text(Table("forecast", "What is left", header, cells, note))
    return "\n\n".join([left, table, *map(wrapped, _remarks(forecast, piloted))])


def _remarks(forecast: JsonResult, piloted: bool) -> list[str]:
    remarks = []
    if forecast["hours"]:
        remarks.append(
            f"At the pilot's pace, with {forecast['calls_in_flight']} calls in flight, "
            f"that takes {_duration(forecast['hours'])}."
        )
    if any(row["left"] and not row["pilot"] for row in forecast["roles"]):
        remarks.append(
            "Tokens, hours and cost need a pilot of every arm: run this command with --limit 20 "
            "in place of --dry-run. Only a pilot shows what a photo costs, which can be far more "
            "than the text. It becomes part of the full run."
        )
    if piloted and forecast["total"]["cost"] is None and forecast["known_cost"]:
        remarks.append(f"The part whose cost is known comes to {_money(forecast['known_cost'])}.")
    elif piloted and forecast["total"]["cost"] is None:
        remarks.append("For the cost, set each model's prices in the experiment file.")
    return remarks


def _range(row: JsonResult) -> str:
    fewest, most = row["fewest_calls"], row["most_calls"]
    if most is None:
        return f"{fewest:,} or more"
    return f"{fewest:,}" if fewest == most else f"{fewest:,} to {most:,}"


def _count(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:,.0f}"


def _money(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return f"{value:,.2f}" if value >= 0.1 or not value else f"{value:.2g}"


def _duration(hours: float) -> str:
    if hours >= 1:
        return f"{hours:,.1f} hours"
    return f"{60 * hours:.0f} minutes" if hours >= 2 / 60 else f"{3600 * hours:.0f} seconds"
