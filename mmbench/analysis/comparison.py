"""`compare`: paired tests between arms, on the cases that they share."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import TypeVar, cast

import numpy as np

from mmbench.analysis.groups import MIN_TO_TEST
from mmbench.analysis.results import ArmContrast, Comparison, RankingCheck, Repeats
from mmbench.analysis.scored_arms import CUES_ALONE, ScoredArm, classifiers, scored_arms
from mmbench.analysis.significance import (
    Side,
    adjust,
    describe_headline,
    score_tests,
    select_measured,
)
from mmbench.analysis.warnings import run_warnings
from mmbench.errors import InputError, suggestion
from mmbench.files import digest
from mmbench.scoring.diagnosis import FILED, TOLD, Answers
from mmbench.scoring.measure import Mask
from mmbench.stats.differences import ALPHA
from mmbench.stats.scores import EPSILON

SCHEMA_VERSION = 1
Scored = TypeVar("Scored", Repeats, RankingCheck)


def compare_arms(arms: Sequence[ScoredArm], baseline: str | None = None) -> Comparison:
    """Test the pairs of arms that differ in one thing, or every arm against the baseline."""
    if len(benchmarks := sorted({arm.run.manifest.benchmark for arm in arms})) > 1:
        raise InputError(
            f"these runs are of different benchmarks ({', '.join(benchmarks)}), whose scores "
            "cannot be compared; `report` shows them side by side"
        )
    rivals = [*arms, *_classifiers(arms)]
    names = [arm.name for arm in rivals]
    if len(rivals) < 2:
        raise InputError("there is only one arm; name another run, or add a doctor or a variant")
    if baseline is None:
        pairs = [(later, earlier) for earlier, later in combinations(rivals, 2)]
        pairs = [pair for pair in pairs if _differences(*pair) <= 1] or pairs
    elif baseline in names:
        pairs = [(arm, rivals[names.index(baseline)]) for arm in rivals if arm.name != baseline]
    else:
        raise InputError(f"there is no arm called '{baseline}'{suggestion(baseline, names)}")
    comparisons = [_comparison(*pair, kind) for pair in pairs if (kind := shared_headline(pair))]
    refused = [_why_apart(*pair) for pair in pairs if not shared_headline(pair)]
    if not comparisons:
        raise InputError(refused[0])
    adjust(comparisons, ALPHA)
    apart = [
        f"{each['first']} and {each['second']} have no measured case in common."
        for each in comparisons
        if not each["cases"]
    ]
    return {
        "schema_version": SCHEMA_VERSION,
        "alpha": ALPHA,
        "warnings": run_warnings(arms) + refused + apart,
        "comparisons": comparisons,
        "repeats": [_with_named_scores(spread) for arm in arms if (spread := _repeats(arm))],
        "rankings": [_with_named_scores(each) for each in _rankings(arms)],
    }


def _differences(one: ScoredArm, other: ScoredArm) -> int:
    """In how many things two arms differ: the doctor, and each factor that both have."""
    ours, theirs = one.arm.levels, other.arm.levels
    return (one.subject != other.subject) + sum(theirs.get(f, ours[f]) != ours[f] for f in ours)


def _with_named_scores(found: Scored) -> Scored:
    """The JSON also holds the scores under the primary score's name, such as `f1_weighted`."""
    return cast(Scored, {found["lead"]: found["scores"], **found})


def _classifiers(arms: Sequence[ScoredArm]) -> list[ScoredArm]:
    """Each classifier behind the cues as an arm, whose answer is its first cue."""
    return [
        replace(arm, name=name, measures=dict.fromkeys([TOLD, FILED], arm.measures[CUES_ALONE]))
        for name, arm in classifiers(arms).items()
    ]


def shared_records(arms: Sequence[ScoredArm]) -> list[Mask]:
    """For each arm, its records of the cases and temperaments that all the arms share."""
    shared = set.intersection(*(set(arm.run.case_hashes.items()) for arm in arms))
    ids = {case_id for case_id, _ in shared}
    played = [arm.temperaments for arm in arms if arm.temperaments]
    # With no temperament in common, the temperaments are compared too, as a warning says.
    common = (set.intersection(*played) if played else None) or set().union(*played)
    return [
        np.array(
            [
                r.key.case_id in ids and (not r.key.temperament or r.key[1:3] in common)
                for r in arm.records
            ],
            dtype=bool,
        )
        for arm in arms
    ]


def shared_headline(arms: Sequence[ScoredArm]) -> str | None:
    """The last of their headlines that all the arms have, and that means the same in all."""
    if len({isinstance(arm.main, Answers) for arm in arms}) > 1:
        return None
    headlines = {arm.headline for arm in arms}
    shared = (name for name in arms[0].measures if all(arm.measures.get(name) for arm in arms))
    # An arm has a later headline only where it lacks too much of the earlier one.
    return next((name for name in reversed(list(shared)) if name in headlines), None)


