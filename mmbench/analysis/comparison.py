"""`compare`: paired tests between arms, on the cases that they share."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import Any

import numpy as np

from mmbench.analysis.groups import MIN_TO_TEST
from mmbench.analysis.scored_arms import ScoredArm, classifiers, scored_arms
from mmbench.analysis.significance import (
    Side,
    Test,
    adjust,
    labelled,
    labelled_tests,
    rank_tests,
    resampled,
    used,
)
from mmbench.analysis.warnings import run_warnings
from mmbench.errors import InputError, suggestion
from mmbench.files import digest
from mmbench.scoring.diagnosis import FILED, TOLD, Answers
from mmbench.scoring.measure import Mask
from mmbench.stats.differences import ALPHA
from mmbench.stats.scores import EPSILON

SCHEMA_VERSION = 1


def compare_arms(arms: Sequence[ScoredArm], baseline: str | None = None) -> dict[str, Any]:
    """Every pair, or every arm against the baseline."""
    if len(benchmarks := sorted({arm.run.setup.benchmark for arm in arms})) > 1:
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
    elif baseline in names:
        pairs = [(arm, rivals[names.index(baseline)]) for arm in rivals if arm.name != baseline]
    else:
        raise InputError(f"there is no arm called '{baseline}'{suggestion(baseline, names)}")
    comparisons = [_comparison(*pair, kind) for pair in pairs if (kind := _kind(pair))]
    refused = [_why_apart(*pair) for pair in pairs if not _kind(pair)]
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
        "repeats": [spread for arm in arms if (spread := _repeats(arm))],
        "rankings": list(_rankings(arms)),
    }


def _classifiers(arms: Sequence[ScoredArm]) -> list[ScoredArm]:
    """The first cue as an arm of its own."""
    return [
        replace(arm, name=name, measures=dict.fromkeys([TOLD, FILED], arm.measures["cues_alone"]))
        for name, arm in classifiers(arms).items()
    ]


def _alike(arms: Sequence[ScoredArm]) -> list[Mask]:
    """For each arm, its records of the cases and temperaments that all the arms share."""
    shared = set.intersection(*(set(arm.run.case_hashes.items()) for arm in arms))
    ids = {case_id for case_id, _ in shared}
    talking = [arm.temperaments for arm in arms if arm.temperaments]
    # With no temperament in common, the temperaments are compared too, as a warning says.
    common = (set.intersection(*talking) if talking else None) or set().union(*talking)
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


def _kind(arms: Sequence[ScoredArm]) -> str | None:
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


def _comparison(first: ScoredArm, second: ScoredArm, kind: str) -> dict[str, Any]:
    arms = first, second
    one, other = (Side(arm.measures, mask) for arm, mask in zip(arms, _alike(arms), strict=True))
    sides = used(one, other, kind, paired=True)
    main, common = sides[0]
    cases = len(np.unique(main.cases[common]))
    # Made anew on the common cases, so that both count the same classes in the same columns.
    answers = [measure.only(mask) for measure, mask in sides if isinstance(measure, Answers)]
    tests = dict(_f1_tests(kind, *answers)) if cases and answers else {}
    tests |= rank_tests(one, other, kind, paired=True)
    tests |= labelled_tests(one, other, kind, paired=True)
    return {
        "first": first.name,
        "second": second.name,
        "diagnosis": kind,
        "lead": main.lead,
        **labelled(main, main.lead),
        "cases": cases,
        "left_out": len({r.key.case_id for arm in arms for r in arm.records}) - cases,
        "tests": tests,
    }


def _f1_tests(kind: str, first: Answers, second: Answers) -> Iterator[tuple[str, Test]]:
    for rule in ("f1_weighted", "f1_macro", "f1_paper"):
        test = resampled(*(each.by_case(rule, each.measured) for each in (first, second)))
        yield rule, test | {"measure": kind, "score": rule}


def _repeats(arm: ScoredArm) -> dict[str, Any] | None:
    """On the cases measured in every repeat, so that only sampling sets them apart."""
    answers, repeats = arm.main, np.array([r.key.repeat for r in arm.records])
    masks = [answers.usable(repeats == number) for number in np.unique(repeats)]
    masks = [mask for mask in masks if mask.any()]
    if len(masks) < 2:
        return None
    common = set.intersection(*(set(answers.cases[mask]) for mask in masks))
    if not common:
        return None
    within = np.isin(answers.cases, list(common))
    scores = [answers.by_case(answers.lead, mask & within).value for mask in masks]
    spread = float(np.std(scores, ddof=1))
    return {
        "arm": arm.name,
        "cases": len(common),
        "lead": answers.lead,
        **labelled(answers, answers.lead),
        answers.lead: scores,
        "sd": spread,
    }


def _rankings(arms: Sequence[ScoredArm]) -> Iterator[dict[str, Any]]:
    """For each two settings of patient and assessor that the same doctors ran under."""
    settings: dict[str, tuple[str, dict[str, ScoredArm]]] = {}
    for run in {arm.run.folder: arm.run for arm in arms}.values():
        manifest = run.setup
        assessors: list[str | None] = [*manifest.full_assessors]
        for assessor in assessors or [None]:
            patient = manifest.patient["model"] if manifest.patient else "no patient"
            key = digest([manifest.patient, manifest.assessors.get(assessor or "")])
            title = f"{patient} and {assessor or 'no assessor'}"
            doctors = settings.setdefault(key, (title, {}))[1]
            if len(manifest.full_assessors) > 1 or len(arms) > len(
                manifest.arms
            ):  # else none to match
                scored = [arm for arm in arms if arm.run is run and arm.assessor == assessor]
                for arm in scored or scored_arms([run], assessor):
                    doctors.setdefault(digest(arm.arm.model_dump(exclude={"name"})), arm)
    for pair, open_ended in product(combinations(settings.values(), 2), (False, True)):
        (title, doctors), (other_title, others) = pair
        shared = [k for k in doctors if k in others and doctors[k].arm.open_ended == open_ended]
        both = [side[key] for side in (doctors, others) for key in shared]
        if len(shared) < 2 or not (kind := _kind(both)):
            continue
        sides = [Side(a.measures, m) for a, m in zip(both, _alike(both), strict=True)]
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
                "lead": main.lead,
                **labelled(main, main.lead),
                main.lead: {n: [a, b] for n, a, b in zip(names, here, there, strict=True)},
                "holds": None if undecided else not reversed_pairs,
                "reversed": reversed_pairs,
            }


def _on_common_cases(sides: Sequence[Side], kind: str) -> tuple[int, list[float]]:
    answers = [side.measure(kind) for side in sides]
    measured = (a.cases[a.usable(s.chosen)] for a, s in zip(answers, sides, strict=True))
    common = list(set.intersection(*map(set, measured)))
    return len(common), [a.by_case(a.lead, np.isin(a.cases, common)).value for a in answers]
