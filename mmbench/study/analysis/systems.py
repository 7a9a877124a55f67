"""Statistics that describe the systems' ratings and test whether the systems differ."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from itertools import combinations
from statistics import fmean, stdev
from typing import Any

import numpy as np

from mmbench.stats import classical
from mmbench.stats.differences import mann_whitney
from mmbench.stats.undefined import UndefinedError, require
from mmbench.study.analysis.input import RatingKey, Ratings, Stats, Values

ALPHA = 0.05


class LeftOut(dict[str, str]):
    """Why each statistic could not be computed. `trying` records the reason and goes on."""

    @contextmanager
    def trying(self, *statistics: str) -> Iterator[None]:
        try:
            yield
        except UndefinedError as reason:
            self.update(dict.fromkeys(statistics, str(reason)))


def grouped(values: Values, by: Callable[[RatingKey], Hashable]) -> dict[Any, list[float]]:
    groups = defaultdict(list)
    for key, value in values.items():
        groups[by(key)].append(value)
    return dict(sorted(groups.items(), key=lambda group: str(group[0])))


def means(values: Values, by: Callable[[RatingKey], Hashable]) -> dict[Any, float]:
    return {name: fmean(group) for name, group in grouped(values, by).items()}


def _by_system(values: Values) -> dict[str, list[float]]:
    return grouped(values, lambda key: key.response.system)


def _samples(values: Values) -> dict[str, list[float]]:
    require(values, "no rating is complete and in numbers")
    samples = _by_system(values)
    require(len(samples) > 1, "it needs two systems with scores")
    return samples


def _verdict(test: Stats, *pair: str) -> Stats:
    names = dict(zip(("first", "second"), pair, strict=False))
    return names | test | {"significant": test["p"] < ALPHA}


def describe(values: Values) -> dict[str, Stats]:
    return {system: _describe_sample(sample) for system, sample in _by_system(values).items()}


def _describe_sample(sample: Sequence[float]) -> Stats:
    lowest, lower, median, upper, highest = np.quantile(sample, [0, 0.25, 0.5, 0.75, 1]).tolist()
    return {
        "n": len(sample),
        "mean": fmean(sample),
        "sd": stdev(sample) if len(sample) > 1 else None,
        "median": median,
        "quartiles": [lower, upper],
        "range": [lowest, highest],
    }


def one_way(composites: Values, left_out: LeftOut) -> Stats:
    found: Stats = {"anova": None, "tukey": []}
    with left_out.trying("anova", "tukey"):
        samples = _samples(composites)
        found["anova"] = _verdict(classical.anova([*samples.values()])) | {"n": len(composites)}
        tests = zip(classical.tukey([*samples.values()]), combinations(samples, 2), strict=True)
        found["tukey"] = [_verdict(test, *pair) for test, pair in tests]
    return found


def blocked(composites: Values, left_out: LeftOut) -> Stats:
    """Tests blocked by scenario, on each system's mean over raters, temperaments and repeats."""
    found: Stats = {"blocked_anova": None, "blocked_pairs": []}
    cells = means(composites, lambda key: (key.response.item, key.response.system))
    items = sorted({item for item, _ in cells})

    def complete(systems: Sequence[str]) -> list[list[float]]:
        shared = [item for item in items if all((item, name) in cells for name in systems)]
        require(len(shared) > 1, "it needs two scenarios rated under every system compared")
        return [[cells[item, name] for name in systems] for item in shared]

    with left_out.trying("blocked_anova", "blocked_pairs"):
        systems = list(_samples(composites))
        with left_out.trying("blocked_anova"):
            table = complete(systems)
            found["blocked_anova"] = _verdict(classical.blocked_anova(table)) | {"n": len(table)}
        pairs = list(combinations(systems, 2))
        for pair in pairs:
            with left_out.trying(f"blocked_pairs: {' and '.join(pair)}"):
                test = classical.paired_t([a - b for a, b in complete(pair)], len(pairs))
                found["blocked_pairs"].append(_verdict(test, *pair))
    return found


