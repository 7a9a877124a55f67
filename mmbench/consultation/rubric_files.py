"""Reading a rubric that the user names, for a run or a study."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from mmbench.consultation.rubric import Rubric, built_in_names, built_in_rubric
from mmbench.errors import InputError, InvalidFileError, suggestion
from mmbench.files import read_toml, validate

TYPED_DIAGNOSIS = "diagnosis_text"  # a rater's answer beside the criteria


def read_rubric(name: str | Path, known: Mapping[str, Rubric]) -> Rubric:
    """The rubric of this name among those `known` or built in, or else the one in this file."""
    if (chosen := str(name)) in known:
        return known[chosen]
    if chosen in built_in_names():
        return built_in_rubric(chosen)
    if not Path(chosen).is_file():
        hint = suggestion(chosen, [*known, *built_in_names()])
        raise InputError(f"'{chosen}' is neither a rubric nor a file{hint}")
    rubric = validate(Rubric, read_toml(Path(chosen)), chosen)
    ids = [criterion.id for criterion in rubric.criteria]
    problems = [
        f"the id '{each}' is empty, reserved, used twice, or holds a space or one of @[]"
        for each in dict.fromkeys(ids)
        if each in ("", TYPED_DIAGNOSIS)
        or [other.casefold() for other in ids].count(each.casefold()) > 1
        or re.search(r"[@\[\] ]", each)
    ]
    if rubric.name in built_in_names() and rubric != built_in_rubric(rubric.name):
        problems.append(f"'{rubric.name}' is a built-in rubric's name; choose another")
    if problems:
        raise InvalidFileError(chosen, problems)
    return rubric


def check_columns(rubric: Rubric, columns: Iterable[str]) -> None:
    """Refuse a rubric that quotes a column other than these."""
    offered = sorted(set(columns))
    problems = [
        f"'{criterion.id}' quotes {{{column}}}, which is no column of the cases"
        + suggestion(column, offered)
        for criterion in rubric.criteria
        for column in criterion.columns
        if column not in offered
    ]
    if problems:
        raise InvalidFileError(f"The rubric {rubric.name}", problems)
