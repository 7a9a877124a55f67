"""Balancing a store: how many photos each diagnosis keeps, their splits and temperaments."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from pathlib import Path

from mmbench.curation.candidate import Candidate, Reason, shuffled
from mmbench.curation.settings import BuildSettings
from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.errors import InvalidFileError, suggestion
from mmbench.tables import parse_values
from mmbench.tables.parse_values import THOUSAND_OR_ONE, doubt_about, keyword
from mmbench.tables.read import read_table

_COLUMNS = {"diagnosis": ("label", "name"), "share": ("prevalence", "percent", "count")}


def target_shares(
    candidates: Sequence[Candidate], settings: BuildSettings, diagnoses: DiagnosisList
) -> dict[str, float]:
    """Read the wanted prevalences by diagnosis, and check them against the source."""
    if (given := settings.prevalences) is None:
        return {}
    shares: dict[str, float] = {}
    problems, named = [], set()
    rows = list(_rows(given))
    written = [keyword(text) for _, _, text in rows if parse_values.share(text)]
    # Beside a whole number, 1.250 may be a count. Among its like, either reading gives one result.
    counts = any(map(str.isdecimal, written))
    # Beside percentages, a number without the sign is a share only if all then fit in a whole.
    total = sum(parse_values.share(text) or 0 for text in written)
    percent = any(text.endswith("%") for text in written) and total > 1.02
    for place, name, text in rows:
        label, number = diagnoses.label(name), parse_values.share(text)
        said = f"{place}'{text[:40]}'"
        if label is None:
            hint = suggestion(name, diagnoses.names)
            problems.append(f"{place}unknown diagnosis '{name[:80]}'{hint}")
        elif label in named:
            problems.append(f"{place}{label} is given twice")
        elif (number is None or counts) and THOUSAND_OR_ONE.fullmatch(keyword(text)):
            problems.append(f"{said} is unclear{doubt_about(text)}")
        elif number is None or number < 0:
            problems.append(f"{said} is no share; write 0.12, 12% or a count such as 1200")
        elif percent and number and not keyword(text).endswith("%"):
            problems.append(f"{said} has no % sign, unlike others; write it on all or on none")
        else:
            shares[label] = number
        named.add(label)
    problems += [
        f"{label} has no share; give it one, or 0 to leave it out"
        for label, count in Counter(each.diagnosis for each in candidates).items()
        if label not in named and count >= settings.min_per_class
    ]
    if problems or (isinstance(given, Path) and not rows):
        source = given if isinstance(given, Path) else "prevalences"
        raise InvalidFileError(source, problems or ["it holds no share"])
    return shares


def _rows(given: Path | Mapping[str, float]) -> Iterator[tuple[str, str, str]]:
    if isinstance(given, Path):
        for row in read_table(given, _COLUMNS, required=("diagnosis", "share")):
            yield f"{row.place}: ", row.text("diagnosis"), row.text("share")
    else:
        yield from (("", name, f"{share:.15f}") for name, share in given.items())


def apply_minimum(candidates: Sequence[Candidate], minimum: int) -> None:
    counts = Counter(each.diagnosis for each in candidates)
    for candidate in candidates:
        if (count := counts[candidate.diagnosis]) < minimum:
            detail = f"{candidate.diagnosis} has {count} usable photos; min_per_class is {minimum}"
            candidate.reject(Reason.FEW, detail, final=True)


def apply_shares(
    candidates: Sequence[Candidate], shares: Mapping[str, float], settings: BuildSettings
) -> None:
    """Keep the most photos that fit these shares, but cut no diagnosis below the minimum."""
    if not shares:
        return
    counts = Counter(each.diagnosis for each in candidates)
    scale = min((n / shares[label] for label, n in counts.items() if shares[label]), default=0)
    taken: Counter[str] = Counter()
    for candidate in sorted(shuffled(candidates, settings.seed, "share"), key=lambda c: not c.keep):
        share = shares[candidate.diagnosis]
        quota = max(round(scale * share), settings.min_per_class, 1) if share else 0
        taken[candidate.diagnosis] += 1
        if taken[candidate.diagnosis] > quota:
            candidate.reject(Reason.SURPLUS, f"{candidate.diagnosis} needs only {quota} photos")


def assign_splits(candidates: Sequence[Candidate], shares: Mapping[str, float], seed: int) -> None:
    """Put whole groups, the largest first, into the split that most lacks their diagnoses."""
    groups = defaultdict(list)
    for candidate in shuffled(candidates, seed, "split"):
        groups[candidate.group].append(candidate)
    held = {split: Counter[str]() for split, share in shares.items() if share}
    for members in sorted(groups.values(), key=len, reverse=True):
        adds = Counter(each.diagnosis for each in members)
        # Sainte-Laguë's rule for sharing out seats.
        fullness = {
            split: sum(n * (counts[label] + n / 2) for label, n in adds.items()) / shares[split]
            for split, counts in held.items()
        }
        chosen = min(fullness, key=fullness.__getitem__)
        held[chosen] += adds
        for candidate in members:
            candidate.split = chosen


def assign_temperaments(candidates: Sequence[Candidate], names: Sequence[str], seed: int) -> None:
    """Assign temperaments in rotation, so they are even in each diagnosis and split."""
    order = sorted(shuffled(candidates, seed, "temperament"), key=lambda c: (c.diagnosis, c.split))
    for candidate, name in zip(order, cycle(names)):
        candidate.temperament = name
