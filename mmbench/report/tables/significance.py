"""The tables of tests: between arms, and between groups of one arm."""

from collections.abc import Iterable, Sequence

from mmbench.analysis.groups import MIN_TO_TEST
from mmbench.analysis.measure_kinds import Summary
from mmbench.analysis.significance import LIST_LEAD
from mmbench.benchmarks.three_md.benchmark import MINI_CEX
from mmbench.report.tables.results import CRITERIA, RULES
from mmbench.report.tables.table import MISSING, Cell, Number, Table
from mmbench.scoring.measure_info import Unit
from mmbench.stats.differences import ALPHA

TITLES = {
    **RULES,
    "utterances": "Utterances",
    **dict(zip((criterion.id for criterion in MINI_CEX.criteria), CRITERIA, strict=True)),
}
STAR = f"and * marks {ALPHA} or less."


def _adjusted(tests: Iterable[Summary], what: str) -> str:
    size = max((test.get("family_size", 0) for test in tests), default=0)
    how = f"adjusted by Benjamini-Hochberg over the {size} tests of {what}"
    return f"p is {how if size > 1 else f'of the one test of {what}, so unadjusted'}, {STAR}"


def _unit(score: str) -> Unit:
    return "percent" if score in RULES else "count" if score == "utterances" else "score"


def _p(test: Summary) -> str:
    if (p := test.get("p_adjusted")) is None:
        return MISSING
    return ("<0.001" if p < 0.001 else f"{p:.3f}") + (" *" if p <= ALPHA else "")


def _cells(score: str, test: Summary) -> list[Cell]:
    unit = test.get("unit") or _unit(score)
    sides = [Number(test[side], unit=unit) for side in ("first", "second")]
    return [*sides, Number(test["difference"], test["interval"], unit), _p(test)]


def _title(score: str, test: Summary) -> str:
    return str(test.get("title") or TITLES[score])


def comparison_tables(result: Summary) -> list[Table]:
    comparisons = [each for each in result["comparisons"] if each["cases"]]
    leads = dict.fromkeys(each["title"] for each in comparisons)
    others = [t for each in comparisons for s, t in each["tests"].items() if s != each["lead"]]
    return [
        *(
            _leads(title, [each for each in comparisons if each["title"] == title])
            for title in leads
        ),
        Table(
            "other-differences",
            "Other scores, first minus second",
            ["First", "Second", "Score", "Cases", "Of first", "Of second", "Difference", "p"],
            [
                [
                    each["first"],
                    each["second"],
                    _title(score, test),
                    test["cases"],
                    *_cells(score, test),
                ]
                for each in result["comparisons"]
                for score, test in each["tests"].items()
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


def _leads(title: str, comparisons: Sequence[Summary]) -> Table:
    sides = ["F1 first", "F1 second"] if title == LIST_LEAD else ["Of first", "Of second"]
    unit = "Percent" if comparisons[0]["unit"] == "percent" else "Means"
    return Table(
        "lead-differences",
        f"{title}, first minus second",
        [
            "First",
            "Second",
            "Diagnosis",
            "Cases",
            "Left out",
            *sides,
            "Difference",
            "p",
            "Detectable",
        ],
        [
            [
                *(each[name] for name in ("first", "second", "diagnosis", "cases", "left_out")),
                *_cells(each["lead"], test),
                Number(test.get("detectable"), unit=each["unit"]),
            ]
            for each in comparisons
            if (test := each["tests"].get(each["lead"]))
        ],
        f"{unit}, on the cases measured in both, with 95% paired bootstrap intervals. "
        f"{_adjusted((c['tests'].get(c['lead'], {}) for c in comparisons), 'the headline')} "
        "Detectable is the smallest true difference that so many cases would find four times "
        "in five: where none is found, a smaller one may still exist.",
    )


def _repeats(title: str, spreads: Sequence[Summary]) -> Table:
    return Table(
        "repeats",
        "Spread from sampling",
        ["Arm", "Cases", f"{title} of each repeat", "SD"],
        [
            [
                *(each["arm"], each["cases"]),
                ", ".join(str(Number(score, unit=each["unit"])) for score in each[each["lead"]]),
                Number(each["sd"], unit=each["unit"]),
            ]
            for each in spreads
        ],
    )


def _ranking(ranking: Summary) -> Table:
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
        [[name, *map(Number, scores)] for name, scores in ranking[ranking["lead"]].items()],
        f"On {ranking['cases']} common cases, {verdicts[ranking['holds']]}.",
    )


def group_tests_tables(group: str, by_arm: Sequence[tuple[str, Sequence[Summary]]]) -> list[Table]:
    """One for each kind of headline."""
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


def _group_cells(contrast: Summary) -> list[Cell]:
    lead, tests, claim = contrast["lead"], contrast["tests"], contrast["equivalence"]
    return [
        *(contrast["first"], contrast["second"], "paired" if contrast["paired"] else "unpaired"),
        *_cells(lead, {"unit": contrast["unit"], **tests[lead]})[2:],
        f"{'within' if claim['equivalent'] else 'not shown for'} ±{100 * claim['margin']:g}",
        ", ".join(
            _title(score, test)
            for score, test in tests.items()
            if score != lead and test.get("significant")
        ),
    ]