def between_groups(ratings: Ratings, left_out: LeftOut) -> list[Stats]:
    """Paired t-tests of rater groups: overall (`system` is None), then within each system."""
    group_of, found = ratings.facts["group"], []
    cells = means(ratings.composites, lambda key: (group_of.get(key.rater), key.response))
    groups = sorted({group for group, _ in cells if group})
    with left_out.trying("rater_groups"):
        require(len(groups) > 1, "it needs two groups of raters with complete ratings")
    for first, second in combinations(groups, 2):
        for system in [None, *ratings.systems] if len(ratings.systems) > 1 else [None]:
            gaps = [
                mean - cells[second, response]
                for (group, response), mean in cells.items()
                if group == first
                and (second, response) in cells
                and system in {None, response.system}
            ]
            with left_out.trying(f"rater_groups: {first} and {second}, {system or 'all systems'}"):
                found.append(_verdict(classical.paired_t(gaps), first, second) | {"system": system})
    return found


def by_ranks(ratings: Ratings, left_out: LeftOut) -> dict[str, Stats]:
    """Kruskal-Wallis for each criterion, with Mann-Whitney for each pair of systems."""
    tests: dict[str, Stats] = {}
    with left_out.trying("kruskal_wallis"):
        require(ratings.by_criterion, "no criterion is scored in numbers")
        require(len(ratings.systems) > 1, "it needs two systems with scores")
        for name, values in ratings.by_criterion.items():
            with left_out.trying(f"kruskal_wallis: {name}"):
                samples = _samples(values)
                test = classical.kruskal_wallis([*samples.values()])
                tests[name] = test | {"n": len(values), "pairs": _rank_pairs(samples)}
    for test in tests.values():
        test.update(p_unadjusted=test["p"], p=classical.bonferroni(test["p"], len(tests)))
    return {name: _verdict(test) for name, test in tests.items()}


def _rank_pairs(samples: dict[str, list[float]]) -> list[Stats]:
    tests = {(a, b): mann_whitney(samples[a], samples[b]) for a, b in combinations(samples, 2)}
    return [
        _verdict({"p": classical.bonferroni(p, len(tests))}, *pair) for pair, p in tests.items()
    ]


def prevalences(ratings: Ratings, threshold: float, left_out: LeftOut) -> Stats:
    """How often each system scores `threshold` or less, and the ratios between systems."""
    found: Stats = {"prevalence": {}, "prevalence_ratios": []}
    with left_out.trying("prevalence_ratios"):
        require(ratings.by_criterion, "no criterion is scored in numbers")
    for name, values in ratings.higher_is_better.items():
        counts = found["prevalence"][name] = {
            system: {"events": sum(score <= threshold for score in sample), "n": len(sample)}
            for system, sample in _by_system(values).items()
        }
        with left_out.trying(f"prevalence_ratios: {name}"):
            systems = _samples(values)
            require(min(values.values()) <= threshold, f"no score is {threshold:g} or less")
            require(max(values.values()) > threshold, f"every score is {threshold:g} or less")
            for a, b in combinations(systems, 2):
                with left_out.trying(f"prevalence_ratios: {name}, {a} and {b}"):
                    test = classical.prevalence_ratio(*counts[a].values(), *counts[b].values())
                    found["prevalence_ratios"].append({"criterion": name} | _verdict(test, a, b))
    return found


def with_word_counts(ratings: Ratings, left_out: LeftOut) -> dict[str, Stats]:
    units: dict[str, Callable[[RatingKey], Hashable]] = {
        "scenario_words": lambda key: key.response.item,
        "response_words": lambda key: key.response,
    }
    found = {}
    for column, unit in units.items():
        counts = ratings.facts[column]
        scores = {key: v for key, v in ratings.composites.items() if key.response in counts}
        words = {key: counts[key.response] for key in scores}
        xs, ys = (list(means(values, unit).values()) for values in (words, scores))
        with left_out.trying(f"word_counts: {column}"):
            require(counts, f"the ratings have no {column}")
            found[column] = _verdict(classical.pearson(xs, ys)) | {"words": xs, "composites": ys}
    return found
