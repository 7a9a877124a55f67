"""The tables of tests: between arms, and between groups of one arm."""

from collections.abc import Sequence

from mmbench.benchmarks.three_md import MINI_CEX
from mmbench.report.groups import FEWEST_TO_TEST
from mmbench.report.results import CRITERIA, RULES, Summary
from mmbench.report.tables import MISSING, Cell, Figure, Table, Unit
from mmbench.stats.differences import ALPHA

TITLES = {
    **RULES,
    "utterances": "Utterances",
    **dict(zip((criterion.id for criterion in MINI_CEX.criteria), CRITERIA, strict=True)),
}
ADJUSTED = f"p is adjusted by Benjamini-Hochberg, and * marks {ALPHA} or less."


def _unit(score: str) -> Unit:
    return "percent" if score in RULES else "count" if score == "utterances" else "score"


def _p(test: Summary) -> str:
    if (p := test.get("p_adjusted")) is None:
        return MISSING
    return ("<0.001" if p < 0.001 else f"{p:.3f}") + (" *" if p <= ALPHA else "")


def _cells(score: str, test: Summary) -> list[Cell]:
    unit = _unit(score)
    sides = [Figure(test[side], unit=unit) for side in ("first", "second")]
    return [*sides, Figure(test["difference"], test["interval"], unit), _p(test)]


def comparison_tables(result: Summary) -> list[Table]:
    comparisons = [each for each in result["comparisons"] if each["cases"]]
    return [
        Table(
            "f1-differences",
            "Weighted F1, first minus second",
            [
                "First",
                "Second",
                "Diagnosis",
                "Cases",
                "Left out",
                "F1 first",
                "F1 second",
                "Difference",
                "p",
                "Detectable",
            ],
            [
                [
                    *(each[name] for name in ("first", "second", "diagnosis", "cases", "left_out")),
                    *_cells("f1_weighted", each["tests"]["f1_weighted"]),
                    Figure(each["tests"]["f1_weighted"].get("detectable")),
                ]
                for each in comparisons
            ],
            f"Percent, on the cases measured in both, with 95% paired bootstrap intervals. "
            f"{ADJUSTED} "
            "Detectable is the smallest true difference that so many cases would find four times "
            "in five: where none is found, a smaller one may still exist.",
        ),
        Table(
            "other-differences",
            "Other scores, first minus second",
            ["First", "Second", "Score", "Cases", "Of first", "Of second", "Difference", "p"],
            [
                [each["first"], each["second"], TITLES[score], test["cases"], *_cells(score, test)]
                for each in comparisons
                for score, test in each["tests"].items()
                if score != "f1_weighted"
            ],
            "F1 is tested by swapping the arms case by case, the rest by Wilcoxon's signed ranks.",
        ),
        Table(
            "repeats",
            "Spread from sampling",
            ["Arm", "Cases", "Weighted F1 of each repeat", "SD"],
            [
                [
                    *(each["arm"], each["cases"]),
                    ", ".join(str(Figure(score)) for score in each["f1_weighted"]),
                    Figure(each["sd"]),
                ]
                for each in result["repeats"]
            ],
        ),
        *map(_ranking, result["rankings"]),
    ]


def _ranking(ranking: Summary) -> Table:
    turned = "; ".join(" and ".join(pair) for pair in ranking["reversed"])
    verdicts = {
        True: "the ranking holds",
        False: f"the ranking does not hold for {turned}",
        None: "too few or too close to say whether the ranking holds",
    }
    return Table(
        "ranking",
        "Weighted F1 under another patient or assessor",
        ["Doctor", *ranking["settings"]],
        [[name, *map(Figure, scores)] for name, scores in ranking["f1_weighted"].items()],
        f"On {ranking['cases']} common cases, {verdicts[ranking['holds']]}.",
    )


def group_tests_table(group: str, by_arm: Sequence[tuple[str, Sequence[Summary]]]) -> Table:
    return Table(
        f"tests-by-{group}",
        f"Differences by {group}",
        ["Arm", "First", "Second", "Design", "Weighted F1", "p", "Equivalent", "Also differ in"],
        [
            [
                *(arm, each["first"], each["second"], "paired" if each["paired"] else "unpaired"),
                *_cells("f1_weighted", each["tests"]["f1_weighted"])[2:],
                f"{'within' if each['equivalence']['equivalent'] else 'not shown for'} "
                f"±{100 * each['equivalence']['margin']:g}",
                ", ".join(
                    TITLES[score]
                    for score, test in each["tests"].items()
                    if score != "f1_weighted" and test["significant"]
                ),
            ]
            for arm, contrasts in by_arm
            for each in contrasts
        ],
        f"First minus second, in points, for groups of {FEWEST_TO_TEST} cases or more. Within each "
        f"arm, {ADJUSTED} Only the equivalence test can show that there is no difference of note.",
    )
