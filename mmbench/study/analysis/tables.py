"""The analysis of ratings as tables, for the page and the terminal."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from mmbench.report.tables.table import MISSING, Cell, Number, Table
from mmbench.report.text.terminal import text_of
from mmbench.study.analysis.input import Stats
from mmbench.study.analysis.raters import FAR_ALPHA, FAR_RATIO, FASTEST_READING

COMPOSITE, CRITERIA, WORDS = "Composite scores", "Criteria", "Word counts"
RELIABILITY = "Reliability"
BY_PAIR = {"kappa", "rank-pairs", "prevalence-ratios"}
MAX_PAIRS_PRINTED = 12  # rows of such a table; a longer one is for the page and the JSON
_SPREAD = ["n", "Mean", "SD", "Median", "Quartiles", "Range"]


def analysis_text(result: Stats) -> str:
    tables = [table for listed in sections_of(result).values() for table in listed]
    long = [t for t in tables if t.key in BY_PAIR and len(t.rows) > MAX_PAIRS_PRINTED]
    shown = [table for table in tables if table not in long and table.key != "left-out"]
    notes = [f"Left out, {name}: {reason}." for name, reason in _reasons(result)]
    if long:
        notes.append(f"On the page and in the JSON: {'; '.join(table.title for table in long)}.")
    opening = [result["headline"], *result["warnings"]]
    return "\n\n".join([text_of(opening, shown), text_of(notes, [])]).strip()


def sections_of(result: Stats) -> dict[str, list[Table]]:
    title = "What the data cannot support"
    return {
        "Ratings": [_counts(result), _scales(result)],
        COMPOSITE: [composites(result), overall_tests(result), *pair_tests(result)],
        CRITERIA: [criteria(result), *rank_tests(result), *prevalences(result)],
        WORDS: [word_counts(result)],
        RELIABILITY: [consistency(result), iccs(result), *kappas(result)],
        "Raters": [raters(result), assessors(result)],
        "Left out": [Table("left-out", title, ["Statistic", "Reason"], _reasons(result))],
    }


def title_of(result: Stats, criterion: str, *, with_best: bool = False) -> str:
    """A criterion's title, after which `with_best` names the good end of its scale."""
    about = result["criteria"].get(criterion, {"title": criterion, "best": None})
    return f"{about['title']}" + f" (best: {about['best']})" * bool(with_best and about["best"])


def _scales(result: Stats) -> Table:
    rows = [
        [about["title"], name, about["worst"], about["best"]]
        for name, about in result["criteria"].items()
        if about["best"]
    ]
    return Table("scales", "Which way the scores run", ["Criterion", "Id", "Worst", "Best"], rows)


def _reasons(result: Stats) -> list[tuple[str, str]]:
    """The statistics left out, each with its reason. Those of one kind and reason are joined."""
    parts = defaultdict(list)
    for name, reason in result["left_out"].items():
        statistic, _, part = name.partition(": ")
        criterion, comma, rest = part.partition(", ")
        parts[statistic, bool(part), reason].append(title_of(result, criterion) + comma + rest)
    return [
        (statistic + f" ({'; '.join(listed)})" * partial, reason)
        for (statistic, partial, reason), listed in parts.items()
    ]


def _counts(result: Stats) -> Table:
    counts = {name: n for name, n in result["counts"].items() if isinstance(n, int)}
    header = [name.replace("_", " ").capitalize() for name in counts]
    note = (
        "A rating is one rater's scores for one response. It is absent if that rater has no row "
        f"for it. Brackets hold 95% intervals, and * marks p under {result['significance_level']}."
    )
    return Table("counts", "What was rated", header, [list(counts.values())], note)


def figure(value: float | None, interval: Sequence[float] | None = None) -> Number:
    # Unrounded, float noise could show one difference as 0.17 in one table and 0.18 in the next.
    return Number(value and round(value, 9), interval, "score")


def p_text(p: float, significant: bool = False) -> str:
    return ("<0.0001" if p < 0.0001 else f"{p:.4f}") + " *" * significant


def verdict(test: Stats) -> str:
    return p_text(test["p"], test["significant"])


def unit_note(result: Stats, statistic: str) -> str:
    return f"Unit: {result['units'][statistic]}."


def _spread(found: Stats) -> list[Cell]:
    spans = [
        " to ".join(f"{round(end, 2):g}" for end in found[name]) for name in ("quartiles", "range")
    ]
    return [found["n"], *(figure(found[name]) for name in ("mean", "sd", "median")), *spans]


def ranked(described: Stats) -> Stats:
    return dict(sorted(described.items(), key=lambda each: -each[1]["mean"]))


def composites(result: Stats) -> Table:
    rows = [[system, *_spread(found)] for system, found in ranked(result["composite"]).items()]
    summed = ", ".join(title_of(result, name) for name in result["composite_criteria"])
    note = f"The sum of {summed}. {unit_note(result, 'composite')}"
    return Table(
        "composite", "Composite by system, highest first", ["System", *_SPREAD], rows, note
    )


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
        [title_of(result, name, with_best=True), system, *_spread(found)]
        for name, by in result["by_criterion"].items()
        for system, found in ranked(by).items()
    ]
    header = ["Criterion", "System", *_SPREAD]
    return Table("criteria", "Scores by system", header, rows, unit_note(result, "by_criterion"))


def rank_tests(result: Stats) -> Iterator[Table]:
    tests = [(title_of(result, name), test) for name, test in result["kruskal_wallis"].items()]
    unit = unit_note(result, "kruskal_wallis")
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


def titled(result: Stats, statistic: str) -> Stats:
    """A statistic that is keyed by criterion, with titles for keys."""
    return {title_of(result, name): found for name, found in result[statistic].items()}


