"""The leaderboard: arms ranked on the cases that they share, each tested against the leader."""

from collections.abc import Iterator, Sequence
from math import comb
from typing import NamedTuple

import numpy as np

from mmbench.analysis.comparison import shared_records
from mmbench.analysis.results import Ranking, Standing
from mmbench.analysis.scored_arms import CUES_ALONE, ScoredArm, classifiers
from mmbench.analysis.significance import Side, primary_test
from mmbench.scoring.diagnosis import FILED, TOLD
from mmbench.scoring.measure import Mask, Measure
from mmbench.scoring.measure_info import MeasureInfo, Unit
from mmbench.stats.differences import ALPHA, benjamini_hochberg

RANKED_BY = {
    TOLD: "{score} of the diagnosis told to the patient",
    FILED: "{score} of the doctor's privately filed answer",
}


class _Entry(NamedTuple):
    row: Standing
    side: Side


def leaderboard(arms: Sequence[ScoredArm]) -> list[Ranking]:
    """A ranking for each set of arms that share a score and some cases."""
    return [
        _ranking(kind, *_by_stress(group))
        for kind, family in _by_score(arms)
        for group in _by_cases(family)
    ]


def _by_stress(arms: Sequence[ScoredArm]) -> tuple[list[ScoredArm], list[str]]:
    """The least stressed arms, and the others' names. A patient's hint makes no better doctor."""
    least = min((arm.stressed for arm in arms), key=len)
    return [a for a in arms if a.stressed == least], [a.name for a in arms if a.stressed != least]


def _measure(arm: ScoredArm, kind: str) -> tuple[Measure, MeasureInfo]:
    measure = arm.measures[kind]
    assert measure is not None and measure.about is not None
    return measure, measure.about


def _ranked_by(arm: ScoredArm, kind: str) -> str | None:
    return RANKED_BY.get(kind, _measure(arm, kind)[1].ranked_by)


def _by_score(arms: Sequence[ScoredArm]) -> Iterator[tuple[str, list[ScoredArm]]]:
    """Arms whose scores mean the same. Where headlines differ, one that they all have is used."""
    families: dict[tuple[str, bool], list[ScoredArm]] = {}
    for arm in arms:
        families.setdefault((arm.run.manifest.benchmark, arm.arm.open_ended), []).append(arm)
    for family in families.values():
        kinds = list(dict.fromkeys(arm.headline for arm in family))
        common = [kind for kind in kinds if all(arm.measures.get(kind) for arm in family)]
        if shared := [kind for kind in common if _ranked_by(family[0], kind)]:
            yield FILED if FILED in shared else shared[0], family
        else:
            yield from ((k, [arm for arm in family if arm.headline == k]) for k in kinds)


def _by_cases(arms: Sequence[ScoredArm]) -> list[list[ScoredArm]]:
    """Each arm joins the first group with which it has a case in common."""
    groups: list[tuple[set[tuple[str, str]], list[ScoredArm]]] = []
    for arm in arms:
        cases = {(r.key.case_id, arm.run.case_hashes[r.key.case_id]) for r in arm.records}
        for shared, group in groups:
            if shared & cases:
                shared &= cases
                group.append(arm)
                break
        else:
            groups.append((cases, [arm]))
    return [group for _, group in groups]


def _shared(arms: Sequence[ScoredArm]) -> tuple[int, list[Mask]]:
    """How many cases all the arms were given, and each arm's records of them."""
    masks = list(zip((arm.main.cases for arm in arms), shared_records(arms), strict=True))
    common = list(set.intersection(*(set(cases[mask]) for cases, mask in masks)))
    return len(common), [mask & np.isin(cases, common) for cases, mask in masks]


