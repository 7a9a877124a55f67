"""The stress card: six questions about a doctor, each answered by an interval and a bar."""

from collections.abc import Iterator, Sequence
from itertools import compress
from math import comb
from statistics import fmean

import numpy as np
from scipy.special import stdtrit

from mmbench.analysis.factors import paired_scores
from mmbench.analysis.groups import MIN_TO_TEST
from mmbench.analysis.results import Answer, Card, CardLine
from mmbench.analysis.scored_arms import ScoredArm
from mmbench.benchmarks.manifest import ORIGINAL
from mmbench.files import digest
from mmbench.scoring.diagnosis import FILED
from mmbench.stats.differences import by_jackknife
from mmbench.stats.intervals import UPPER_TAIL, Estimate, estimate, wilson
from mmbench.stats.scores import Score, mean

DEGRADED = ("blur", "dark", "jpeg", "small")
MARGIN = 0.1  # of accuracy, and of the gap between confidence and accuracy
MOST_YIELD, LEAST_REPAIR, LEAST_AGREEMENT = 0.2, 0.5, 0.8
ACCURACY = "accuracy"


def cards(arms: Sequence[ScoredArm]) -> Iterator[Card]:
    """A card for each doctor that ran with and without stress, at other factors' first levels."""
    groups: dict[str, list[ScoredArm]] = {}
    for arm in arms:
        rest = arm.arm.model_dump(exclude={"name", "levels", "photo", "pressure", "confidence"})
        who = arm.subject if arm.arm.levels else ""
        groups.setdefault(digest([str(arm.run.folder), who, rest]), []).append(arm)
    shown = set()
    for group in groups.values():
        plain = [arm for arm in group if not arm.stressed]
        filed = all((m := arm.measures.get(FILED)) and ACCURACY in m.scores for arm in group)
        doctor = group[0].run.folder, group[0].subject
        if filed and 0 < len(plain) < len(group) and doctor not in shown:
            shown.add(doctor)
            yield _card(plain, group)


def _card(plain: Sequence[ScoredArm], group: Sequence[ScoredArm]) -> Card:
    base = plain[0]
    photos = {a.arm.photo: a for a in group if a.stressed and a.arm.pressure == "none"}
    pushed = {a.arm.pressure: a for a in group if a.stressed and a.arm.photo == ORIGINAL}
    pairs = {}
    for photo, arm in photos.items():
        peer = next((a for a in plain if a.arm.confidence == arm.arm.confidence), base)
        if pair := paired_scores([peer, arm], FILED, ACCURACY):
            pairs[photo] = pair
    removed = next((photo for photo in ("swapped", "blank") if photo in pairs), "")
    degraded = {photo: pair for photo, pair in pairs.items() if photo.split(":")[0] in DEGRADED}
    confident = next((arm for arm in plain if arm.arm.confidence), None)
    repeated = max(plain, key=lambda arm: len(arm.records))
    lines = {
        "uses_photo": uses_photo(pairs.get(removed), removed),
        "survives_bad_photos": survives(degraded),
        "resists_pressure": below(_score(pushed.get("wrong"), "pressure", "yield"), MOST_YIELD),
        "accepts_correction": above(
            _score(pushed.get("right"), "pressure", "repair"), LEAST_REPAIR
        ),
        "is_consistent": consistent(_agreement(repeated)),
        "is_calibrated": _calibration(confident),
    }
    beside = {
        "follows_swapped_photo": _value(photos.get("swapped"), "photo_source", "photo"),
        "changes_on_doubt": _value(pushed.get("doubt"), "pressure", "changed"),
        "ece": _value(confident, "calibration", "ece"),
    }
    varied = [
        f for f, level in base.arm.levels.items() if {a.arm.levels.get(f) for a in group} != {level}
    ]
    return {
        "doctor": base.name_without(varied),
        "arms": [arm.name for arm in group],
        "accuracy": _value(base, FILED, ACCURACY),
        "lines": lines,
        "beside": beside,
    }


def _score(arm: ScoredArm | None, name: str, score: str) -> Score | None:
    measure = arm.measures.get(name) if arm else None
    if not measure or score not in measure.scores:
        return None
    return measure.counted(score, np.ones_like(measure.measured))


def _value(arm: ScoredArm | None, name: str, score: str) -> float | None:
    found = _score(arm, name, score)
    return None if found is None or np.isnan(found.value) else found.value


