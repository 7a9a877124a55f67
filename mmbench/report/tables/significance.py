"""The tables of tests: between arms, and between groups of one arm."""

from collections.abc import Iterable, Sequence

from mmbench.analysis.groups import MIN_TO_TEST
from mmbench.analysis.results import (
    ArmContrast,
    Comparison,
    GroupContrast,
    RankingCheck,
    Repeats,
    ScoreTest,
)
from mmbench.report.tables.table import MISSING, Cell, Number, Table
from mmbench.scoring.diagnosis import FILED, TOLD, TOLD_AND_FILED
from mmbench.scoring.measure_info import Unit
from mmbench.stats.differences import ALPHA

SIDES = ["Of first", "Of second", "Difference", "p"]
STAR = f"and * marks {ALPHA} or less."


def _adjusted(tests: Iterable[ScoreTest], what: str) -> str:
    size = max((test.get("family_size", 0) for test in tests), default=0)
    how = f"adjusted by Benjamini-Hochberg over the {size} tests of {what}"
    return f"p is {how if size > 1 else f'of the one test of {what}, so unadjusted'}, {STAR}"


def p_cell(test: ScoreTest) -> str:
    if (p := test.get("p_adjusted")) is None:
        return MISSING
    return ("<0.001" if p < 0.001 else f"{p:.3f}") + (" *" if p <= ALPHA else "")


def _cells(test: ScoreTest, unit: Unit) -> list[Cell]:
    sides = Number(test["first"], unit=unit), Number(test["second"], unit=unit)
    return [*sides, Number(test["difference"], test["interval"], unit), p_cell(test)]


def comparison_tables(result: Comparison) -> list[Table]:
    comparisons = [each for each in result["comparisons"] if each["cases"]]
    titles = dict.fromkeys(each["title"] for each in comparisons)
    others = [t for each in comparisons for s, t in each["tests"].items() if s != each["lead"]]
    return [
        *(
            _headline_table(title, [each for each in comparisons if each["title"] == title])
            for title in titles
        ),
        Table(
            "other-differences",
            "Other scores, first minus second",
            ["First", "Second", "Score", "Cases", *SIDES],
            [
                [each["first"], each["second"], t["title"], t["cases"], *_cells(t, t["unit"])]
                for each in result["comparisons"]
                for score, t in each["tests"].items()
                if score != each["lead"]
            ],
            "F1 and other pooled scores are tested by swapping the arms case by case, the rest by "
            f"Wilcoxon's signed ranks. {_adjusted(others, 'these other scores')}",
        ),
        *(
            _repeats(title, [each for each in result["repeats"] if each["title"] == title])
            for title in dict.fromkeys(each["title"] for each in result["repeats"])
        ),
        *map(_ranking, result["rankings"]),
    ]


def _headline_table(title: str, comparisons: Sequence[ArmContrast]) -> Table:
    unit = comparisons[0]["unit"]
    tested = [(each, test) for each in comparisons if (test := each["tests"].get(each["lead"]))]
    return Table(
        "lead-differences",
        f"{title}, first minus second",
        ["First", "Second", "Measure", "Cases", "Left out", *SIDES, "Detectable"],
        [
            [
                *(each["first"], each["second"], each["diagnosis"], each["cases"]),
                *(each["left_out"], *_cells(test, unit), Number(test.get("detectable"), unit=unit)),
            ]
            for each, test in tested
        ],
        f"{'Percent' if unit == 'percent' else 'Means'}, on the cases measured in both, with 95% "
        f"paired bootstrap intervals. {_adjusted((test for _, test in tested), 'the headline')} "
        "Detectable is the smallest true difference that this many cases would find four times in "
        "five. Where no difference is found, a smaller one may still exist."
        + f" {TOLD_AND_FILED}"
        * any(each["diagnosis"] in (TOLD, FILED) for each in comparisons),
    )


def _repeats(title: str, spreads: Sequence[Repeats]) -> Table:
    return Table(
        "repeats",
        "Spread from sampling",
        ["Arm", "Cases", f"{title} of each repeat", "SD"],
        [
            [
                *(each["arm"], each["cases"]),
                ", ".join(str(Number(score, unit=each["unit"])) for score in each["scores"]),
                Number(each["sd"], unit=each["unit"]),
            ]
            for each in spreads
        ],
    )


def _ranking(ranking: RankingCheck) -> Table:
    turned = "; ".join(" and ".join(pair) for pair in ranking["reversed"])
    verdicts = {
        True: "the ranking holds",
        False: f"the ranking does not hold for {turned}",
        None: "too few or too close to say whether the ranking holds",
    }
    return Table(
        "ranking",
        f"{ranking['title']} under another patient or assessor",
        ["Doctor", *ranking["settings"]],
        [
            [name, *(Number(score, unit=ranking["unit"]) for score in scores)]
            for name, scores in ranking["scores"].items()
        ],
        f"On {ranking['cases']} common cases, {verdicts[ranking['holds']]}.",
    )


def group_tests_tables(
    group: str, by_arm: Sequence[tuple[str, Sequence[GroupContrast]]]
) -> list[Table]:
    """The tests between groups, in a table for each kind of headline."""
    contrasts = [(arm, each) for arm, listed in by_arm for each in listed]
    return [
        Table(
            f"tests-by-{group}" + (f"-{number}" if number > 1 else ""),
            f"Differences by {group}",
            ["Arm", "First", "Second", "Design", title, "p", "Equivalent", "Also differ in"],
            [[arm, *_group_cells(each)] for arm, each in contrasts if each["title"] == title],
            f"First minus second, in points, for groups of {MIN_TO_TEST} cases or more. Within "
            "each arm, p is adjusted by Benjamini-Hochberg over these differences, apart from the "
            f"other scores', {STAR} Only the equivalence test can show that there is no difference "
            "of note.",
        )
        for number, title in enumerate(dict.fromkeys(each["title"] for _, each in contrasts), 1)
    ]


def _group_cells(contrast: GroupContrast) -> list[Cell]:
    lead, tests, claim = contrast["lead"], contrast["tests"], contrast["equivalence"]
    margin = claim["margin"] * (100 if contrast["unit"] == "percent" else 1)
    return [
        *(contrast["first"], contrast["second"], "paired" if contrast["paired"] else "unpaired"),
        *_cells(tests[lead], contrast["unit"])[2:],
        f"{'within' if claim['equivalent'] else 'not shown for'} ±{margin:g}",
        "; ".join(
            t["title"] for score, t in tests.items() if score != lead and t.get("significant")
        ),
    ]
