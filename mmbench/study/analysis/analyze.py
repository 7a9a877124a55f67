"""The analysis of a set of ratings, as one JSON object."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import quantiles

from mmbench.analysis.warnings import SYNTHETIC
from mmbench.consultation.rubric import Rubric
from mmbench.errors import InputError
from mmbench.scoring.human_ratings import HumanRating
from mmbench.study.analysis import raters, systems
from mmbench.study.analysis.headline import describe_criteria, headline
from mmbench.study.analysis.input import SIMULATED, Ratings, Stats, group_ratings
from mmbench.study.analysis.systems import ALPHA, LeftOut

SCHEMA_VERSION = 1
_RATING = "one rater's complete rating of one response"
_SCENARIO = "one scenario, with each system's mean composite"
_SCORE = "one rater's score of one response, with its replies averaged"
UNITS = {
    **dict.fromkeys(["composite", "cronbach_alpha", "anova", "tukey"], _RATING),
    **dict.fromkeys(["blocked_anova", "blocked_pairs"], _SCENARIO),
    "rater_groups": "one response, with each group's mean composite",
    **dict.fromkeys(["by_criterion", "kruskal_wallis", "prevalence_ratios"], _SCORE),
    "word_counts": "one scenario or one response, with its mean composite",
    "icc": "one response that all the raters counted have rated",
    "kappa": "one response, or one reply, that both have rated",
}


def analyse(
    rows: Sequence[HumanRating],
    rubric: Rubric | None = None,
    *,
    threshold: float = 2,
    source: object = "",
) -> Stats:
    """Compute every statistic. One that the data cannot support has its reason in `left_out`."""
    if not math.isfinite(threshold):
        raise InputError(f"the threshold must be a number, not {threshold}")
    ratings, left_out = group_ratings(rows, rubric, source), LeftOut()
    alpha = raters.consistency(ratings, left_out)
    icc = raters.intraclass(ratings.composites, left_out)
    result: Stats = {
        "schema_version": SCHEMA_VERSION,
        "source": str(source),
        "rubric": rubric and rubric.name,
        "simulated": any(_is_simulated(ratings, rater) for rater in ratings.people),
        "threshold": threshold,
        "significance_level": ALPHA,
        "cronbach_alpha": alpha and alpha["value"],
        **{name: icc and icc[name] and icc[name]["value"] for name in ("icc2_1", "icc2_k")},
        "counts": _counts(ratings),
        "systems": ratings.systems,
        "criteria": describe_criteria(ratings.criteria, rubric),
        "composite_criteria": list(ratings.summed),
        "composite": systems.describe(ratings.composites),
        "by_criterion": {name: systems.describe(v) for name, v in ratings.by_criterion.items()},
        "consistency": alpha,
        **systems.one_way(ratings.composites, left_out),
        **systems.blocked(ratings.composites, left_out),
        "rater_groups": systems.between_groups(ratings, left_out),
        "kruskal_wallis": systems.by_ranks(ratings, left_out),
        **systems.prevalences(ratings, threshold, left_out),
        "word_counts": systems.with_word_counts(ratings, left_out),
        "icc": icc,
        "icc_by_criterion": {
            name: found
            for name, values in ratings.by_criterion.items()
            if len(ratings.by_criterion) > 1
            and (found := raters.intraclass(values, left_out, f": {name}"))
        },
        **raters.pairwise_kappas(ratings, left_out),
        "raters": raters.rater_checks(ratings, left_out),
        "assessors": raters.assessors(ratings, left_out),
        "units": dict(UNITS),
    }
    for criterion in rubric.criteria if rubric else ():
        if max(criterion.scale) <= threshold:  # even its best score would count as critical
            result["prevalence"].pop(criterion.id, None)
    result["headline"] = headline(result, rubric)
    return result | {"left_out": dict(left_out), "warnings": list(_warnings(ratings, result))}


def _is_simulated(ratings: Ratings, rater: str) -> bool:
    said = [rater, *(ratings.facts[column].get(rater, "") for column in ("kind", "group"))]
    return any(re.search(f"(?<!un){SIMULATED}", text.casefold()) for text in said)


def _counts(ratings: Ratings) -> Stats:
    missing: Counter[str] = Counter()
    for key, by in ratings.of_people.items():
        missing[key.rater] += sum(by.get(asked) is None for asked in ratings.asked[key.response])
    asked = sum(len(ratings.asked[key.response]) for key in ratings.of_people)
    return {
        "scenarios": len({response.item for response in ratings.asked}),
        "responses": len(ratings.asked),
        "raters": len(ratings.people),
        "ratings": len(ratings.of_people),
        "complete_ratings": len(ratings.composites),
        "absent_ratings": len(ratings.asked) * len(ratings.people) - len(ratings.of_people),
        "scores": asked - missing.total(),
        "missing_scores": missing.total(),
        "missing_by_rater": dict(missing),
        "repeated_rows": ratings.repeated,
    }


def _warnings(ratings: Ratings, result: Stats) -> Iterator[str]:
    counts = result["counts"]
    if ratings.synthetic:
        yield SYNTHETIC
    if result["simulated"]:
        simulated = sum(_is_simulated(ratings, rater) for rater in ratings.people)
        yield (
            f"SIMULATED ratings: {simulated} of {counts['raters']} raters are not people. "
            "These figures say nothing about the systems."
        )
    if not counts["scores"]:
        yield "No person has given a score."
    if missing := counts["missing_scores"]:
        yield f"Missing scores: {missing} of {missing + counts['scores']}. None is filled in."
    if ratings.by_criterion and (lacking := counts["ratings"] - counts["complete_ratings"]):
        yield f"Ratings too incomplete for a composite: {lacking} of {counts['ratings']}."
    if counts["repeated_rows"]:
        yield f"Rows that repeat an earlier score, and count once: {counts['repeated_rows']}."
    for name in ratings.criteria:
        title = result["criteria"][name]["title"]
        if name in ratings.nominal:
            given = (by.get(name, {}).values() for by in ratings.scores.values())
            words = sorted({str(word) for some in given for word in some})
            listed = ", ".join(words[:8]) + ", ..." * (len(words) > 8)
            yield f"{title} is scored in words with no order ({listed}), so it has kappa only."
        elif name not in ratings.by_criterion:
            yield f"No rating of {title} is complete, so the composite is without it."
        elif name not in ratings.summed:
            yield f"{title} was not asked of every system, so the composite is without it."
        if outliers := _outliers(list(ratings.by_criterion.get(name, {}).values())):
            yield f"{title} has scores far from all others ({outliers}). They count; any typos?"
    if uneven := _unevenly_rated(ratings):
        yield (
            f"Scenarios whose systems were not rated by the same raters: {uneven} of "
            f"{counts['scenarios']}. There a strict rater can pass for a weak system."
        )
    if (icc := result["icc"]) and (icc["responses_left_out"] or icc["raters_left_out"]):
        few = ", ".join(icc["raters_left_out"])
        aside = f" Set aside for rating few: {few}." if few else ""
        yield (
            f"The ICC rests on the {icc['n']} of {counts['responses']} responses that "
            f"{len(icc['raters'])} raters all rated in full.{aside}"
        )
    for flag, meaning in {"too_fast": "Too fast", "far_from_rest": "Far from the rest"}.items():
        if flagged := [name for name, rater in result["raters"].items() if rater[flag]]:
            yield f"{meaning}: {', '.join(flagged)}. Their ratings still count."


def _outliers(scores: Sequence[float]) -> str:
    """List the scores that lie further from the rest than a five-point scale allows."""
    if len(scores) < 4:
        return ""
    low, _, high = quantiles(scores, method="inclusive")
    margin = 5 * max(high - low, 1)
    far = sorted({score for score in scores if not low - margin <= score <= high + margin})
    return ", ".join(f"{score:g}" for score in far[:8])


def _unevenly_rated(ratings: Ratings) -> int:
    panels: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for rater, response in ratings.composites:
        panels[response.item][response.system].add(rater)
    return sum(len(set(map(frozenset, by.values()))) > 1 for by in panels.values())
