"""The stress card that a printed summary opens with."""

from mmbench.analysis.results import Report
from mmbench.report.card import LEGEND, lines_of
from mmbench.report.tables.table import Number
from mmbench.report.text.terminal import folded, printable


def card_lines(summary: Report) -> list[str]:
    """The card as the terminal shows it. Empty for a run without one."""
    text = []
    for card in summary["stress"]:
        accuracy = Number(card["accuracy"])
        text += folded(f"Stress test of {card['doctor']} (accuracy without stress: {accuracy})")
        for question, answer, number, basis, remark in lines_of(card):
            rest = f"{number!s:<23}{question.figure}; {basis}" if number else remark
            text.append(printable(f"  {question.title:<21}{answer:<14}{rest}"))
    return [*text, *folded(LEGEND), ""] if text else []
