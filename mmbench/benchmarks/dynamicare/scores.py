"""The scores of DynamiCare: a ranked list against the true ICD-9 categories."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from mmbench.diagnoses.icd.link import category
from mmbench.scoring.coded_diagnosis import UNLINKED_TALLIES, Naming, only_if_coded, unlinked
from mmbench.scoring.measure import Measure, Status, status_of
from mmbench.scoring.measure_info import Label, MeasureInfo
from mmbench.scoring.record import Record
from mmbench.stats.scores import mean

CUTS = (5, 10)
RULES: dict[str, Callable[[str], str]] = {
    "": category,
    "_e4": lambda code: code[:4] if code.startswith("E") else category(code),
}
ABOUT = MeasureInfo(
    "Ranked diagnoses",
    {
        f"{kind}@{cut}{rule}": Label(
            f"{kind.title()}@{cut}{', E4' * bool(rule)}", compared=not rule
        )
        for rule in RULES
        for kind in ("hit", "rec")
        for cut in CUTS
    },
    "hit@5",
    "The list is cut at K, and then the codes' first three characters are compared, as published. "
    "E4 gives an E code its real category of four. An unlinked name keeps its place in the list.",
)


def filed(records: Sequence[Record]) -> Measure:
    namings, truths = [], []
    for r in records:
        coded = r.case.record.codes if r.case.record else ()
        names = () if coded else r.case.diagnoses
        namings.append(Naming(r.case.id, status_of(r), names, r.filed[: max(CUTS)], r.links))
        truths.append(coded or namings[-1].codes(names))
    measure = ranked(
        [each.case_id for each in namings],
        [each.linked_status for each in namings],
        truths,
        [["".join(each.codes([name])) for name in each.given] for each in namings],
    )
    about = replace(ABOUT, tallies=UNLINKED_TALLIES)
    return replace(measure, about=about, tallies=unlinked(namings))


def ranked(
    case_ids: Sequence[str],
    statuses: Sequence[Status],
    truths: Sequence[Sequence[str]],
    lists: Sequence[Sequence[str]],
) -> Measure:
    """Hit@K and Rec@K of codes without dots. An unlinked name is "", and keeps its place."""
    scores = {}
    for rule, category_of in RULES.items():
        true = [set(map(category_of, codes)) for codes in truths]
        for cut in CUTS:
            recalls = [
                len(wanted & {category_of(code) for code in codes[:cut] if code})
                / max(len(wanted), 1)
                for wanted, codes in zip(true, lists, strict=True)
            ]
            scores[f"hit@{cut}{rule}"] = mean([recall > 0 for recall in recalls])
            scores[f"rec@{cut}{rule}"] = mean(recalls)
    return Measure(case_ids, list(map(only_if_coded, truths, statuses)), scores, about=ABOUT)
