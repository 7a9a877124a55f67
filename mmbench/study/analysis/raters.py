"""Statistics on the raters: their agreement with each other and with assessors, and checks."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from itertools import combinations
from statistics import fmean, median
from typing import Any

from mmbench.scoring.human_ratings import Scores, kappa_among, kappas, mean_kappa
from mmbench.stats.agreement import cohen_kappa, kappa_error, kappa_interval, weighted_kappa
from mmbench.stats.differences import wilcoxon
from mmbench.stats.intervals import Estimate
from mmbench.stats.reliability import cronbach_alpha, icc_average, icc_single, reliability_band
from mmbench.stats.undefined import UndefinedError, require
from mmbench.study.analysis.input import RatedResponse, Ratings, Stats, Value, Values
from mmbench.study.analysis.systems import LeftOut

MIN_TIMED = 3
FAST_SHARE = 1 / 3  # of the other raters' median time
FASTEST_READING = 1000  # words a minute
FAR_RATIO = 1.5
FAR_ALPHA = 0.01
MIN_SHARED = 8  # responses; with fewer, the signed-rank test cannot reach FAR_ALPHA


def _as_json(estimate: Estimate) -> Stats:
    return {"value": estimate.value, "interval": estimate.interval and list(estimate.interval)}


def consistency(ratings: Ratings, left_out: LeftOut) -> Stats | None:
    columns = ratings.summed.values()
    with left_out.trying("cronbach_alpha"):
        require(len(columns) > 1, "it needs two criteria scored in numbers")
        require(len(ratings.composites) > 1, "it needs two complete ratings")
        table = [[column[key] for column in columns] for key in ratings.composites]
        return _as_json(cronbach_alpha(table)) | {"n": len(table), "criteria": len(columns)}
    return None


def intraclass(values: Values, left_out: LeftOut, suffix: str = "") -> Stats | None:
    """The ICC over the responses that all raters rated, leaving out raters who rated few."""
    with left_out.trying(f"icc2_1{suffix}", f"icc2_k{suffix}"):
        counts = Counter(rater for rater, _ in values)
        require(len(counts) > 1, "it needs two raters with complete ratings in numbers")
        (_, most), (_, second_most) = counts.most_common(2)
        raters = sorted(name for name, n in counts.items() if n >= min(most / 2, second_most))
        rows: dict[RatedResponse, dict[str, float]] = defaultdict(dict)
        for (rater, response), value in values.items():
            rows[response][rater] = value
        table = [[row[name] for name in raters] for row in rows.values() if row.keys() >= {*raters}]
        require(len(table) > 1, f"it needs two responses that all {len(raters)} raters rated")
        found = {
            "n": len(table),
            "raters": raters,
            "responses_left_out": len(rows) - len(table),
            "raters_left_out": sorted(counts.keys() - raters),
            "icc2_1": _with_band(icc_single(table)),
            "icc2_k": None,
        }
        with left_out.trying(f"icc2_k{suffix}"):
            found["icc2_k"] = _with_band(icc_average(table))
        return found
    return None


def _with_band(icc: Estimate) -> Stats:
    assert icc.value is not None
    return _as_json(icc) | {"band": reliability_band(icc.value)}


def _peoples_scores(ratings: Ratings) -> Scores:
    return {name: ratings.scores[name] for name in ratings.people if name in ratings.scores}


def pairwise_kappas(ratings: Ratings, left_out: LeftOut) -> Stats:
    people, pairs = _peoples_scores(ratings), []
    for first, second in combinations(people, 2):
        for name in ratings.criteria:
            ours, theirs = (people[rater].get(name, {}) for rater in (first, second))
            if both := [(ours[key], theirs[key]) for key in ours if key in theirs]:
                with left_out.trying(f"kappa: {name}, {first} and {second}"):
                    found = _kappa(both, ordered=name not in ratings.nominal)
                    pairs.append({"first": first, "second": second, "criterion": name} | found)
    with left_out.trying("kappa"):
        require(len(people) > 1, "it needs two raters")
        require(pairs, "no two raters share two responses whose scores vary")
    means = {
        name: _mean_kappas(some)
        for name in ratings.criteria
        if (some := [pair for pair in pairs if pair["criterion"] == name])
    }
    return {"kappa": pairs, "kappa_by_criterion": means}


def _mean_kappas(pairs: list[Stats]) -> Stats:
    """Mean kappas, weighted by shared scores so that a rater of a few disputes counts little."""
    sizes = [pair["n"] for pair in pairs]
    return {"pairs": len(pairs)} | {
        kind: None if pairs[0][kind] is None else fmean([pair[kind] for pair in pairs], sizes)
        for kind in ("kappa", "linear", "quadratic")
    }


def _kappa(both: list[tuple[Any, Any]], *, ordered: bool) -> Stats:
    require(len(both) > 1, "the two share a single score")
    ours, theirs = zip(*both, strict=True)
    if (kappa := cohen_kappa(ours, theirs)) is None:
        raise UndefinedError("both give one and the same score throughout")
    return {
        "n": len(both),
        "agreement": fmean(one == other for one, other in both),
        "kappa": kappa,
        "interval": kappa_interval(kappa, kappa_error(ours, theirs, kappa)),
        "linear": weighted_kappa(ours, theirs, 1) if ordered else None,
        "quadratic": weighted_kappa(ours, theirs, 2) if ordered else None,
    }


def assessors(ratings: Ratings, left_out: LeftOut) -> dict[str, Stats]:
    """Each assessor's kappa with people, and people's with each other on the same responses."""
    people, found = _peoples_scores(ratings), {}
    raters = Counter((name, key) for by in people.values() for name in by for key in by[name])
    for model in sorted(filter(ratings.is_model, ratings.scores)):
        its = ratings.scores[model]
        shared = [(name, key) for name in its for key in its[name] if raters[name, key]]
        # People's agreement exists only where two rated, so the model is held to those too.
        shared = [each for each in shared if raters[each] > 1] or shared
        overall = _agreement(its, people, shared)
        with left_out.trying(f"assessors: {model}"):
            require(shared, "it rated nothing that a person rated")
            require(overall["with_people"] is not None, "too few of the shared scores vary")
            found[model] = overall | {
                "by_criterion": {
                    name: _agreement(its, people, some)
                    for name in ratings.criteria
                    if (some := [each for each in shared if each[0] == name])
                }
            }
            with left_out.trying(f"assessors: people beside {model}"):
                require(overall["among_people"] is not None, "no two people have a kappa there")
    return found


def _agreement(model: Mapping[str, Any], people: Scores, shared: list[tuple[str, Any]]) -> Stats:
    kept: Scores = {rater: defaultdict(dict) for rater in people}
    for rater, by in people.items():
        for name, key in shared:
            if key in by.get(name, {}):
                kept[rater][name][key] = by[name][key]
    return {
        "responses": len({response for _, (response, _) in shared}),
        "with_people": mean_kappa([kappas(person, model) for person in kept.values()]),
        "among_people": kappa_among(kept),
    }


def rater_checks(ratings: Ratings, left_out: LeftOut) -> dict[str, Stats]:
    """Each rater's figures, with flags for one who is too fast or far from the rest."""
    times, distances = _times(ratings), _distances(ratings)
    with left_out.trying("too_fast"):
        require(times, f"no rater has {MIN_TIMED} timed ratings")
    with left_out.trying("far_from_rest"):
        require(distances, f"it needs {MIN_SHARED} responses with three raters each")
    found = {}
    for rater in ratings.people:
        composites = [value for key, value in ratings.composites.items() if key.rater == rater]
        found[rater] = {
            "group": ratings.facts["group"].get(rater, ""),
            "complete": len(composites),
            "mean_composite": fmean(composites) if composites else None,
            **times.get(rater, dict.fromkeys(["median_seconds", "words_a_minute", "too_fast"])),
            **distances.get(rater, dict.fromkeys(["distance", "rest_distance", "far_from_rest"])),
        }
    return found


