"""An arm's scores by temperament or by a metadata column, with tests between the groups."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from mmbench.analysis.results import GroupContrast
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
from mmbench.stats.differences import ALPHA, benjamini_hochberg, by_jackknife

MARGIN = 0.05
SMALL_GROUP = 30
MIN_TO_TEST = 10
MAX_GROUPS = 20
UNSET = "(not given)"


def metadata_groups(arms: Sequence[ScoredArm], column: str) -> list[list[str]]:
    """For each arm, each record's value in that column."""
    known = sorted({name for arm in arms for r in arm.records for name in r.case.metadata})
    name = "_".join(column.casefold().replace("-", " ").split())
    if name not in known:
        raise InputError(f"no case has a column '{column}'{suggestion(column, known)}")
    groups = [[r.case.metadata.get(name, UNSET) for r in arm.records] for arm in arms]
    if (count := len({value for values in groups for value in values})) > MAX_GROUPS:
        raise InputError(f"'{column}' has {count} values, and the limit is {MAX_GROUPS}; bin them")
    return groups


def group_contrasts(arm: ScoredArm, groups: Sequence[str], margin: float) -> list[GroupContrast]:
    """Tests between each two groups with enough cases, paired where they share cases."""
    named, main = np.asarray(groups), arm.main
    sides = {name: Side(arm.measures, named == name) for name in sorted(set(groups) - {"", UNSET})}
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
