"""The ranked table that a run's printed summary opens with."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from rich.cells import cell_len

from mmbench.analysis.measure_kinds import Summary
from mmbench.analysis.scored_arms import CNN_ALONE
from mmbench.benchmarks.consult_note.scores import HIGHEST, LOWEST
from mmbench.benchmarks.registry import benchmark_named
from mmbench.report.tables.results import RULES, from_list
from mmbench.report.tables.table import MISSING, Number, figure
from mmbench.report.text.terminal import WIDTH, folded, printable, shortened
from mmbench.scoring.diagnosis import FILED, TOLD

# The headlines on which a higher score is a better doctor. Any other is shown, and not ranked.
RANKED_BY = {
    TOLD: "{score} of the diagnosis told to the patient",
    FILED: "{score} of the doctor's privately filed answer",
    "grades": "the assessor's grade for the {score} in the doctor's report",
    "advice": f"the {{score}} of the assessor's ratings, from {LOWEST} to {HIGHEST}",
}
TOLD_AND_FILED = "Told is what the doctor said to the patient; filed is its private conclusion."
NO_RANK = "-"
GAP = "  "


@dataclass(frozen=True)
class Ranking:
    """Arms whose scores under the measure `kind` mean the same."""

    kind: str
    arms: Sequence[Summary]

    @property
    def benchmark(self) -> str:
        arm = self.arms[0]
        return benchmark_named(arm["benchmark"]).TITLE + " open-ended" * bool(arm["open_ended"])

    @property
    def labels(self) -> dict[str, Summary]:
        """Of the lead score, and of a second one if all the arms have it."""
        if from_list(self.arms[0]):
            return {n: {"title": RULES[n], "unit": "percent"} for n in ("f1_weighted", "accuracy")}
        about = self.arms[0]["measures"][self.kind]
        shared = [n for n in about["labels"] if all(n in arm[self.kind] for arm in self.arms)]
        names = list(dict.fromkeys([about["lead"], *shared]))
        return {name: about["labels"][name] for name in names[:2]}

    def lead(self, figures: Summary) -> Number:
        name, label = next(iter(self.labels.items()))
        return Number(figures[name], figures["intervals"][name], label["unit"])

    def rank(self, arm: Summary) -> str:
        """Scores that are printed alike share a rank."""
        own = self.lead(arm[self.kind])
        if own.value is None or self.kind not in RANKED_BY:
            return NO_RANK
        leads = (self.lead(other[self.kind]) for other in self.arms)
        return str(1 + sum(x.value is not None and float(x.main) > float(own.main) for x in leads))


def rankings(arms: Sequence[Summary]) -> list[Ranking]:
    """As in `compare`, arms whose headlines differ are ranked on one that they all have."""
    families: dict[tuple[str, bool], list[Summary]] = {}
    for arm in arms:
        families.setdefault((arm["benchmark"], arm["open_ended"]), []).append(arm)
    found = []
    for family in families.values():
        kinds = list(dict.fromkeys(arm["headline"] for arm in family))
        if shared := [k for k in kinds if k in RANKED_BY and all(arm.get(k) for arm in family)]:
            found.append(Ranking(FILED if FILED in shared else shared[0], family))
        else:
            found += [Ranking(k, [arm for arm in family if arm["headline"] == k]) for k in kinds]
    return found


def ranking_lines(found: Sequence[Ranking]) -> list[str]:
    """What is ranked, the table, and how to read it. Each kind of score has its own header."""
    priced = any(arm["cost"]["doctor_priced"] for each in found for arm in each.arms)
    rows: list[list[str]] = []
    for each in found:
        titles = [label["title"] for label in each.labels.values()]
        arm = "Arm" if len(found) == 1 else f"{each.benchmark}, {each.kind}"
        rows.append(["Rank", arm, *[*titles, ""][:2], "Cases", "Not measured", "Cost"])
        rows += _rows(each)
    units = {label["unit"] for each in found for label in each.labels.values()}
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
    if first.kind not in RANKED_BY:
        return folded(f"{subject}, not ranked: no score of quality, which needs an assessor.")
    score = next(iter(first.labels.values()))["title"]
    score = score.lower() if score.replace(" ", "").isalpha() else score  # F1 and Hit@5 are names
    return folded(f"{subject}, ranked by {RANKED_BY[first.kind].format(score=score)}.")


def _rows(ranking: Ranking) -> Iterator[list[str]]:
    def row(rank: str, name: str, figures: Summary, cost: str) -> list[str]:
        _, *rest = ranking.labels.items()
        second = "".join(figure(figures, score, label["unit"]).main for score, label in rest)
        counted = (f"{figures[key]:,}" for key in ("cases", "not_measured"))
        return [rank, name, str(ranking.lead(figures)), second, *counted, cost]

    # A block of rows is placed by the score of its first.
    blocks: list[tuple[Number, list[list[str]]]] = []
    for arm in ranking.arms:
        figures, cost = arm[ranking.kind], Number(arm["doctor_cost"], unit="money").main
        block = [row(ranking.rank(arm), arm["name"], figures, cost)]
        blocks.append((ranking.lead(figures), block))
        # A CNN is no doctor, so it has a place and no rank. One of several follows its arm.
        if arm["cues_alone_name"] == CNN_ALONE:
            alone = row(NO_RANK, CNN_ALONE, arm["cues_alone"], MISSING)
            blocks.append((ranking.lead(arm["cues_alone"]), [alone]))
        elif arm["cues_alone_name"]:
            block.append(row(NO_RANK, f"its {CNN_ALONE}", arm["cues_alone"], MISSING))
    ranked = ranking.kind in RANKED_BY
    blocks.sort(key=lambda pair: (pair[0].value is None, -(pair[0].value or 0) * ranked))
    return chain.from_iterable(block for _, block in blocks)


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """A name too long for its column has a line to itself, so that no figure is cut or moved."""
    ranks, names, leads, *numbers = zip(*rows, strict=True)
    columns = [
        _padded(leads, left=True),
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
