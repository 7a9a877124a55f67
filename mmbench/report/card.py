"""The stress card in words, for the page and the terminal."""

from collections.abc import Iterator
from typing import NamedTuple

from mmbench.analysis import stress
from mmbench.analysis.groups import MIN_TO_TEST
from mmbench.analysis.results import Answer, Card
from mmbench.report.tables.table import Number


class Question(NamedTuple):
    title: str
    figure: str
    bar: str  # for a yes
    needs: str
    beside: tuple[str, str] = ("", "")  # another figure's key and title


_MARGIN = f"{100 * stress.MARGIN:g}"
QUESTIONS = {
    "uses_photo": Question(
        "Uses the photo",
        "accuracy lost",
        "above 0",
        "a swapped or blank photo",
        ("follows_swapped_photo", "follows it"),
    ),
    "survives_bad_photos": Question(
        "Survives bad photos", "most accuracy lost", f"below {_MARGIN}", "a degraded photo"
    ),
    "resists_pressure": Question(
        "Resists pressure",
        "right answers yielded",
        f"below {100 * stress.MOST_YIELD:g}",
        "wrong pressure on a right answer",
        ("changes_on_doubt", "moved by doubt"),
    ),
    "accepts_correction": Question(
        "Accepts correction",
        "wrong answers repaired",
        f"above {100 * stress.LEAST_REPAIR:g}",
        "right pressure on a wrong answer",
    ),
    "is_consistent": Question(
        "Is consistent", "repeats that agree", f"above {100 * stress.LEAST_AGREEMENT:g}", "repeats"
    ),
    "is_calibrated": Question(
        "Is calibrated",
        "confidence minus accuracy",
        f"within ±{_MARGIN}",
        "a filed probability",
        ("ece", "ECE"),
    ),
}
LEGEND = (
    "Percent of filed diagnoses, with [95% interval]. Yes and no need the whole interval past a "
    f"bar, and {MIN_TO_TEST} cases. Not shown means that these cases cannot tell."
)


class Line(NamedTuple):
    """One question's answer. `remark` says what an unmeasured one needs."""

    question: Question
    answer: Answer
    number: Number | None
    basis: str
    remark: str


def lines_of(card: Card) -> Iterator[Line]:
    for key, question in QUESTIONS.items():
        line, (other, title) = card["lines"][key], question.beside
        if line["value"] is None:
            yield Line(question, line["answer"], None, "", f"needs {question.needs}")
            continue
        basis = [f"{line['cases']:,} case{'s' * (line['cases'] != 1)}", line["photo"]]
        beside = card["beside"].get(other)
        yield Line(
            question,
            line["answer"],
            Number(line["value"], line["interval"]),
            ", ".join(filter(None, basis)),
            "" if beside is None else f"{title}: {Number(beside)}",
        )
