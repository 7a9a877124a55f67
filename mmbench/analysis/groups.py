"""An arm's scores by temperament or by a metadata column, with tests between the groups."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, combinations

import numpy as np
import scipy

from mmbench.analysis.bins import bin_names, even_edges, in_order, parse_edges
from mmbench.analysis.results import Confounds, GroupContrast
from mmbench.analysis.scored_arms import ScoredArm
from mmbench.analysis.significance import (
    Side,
    adjust,
    describe_difference,
    describe_headline,
    score_tests,
    select_measured,
)
from mmbench.errors import InputError, suggestion
from mmbench.stats.differences import ALPHA, benjamini_hochberg, by_jackknife, mann_whitney
from mmbench.tables.parse_values import number

MARGIN = 0.05
SMALL_GROUP = 30
MIN_TO_TEST = 10
MAX_GROUPS = 20
MAX_LEVELS = 10  # a numeric column with no more values is a scale, such as the skin type
RANDOM_TABLES = 1999
UNSET = "(not given)"


def metadata_groups(arms: Sequence[ScoredArm], by: str) -> list[list[str]]:
    """For each arm, each record's value in a column, or its bin. `by` may be "age:40,60"."""
    column, _, edges = by.partition(":")
    known = sorted({name for arm in arms for r in arm.records for name in r.case.metadata})
    name = "_".join(column.casefold().replace("-", " ").split())
    if name not in known:
        raise InputError(f"no case has a column '{column}'{suggestion(column, known)}")
    groups = [[r.case.metadata.get(name, UNSET) for r in arm.records] for arm in arms]
    # Each case once, so that all arms get the same bins however often they play it.
    given = {(r.case.id, r.case.metadata.get(name, UNSET)) for arm in arms for r in arm.records}
    bins = _bins(column, [text for _, text in given if text != UNSET], edges)
    groups = [[bins.get(text, text) for text in texts] for texts in groups]
    if (count := len({value for values in groups for value in values})) > MAX_GROUPS:
        raise InputError(f"'{column}' has {count} values, and the limit is {MAX_GROUPS}; bin them")
    return groups


def _bins(column: str, texts: Sequence[str], edges: str) -> dict[str, str]:
    """Each text's bin. Empty for a column of words, or of a few numbers that are groups already."""
    values = {text: value for text in set(texts) if (value := number(text)) is not None}
    count, words = len(set(texts)), sorted(set(texts) - values.keys())
    if words and (edges or (count > MAX_GROUPS and len(values) > len(words))):
        raise InputError(f"'{column}' cannot be binned, as '{words[0][:40]}' is no number")
    too_many = count > MAX_GROUPS or (count > MAX_LEVELS and len(texts) < MIN_TO_TEST * count)
    if words or not (edges or too_many):
        return {}
    cuts = parse_edges(edges) if edges else even_edges([values[text] for text in texts])
    names = bin_names(values.values(), cuts)
    return {text: names[value] for text, value in values.items()}


def confounds(arm: ScoredArm, groups: Sequence[str]) -> Confounds:
    """Whether the true diagnosis goes with the group, or with a blank in its column."""
    cases = {
        record.case.id: (group, record.case.top_diagnoses[0])
        for record, group in zip(arm.records, groups, strict=True)
        if record.case.diagnoses
    }.values()
    given = [(group, truth) for group, truth in cases if group != UNSET]
    of_blanks = [truth for group, truth in cases if group == UNSET]
    common = Counter(truth for _, truth in given).most_common()
    # Only where chance alone would have given a diagnosis a few blanks.
    always = [n for n, k in common if n not in of_blanks and k * len(of_blanks) >= 3 * len(cases)]
    return {
        "diagnoses_p": _p_of_independence(given),
        "not_given": len(of_blanks),
        "not_given_p": _p_of_independence([(str(g == UNSET), truth) for g, truth in cases]),
        "always_given": always,
    }


def _p_of_independence(pairs: Sequence[tuple[str, str]]) -> float | None:
    """Pearson's chi-squared against random tables with the same totals, as cells can be small."""
    if not pairs:
        return None
    table = scipy.stats.contingency.crosstab(*zip(*pairs, strict=True)).count
    if min(table.shape) < 2:
        return None
    expected = scipy.stats.contingency.expected_freq(table)
    drawn = scipy.stats.random_table(table.sum(axis=1), table.sum(axis=0), seed=0)
    seen, *others = (
        float(((each - expected) ** 2 / expected).sum())
        for each in chain([table], (drawn.rvs() for _ in range(RANDOM_TABLES)))
    )
    return (1 + sum(other >= seen - 1e-9 for other in others)) / (1 + RANDOM_TABLES)


def group_contrasts(arm: ScoredArm, groups: Sequence[str], margin: float) -> list[GroupContrast]:
    """Tests between each two groups with enough cases, paired where they share cases."""
    named, main = np.asarray(groups), arm.main
    sides = {n: Side(arm.measures, named == n) for n in in_order(set(groups) - {"", UNSET})}
    cases = {name: set(main.cases[side.chosen]) for name, side in sides.items()}
    primary = main.primary_score
    # Groups hold different classes, so of the F1 scores only the primary one is tested.
    skip = [primary, *(name for name, score in main.scores.items() if score.is_f1)]
    contrasts: list[GroupContrast] = []
    for first, second in combinations(sides, 2):
        # Any overlap rules out a test that takes the two for independent.
        paired = bool(cases[first] & cases[second])
        pair = sides[first], sides[second]
        measured = select_measured(*pair, arm.headline, paired)
        one, other = (measure.by_case(primary, mask) for measure, mask in measured)
        if min(len(one.rows), len(other.rows)) < MIN_TO_TEST:
            continue
        if (difference := by_jackknife(one, other, paired=paired)) is None:
            continue
        tests = {primary: describe_difference(one, other, difference)}
        if not paired and one.is_mean:
            # The jackknife alone is too sure of a small group that is all wrong, or all right.
            by_ranks = mann_whitney(one.value_of(one.rows), other.value_of(other.rows))
            tests[primary]["p"] = max(difference.p, by_ranks)
        tests |= score_tests(*pair, arm.headline, paired, skip)
        contrasts.append(
            {
                "first": first,
                "second": second,
                "paired": paired,
                "cases": [len(one.rows), len(other.rows)],
                **describe_headline(main),
                "tests": tests,
                "equivalence": {"margin": margin, "p": difference.p_of_equivalence(margin)},
            }
        )
    adjust(contrasts, ALPHA)
    claims = [each["equivalence"] for each in contrasts]
    for claim, p in zip(claims, benjamini_hochberg([c["p"] for c in claims]), strict=True):
        claim |= {"p_adjusted": p, "equivalent": p <= ALPHA}
    return contrasts
