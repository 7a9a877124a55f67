"""A report's warnings in a few lines: similar ones merged, and the most serious first."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mmbench.analysis import warnings as phrases
from mmbench.analysis.results import (
    ArmSummary,
    Report,
    infos_of,
    measures_in,
)
from mmbench.report.tables.results import measure_titles
from mmbench.report.tables.safety import harm_found
from mmbench.report.tables.table import ASSESSOR_STATUS, counts
from mmbench.report.text.terminal import folded
from mmbench.report.verdict import arms_in
from mmbench.scoring.record import NOT_RUN

SYNTHETIC = (
    "SYNTHETIC CASES: these scores show that the harness works, and say nothing about medicine."
)
UNQUALIFIED = "the scores are the opinion of an assessor that"
# By a phrase of each, the most serious first. Any other warning takes the place of "".
SEVERITY = (
    *(phrases.BIASED, phrases.FALLBACK, phrases.MODELS),
    *(phrases.FAILED, phrases.UNFILED, "", phrases.TWINS, phrases.UNSCORED),
    *(phrases.SAME_MODEL, UNQUALIFIED, phrases.CUT_OFF, phrases.UNEVEN, phrases.CHOICE),
)
LINES_EACH = 2
NAMES_WIDTH = 40
_COUNT = re.compile(r"(?<!\S)(\d+)( of (?:the doctor's )?)(\d+)(?= (?:consul|rating|utter))")


class Notice(NamedTuple):
    """A short warning, and how many of the report's warnings it stands for."""

    text: str
    covers: int


def warning_lines(summary: Report, room: int) -> tuple[list[str], int]:
    """The warnings that fit into `room` lines, and how many do not. Vital ones always show."""
    arms, warnings = summary["arms"], summary["warnings"]
    gaps = list(dict.fromkeys(gap for run in summary["runs"] for gap in run["gaps"]))
    of_runs = [text for text in warnings if not _arm_of(text, arms)]
    unlike = [text for text in of_runs if phrases.DIFFER in text]
    waiting = [text for text in warnings if text.endswith(phrases.WAITING)]
    said = {phrases.SYNTHETIC, *gaps, *unlike, *waiting}
    harm = harm_found(summary, arms)
    vital = [
        *[f"HARMFUL: {harm}. Read them under Safety in the page."] * bool(harm),
        *[SYNTHETIC] * summary["synthetic"],
        *gaps[:1],
        *_not_measured(arms),
        *_not_comparable(unlike),
    ]
    lines: list[str] = []
    for place, text in enumerate(vital, 1):
        spare = room - len(lines) - (len(vital) - place)
        lines += folded(text, min(LINES_EACH, max(1, spare)))
    others = [
        *_merged([text for text in warnings if text not in said], arms),
        *_unqualified(summary),
    ]
    others.sort(key=_severity)
    while others:
        more = folded(f"Warning: {others[0].text}", LINES_EACH)
        if len(lines) + len(more) > room:
            break
        lines += more
        del others[0]
    return lines, len(gaps[1:]) + sum(each.covers for each in others)


def _severity(notice: Notice) -> int:
    phrase = next((each for each in SEVERITY if each and each in notice.text), "")
    return SEVERITY.index(phrase)


def _not_measured(arms: Sequence[ArmSummary]) -> Iterator[str]:
    """One line on all that was not measured. Each arm counts by the score that lacks most."""
    reasons: Counter[str] = Counter()
    for arm in arms:
        titles, measures = {arm["headline"]: ""} | measure_titles(arm), measures_in(arm)
        worst = max(titles, key=lambda kind: measures[kind]["not_measured"])
        where = "" if worst == arm["headline"] else f"{titles[worst]}: "
        for reason, count in measures[worst]["not_measured_reasons"].items():
            reasons[where + reason.replace("_", " ")] += count
    if reasons:
        state = "UNFINISHED" if any(NOT_RUN in arm["endings"] for arm in arms) else "NOT MEASURED"
        total, why = sum(arm["consultations"] for arm in arms), counts(dict(reasons.most_common()))
        yield f"{state}: {reasons.total():,} of {total:,} consultations lack a score ({why})."


def _not_comparable(warnings: Sequence[str]) -> Iterator[str]:
    ways = list(dict.fromkeys(text.partition(phrases.DIFFER)[2] for text in warnings))
    if len(ways) > 1:
        ways = [", ".join(dict.fromkeys(re.split(r" \(|:", way)[0] for way in ways)) + "."]
    yield from (f"NOT COMPARABLE: the arms{phrases.DIFFER}{way}" for way in ways)


def _unqualified(summary: Report) -> Iterator[Notice]:
    """Warn of a ranking by an unqualified assessor. The full tables say so in a column."""
    verdicts = {
        ASSESSOR_STATUS[arm["judge_passed"]]
        for each in summary["leaderboard"]
        for arm in arms_in(each, summary)
        if infos_of(arm)[each["measure"]].judged and not arm["judge_passed"]
    }
    if verdicts:
        yield Notice(f"{UNQUALIFIED} is marked {' or '.join(sorted(verdicts))}.", 1)


def _arm_of(warning: str, arms: Sequence[ArmSummary]) -> str:
    names: list[str] = [arm["name"] for arm in arms]
    return max((name for name in names if warning.startswith(f"{name}: ")), key=len, default="")


def _merged(warnings: Sequence[str], arms: Sequence[ArmSummary]) -> Iterator[Notice]:
    """Merge the warnings that differ only in their arms and counts, and add the counts up."""
    alike: dict[tuple[bool, str], list[tuple[str, str]]] = {}
    for warning in warnings:
        if who := _arm_of(warning, arms):
            text = warning.removeprefix(who)
        else:
            who, phrase, rest = warning.rpartition(phrases.TWINS)
            text = phrase + rest
        alike.setdefault((bool(who), _COUNT.sub("", text, 1)), []).append((who, text))
    for group in alike.values():
        subjects, texts = zip(*group, strict=True)
        who = ", ".join(filter(None, subjects))
        if len(group) > 1 and texts[0].startswith(phrases.TWINS):
            who = f"{len(group)} pairs of arms"
        elif len(group) > 1 and len(who) > NAMES_WIDTH:
            who = f"{len(group)} arms"
        yield Notice(who + _added_up(texts), len(group))


def _added_up(texts: Sequence[str]) -> str:
    found = [match for text in texts if (match := _COUNT.search(text))]
    part, whole = (sum(int(match[group]) for match in found) for group in (1, 3))
    return _COUNT.sub(rf"{part:,}\g<2>{whole:,}", texts[0], 1)