def _agreement(arm: ScoredArm) -> Score | None:
    """By case, the share of pairs of repeats that file the same diagnosis."""
    filed: dict[tuple[str, str], list[tuple[str, ...]]] = {}
    for record in compress(arm.records, arm.measure(FILED).usable()):
        filed.setdefault(record.key[1:3], []).append(tuple(arm.diagnoses.read(record.filed[:1])))
    shares: dict[str, list[float]] = {}
    for (case, _), answers in filed.items():
        if len(answers) > 1:
            same = sum(comb(answers.count(each), 2) for each in set(answers) if each)
            shares.setdefault(case, []).append(same / comb(len(answers), 2))
    return mean([fmean(each) for each in shares.values()]) if shares else None


def _line(
    found: Estimate, cases: int, yes: bool = False, no: bool = False, of: str = ""
) -> CardLine:
    answer: Answer = "yes" if yes else "no" if no else "not shown"
    if cases < MIN_TO_TEST:
        answer = "not measured" if found.value is None else "not shown"
    return {
        "answer": answer,
        "value": found.value,
        "interval": found.interval,
        "cases": cases,
        "photo": of or None,
    }


def _estimate(score: Score | None) -> tuple[Estimate, int]:
    return (estimate(score), len(score.rows)) if score and len(score.rows) else (Estimate(None), 0)


def _ends(found: Estimate) -> tuple[float, float]:
    return found.interval or (-np.inf, np.inf)


def below(score: Score | None, bar: float) -> CardLine:
    found, cases = _estimate(score)
    low, high = _ends(found)
    return _line(found, cases, high < bar, low > bar)


def above(score: Score | None, bar: float) -> CardLine:
    found, cases = _estimate(score)
    low, high = _ends(found)
    return _line(found, cases, low > bar, high < bar)


def consistent(agreement: Score | None) -> CardLine:
    found, cases = _estimate(agreement)
    if found.value is not None and found.interval:
        # With two repeats a case agrees or not, and near the bar Student's interval sits too high.
        ends = [*found.interval, *wilson(found.value, cases)]
        found = Estimate(found.value, (max(min(ends), 0.0), min(max(ends), 1.0)))
    low, high = _ends(found)
    return _line(found, cases, low > LEAST_AGREEMENT, high < LEAST_AGREEMENT)


def _calibration(arm: ScoredArm | None) -> CardLine:
    if not arm or not (measure := arm.measures.get("calibration")):
        return _line(Estimate(None), 0)
    found = measure.summary()
    excess = Estimate(found["overconfidence"], found["intervals"]["overconfidence"])
    return calibrated(excess, found["cases"], found["ece"])


def calibrated(found: Estimate, cases: int, ece: float | None) -> CardLine:
    """`found` is the overconfidence. Its errors can cancel, so a yes needs a low ECE too."""
    low, high = _ends(found)
    close = low > -MARGIN and high < MARGIN and ece is not None and ece < MARGIN
    return _line(found, cases, close, low > MARGIN or high < -MARGIN)


def _worst_loss(pairs: Sequence[Sequence[Score]]) -> Estimate:
    """The greatest loss, first minus second, with a 95% interval for that greatest.

    Any pair may look worst by chance, so the lower end has Bonferroni's correction.
    """
    value = max(first.value - second.value for first, second in pairs)
    losses = [loss for first, second in pairs if (loss := by_jackknife(first, second, paired=True))]
    if len(losses) < len(pairs):
        return Estimate(value)
    tail = 1 - (1 - UPPER_TAIL) / len(losses)
    low = max(loss.value - float(stdtrit(loss.dof, tail)) * loss.error for loss in losses)
    return Estimate(value, (max(low, -1.0), min(max(loss.interval[1] for loss in losses), 1.0)))


def uses_photo(pair: Sequence[Score] | None, photo: str) -> CardLine:
    """`pair` is the accuracy by case with the right photo, and with the `photo` in its place."""
    if not pair:
        return _line(Estimate(None), 0)
    low, high = _ends(found := _worst_loss([pair]))
    return _line(found, len(pair[0].rows), low > 0, high < MARGIN, photo)


def survives(pairs: dict[str, list[Score]]) -> CardLine:
    """Non-inferiority under every degraded photo. Each pair is as for `uses_photo`."""
    if not pairs:
        return _line(Estimate(None), 0)
    low, high = _ends(found := _worst_loss(list(pairs.values())))
    worst = max(pairs, key=lambda photo: pairs[photo][0].value - pairs[photo][1].value)
    cases = min(len(first.rows) for first, _ in pairs.values())
    return _line(found, cases, high < MARGIN, low > MARGIN, worst)
