"""The opening of the analysis: which system is rated best, and which way the scores run."""

from collections import Counter
from collections.abc import Iterator, Sequence

from mmbench.consultation.rubric import Rubric, built_in_names, built_in_rubric
from mmbench.study.analysis.input import Stats

TIE = 1e-9


def describe_criteria(names: Sequence[str], rubric: Rubric | None) -> dict[str, Stats]:
    """Each criterion's title and the ends of its scale. A plain table gives only the names."""
    found: dict[str, Stats] = {name: {"title": name, "worst": None, "best": None} for name in names}
    criteria = rubric.criteria if rubric else ()
    uses = Counter(each.title for each in criteria)
    for each in criteria:
        if each.id in found:
            steps = sorted(each.scale.items(), reverse=each.better == "lower")
            worst, *_, best = (f"{score} = {word}" for score, word in steps)
            title = each.title + f" [{each.id}]" * (uses[each.title] > 1)
            found[each.id] = {"title": title, "worst": worst, "best": best}
    return found


def headline(result: Stats, rubric: Rubric | None) -> str:
    """A few sentences that name the winner, if the ratings support one."""
    if not result["composite"]:
        return "No rating is complete and in numbers, so the systems cannot be ranked."
    criteria = rubric.criteria if rubric else ()
    known = rubric and rubric.name in built_in_names() and rubric == built_in_rubric(rubric.name)
    known = known or (rubric and all(each.better for each in criteria))
    direction = (
        "Higher is better on every criterion, and the composite is their sum."
        if known
        else "The composite sums the criteria, and higher is taken to be better on each: "
        "if one runs the other way, reverse its scores before you trust this."
    )
    if lower := [each.title for each in criteria if each.better == "lower"]:
        direction = (
            f"Lower is better on {_joined(lower)}, so the composite and the critical scores use "
            "that scale reversed. On any other criterion, higher is taken to be better."
        )
    label = "SIMULATED ratings: " if result["simulated"] else ""
    return label + " ".join([*_ranking(result), direction])


def _ranking(result: Stats) -> Iterator[str]:
    means = {system: found["mean"] for system, found in result["composite"].items()}
    leader, *others = sorted(means, key=lambda system: -means[system])
    top = f"{means[leader]:.2f}"
    if not others:
        yield f"Only {leader} has complete ratings, with a mean composite of {top}."
        return
    if tied := [system for system in others if means[leader] - means[system] < TIE]:
        yield f"No system leads: {_joined([leader, *tied])} tie at a mean composite of {top}."
        return
    tests = {frozenset([test["first"], test["second"]]): test for test in result["blocked_pairs"]}
    ahead, unclear, behind, untested = (list[str]() for _ in range(4))
    for system in others:
        if (test := tests.get(frozenset([leader, system]))) is None:
            untested.append(system)
        elif not test["significant"]:
            unclear.append(system)
        else:  # means over different scenarios can run against the paired difference
            leads = (test["difference"] > 0) == (test["first"] == leader)
            (ahead if leads else behind).append(system)
    scores = f"a mean composite of {top} against {means[others[0]]:.2f} for {others[0]}"
    if ahead == others:
        rest = "every other system" if len(others) > 1 else others[0]
        yield f"{leader} is rated best, with {scores}."
        yield f"Its lead over {rest} is more than chance."
    else:
        yield f"There is no clear winner. {leader} scores highest, with {scores}."
        for systems, sentence in [
            (unclear, "Its lead over {} may be chance."),
            (untested, "Its lead over {} cannot be tested on these ratings."),
            (behind, "On the scenarios that they share, it is behind {} by more than chance."),
            (ahead, "Its lead over {} is more than chance."),
        ]:
            if systems:
                yield sentence.format(_joined(systems))
    if untested != others:
        yield "The tests are paired by scenario, and corrected for the number of pairs."


def _joined(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
