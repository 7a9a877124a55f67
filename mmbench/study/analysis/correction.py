"""The assessor's means and paired differences, corrected by a study's ratings, as JSON."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, pairwise
from statistics import fmean
from typing import Any

import numpy as np

from mmbench.analysis.scored_arms import ScoredArm
from mmbench.benchmarks.added_rubrics import all_turns, questions
from mmbench.consultation.rubric import Criterion, Rating, Rubric
from mmbench.errors import InputError
from mmbench.scoring.diagnosis import TOLD, Answers, told
from mmbench.scoring.measure import Mask
from mmbench.scoring.record import Key, Record
from mmbench.stats.differences import by_jackknife
from mmbench.stats.intervals import Estimate, estimate
from mmbench.stats.ppi import Sample, Scale, correct
from mmbench.stats.scores import Floats, Score, mean
from mmbench.stats.undefined import UndefinedError, require
from mmbench.study.analysis.original_draw import Draw, DrawnArm, original_draw
from mmbench.study.blinded_item import DIAGNOSIS
from mmbench.study.store import Assignment, Origin, Study

MOST_UNASSESSED = MOST_SKIPPED = 0.1

Json = dict[str, Any]
Work = Sequence[dict[Origin, Assignment]]  # for each rater


@dataclass(frozen=True)
class _Scores:
    """One question's scores in an arm, or their differences between two. NaN is no score.

    `asked`, `assessed` (the mean of all repeats) and `first` (the repeat that people see) have an
    entry a scenario. `people` and `reached` have a row a rater, and a column a drawn scenario.
    """

    asked: Mask
    assessed: Floats
    first: Floats
    people: Floats
    reached: Mask
    paired: bool = False

    def __sub__(self, other: "_Scores") -> "_Scores":
        # A rater counts only where they scored both, so a strict one cannot pass for a weak arm.
        return _Scores(
            self.asked & other.asked,
            self.assessed - other.assessed,
            self.first - other.first,
            self.people - other.people,
            self.reached & other.reached,
            paired=True,
        )


def correction(study: Study, arms: Sequence[ScoredArm]) -> Json:
    """Correct all that both people and the assessor rated. Refuses if nothing can be."""
    try:
        return _correction(study, arms)
    except UndefinedError as error:
        raise InputError(f"{study.folder} cannot correct the assessor: {error}.") from None


def _correction(study: Study, arms: Sequence[ScoredArm]) -> Json:
    if (rubric := study.design.rubric) is None:
        raise UndefinedError("its raters diagnose cases, and rate no run")
    draw, origins = original_draw(study, rubric, arms), study.origins()
    for run in (arm.scored.run for arm in draw.arms):
        require(
            run.manifest.added_rubrics.get(rubric.name, rubric).digest == rubric.digest,
            f"{run.folder} was assessed on a different rubric called '{rubric.name}'",
        )
    work = [{origins[each.code]: each for each in study.work(r.name)} for r in study.raters]
    found: dict[str, list[Json]] = {"means": [], "differences": [], "left_out": []}
    for about, scale, scores_of in _questions(rubric, work):
        scores = {arm.scored.name: each for arm in draw.arms if (each := scores_of(arm))}
        rows = [("means", {"arm": name}, each, scale) for name, each in scores.items()]
        rows += [
            ("differences", {"first": a, "second": b}, scores[a] - scores[b], scale.of_differences)
            for a, b in combinations(scores, 2)
        ]
        for kind, names, each, ends in rows:
            try:
                found[kind].append(about | names | _figures(each, draw, ends))
            except UndefinedError as error:
                left = {"arms": list(names.values()), "reason": str(error)}
                found["left_out"].append(about | left)
    reasons = dict.fromkeys(each["reason"] for each in found["left_out"])
    require(found["means"], next(iter(reasons), "its raters were asked nothing of these arms"))
    return {
        "study": str(study.folder),
        "rubric": rubric.name,
        "simulated": study.design.simulated,
        "cases": len(set(draw.cases)),
        "arms": [
            {"arm": arm.scored.name, "assessor": arm.scored.assessor, "left_out": arm.left_out}
            for arm in draw.arms
        ],
        **found,
    }


def _questions(
    rubric: Rubric, work: Work
) -> Iterator[tuple[Json, Scale, Callable[[DrawnArm], _Scores | None]]]:
    """The told diagnosis and each criterion: its names, its scale, and how to score an arm."""
    about = {"measure": TOLD, "criterion": "accuracy", "title": "Told accuracy", "unit": "percent"}
    yield about, Scale(0, 1, 1), partial(_told_scores, work)
    titles = [each.title for each in rubric.criteria]
    for criterion in rubric.criteria:
        points = sorted(criterion.scale)
        about = {
            "measure": rubric.name,
            "criterion": criterion.id,
            "title": criterion.title + f" [{criterion.id}]" * (titles.count(criterion.title) > 1),
            "unit": "percent" if points == [0, 1] else "score",
        }
        scale = Scale(points[0], points[-1], min(b - a for a, b in pairwise(points)))
        yield about, scale, partial(_criterion_scores, work, rubric, criterion)


def _criterion_scores(
    work: Work, rubric: Rubric, criterion: Criterion, arm: DrawnArm
) -> _Scores | None:
    alone = rubric.model_copy(update={"criteria": (criterion,)})

    def keys(criteria: Sequence[Criterion]) -> list[str]:
        return [each.id for each in criteria if each.id.partition("@")[0] == criterion.id]

    def asked(record: Record) -> bool:
        assert record.consultation is not None
        return bool(questions(alone, record.case, all_turns(record.consultation)))

    def by_assessor(record: Record) -> float:
        rating = record.rating(arm.scored.assessor or "", rubric.name)
        scores = criterion.scores_in(rating.scores) if rating and not rating.failure else []
        return fmean(scores) if scores and set(scores) <= criterion.scale.keys() else np.nan

    def by_rater(given: Assignment, _: Origin) -> float:
        scores = [float(given.answers.get(key, np.nan)) for key in keys(given.blinded.criteria)]
        return fmean(scores) if scores else np.nan

    if not any(keys(work[0][origin].blinded.criteria) for origin in arm.origins):
        return None
    return _scores(arm, work, by_assessor, by_rater, asked)


def _told_scores(work: Work, arm: DrawnArm) -> _Scores | None:
    """Whether the diagnosis read off a dialogue is right, by the rule of the report's own score."""
    scored, measure = arm.scored, arm.scored.measures.get(TOLD)
    # Under pressure, raters read on past the point at which the told diagnosis is taken.
    if not isinstance(measure, Answers) or "pressure" in scored.stressed:
        return None
    if not work[0][arm.origins[0]].blinded.prompt:
        return None
    right = np.where(measure.measured, measure.scores["accuracy"].rows[:, 0], np.nan)
    places = {record.key: n for n, record in enumerate(scored.records)}

    def by_rater(given: Assignment, origin: Origin) -> float:
        if DIAGNOSIS not in given.answers:
            return np.nan
        key = Key(origin.arm, origin.item, origin.temperament, origin.repeat)
        rating = Rating(diagnoses=(str(given.answers[DIAGNOSIS]),))
        read = replace(scored.records[places[key]], ratings={given.rater: {TOLD: rating}})
        return told([read], given.rater, scored.diagnoses).scores["accuracy"].value

    return _scores(arm, work, lambda record: right[places[record.key]], by_rater, lambda _: True)