def critical_title(result: Stats) -> str:
    return f"Critical scores, of {result['threshold']:g} or less: fewer is better"


def prevalences(result: Stats) -> Iterator[Table]:
    def share(count: Mapping[str, int] | None) -> str:
        if count is None:
            return MISSING
        return f"{count['events']} of {count['n']} ({count['events'] / count['n']:.1%})"

    systems, unit = result["systems"], unit_note(result, "prevalence_ratios")
    rows: list[list[Cell]]
    title, counts = critical_title(result), titled(result, "prevalence")
    rows = [[name, *(share(by.get(system)) for system in systems)] for name, by in counts.items()]
    yield Table("prevalence", title, ["Criterion", *systems], rows, unit)

    header = ["Criterion", "First", "Second", "First over second", "p"]
    rows = [
        [title_of(result, test["criterion"]), *_pair(test, "ratio")]
        for test in result["prevalence_ratios"]
    ]
    note = (
        "Under 1, the first has fewer critical scores. Katz's intervals, not corrected, with "
        f"ratings taken as independent. {unit}"
    )
    yield Table("prevalence-ratios", "Prevalence ratios", header, rows, note)


def word_counts(result: Stats) -> Table:
    rows = [
        [name.removesuffix("_words"), test["n"], figure(test["r"], test["interval"]), verdict(test)]
        for name, test in result["word_counts"].items()
    ]
    header = ["Words in the", "n", "Pearson's r", "p"]
    return Table("words", "Length and composite", header, rows, unit_note(result, "word_counts"))


def consistency(result: Stats) -> Table:
    alpha = result["consistency"]
    rows = []
    if alpha:
        rows.append([alpha["criteria"], alpha["n"], figure(alpha["value"], alpha["interval"])])
    note = f"Over the criteria, with Feldt's interval. {unit_note(result, 'cronbach_alpha')}"
    return Table("alpha", "Cronbach's alpha", ["Criteria", "n", "Alpha"], rows, note)


def iccs_of(result: Stats) -> Stats:
    composite = {"(composite)": result["icc"]} if result["icc"] else {}
    return {**composite, **titled(result, "icc_by_criterion")}


def iccs(result: Stats) -> Table:
    def banded(icc: Stats | None) -> list[Cell]:
        return [figure(icc["value"], icc["interval"]), icc["band"]] if icc else [figure(None), ""]

    rows = [
        [name, icc["n"], len(icc["raters"]), *banded(icc["icc2_1"]), *banded(icc["icc2_k"])]
        for name, icc in iccs_of(result).items()
    ]
    header = ["Score", "n", "Raters (k)", "ICC(2,1)", "Band", "ICC(2,k)", "Band"]
    note = (
        "Two-way random effects, absolute agreement: of one rater, and of the mean of k. Under 0.5 "
        f"is low, under 0.75 moderate, to 0.9 good, then excellent. {unit_note(result, 'icc')}"
    )
    return Table("icc", "Intraclass correlation", header, rows, note)


def kappas(result: Stats) -> list[Table]:
    kinds, unit = ["kappa", "linear", "quadratic"], unit_note(result, "kappa")
    header = [kind.capitalize() for kind in kinds]
    means = [
        [name, found["pairs"], *(figure(found[kind]) for kind in kinds)]
        for name, found in titled(result, "kappa_by_criterion").items()
    ]
    pairs = [
        [
            title_of(result, pair["criterion"]),
            *(pair[name] for name in ("first", "second", "n")),
            Number(pair["agreement"]),
            figure(pair["kappa"], pair["interval"]),
            *(figure(pair[kind]) for kind in kinds[1:]),
        ]
        for pair in result["kappa"]
    ]
    mean_header = ["Criterion", "Pairs", *header]
    mean_note = f"Cohen's, plain and weighted. A pair counts by the scores that it shares. {unit}"
    pair_header = ["Criterion", "First", "Second", "n", "Agree, %", *header]
    pair_note = f"Weights go by the distance between two scores. {unit}"
    return [
        Table("mean-kappa", "Mean kappa between raters", mean_header, means, mean_note),
        Table("kappa", "Kappa of each pair", pair_header, pairs, pair_note),
    ]


def raters(result: Stats) -> Table:
    flags = {"too_fast": "TOO FAST", "far_from_rest": "FAR FROM THE REST"}
    figures = {
        "mean_composite": "Composite",
        "median_seconds": "Seconds",
        "distance": "Gap to rest",
        "rest_distance": "Among rest",
    }
    rows = [
        [
            name,
            rater["group"],
            rater["complete"],
            result["counts"]["missing_by_rater"][name],
            *(figure(rater[key]) for key in figures),
            ", ".join(words for flag, words in flags.items() if rater[flag]),
        ]
        for name, rater in result["raters"].items()
    ]
    header = ["Rater", "Group", "Complete", "Missing scores", *figures.values(), "Flags"]
    note = (
        "Too fast: a median time under a third of the others', or over "
        f"{FASTEST_READING:,} words a minute. Far: a mean gap to the others' scores over "
        f"{FAR_RATIO} times theirs to each other, with Wilcoxon's p under {FAR_ALPHA}."
    )
    return Table("raters", "Each rater", header, rows, note)


def assessors(result: Stats) -> Table:
    agreed = ("with_people", "among_people")
    rows = [
        [model, title_of(result, name), each["responses"], *(figure(each[key]) for key in agreed)]
        for model, overall in result["assessors"].items()
        for name, each in [("(all)", overall), *overall["by_criterion"].items()]
    ]
    header = ["Assessor", "Criterion", "Responses", "With people", "Among people"]
    note = "Mean Cohen's kappa, on the same responses. Assessors enter no other statistic."
    if result["simulated"]:
        note += " The people here include SIMULATED raters."
    return Table("assessors", "Model assessors", header, rows, note)
