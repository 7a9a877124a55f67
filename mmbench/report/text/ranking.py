"""The ranked table that a run's printed summary opens with."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from rich.cells import cell_len

from mmbench.analysis.results import (
    ArmSummary,
    MeasureSummary,
    infos_of,
    measures_in,
    value_in,
)
from mmbench.analysis.scored_arms import CNN_ALONE, CUES_ALONE
from mmbench.report.tables.table import MISSING, Number, score_cell
from mmbench.report.text.terminal import WIDTH, folded, printable, shortened
from mmbench.scoring.diagnosis import FILED, TOLD, TOLD_AND_FILED
from mmbench.scoring.measure_info import Label

RANKED_BY = {
    TOLD: "{score} of the diagnosis told to the patient",
    FILED: "{score} of the doctor's privately filed answer",
}
NO_RANK = "-"
GAP = "  "


@dataclass(frozen=True)
class Ranking:
    """Arms whose scores under the measure `kind` mean the same."""

    kind: str
    arms: Sequence[ArmSummary]

    @property
    def benchmark(self) -> str:
        arm = self.arms[0]
        return arm["benchmark_title"] + " open-ended" * bool(arm["open_ended"])

    @cached_property
    def ranked_by(self) -> str | None:
        """What the arms are ranked by, or None where a higher score is not a better doctor."""
        return RANKED_BY.get(self.kind, infos_of(self.arms[0])[self.kind].ranked_by)

    @cached_property
    def labels(self) -> dict[str, Label]:
        """The label of the primary score, and of a second one that all the arms have."""
        about = infos_of(self.arms[0])[self.kind]
        names = dict.fromkeys([about.primary_score, about.second_score, *about.labels])
        shared = [n for n in names if all(n in measures_in(a)[self.kind] for a in self.arms)]
        return {name: about.labels[name] for name in shared[:2]}

    def primary(self, scores: MeasureSummary) -> Number:
        name, label = next(iter(self.labels.items()))
        return Number(value_in(scores, name), scores["intervals"][name], label.unit)

    def rank(self, arm: ArmSummary) -> str:
        """An arm's rank. Scores that are printed alike share one."""
        own, *others = (self.primary(measures_in(each)[self.kind]) for each in (arm, *self.arms))
        if own.value is None or not self.ranked_by:
            return NO_RANK
        return str(1 + sum(x.value is not None and float(x.main) > float(own.main) for x in others))


def rankings(arms: Sequence[ArmSummary]) -> list[Ranking]:
    """Group the arms into rankings. Where headlines differ, one that they all have is used."""
    families: dict[tuple[str, bool], list[ArmSummary]] = {}
    for arm in arms:
        families.setdefault((arm["benchmark"], arm["open_ended"]), []).append(arm)
    found = []
    for family in families.values():
        kinds = list(dict.fromkeys(arm["headline"] for arm in family))
        common = [k for k in kinds if all(k in measures_in(arm) for arm in family)]
        if shared := [k for k in common if Ranking(k, family).ranked_by]:
            found.append(Ranking(FILED if FILED in shared else shared[0], family))
        else:
            found += [Ranking(k, [arm for arm in family if arm["headline"] == k]) for k in kinds]
    return found


def ranking_lines(found: Sequence[Ranking]) -> list[str]:
    """What is ranked, the table, and how to read it. Each kind of score has its own header."""
    priced = any(arm["cost"]["doctor_priced"] for each in found for arm in each.arms)
    rows: list[list[str]] = []
    for each in found:
        titles = [label.title for label in each.labels.values()]
        arm = "Arm" if len(found) == 1 else f"{each.benchmark}, {each.kind}"
        rows.append(["Rank", arm, *[*titles, ""][:2], "Cases", "Not measured", "Cost"])
        rows += _rows(each)
    units = {label.unit for each in found for label in each.labels.values()}
    legend = [
        "Percent, with [95% interval]." if units == {"percent"} else "With [95% interval].",
        "Not measured counts consultations.",
        *["Cost is the doctor's, in all."] * priced,
    ]
    table = _aligned([row if priced else row[:-1] for row in rows])
    return [*_opening(found), "", *table, " ".join(legend)]