def _scores(
    arm: DrawnArm,
    work: Work,
    by_assessor: Callable[[Record], float],
    by_rater: Callable[[Assignment, Origin], float],
    asked: Callable[[Record], bool],
) -> _Scores:
    repeats = [[by_assessor(record) for record in records] for records in arm.records]
    known = [[score for score in scores if not np.isnan(score)] for scores in repeats]
    people = np.array([[by_rater(given[o], o) for o in arm.origins] for given in work])
    positions = np.array([[given[o].position for o in arm.origins] for given in work])
    # Each rater's order is random, so stopping early leaves a fair sample. Skipping does not.
    last = np.where(np.isnan(people), 0, positions).max(axis=1, keepdims=True)
    return _Scores(
        np.array([asked(records[0]) for records in arm.records]),
        np.array([fmean(scores) if scores else np.nan for scores in known]),
        np.array([scores[0] for scores in repeats]),
        people,
        positions <= last,
    )


def _figures(scores: _Scores, draw: Draw, scale: Scale) -> Json:
    """The raw, corrected and people's estimates over the scenarios that the question is put to."""
    asked, cases = scores.asked, draw.cases[scores.asked]
    assessed = scores.assessed[asked]
    known = ~np.isnan(assessed)
    require(
        known.any() and 1 - known.mean() <= MOST_UNASSESSED,
        f"the assessor has scored {known.sum()} of {len(known)} scenarios on this rubric; "
        "run `mmbench assess` with it",
    )
    rated = asked[draw.drawn] & ~np.isnan(scores.people).all(axis=0)
    reached = asked[draw.drawn] & scores.reached.any(axis=0)
    skipped = int(np.sum(reached & ~rated))
    require(
        skipped <= MOST_SKIPPED * reached.sum(),
        f"the raters passed over {skipped} of the {reached.sum()} scenarios that they reached, "
        "and those may be the hard ones; have them rated",
    )
    drawn = draw.drawn[rated]
    # Any guess at a score that the assessor lacks will do: the people's ratings correct it too.
    guess = float(assessed[known].mean())
    sample = Sample(
        cases,
        np.nan_to_num(assessed, nan=guess),
        (np.cumsum(asked) - 1)[drawn],
        draw.probabilities[drawn],
        np.nanmean(scores.people[:, rated], axis=0),
        np.nan_to_num(scores.first[drawn], nan=guess),
        skipped / max(int(reached.sum()), 1),
    )
    found = correct(sample, scale)
    raw = mean(assessed[known], scale.lowest, scale.highest).by_case(cases[known])
    return {
        "corrected": _described(found.corrected),
        "assessor": _described(_paired(raw) if scores.paired else estimate(raw)),
        "people": _described(found.people),
        "rated_cases": found.rated_cases,
        "effective_cases": found.effective_cases,
        "skipped": skipped,
        "reliance": found.reliance,
    }


def _paired(differences: Score) -> Estimate:
    """The mean of each case's difference, with the interval that `compare` gives."""
    low, high = differences.lowest, differences.highest
    found = by_jackknife(differences, mean(np.zeros(len(differences.rows)), low, high), paired=True)
    ends = (max(found.interval[0], low), min(found.interval[1], high)) if found else None
    return Estimate(differences.value, ends)


def _described(each: Estimate) -> Json:
    return {"value": each.value, "interval": each.interval and list(each.interval)}
