"""Each factor's paired effect, and whether the order of the doctors survives it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from mmbench.analysis.comparison import shared_headline, shared_records
from mmbench.analysis.groups import MIN_TO_TEST
from mmbench.analysis.results import Effect, Factor, Order
from mmbench.analysis.scored_arms import ScoredArm
from mmbench.analysis.significance import adjust_tests, describe_headline, score_test
from mmbench.runs.storage.levels import condition_of
from mmbench.scoring.diagnosis import FILED
from mmbench.stats.differences import ALPHA, benjamini_hochberg, by_jackknife
from mmbench.stats.scores import Score

CONTROLS = ("default", "none", "original")
# By doctor, then level: a score for each setting of the other factors, all on the same cases.
Grid = Mapping[str, Mapping[str, Sequence[Score]]]


def factors(arms: Sequence[ScoredArm]) -> Iterator[Factor]:
    """The effect of each factor of each run."""
    groups: dict[tuple[str, str], list[ScoredArm]] = {}
    for arm in arms:
        for name in arm.arm.levels:
            groups.setdefault((str(arm.run.folder), name), []).append(arm)
    for (folder, name), group in groups.items():
        levels = list(dict.fromkeys(arm.arm.levels[name] for arm in group))
        levels.sort(key=lambda level: level not in CONTROLS)  # even if it was added later
        if len(levels) < 2 or not (kind := _kind(group)):
            continue
        played = [arm for arm in group if arm.measure(kind).usable().any()]
        effects = [
            e for level in levels[1:] for e in _effects(played, name, levels[0], level, kind)
        ]
        adjust_tests([effect["test"] for effect in effects], name)
        about = group[0].measure(kind).about
        assert about is not None
        doctors = len({arm.subject for arm in group})
        grid = _grid(played, name, levels, kind) if doctors > 1 else {}
        yield {
            "name": name,
            "run": folder,
            "levels": levels,
            "measure": kind,
            **describe_headline(group[0].measure(kind)),
            "effects": effects,
            "order": order_of(grid, about.lower_is_better) if doctors > 1 else None,
        }


def _kind(arms: Sequence[ScoredArm]) -> str | None:
    # Pressure acts on the filed diagnosis.
    if any(arm.arm.pressure != "none" for arm in arms) and all(a.measures.get(FILED) for a in arms):
        return FILED
    return shared_headline(arms)


def paired_scores(arms: Sequence[ScoredArm], kind: str, score: str | None = None) -> list[Score]:
    """Each arm's score by case, on the cases measured in all. Empty if there are none."""
    measures = [arm.measure(kind) for arm in arms]
    # A mean of more repeats varies less, and the tests take the two sides to be alike.
    repeats = [np.array([record.key.repeat for record in arm.records]) for arm in arms]
    last = min(each.max(initial=0) for each in repeats)
    masks = [
        measure.usable(mask & (repeat <= last))
        for measure, mask, repeat in zip(measures, shared_records(arms), repeats, strict=True)
    ]
    both = list(zip(measures, masks, strict=True))
    common = list(set.intersection(*(set(measure.cases[mask]) for measure, mask in both)))
    both = [(measure, mask & np.isin(measure.cases, common)) for measure, mask in both]
    if not all(measure.usable(mask).any() for measure, mask in both):
        return []
    return [measure.scores_to_test(mask)[score or measure.primary_score] for measure, mask in both]


def _grid(arms: Sequence[ScoredArm], factor: str, levels: Sequence[str], kind: str) -> Grid:
    """The scores of the arms that have a counterpart at each of these levels."""
    conditions = [condition_of(arm.run.manifest, arm.arm.name) for arm in arms]
    # A setting that differs within a level is not this factor's, so counterparts must share it.
    seen: dict[tuple[str, str], str] = {}
    foreign = {
        key
        for arm, condition in zip(arms, conditions, strict=True)
        for key, value in condition.items()
        if seen.setdefault((arm.arm.levels[factor], key), value) != value
    }
    rows: dict[object, dict[str, ScoredArm]] = {}
    for arm, condition in zip(arms, conditions, strict=True):
        others = frozenset(each for each in arm.arm.levels.items() if each[0] != factor)
        rest = frozenset((key, condition[key]) for key in foreign)
        rows.setdefault((arm.subject, others, rest), {}).setdefault(arm.arm.levels[factor], arm)
    whole = [row[level] for row in rows.values() if row.keys() >= {*levels} for level in levels]
    grid: dict[str, dict[str, list[Score]]] = {}
    for arm, score in zip(whole, paired_scores(whole, kind) if whole else (), strict=False):
        grid.setdefault(arm.subject, {}).setdefault(arm.arm.levels[factor], []).append(score)
    return grid


def _pooled(scores: Sequence[Score]) -> Score:
    """Several arms as one: a case's consultations are averaged, as its repeats are."""
    return replace(scores[0], rows=np.mean([score.rows for score in scores], axis=0))


def _effects(
    arms: Sequence[ScoredArm], factor: str, first: str, level: str, kind: str
) -> Iterator[Effect]:
    """One level against the first: for all the doctors if there are several, then for each."""
    doctors = list(dict.fromkeys(arm.subject for arm in arms))
    for doctor in [None] * (len(doctors) > 1) + [*doctors]:
        chosen = [arm for arm in arms if doctor in (None, arm.subject)]
        grid = _grid(chosen, factor, [first, level], kind)
        if len(grid) > (doctor is None):
            yield effect_of(grid, first, level)


def effect_of(grid: Grid, first: str, level: str) -> Effect:
    """The level minus the first, pooled over the grid's doctors."""
    sides = (_pooled([s for row in grid.values() for s in row[each]]) for each in (level, first))
    doctor = next(iter(grid)) if len(grid) == 1 else None
    return {
        "level": level,
        "doctor": doctor,
        "test": score_test(next(sides), next(sides), paired=True),
    }


def order_of(grid: Grid, lower_is_better: bool = False) -> Order:
    """The doctors' order at each level. Only a gap that is more than chance holds or turns."""
    scores = {name: {n: _pooled(s) for n, s in row.items()} for name, row in grid.items()}
    levels = list(next(iter(scores.values()), {}))
    cases = min((len(s.rows) for row in scores.values() for s in row.values()), default=0)
    sign = -1 if lower_is_better else 1
    gaps = {
        (one, other, level): gap
        for one, other in combinations(scores if cases >= MIN_TO_TEST else (), 2)
        for level in levels
        if (gap := by_jackknife(scores[one][level], scores[other][level], paired=True))
    }
    adjusted = benjamini_hochberg([gap.p for gap in gaps.values()])
    ahead = {
        (one, other, level) if sign * gap.value > 0 else (other, one, level)
        for ((one, other, level), gap), p in zip(gaps.items(), adjusted, strict=True)
        if p <= ALPHA
    }
    apart = sorted((one, other) for one, other, level in ahead if level == levels[0])
    turned = [[a, b, level] for a, b in apart for level in levels if (b, a, level) in ahead]
    kept = bool(apart) and all((a, b, level) in ahead for a, b in apart for level in levels)
    values = {name: [row[level].value for level in levels] for name, row in scores.items()}
    return {
        "cases": cases,
        "scores": {n: [None if np.isnan(v) else v for v in row] for n, row in values.items()},
        "apart": [list(pair) for pair in apart],
        "reversed": turned,
        "holds": False if turned else kept or None,
    }
