"""A dry run's figures, for the terminal."""

from mmbench.analysis.power import MIN_PILOT
from mmbench.analysis.results import JsonResult
from mmbench.report.tables.table import UNKNOWN, Number, Table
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
    power = forecast["power"]
    first = map(wrapped, [*_cost(forecast), *_batches(forecast), _detects(power)])
    remarks = [*_remarks(forecast, piloted), *_sources(forecast), _basis(power)]
    return "\n\n".join([left, *first, table, *map(wrapped, remarks)])


def _cost(forecast: JsonResult) -> list[str]:
    unit = "US dollars" if forecast["price_sources"] else "in the currency of your prices"
    if not (found := forecast["estimate"]):
        cost = forecast["total"]["cost"]
        return [f"By the pilot, what is left will cost about {_money(cost)} {unit}."] * bool(cost)
    low, short, high = (_money(found[name]) for name in ("low", "short_replies", "high"))
    text = (
        f"That will cost about {low} to {high} {unit}, photos included. The low end is for the "
        "fewest calls and short replies, and the high end for the most calls with every reply at "
        f"max_tokens. The most calls with replies of {found['reply_tokens']} tokens cost {short}."
    )
    if extra := found["per_1000_reasoning_tokens"]:
        text += f" If models reason first, each 1,000 tokens a call add up to {_money(extra)}."
    if found["unpriced"]:
        text += f" This leaves out what has no price: {', '.join(found['unpriced'])}."
    if found["left_out"]:
        text += f" This leaves out what only a pilot shows: {', '.join(found['left_out'])}."
    return [text]


def _batches(forecast: JsonResult) -> list[str]:
    if not (groups := forecast["batch"]):
        return []
    meanings = {
        "half_price": "At half price, in batches",
        "full_price": "At full price, with no batch API that mmbench can use",
        "unknown": "Counted at full price, but batched if the server turns out to take batches",
    }
    said = [f"{meanings[name]}: {', '.join(specs)}." for name, specs in groups.items() if specs]
    return [" ".join([*said, "A round of batches may take up to 24 hours."])]


def _sources(forecast: JsonResult) -> list[str]:
    prices = {source: forecast["prices"][key] for key, source in forecast["price_sources"].items()}
    listed = "; ".join(f"{p['input']:g} and {p['output']:g} ({s})" for s, p in prices.items())
    text = f"Default prices, in US dollars for a million input and output tokens: {listed}."
    return [f"{text} Check them against your provider's."] * bool(prices)


def _detects(power: JsonResult) -> str:
    """What the run can detect, and the cases that the wanted difference needs."""
    headline = power["headline"] or {"title": "F1 or accuracy", "unit": "percent"}
    points = " points" * (headline["unit"] == "percent")

    def shown(value: float | None) -> str:
        return "the whole scale" if value is None else Number(value, unit=headline["unit"]).main

    low, high = power["detectable_range"]
    least = f"{shown(low)} to {shown(high)}{points}" if high else f"{shown(low)}{points} or more"
    needed = "{:,} to {:,}".format(*power["cases_needed_range"])
    if power["pilot_cases"]:
        least = f"about {shown(power['detectable'])}{points} (likely {least})"
        needed = f"about {power['cases_needed']:,} cases (likely {needed})"
    else:
        needed += " cases"
    cases = f"{power['cases']:,} case" + "s" * (power["cases"] != 1)
    can = f"With {cases}, two arms must differ by {least} for a test to tell them apart."
    if power["detectable"] is None:
        can = f"With {cases}, a test cannot be relied on to tell any two arms apart."
    wanted = f"{shown(power['difference'])}{points} in {headline['title']}"
    return f"{can} A difference of {wanted} needs {needed}."


def _basis(power: JsonResult) -> str:
    test = (
        f"The numbers of cases are for a paired test at p = {power['alpha']:g} that finds the "
        f"difference {power['power']:.0%} of the time. --difference sets that difference."
    )
    if pairs := len(power["pairs"]):
        which = f", for the median of its {pairs} pairs of arms" * (pairs > 1)
        return f"{test} They rest on the pilot's {power['pilot_cases']:,} cases{which}."
    return (
        "{} They assume one consultation a case, and that on {:.0%} to {:.0%} of cases one arm is "
        "right and the other wrong. A pilot of two arms on {} cases or more replaces that guess."
    ).format(test, *power["assumed_disagreement"], MIN_PILOT)


def _remarks(forecast: JsonResult, piloted: bool) -> list[str]:
    remarks = []
    if forecast["hours"]:
        remarks.append(
            f"At the pilot's pace, with {forecast['calls_in_flight']} calls in flight, "
            f"that takes {_duration(forecast['hours'])}."
        )
    if any(row["left"] and not row["pilot"] for row in forecast["roles"]):
        remarks.append(
            "Tokens, hours and a closer cost need a pilot of every arm: run this command with "
            "--limit 20 in place of --dry-run. It becomes part of the full run."
        )
    if piloted and forecast["total"]["cost"] is None and forecast["known_cost"]:
        remarks.append(f"The part whose cost is known comes to {_money(forecast['known_cost'])}.")
    elif forecast["total"]["cost"] is None and not forecast["estimate"]:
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
