"""AI Hospital's link-based score: given and true names, matched one to one."""

from collections.abc import Callable, Collection, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from mmbench.diagnoses.icd.link import Link
from mmbench.scoring.coded_diagnosis import UNLINKED_TALLIES, Naming, unlinked
from mmbench.scoring.measure import Measure
from mmbench.scoring.measure_info import Label, MeasureInfo
from mmbench.stats.scores import mean, pooled

ABOUT = MeasureInfo(
    "Link-based diagnosis",
    {
        "precision": Label("Precision"),
        "recall": Label("Recall"),
        "f1": Label("F1"),
        "precision_paper": Label("Precision, authors' rule"),
        "recall_paper": Label("Recall, authors' rule"),
        "f1_paper": Label("F1, authors' rule"),
        "names": Label("Names", "score"),
    },
    "f1",
    "Names are matched one to one and pooled over cases. Two match when they link to the same "
    "category (in your own table, the same code), or by the authors' looser rule when their ten "
    "best candidates overlap. An unlinked "
    "name still counts, and matches only the same words. Names is the mean number given.",
    UNLINKED_TALLIES,
)
Keys = Callable[[str, Link], Collection[str]]
RULES: dict[str, Keys] = {
    "": lambda name, link: [link.disease or name.casefold()],
    "_paper": lambda _, link: link.candidates,
}


def overlap(namings: Sequence[Naming]) -> Measure:
    namings = [each._replace(given=_distinct(each.given)) for each in namings]
    given = np.array([len(each.given) for each in namings])
    true = np.array([len(each.truths) for each in namings])
    scores = {"names": mean(given, highest=np.inf)}
    for suffix, keys in RULES.items():
        hits = np.array([_matches(each, keys) for each in namings])
        scores[f"precision{suffix}"] = pooled(hits, given)
        scores[f"recall{suffix}"] = pooled(hits, true)
        scores[f"f1{suffix}"] = pooled(2 * hits, given + true)
    return Measure(
        [each.case_id for each in namings],
        [each.linked_status for each in namings],
        scores,
        about=ABOUT,
        tallies=unlinked(namings),
    )


def _distinct(names: Sequence[str]) -> list[str]:
    return list({name.casefold(): name for name in names}.values())


def _matches(naming: Naming, keys: Keys) -> int:
    """The most pairs that can be made, so that the order of the names does not matter."""
    given, true = (
        [set(keys(name, link)) for name in names if (link := naming.links.get(name))]
        for names in (naming.given, naming.truths)
    )
    if not given or not true:
        return 0
    fits = np.array([[bool(one & other) for other in true] for one in given], dtype=int)
    return int(fits[linear_sum_assignment(fits, maximize=True)].sum())
