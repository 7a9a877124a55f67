"""A study's draw, made again from its runs, which gives each scenario's chance of being drawn."""

import glob
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from mmbench.analysis.scored_arms import ScoredArm
from mmbench.consultation.rubric import Rubric
from mmbench.consultation.transcript import Outcome
from mmbench.scoring.record import Key, Record
from mmbench.stats.ppi import Indices
from mmbench.stats.scores import Floats
from mmbench.stats.undefined import require
from mmbench.study.blinded_item import BlindedItem
from mmbench.study.design.blinding import MASK
from mmbench.study.design.from_runs import System, candidates_of, rateable
from mmbench.study.design.rubrics import blinded_item_of, can_be_rated
from mmbench.study.design.sampling import balanced, inclusion_probabilities
from mmbench.study.store import Origin, Study

MOST_LEFT_OUT = 0.2  # of an arm's consultations, which no draw could reach
MOST_NEVER_DRAWN = 0.01  # of the scenarios


@dataclass(frozen=True)
class DrawnArm:
    """An arm's records in each scenario, of which people see the first, and the drawn origins."""

    scored: ScoredArm
    records: Sequence[Sequence[Record]]
    origins: Sequence[Origin]
    left_out: int


@dataclass(frozen=True)
class Draw:
    """Each scenario's case and chance, which scenarios were drawn, and the arms."""

    cases: Indices
    probabilities: Floats
    drawn: Indices
    arms: Sequence[DrawnArm]


def original_draw(study: Study, rubric: Rubric, arms: Sequence[ScoredArm]) -> Draw:
    """Raises `UndefinedError` unless the study's seed draws its very responses from these arms."""
    work, by_code = study.work(study.raters[0].name), study.origins()
    shown = {by_code[each.code]: each.blinded for each in work}
    require(all(origin.run for origin in shown), "it was not drawn from a run")
    origins: dict[tuple[str, str], dict[Key, Origin]] = defaultdict(dict)
    for each in shown:
        origins[each.run, each.arm][Key(each.arm, each.item, each.temperament, each.repeat)] = each
    matched = {source: _arm_of(*source, arms) for source in origins}
    chosen = [arm for arm in arms if any(arm is each for each in matched.values())]
    require(len(chosen) == len(matched), "it was drawn from several runs; name them all")
    of_arm = {arm.name: origins[source] for source, arm in matched.items()}
    systems = [System(a.name, a.run, a.arm, rateable(a.run, a.arm.name, rubric)) for a in chosen]
    pool, _ = candidates_of(systems)
    place, count = {each: n for n, each in enumerate(pool)}, max(each.scenario for each in work)
    drawn = [place[each] for each in balanced(pool, count, study.design.seed)]
    found = []
    for arm, system in zip(chosen, systems, strict=True):
        firsts = [record for each in pool if (record := system.record(each))]
        require(
            {firsts[n].key for n in drawn} == of_arm[arm.name].keys(),
            f"its seed does not draw its responses from {arm.run.folder} as that is now. Either "
            "they are of another run or were picked by hand, or the run has grown or changed. "
            "Draw a new study from the finished run",
        )
        rated = [of_arm[arm.name][firsts[n].key] for n in drawn]
        for n, origin in zip(drawn, rated, strict=True):
            require(
                _is_shown(shown[origin], rubric, firsts[n]),
                f"its raters saw another consultation of {arm.name} on case {origin.item} than "
                f"{arm.run.folder} holds. Report on the run that it was drawn from, {origin.run}",
            )
        found.append(_drawn_arm(arm, rubric, firsts, rated))
    probabilities = inclusion_probabilities(pool, count)
    never = probabilities == 0
    require(
        never.mean() <= MOST_NEVER_DRAWN and not never[drawn].any(),
        f"a balanced draw of {count} next to never reaches {never.sum()} of the {len(pool)} "
        "scenarios. Draw a larger study",
    )
    cases = np.unique([each.case for each in pool], return_inverse=True)[1]
    return Draw(cases, probabilities, np.array(drawn), found)


def _arm_of(folder: str, name: str, arms: Sequence[ScoredArm]) -> ScoredArm:
    """The arm in this folder, or the only one of its name: a run may have moved."""
    named = [arm for arm in arms if arm.arm.name == name]
    fitting = [arm for arm in named if arm.run.folder.resolve() == Path(folder)] or named
    require(len(fitting) == 1, f"it was drawn from the arm {name} of {folder}; name that run")
    return fitting[0]


def _is_shown(item: BlindedItem, rubric: Rubric, record: Record) -> bool:
    """Whether this is what the raters read, where a mask may stand for any text."""
    now, _ = blinded_item_of(rubric, record, str)
    return len(now.turns) == len(item.turns) and all(
        text == seen or fnmatchcase(text, "*".join(map(glob.escape, seen.split(MASK))))
        for (_, text), (_, seen) in zip(now.turns, item.turns, strict=True)
    )


def _drawn_arm(
    arm: ScoredArm, rubric: Rubric, firsts: Sequence[Record], origins: Sequence[Origin]
) -> DrawnArm:
    repeats: dict[Key, list[Record]] = defaultdict(list)
    unanswered = 0
    for record in sorted(arm.records, key=lambda record: record.key.repeat):
        if can_be_rated(rubric, record):
            repeats[record.key._replace(repeat=0)].append(record)
        elif not record.consultation or record.consultation.ending.outcome is not Outcome.ANSWERED:
            unanswered += 1
    keys = [record.key._replace(repeat=0) for record in firsts]
    total = unanswered + sum(map(len, repeats.values()))
    left_out = total - sum(len(repeats[key]) for key in set(keys))
    require(
        left_out <= MOST_LEFT_OUT * total,
        f"it was drawn only where every arm had answered, which leaves out {left_out} of the "
        f"{total} consultations of {arm.name}. The rest are no fair sample. Finish the run, or "
        "choose arms with --arm, and draw a new study",
    )
    return DrawnArm(arm, [repeats[key] for key in keys], origins, left_out)
