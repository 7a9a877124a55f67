"""The tables and sentences on each factor's effect."""

from collections.abc import Iterator, Sequence

from mmbench.analysis.results import Effect, Factor, Order
from mmbench.report.tables.significance import STAR, p_cell
from mmbench.report.tables.table import Number, Table
from mmbench.report.verdict import gap_text, p_text, plural
from mmbench.scoring.diagnosis import FILED, TOLD
from mmbench.stats.differences import ALPHA

ALL = "all doctors"


def _title(factor: Factor) -> str:
    return factor["title"] + f" ({factor['measure']})" * (factor["measure"] in (TOLD, FILED))


def _change(factor: Factor, effect: Effect) -> str:
    test, unit = effect["test"], factor["unit"]
    difference = Number(test["difference"], test["interval"], unit)
    signed = ("+" if (difference.value or 0) >= 0 else "-") + gap_text(difference.value or 0, unit)
    return f"{effect['level']}, for {effect['doctor'] or ALL}: {signed} {difference.range}"


def effect_verdict(factor: Factor) -> str:
    """Whether the factor changes the score, its largest effect, and what becomes of the order."""
    name, (first, *others) = factor["name"], factor["levels"]
    tested = [effect for effect in factor["effects"] if "p_adjusted" in effect["test"]]
    if not tested:
        return f"The factor {name} has too few measured cases for a test."
    found = [effect for effect in tested if effect["test"]["significant"]]
    largest = max(found or tested, key=lambda effect: abs(effect["test"]["difference"] or 0))
    if found:
        levels = list(dict.fromkeys(effect["level"] for effect in found))
        where = f" at {len(levels)} of {len(others)} other levels" * (len(others) > 1)
        said = f"changes {_title(factor)} by more than chance{where}"
    else:
        said = f"is not shown to change {_title(factor)}, which takes an adjusted p of {ALPHA}"
    size = f"The largest change is from {first} to {_change(factor, largest)}"
    order = f" {_order_verdict(factor['order'], first)}" if factor["order"] else ""
    return f"The factor {name} {said}. {size}, {p_text(largest['test'])}.{order}"


def _order_verdict(order: Order, first: str) -> str:
    if order["reversed"]:
        (one, other, level), *rest = order["reversed"]
        more = f", with {plural(len(rest), 'more reversal')}" * bool(rest)
        return (
            f"The ranking of doctors does not survive it: {one} beats {other} at level {first}, "
            f"and loses at {level}{more}."
        )
    if order["holds"]:
        return f"The ranking of doctors survives it: each clear lead at level {first} stays clear."
    if not order["apart"]:
        return f"No doctor is shown to beat another at level {first}, so no ranking is at stake."
    return "The ranking of doctors is not shown to survive it, nor to turn."


def factor_tables(factors: Sequence[Factor]) -> Iterator[Table]:
    several = len({factor["run"] for factor in factors}) > 1
    for number, factor in enumerate(factors, 1):
        name, first, unit = factor["name"], factor["levels"][0], factor["unit"]
        name += f" in {factor['run']}" * several
        tests = [effect["test"] for effect in factor["effects"]]
        yield Table(
            f"factor-{number}",
            f"{_title(factor)} by {name}, each level minus {first}",
            ["Level", "Doctor", "Cases", f"At {first}", "At this level", "Difference", "p"],
            [
                [
                    *(effect["level"], effect["doctor"] or ALL, test["cases"]),
                    *(Number(test["second"], unit=unit), Number(test["first"], unit=unit)),
                    *(Number(test["difference"], test["interval"], unit), p_cell(test)),
                ]
                for effect, test in zip(factor["effects"], tests, strict=True)
            ],
            "Paired by case and pooled over any other factors, with 95% intervals. p is adjusted "
            f"by Benjamini-Hochberg over this table, {STAR}",
            f"{factor['run']}: " * several + effect_verdict(factor),
        )
        if order := factor["order"]:
            yield Table(
                f"factor-{number}-doctors",
                f"The doctors at each level of {name}",
                ["Doctor", *factor["levels"]],
                [
                    [doctor, *(Number(score, unit=unit) for score in scores)]
                    for doctor, scores in order["scores"].items()
                ],
                f"{_title(factor)}, on the {plural(order['cases'], 'case')} measured in all.",
            )
