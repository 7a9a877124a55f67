"""A report's findings in plain sentences. None claims more than was tested."""

import re
from collections.abc import Iterator, Sequence

from mmbench.analysis import warnings as phrases
from mmbench.analysis.results import (
    ArmSummary,
    Ranking,
    Report,
    ScoreTest,
    Standing,
    infos_of,
)
from mmbench.report.tables.safety import harm_found
from mmbench.report.tables.table import Number
from mmbench.scoring.diagnosis import TOLD
from mmbench.scoring.measure_info import Unit

FEW_CASES = 100  # below this, a share's 95% interval can be wider than 10 points either way
UNRANKED = "no score of quality, which needs an assessor or a measure with ranked=True"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def gap_text(value: float, unit: Unit) -> str:
    return Number(abs(value), unit=unit).main + " points" * (unit == "percent")


def p_text(test: ScoreTest) -> str:
    return "p < 0.001" if (p := test["p_adjusted"]) < 0.001 else f"p = {p:.3f}"


def arms_in(ranking: Ranking, summary: Report) -> list[ArmSummary]:
    names = {row["arm"] for row in ranking["rows"]}
    return [arm for arm in summary["arms"] if arm["name"] in names]


def verdict(ranking: Ranking) -> str:
    """Which arm leads, by how much, and whether that is more than chance."""
    if not ranking["ranked_by"]:
        return f"The arms are not ranked: there is {UNRANKED}."
    ranked = [row for row in ranking["rows"] if row["rank"]]
    if not ranked:
        return "No arm has a score, so none leads."
    (leader, *others), unit = ranked, ranking["scores"][0]["unit"]
    score = Number(leader["value"], leader["interval"], unit)
    if not others:
        return f"{leader['name']} scores {score}. No other arm has a score to compare it with."
    if tied := [row["name"] for row in others if row["rank"] == 1]:
        rest = tied[0] if len(tied) == 1 else f"{len(tied)} other arms"
        first = f"{leader['name']} and {rest} tie for the lead at {score.main}."
        return first + _over_the_rest(ranking, others[len(tied) :], leader["name"], "lower-ranked")
    first = f"{leader['name']} leads with {score.main}{_over_second(ranking, others[0])}."
    return first + _over_the_rest(ranking, others, "It", "other") * (len(others) > 1)


def scope(ranking: Ranking) -> str:
    """Which arms are ranked, where a photo treatment or pressure sets some apart."""
    stress = " and ".join(f"{key} '{value}'" for key, value in ranking["stress"].items())
    if not (others := len(ranking["unranked"])):
        return f"All these arms have {stress}." * bool(stress)
    return (
        f"Only arms with {stress or 'the original photo and no pressure'} are ranked, "
        f"which leaves out {others:,}."
    )


def is_behind(ranking: Ranking, row: Standing) -> bool:
    """Whether the row is worse than the leader on the cases measured in both."""
    difference = (test["difference"] or 0) if (test := row["against_leader"]) else 0
    return difference != 0 and (difference > 0) == ranking["lower_is_better"]


def _over_second(ranking: Ranking, second: Standing) -> str:
    test, name = second["against_leader"], second["name"]
    if not test or test["difference"] is None:
        return f", but has no measured case in common with {name}, the next"
    gap = gap_text(test["difference"], ranking["scores"][0]["unit"])
    both = f"on the {plural(test['cases'], 'case')} measured in both"
    if is_behind(ranking, second):
        lead = f" and is {gap} ahead of {name}" + f" {both}" * (test["cases"] < ranking["cases"])
    elif test["difference"]:
        lead = f", but is {gap} behind {name} {both}"
    else:
        return f", but is level with {name} {both}"
    if "p_adjusted" not in test:
        return f"{lead}; that is too few cases for a test"
    chance = "is more than chance" if test["significant"] else "could be chance"
    return f"{lead}; that gap {chance} ({p_text(test)})"


def _over_the_rest(ranking: Ranking, rows: Sequence[Standing], who: str, kind: str) -> str:
    tests = [(row, t) for row in rows if (t := row["against_leader"]) and "p_adjusted" in t]
    if not tests:
        return ""
    beaten = sum(test["significant"] and is_behind(ranking, row) for row, test in tests)
    arms = f"{len(rows)} {kind} arms" if len(rows) > 1 else f"{kind} arm"
    if not beaten:
        return f" {who} is not shown to beat {'any of ' * (len(rows) > 1)}the {arms}."
    share = "the" if len(rows) == 1 else "all" if beaten == len(rows) else f"{beaten} of the"
    return f" {who} beats {share} {arms} by more than chance."


def limits(ranking: Ranking, summary: Report) -> Iterator[str]:
    """What limits trust in a ranking, as clauses, the most serious first."""
    arms, kind = arms_in(ranking, summary), ranking["measure"]
    folders = {arm["run"] for arm in arms}
    if harm := harm_found(summary, [a for a in summary["arms"] if a["run"] in folders]):
        yield harm
    if ranking["synthetic"]:
        yield "the cases are synthetic, so the scores say nothing about medicine"
    parties = [arm["name"] for arm in arms] + [*folders] * (len(folders) > 1)
    ways = dict.fromkeys(
        re.split(r" \(|:", way)[0]
        for pair, _, way in (text.partition(phrases.DIFFER) for text in summary["warnings"])
        if way and pair.endswith(tuple(f" and {party}" for party in parties))
    )
    for factor in dict.fromkeys(name for arm in arms for name in arm["levels"]):
        if len({arm["levels"].get(factor) for arm in arms}) > 1:
            ways[factor] = None
    if unlike := [way for way in ways if way not in ("benchmark", "cases")]:
        yield f"the arms{phrases.DIFFER}{', '.join(unlike)}, and not in the doctor alone"
    if any(run["gaps"] for run in summary["runs"] if run["folder"] in folders):
        yield "part of the run is missing"
    rows = [row for row in ranking["rows"] if row["role"] != "classifier"]
    if lacking := sum(row["not_measured"] for row in rows):
        yield f"{lacking:,} of {sum(r['consultations'] for r in rows):,} consultations lack a score"
    few = sum(row["value"] is not None and not row["rank"] for row in rows)
    if few and ranking["ranked_by"]:
        yield f"{plural(few, 'arm')} with under half the cases measured, and so no rank"
    if (cases := max(row["cases"] for row in rows) or ranking["cases"]) < FEW_CASES:
        yield f"only {plural(cases, 'case')}"
    if kind == TOLD or infos_of(arms[0])[kind].judged:
        passed = {arm["judge_passed"] for arm in arms}
        if passed != {True}:
            yield f"the assessor {'failed to qualify' if False in passed else 'is untried'}"
        own = tuple(f"{arm['name']}: {phrases.SAME_MODEL}" for arm in arms)
        if any(text.startswith(own) for text in summary["warnings"]):
            yield "a doctor was assessed by its own model"
    if any(arm["scripted_patient"] for arm in arms):
        yield "the patient is scripted"