def _times(ratings: Ratings) -> dict[str, Stats]:
    timed: dict[str, dict[RatedResponse, float]] = defaultdict(dict)
    for key, seconds in ratings.facts["seconds"].items():
        if any(score is not None for score in ratings.of_people.get(key, {}).values()):
            timed[key.rater][key.response] = seconds
    medians = {name: median(by.values()) for name, by in timed.items() if len(by) >= MIN_TIMED}
    words, found = ratings.facts["response_words"], {}
    for rater, own in medians.items():
        others = [seconds for name, seconds in medians.items() if name != rater]
        speeds = [60 * words[key] / s for key, s in timed[rater].items() if s and key in words]
        signs = [own < FAST_SHARE * median(others)] if others else []
        signs += [median(speeds) > FASTEST_READING] if speeds else []
        found[rater] = {
            "median_seconds": own,
            "words_a_minute": median(speeds) if speeds else None,
            "too_fast": any(signs) if signs else None,
        }
    return found


def _gap(one: Value, other: Value) -> float:
    if isinstance(one, float) and isinstance(other, float):
        return abs(one - other)
    return float(one != other)


def _distances(ratings: Ratings) -> dict[str, Stats]:
    """Each rater's mean gap to the others, and the others' gap to each other on those scores."""
    panels: dict[tuple[RatedResponse, Hashable], dict[str, Value]] = defaultdict(dict)
    for (rater, response), by in ratings.of_people.items():
        for question, score in by.items():
            if score is not None:
                panels[response, question][rater] = score
    gaps: dict[str, dict[RatedResponse, list[tuple[float, float]]]] = defaultdict(dict)
    for (response, _), panel in panels.items():
        if (others := len(panel) - 1) > 1:
            own = {name: sum(_gap(one, s) for s in panel.values()) for name, one in panel.items()}
            total = sum(own.values())
            for rater, gap in own.items():
                rest = (total - 2 * gap) / (others * (others - 1))
                gaps[rater].setdefault(response, []).append((gap / others, rest))
    return {rater: _distance(by.values()) for rater, by in gaps.items() if len(by) >= MIN_SHARED}


def _distance(responses: Iterable[list[tuple[float, float]]]) -> Stats:
    pairs = [(fmean(own for own, _ in gaps), fmean(rest for _, rest in gaps)) for gaps in responses]
    own, rest = map(fmean, zip(*pairs, strict=True))
    far = own > FAR_RATIO * rest and wilcoxon([a - b for a, b in pairs])[1] < FAR_ALPHA
    return {"distance": own, "rest_distance": rest, "far_from_rest": far}
