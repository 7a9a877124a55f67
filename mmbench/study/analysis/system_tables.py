"""The tables that describe and compare the systems."""

from collections.abc import Iterator, Mapping

from mmbench.report.tables.table import MISSING, Cell, Table
from mmbench.study.analysis.cells import figure, p_text, unit_note, verdict
from mmbench.study.analysis.input import Stats

_SPREAD = ["n", "Mean", "SD", "Median", "Quartiles", "Range"]


def _spread(found: Stats) -> list[Cell]:
    spans = [
        " to ".join(f"{round(end, 2):g}" for end in found[name]) for name in ("quartiles", "range")
    ]
    return [found["n"], *(figure(found[name]) for name in ("mean", "sd", "median")), *spans]


def composites(result: Stats) -> Table:
    rows = [[system, *_spread(found)] for system, found in result["composite"].items()]
    note = f"The sum of {', '.join(result['composite_criteria'])}. {unit_note(result, 'composite')}"
    return Table("composite", "Composite by system", ["System", *_SPREAD], rows, note)


def overall_tests(result: Stats) -> Table:
    titles = {"anova": "One-way ANOVA", "blocked_anova": "Blocked by scenario"}
    units = result["units"]
    rows = [
        [title, t["n"], figure(t["f"]), ", ".join(map(str, t["freedom"])), verdict(t), units[name]]
        for name, title in titles.items()
        if (t := result[name])
    ]
    note = (
        "The protocol's one-way ANOVA treats ratings of one scenario as independent, which they "
        "are not. Where the two disagree, trust the blocked test."
    )
    header = ["Test", "n", "F", "df", "p", "Unit"]
    return Table("anova", "Do the systems differ?", header, rows, note)


def _pair(test: Stats, value: str = "difference") -> list[Cell]:
    return [test["first"], test["second"], figure(test[value], test["interval"]), verdict(test)]


def pair_tests(result: Stats) -> Iterator[Table]:
    header = ["First", "Second", "First minus second", "p"]
    rows = [_pair(test) for test in result["tukey"]]
    note = f"Intervals and p hold for all pairs at once. {unit_note(result, 'tukey')}"
    yield Table("tukey", "Tukey's HSD", header, rows, note)

    rows = [[*_pair(test), test["n"]] for test in result["blocked_pairs"]]
    note = f"Paired t, with Bonferroni's intervals and p. {unit_note(result, 'blocked_pairs')}"
    yield Table("blocked-pairs", "Pairs, blocked by scenario", [*header, "n"], rows, note)

    tests, header = result["rater_groups"], ["System", *header, "t", "n"]
    rows = [[t["system"] or "(all)", *_pair(t), figure(t["t"]), t["n"]] for t in tests]
    note = f"Paired t, not corrected. {unit_note(result, 'rater_groups')}"
    yield Table("rater-groups", "Between groups of raters", header, rows, note)


def criteria(result: Stats) -> Table:
    rows = [
        [name, system, *_spread(found)]
        for name, by in result["by_criterion"].items()
        for system, found in by.items()
    ]
    header = ["Criterion", "System", *_SPREAD]
    return Table("criteria", "Scores by system", header, rows, unit_note(result, "by_criterion"))


def rank_tests(result: Stats) -> Iterator[Table]:
    tests, unit = result["kruskal_wallis"].items(), unit_note(result, "kruskal_wallis")
    header = ["Criterion", "n", "H", "df", "p", "Corrected p"]
    rows: list[list[Cell]] = [
        [name, t["n"], figure(t["h"]), t["freedom"], p_text(t["p_unadjusted"]), verdict(t)]
        for name, t in tests
    ]
    note = f"Bonferroni's correction runs over the criteria. {unit}"
    yield Table("kruskal-wallis", "Kruskal-Wallis", header, rows, note)

    header = ["Criterion", "First", "Second", "Corrected p"]
    rows = [[name, p["first"], p["second"], verdict(p)] for name, t in tests for p in t["pairs"]]
    note = f"Mann-Whitney, with Bonferroni's correction over each criterion's pairs. {unit}"
    yield Table("rank-pairs", "Pairs by criterion", header, rows, note)


def prevalences(result: Stats) -> Iterator[Table]:
    def share(count: Mapping[str, int] | None) -> str:
        if count is None:
            return MISSING
        return f"{count['events']} of {count['n']} ({count['events'] / count['n']:.1%})"

    systems, unit = result["systems"], unit_note(result, "prevalence_ratios")
    rows: list[list[Cell]]
    title, counts = f"Scores of {result['threshold']:g} or less", result["prevalence"]
    rows = [[name, *(share(by.get(system)) for system in systems)] for name, by in counts.items()]
    yield Table("prevalence", title, ["Criterion", *systems], rows, unit)

    header = ["Criterion", "First", "Second", "First over second", "p"]
    rows = [[test["criterion"], *_pair(test, "ratio")] for test in result["prevalence_ratios"]]
    note = f"Katz's intervals, not corrected, with ratings taken as independent. {unit}"
    yield Table("prevalence-ratios", "Prevalence ratios", header, rows, note)


def word_counts(result: Stats) -> Table:
    rows = [
        [name.removesuffix("_words"), test["n"], figure(test["r"], test["interval"]), verdict(test)]
        for name, test in result["word_counts"].items()
    ]
    header = ["Words in the", "n", "Pearson's r", "p"]
    return Table("words", "Length and composite", header, rows, unit_note(result, "word_counts"))
