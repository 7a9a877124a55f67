"""What the scores of free-text diagnoses have in common: each name needs its link."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from mmbench.consultation.transcript import Outcome
from mmbench.diagnoses.icd.link import Link
from mmbench.scoring.measure import Status, missed_unless

NOT_LINKED = Status(Outcome.NOT_MEASURED, "not_linked")
TRUTH_UNLINKED = Status(Outcome.NOT_MEASURED, "truth_unlinked")
UNLINKED_TALLIES = {"unlinked": "Unlinked answers", "unlinked_true": "Unlinked true names"}


class Naming(NamedTuple):
    """One observation's true and given names."""

    case_id: str
    status: Status
    truths: Sequence[str]
    given: Sequence[str]
    links: Mapping[str, Link]

    @property
    def linked_status(self) -> Status:
        """Not measured until all names are linked, even for a miss, or only misses count."""
        if self.status.outcome is Outcome.NOT_MEASURED:
            return self.status
        if any(name not in self.links for name in (*self.truths, *self.given)):
            return NOT_LINKED
        return missed_unless(self.given, self.status)

    def codes(self, names: Iterable[str]) -> list[str]:
        return [link.code for name in names if (link := self.links.get(name)) and link.code]


def only_if_coded(true_codes: Sequence[str], status: Status) -> Status:
    """The status, or not measured where no code fits the truth."""
    return status if true_codes or status.outcome is Outcome.NOT_MEASURED else TRUTH_UNLINKED


def unlinked(namings: Sequence[Naming]) -> dict[str, list[int]]:
    return {
        "unlinked": [len(each.given) - len(each.codes(each.given)) for each in namings],
        "unlinked_true": [len(each.truths) - len(each.codes(each.truths)) for each in namings],
    }