def _ranking(kind: str, arms: Sequence[ScoredArm], unranked: list[str]) -> Ranking:
    first, (cases, masks) = arms[0], _shared(arms)
    about, ranked_by = _measure(first, kind)[1], _ranked_by(first, kind)
    names = dict.fromkeys([about.primary_score, about.second_score, *about.labels])
    scores = [n for n in names if all(n in _measure(a, kind)[0].scores for a in arms)][:2]
    label = about.labels[scores[0]]
    alone = {arm.name: name for name, arm in classifiers(arms).items()}
    entries = []
    for arm, mask in zip(arms, masks, strict=True):
        entries.append(_entry(arm, arm.name, kind, kind, mask, scores))
        if arm.name in alone and scores[0] in _measure(arm, CUES_ALONE)[0].scores:
            entries.append(_entry(arm, alone[arm.name], CUES_ALONE, kind, mask, scores))
    sign = (1 if about.lower_is_better else -1) * bool(ranked_by)
    most = max(e.row["cases"] for e in entries if e.row["role"] != "classifier")

    def too_few(row: Standing) -> bool:
        """A score on a few of the cases could lead by luck."""
        return row["value"] is None or 2 * row["cases"] < most

    entries.sort(key=lambda e: (too_few(e.row), sign * (e.row["value"] or 0)))
    scored = [entry for entry in entries if not too_few(entry.row) and ranked_by]
    # A CNN is no doctor, so it has a place and no rank.
    doctors = [entry for entry in scored if entry.row["role"] != "classifier"]
    printed = [sign * _as_printed(entry.row["value"] or 0, label.unit) for entry in doctors]
    for entry, own in zip(doctors, printed, strict=True):
        entry.row["rank"] = 1 + sum(other < own for other in printed)
    if doctors:
        _test_against(doctors[0], scored, kind)
    # F1 and Hit@5 are names, and keep their capitals.
    title = label.title.lower() if label.title.replace(" ", "").isalpha() else label.title
    return {
        "benchmark": first.run.benchmark.title + " open-ended" * first.arm.open_ended,
        "measure": kind,
        "scores": [
            {"lead": name, "title": about.labels[name].title, "unit": about.labels[name].unit}
            for name in scores
        ],
        "ranked_by": ranked_by and ranked_by.replace("{score}", title),
        "lower_is_better": about.lower_is_better,
        "cases": cases,
        "left_out": sum(int((~mask).sum()) for mask in masks),
        "stress": first.stressed,
        "unranked": unranked,
        "synthetic": any(record.case.synthetic for arm in arms for record in arm.records),
        "leader": doctors[0].row["name"] if doctors else None,
        "pairs": comb(len(scored), 2),
        "alpha": ALPHA,
        "rows": [entry.row for entry in entries],
    }


def _as_printed(value: float, unit: Unit) -> float:
    return round(100 * value, 1) if unit == "percent" else round(value, 1 if unit == "count" else 2)


def _entry(
    arm: ScoredArm, name: str, source: str, kind: str, mask: Mask, scores: Sequence[str]
) -> _Entry:
    measure = _measure(arm, source)[0]
    found = measure.summary(mask)
    row: Standing = {
        "name": name,
        "arm": arm.name,
        "role": "classifier" if source != kind else "reference" if arm.arm.reference else "doctor",
        "rank": None,
        "value": found[scores[0]],
        "interval": found["intervals"][scores[0]],
        "second": found.get(scores[1]) if scores[1:] else None,
        "cases": found["cases"],
        "consultations": int(mask.sum()),
        "not_measured": found["not_measured"],
        "against_leader": None,
    }
    return _Entry(row, Side({kind: measure}, mask))


def _test_against(leader: _Entry, entries: Sequence[_Entry], kind: str) -> None:
    """Test each entry against the leader, and adjust p as if every pair had been tested.

    The data chose the leader, so any pair could have been among these. The others count as p = 1,
    which spares their tests and can only raise the adjusted values.
    """
    tested = []
    for entry in entries:
        if entry is not leader and (test := primary_test(entry.side, leader.side, kind)):
            entry.row["against_leader"] = test
            if (p := test["p"]) is not None:
                tested.append((test, p))
    pairs = comb(len(entries), 2)
    adjusted = benjamini_hochberg([p for _, p in tested] + [1.0] * (pairs - len(tested)))
    for (test, _), p in zip(tested, adjusted, strict=False):
        test |= {"p_adjusted": p, "significant": p <= ALPHA, "family_size": pairs}