def _why_apart(first: ScoredArm, second: ScoredArm) -> str:
    if isinstance(first.main, Answers) != isinstance(second.main, Answers):
        why = "one picks from the list and the other is open-ended, so they share no score"
    elif first.arm.panel or second.arm.panel:
        why = "imported arms have only a told diagnosis, and a panel only a filed one"
    else:
        why = "imported arms have only a told diagnosis, so assess the other runs first"
    return f"{first.name} and {second.name} cannot be compared: {why}."


def _comparison(first: ScoredArm, second: ScoredArm, kind: str) -> ArmContrast:
    arms = first, second
    one, other = (
        Side(arm.measures, mask) for arm, mask in zip(arms, shared_records(arms), strict=True)
    )
    main, common = select_measured(one, other, kind, paired=True)[0]
    cases = len(np.unique(main.cases[common]))
    return {
        "first": first.name,
        "second": second.name,
        "diagnosis": kind,
        **describe_headline(main),
        "cases": cases,
        "left_out": len({r.key.case_id for arm in arms for r in arm.records}) - cases,
        "tests": dict(score_tests(one, other, kind, paired=True)),
    }


def _repeats(arm: ScoredArm) -> Repeats | None:
    """The headline of each repeat, on the cases measured in all, so only sampling differs."""
    answers, repeats = arm.main, np.array([r.key.repeat for r in arm.records])
    masks = [answers.usable(repeats == number) for number in np.unique(repeats)]
    masks = [mask for mask in masks if mask.any()]
    if len(masks) < 2:
        return None
    common = set.intersection(*(set(answers.cases[mask]) for mask in masks))
    if not common:
        return None
    within = np.isin(answers.cases, list(common))
    scores = [answers.by_case(answers.primary_score, mask & within).value for mask in masks]
    spread = float(np.std(scores, ddof=1))
    return {
        "arm": arm.name,
        "cases": len(common),
        **describe_headline(answers),
        "scores": scores,
        "sd": spread,
    }


def _rankings(arms: Sequence[ScoredArm]) -> Iterator[RankingCheck]:
    """Whether the doctors' order holds between each two settings of patient and assessor."""
    settings: dict[str, tuple[str, dict[str, ScoredArm]]] = {}
    for run in {arm.run.folder: arm.run for arm in arms}.values():
        manifest = run.manifest
        assessors: list[str | None] = [*manifest.full_assessors]
        for assessor in assessors or [None]:
            patient = manifest.patient["model"] if manifest.patient else "no common patient"
            key = digest([manifest.patient, manifest.assessors.get(assessor or "")])
            title = f"{patient} and {assessor or 'no assessor'}"
            doctors = settings.setdefault(key, (title, {}))[1]
            # One run with one assessor has no second setting, so it need not be scored again.
            if len(manifest.full_assessors) > 1 or len(arms) > len(manifest.arms):
                scored = [arm for arm in arms if arm.run is run and arm.assessor == assessor]
                for arm in scored or scored_arms([run], assessor):
                    doctors.setdefault(digest(arm.arm.model_dump(exclude={"name", "levels"})), arm)
    for pair, open_ended in product(combinations(settings.values(), 2), (False, True)):
        (title, doctors), (other_title, others) = pair
        shared = [k for k in doctors if k in others and doctors[k].arm.open_ended == open_ended]
        both = [side[key] for side in (doctors, others) for key in shared]
        if len(shared) < 2 or not (kind := shared_headline(both)):
            continue
        sides = [Side(a.measures, m) for a, m in zip(both, shared_records(both), strict=True)]
        main = sides[0].measure(kind)
        cases, scores = _on_common_cases(sides, kind)
        if cases:
            here, there = scores[: len(shared)], scores[len(shared) :]
            names = [doctors[key].arm.name for key in shared]
            # Scores less than one case apart are a tie, which neither holds nor turns.
            least = 1 / cases
            gaps = {
                (names[a], names[b]): (here[a] - here[b], there[a] - there[b])
                for a, b in combinations(range(len(shared)), 2)
            }
            clear = {p: g for p, g in gaps.items() if min(map(abs, g)) > least - EPSILON}
            reversed_pairs = [list(pair) for pair, gap in clear.items() if gap[0] * gap[1] < 0]
            tied = len(clear) < len(gaps)
            undecided = cases < MIN_TO_TEST or (tied and not reversed_pairs)
            yield {
                "cases": cases,
                "settings": [title, other_title],
                **describe_headline(main),
                "scores": {n: [a, b] for n, a, b in zip(names, here, there, strict=True)},
                "holds": None if undecided else not reversed_pairs,
                "reversed": reversed_pairs,
            }


def _on_common_cases(sides: Sequence[Side], kind: str) -> tuple[int, list[float]]:
    answers = [side.measure(kind) for side in sides]
    measured = (a.cases[a.usable(s.chosen)] for a, s in zip(answers, sides, strict=True))
    common = list(set.intersection(*map(set, measured)))
    return len(common), [
        a.by_case(a.primary_score, np.isin(a.cases, common)).value for a in answers
    ]
