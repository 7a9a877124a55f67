"""The tables that describe and compare the systems."""

from collections.abc import Mapping

from mmbench.analysis.measure_kinds import Summary
from mmbench.report.tables.table import MISSING, Cell, Table
from mmbench.study.analysis.cells import figure, p_text, unit_note, verdict

_SPREAD = ["n", "Mean", "SD", "Median", "Quartiles", "Range"]


def _spread(found: Summary) -> list[Cell]:
    spans = [
        " to ".join(f"{round(end, 2):g}" for end in found[name]) for name in ("quartiles", "range")
    ]
    return [found["n"], *(figure(found[name]) for name in ("mean", "sd", "median")), *spans]


def composites(result: Summary) -> Table:
    rows = [[system, *_spread(found)] for system, found in result["composite"].items()]
    note = f"The sum of {', '.join(result['composite_criteria'])}. {unit_note(result, 'composite')}"
    return Table("composite", "Composite by system", ["System", *_SPREAD], rows, note)


def overall_tests(result: Summary) -> Table:
    titles = {"anova": "One-way ANOVA", "blocked_anova": "Blocked by scenario"}
    rows = [
        [
            title,
            test["n"],
            figure(test["f"]),
            ", ".join(map(str, test["freedom"])),
            verdict(test),
            result["units"][name],
        ]
        for name, title in titles.items()
        if (test := result[name])
    ]
    note = (
        "The protocol's one-way ANOVA treats ratings of one scenario as independent, which they "
        "are not. Where the two disagree, trust the blocked test."
    )
    return Table(
        "anova", "Do the systems differ?", ["Test", "n", "F", "df", "p", "Unit"], rows, note
    )


def _pair(test: Summary) -> list[Cell]:
    return [
        test["first"],
        test["second"],
        figure(test["difference"], test["interval"]),
        verdict(test),
    ]


def pair_tests(result: Summary) -> list[Table]:
    header = ["First", "Second", "First minus second", "p"]
    return [
        Table(
            "tukey",
            "Tukey's HSD",
            header,
            [_pair(test) for test in result["tukey"]],
            f"Intervals and p hold for all pairs at once. {unit_note(result, 'tukey')}",
        ),
        Table(
            "blocked-pairs",
            "Pairs, blocked by scenario",
            [*header, "n"],
            [[*_pair(test), test["n"]] for test in result["blocked_pairs"]],
            f"Paired t, with Bonferroni's intervals and p. {unit_note(result, 'blocked_pairs')}",
        ),
        Table(
            "rater-groups",
            "Between groups of raters",
            ["System", *header, "t", "n"],
            [
                [t["system"] or "(all)", *_pair(t), figure(t["t"]), t["n"]]
                for t in result["rater_groups"]
            ],
            f"Paired t, not corrected. {unit_note(result, 'rater_groups')}",
        ),
    ]


def criteria(result: Summary) -> Table:
    rows = [
        [name, system, *_spread(found)]
        for name, by in result["by_criterion"].items()
        for system, found in by.items()
    ]
    header = ["Criterion", "System", *_SPREAD]
    return Table("criteria", "Scores by system", header, rows, unit_note(result, "by_criterion"))


def rank_tests(result: Summary) -> list[Table]:
    tests, unit = result["kruskal_wallis"].items(), unit_note(result, "kruskal_wallis")
    return [
        Table(
            "kruskal-wallis",
            "Kruskal-Wallis",
            ["Criterion", "n", "H", "df", "p", "Corrected p"],
            [
                [name, t["n"], figure(t["h"]), t["freedom"], p_text(t["p_unadjusted"]), verdict(t)]
                for name, t in tests
            ],
            f"Bonferroni's correction runs over the criteria. {unit}",
        ),
        Table(
            "rank-pairs",
            "Pairs by criterion",
            ["Criterion", "First", "Second", "Corrected p"],
            [[name, p["first"], p["second"], verdict(p)] for name, t in tests for p in t["pairs"]],
            f"Mann-Whitney, with Bonferroni's correction over each criterion's pairs. {unit}",
        ),
    ]


def prevalences(result: Summary) -> list[Table]:
    def share(count: Mapping[str, int] | None) -> str:
        if count is None:
            return MISSING
        return f"{count['events']} of {count['n']} ({count['events'] / count['n']:.1%})"

    systems, unit = result["systems"], unit_note(result, "prevalence_ratios")
    return [
        Table(
            "prevalence",
            f"Scores of {result['threshold']:g} or less",
            ["Criterion", *systems],
            [
                [name, *(share(by.get(system)) for system in systems)]
                for name, by in result["prevalence"].items()
            ],
            unit,
        ),
        Table(
            "prevalence-ratios",
            "Prevalence ratios",
            ["Criterion", "First", "Second", "First over second", "p"],
            [
                [
                    t["criterion"],
                    t["first"],
                    t["second"],
                    figure(t["ratio"], t["interval"]),
                    verdict(t),
                ]
                for t in result["prevalence_ratios"]
            ],
            f"Katz's intervals, not corrected, with ratings taken as independent. {unit}",
        ),
    ]


def word_counts(result: Summary) -> Table:
    rows = [
        [
            name.removesuffix("_words"),
            test["n"],
            figure(test["r"], test["interval"]),
            verdict(test),
        ]
        for name, test in result["word_counts"].items()
    ]
    header = ["Words in the", "n", "Pearson's r", "p"]
    return Table("words", "Length and composite", header, rows, unit_note(result, "word_counts"))