def _opening(found: Sequence[Ranking]) -> list[str]:
    sizes = [arm["cases"] for each in found for arm in each.arms]
    cases = " to ".join(f"{size:,}" for size in sorted({min(sizes), max(sizes)}))
    benchmarks = ", ".join(dict.fromkeys(each.benchmark for each in found))
    subject = f"{benchmarks}, {cases} case{'s' * (cases != '1')}"
    first, *others = found
    if others:
        explained = [TOLD_AND_FILED] * any(each.kind in (TOLD, FILED) for each in found)
        return [*folded(f"{subject}: each kind of score is ranked apart."), *explained]
    if not first.ranked_by:
        advice = "no score of quality, which needs an assessor or a measure with ranked=True"
        return folded(f"{subject}, not ranked: {advice}.")
    score = next(iter(first.labels.values())).title
    score = score.lower() if score.replace(" ", "").isalpha() else score  # F1 and Hit@5 are names
    return folded(f"{subject}, ranked by {first.ranked_by.replace('{score}', score)}.")


def _rows(ranking: Ranking) -> Iterator[list[str]]:
    def row(rank: str, name: str, scores: MeasureSummary, cost: str) -> list[str]:
        _, *rest = ranking.labels.items()
        second = "".join(score_cell(scores, score, label.unit).main for score, label in rest)
        counted = f"{scores['cases']:,}", f"{scores['not_measured']:,}"
        return [rank, name, str(ranking.primary(scores)), second, *counted, cost]

    # A block of rows is placed by the score of its first.
    blocks: list[tuple[Number, list[list[str]]]] = []
    for arm in ranking.arms:
        measures = measures_in(arm)
        scores, cost = measures[ranking.kind], Number(arm["doctor_cost"], unit="money").main
        block = [row(ranking.rank(arm), arm["name"], scores, cost)]
        blocks.append((ranking.primary(scores), block))
        # A CNN is no doctor, so it has a place and no rank. One of several follows its arm.
        if arm["cues_alone_name"] == CNN_ALONE:
            alone = row(NO_RANK, CNN_ALONE, measures[CUES_ALONE], MISSING)
            blocks.append((ranking.primary(measures[CUES_ALONE]), [alone]))
        elif arm["cues_alone_name"]:
            block.append(row(NO_RANK, f"its {CNN_ALONE}", measures[CUES_ALONE], MISSING))
    ranked = bool(ranking.ranked_by)
    blocks.sort(key=lambda pair: (pair[0].value is None, -(pair[0].value or 0) * ranked))
    return chain.from_iterable(block for _, block in blocks)


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """The rows in columns. A long name has a line to itself, so no number is cut or moved."""
    ranks, names, primary, *numbers = zip(*rows, strict=True)
    columns = [
        _padded(primary, left=True),
        *(_padded(column) for column in numbers if any(column)),
    ]
    tails = [GAP + GAP.join(cells) for cells in zip(*columns, strict=True)]
    heads = [rank + GAP for rank in _padded(ranks)]
    room = WIDTH - len(heads[0])
    shown = [shortened(printable(name), room) for name in names]
    fitting = (size for size in map(cell_len, shown) if size <= room - len(tails[0]))
    width = max(fitting, default=0)
    for head, name, tail in zip(heads, shown, tails, strict=True):
        if cell_len(name) > width:
            yield head + name
            head, name = " " * len(head), ""
        yield (head + name + " " * (width - cell_len(name)) + tail).rstrip()


def _padded(column: Sequence[str], left: bool = False) -> list[str]:
    width = max(map(len, column))
    return [cell.ljust(width) if left else cell.rjust(width) for cell in column]
