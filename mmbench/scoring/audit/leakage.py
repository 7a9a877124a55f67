"""How well the diagnosis can be told from the complaints, or one column, with no doctor."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from math import sqrt
from random import Random
from typing import Any

import numpy as np
import scipy

from mmbench.cases.case import Case
from mmbench.scoring.audit import simple_classifiers as simple
from mmbench.stats.scores import f1
from mmbench.tables.headers import columns_among
from mmbench.tables.parse_values import keyword, whole

FOLDS = 5
MIN_CASES = 30
# A sample has about CELLS cells of metadata, within these numbers of cases.
SMALLEST_SAMPLE, MAX_SAMPLE, CELLS = 500, 3_000, 90_000
# An input gives the diagnosis away if it mends this share of guessing's errors, beyond chance.
ERRORS_MENDED, STANDARD_ERRORS = 0.15, 3
FROM_DIAGNOSIS = {"biopsy_proven_cancer"}  # part of the truth, so no shortcut to it


def shortcuts(
    cases: Iterable[Case], group_names: Collection[str], *, basic_only: bool = False
) -> dict[str, Any]:
    """Cross-validated scores from each input. Where `why_not` gives a reason, there are none.

    Cases that share a value in a column called one of `group_names` stay in one fold.
    """
    # Sorted by content, since an id may be no more than the row's number.
    labelled = sorted((case for case in cases if case.diagnoses), key=_content)
    Random(0).shuffle(labelled)
    columns = sorted({column for case in labelled for column in case.metadata} - FROM_DIAGNOSIS)
    grouped_by = columns_among([columns], group_names)
    columns = [] if basic_only else columns
    sample = labelled[: min(MAX_SAMPLE, max(SMALLEST_SAMPLE, CELLS // (len(columns) or 1)))]
    names = [keyword(case.diagnoses[0]) for case in sample]
    folds = _folds(names, _groups(labelled, grouped_by))
    # A diagnosis that lies in one fold is never learned, and would count as a miss.
    spread = Counter(name for name, _ in set(zip(names, folds, strict=True)))
    kept = [place for place, name in enumerate(names) if spread[name] > 1]
    found: dict[str, Any] = {
        "why_not": _why_not(names, [names[place] for place in kept], grouped_by),
        "cases": len(kept),
        "left_out": len(sample) - len(kept),
        "sampled_from": len(labelled) if len(sample) < len(labelled) else None,
        "grouped_by": grouped_by,
        **dict.fromkeys(["commonest", "basic_complaint", "all_complaints"]),
        "columns": {},
    }
    if found["why_not"]:
        return found
    used = [sample[place] for place in kept]
    labels = simple.codes_of([names[place] for place in kept])
    commonest = np.bincount(labels).argmax()
    baseline = _scores(labels, np.full_like(labels, commonest))

    def scores(guesser: simple.Guesser) -> dict[str, Any]:
        own = _scores(labels, simple.cross_validated(guesser, labels, np.array(folds)[kept]))
        return own | {"gives_away": _gives_away(own["accuracy"], baseline["accuracy"], len(used))}

    found["commonest"] = baseline | {"diagnosis": used[list(labels).index(commonest)].diagnoses[0]}
    found["basic_complaint"] = scores(simple.from_text([case.basic_complaint for case in used]))
    if not basic_only:
        texts = ["\n".join([case.basic_complaint, *case.additional_complaints]) for case in used]
        found["all_complaints"] = scores(simple.from_text(texts))
    by_column = {
        column: scores(simple.from_column([case.metadata.get(column, "") for case in used]))
        for column in columns
    }
    found["columns"] = dict(sorted(by_column.items(), key=lambda pair: -pair[1]["accuracy"]))
    return found


def _content(case: Case) -> tuple[Any, ...]:
    metadata = repr(sorted(case.metadata.items()))
    return case.diagnoses, case.basic_complaint, case.additional_complaints, metadata


def _groups(cases: Sequence[Case], columns: Sequence[str]) -> list[int]:
    """Each case's group. One with blanks in these columns is a group by itself."""
    if not columns:  # spares a small report the import
        return list(range(len(cases)))
    linked = scipy.cluster.hierarchy.DisjointSet(range(len(cases)))
    first: dict[tuple[str, str], int] = {}
    for place, case in enumerate(cases):
        for column in columns:
            if value := case.metadata.get(column):
                linked.merge(place, first.setdefault((column, whole(value)), place))
    return [linked[place] for place in range(len(cases))]


def _folds(names: Sequence[str], groups: Sequence[int]) -> list[int]:
    """A fold for each name. Groups are dealt out in turn, one diagnosis after another."""
    members = defaultdict(list)
    for name, group in zip(names, groups, strict=False):
        members[group].append(name)
    ordered = sorted(members, key=lambda group: (members[group][0], -len(members[group])))
    fold_of = {group: place % FOLDS for place, group in enumerate(ordered)}
    return [fold_of[group] for group in groups[: len(names)]]


def _why_not(names: Sequence[str], kept: Sequence[str], grouped_by: Sequence[str]) -> str | None:
    if len(names) < MIN_CASES:
        return f"it takes {MIN_CASES} cases with a diagnosis, and the store has {len(names)}"
    if len(set(names)) == 1:
        return "all the cases have the same diagnosis"
    if len(kept) < max(MIN_CASES, len(names) / 2) or len(set(kept)) == 1:
        unit = f"value of {' or '.join(grouped_by)}" if grouped_by else "case"
        return f"too many diagnoses have only one {unit}, and each needs two"
    return None


def _scores(labels: simple.Codes, guesses: simple.Codes) -> dict[str, Any]:
    truths, answers = [str(label) for label in labels], [[str(guess)] for guess in guesses]
    return {
        "accuracy": float((guesses == labels).mean()),
        "f1_weighted": f1(truths, answers, weighted=True).value,
    }


def _gives_away(accuracy: float, guessed: float, cases: int) -> bool:
    chance = STANDARD_ERRORS * sqrt(guessed * (1 - guessed) / cases)
    return accuracy - guessed > max(ERRORS_MENDED * (1 - guessed), chance)
