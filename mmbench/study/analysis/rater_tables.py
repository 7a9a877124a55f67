"""The tables on the raters and their agreement."""

from mmbench.report.tables.table import Cell, Number, Table
from mmbench.study.analysis.cells import figure, unit_note
from mmbench.study.analysis.input import Stats
from mmbench.study.analysis.raters import FAR_ALPHA, FAR_RATIO, FASTEST_READING


def consistency(result: Stats) -> Table:
    alpha = result["consistency"]
    rows = []
    if alpha:
        rows.append([alpha["criteria"], alpha["n"], figure(alpha["value"], alpha["interval"])])
    note = f"Over the criteria, with Feldt's interval. {unit_note(result, 'cronbach_alpha')}"
    return Table("alpha", "Cronbach's alpha", ["Criteria", "n", "Alpha"], rows, note)


def iccs_of(result: Stats) -> Stats:
    composite = {"(composite)": result["icc"]} if result["icc"] else {}
    return {**composite, **result["icc_by_criterion"]}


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
        for name, found in result["kappa_by_criterion"].items()
    ]
    pairs = [
        [
            *(pair[name] for name in ("criterion", "first", "second", "n")),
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
    rows = [
        [model, name, each["responses"], figure(each["with_people"]), figure(each["among_people"])]
        for model, overall in result["assessors"].items()
        for name, each in [("(all)", overall), *overall["by_criterion"].items()]
    ]
    header = ["Assessor", "Criterion", "Responses", "With people", "Among people"]
    note = "Mean Cohen's kappa, on the same responses. Assessors enter no other statistic."
    if result["simulated"]:
        note += " The people here include SIMULATED raters."
    return Table("assessors", "Model assessors", header, rows, note)
