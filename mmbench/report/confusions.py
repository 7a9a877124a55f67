"""Which diagnoses were taken for which: the commonest wrong pairs, and the whole matrix."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from mmbench.analysis.results import ArmSummary

NO_LABEL = "(none, several or unlisted)"
COMMONEST = 10


class Pair(NamedTuple):
    """`answer` was given in `times` of the `total` measured consultations about `truth`."""

    truth: str
    answer: str
    times: int
    total: int


@dataclass(frozen=True)
class Confusions:
    """Counts by truth, then answer, which is empty for `NO_LABEL`. No `arm` means all arms."""

    counts: Mapping[str, Mapping[str, int]]
    arm: str = ""

    @cached_property
    def totals(self) -> dict[str, int]:
        return {truth: sum(self.counts[truth].values()) for truth in sorted(self.counts)}

    @property
    def wrong(self) -> int:
        return sum(total - self.counts[truth].get(truth, 0) for truth, total in self.totals.items())

    @cached_property
    def columns(self) -> list[str]:
        """The truths in the rows' order, so that right answers form the diagonal, then the rest."""
        others = {answer for row in self.counts.values() for answer in row} - self.totals.keys()
        return [*self.totals, *sorted(others, key=lambda answer: (not answer, answer))]

    @cached_property
    def pairs(self) -> list[Pair]:
        """Every wrong pair, by its count and then by its share of the true diagnosis."""
        pairs = (
            Pair(truth, answer, times, total)
            for truth, total in self.totals.items()
            for answer, times in self.counts[truth].items()
            if answer not in (truth, "")
        )
        return sorted(pairs, key=lambda pair: (-pair.times, pair.total, pair))

    @property
    def commonest(self) -> list[Pair]:
        """The first pairs, and any recurring one that ties with them or takes half a diagnosis."""
        first, rest = self.pairs[:COMMONEST], self.pairs[COMMONEST:]
        if rest and first[0].times > first[-1].times == 1:
            return [pair for pair in first if pair.times > 1]  # any few single slips are arbitrary
        return first + [
            pair
            for pair in rest
            if pair.times > 1 and (pair.times == first[-1].times or 2 * pair.times >= pair.total)
        ]


def confusions_of(arms: Sequence[ArmSummary]) -> list[Confusions]:
    """Those of each arm that picks from a list, after their sum if there are several."""
    each = [Confusions(arm["confusion"], arm["name"]) for arm in arms if arm["confusion"]]
    summed: dict[str, Counter[str]] = defaultdict(Counter)
    for confusions in each:
        for truth, answers in confusions.counts.items():
            summed[truth].update(answers)
    return [Confusions(summed), *each] if len(each) > 1 else each
