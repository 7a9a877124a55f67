"""Reading the result folders that the code of 3MDBench's authors writes."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mmbench.agents.assessor import parse_scores
from mmbench.benchmarks.three_md.mini_cex import MINI_CEX
from mmbench.consultation.rubric import Rating
from mmbench.consultation.transcript import DOCTOR, PATIENT, Consultation, Ending, Turn
from mmbench.errors import InputError, InvalidFileError
from mmbench.files import read_object
from mmbench.models.json_reply import UnusableReplyError
from mmbench.scoring.diagnosis import TOLD
from mmbench.tables.parse_values import yes_or_no

END_MARKER = "BREAK"
_SPEAKER = re.compile(r"(?:^|(?<=\s))(Patient|Doctor):")


@dataclass(frozen=True)
class AuthorsResult:
    consultation: Consultation
    diagnosis: str | None
    ratings: dict[str, Rating] = field(default_factory=dict)


def read_results(folder: Path) -> dict[str, dict[str, AuthorsResult]]:
    """Read all results, by the experiment's name and then the case's row number."""
    folder = folder / "results" if (folder / "results").is_dir() else folder
    results: dict[str, dict[str, AuthorsResult]] = {}
    problems = []
    for path in sorted(folder.glob("*/case_*.json")):
        name, number = path.parent.name, path.stem.removeprefix("case_")
        try:
            results.setdefault(name, {})[number] = _result(folder, name, path, number)
        except InputError as error:
            problems.append(str(error))
    if problems or not results:
        raise InvalidFileError(folder, problems or ["it holds no NAME/case_K.json"])
    return results


def _entry(path: Path, number: str, *keys: str) -> dict[str, Any]:
    if number not in (content := read_object(path)):
        raise InputError(f"{path} is not a JSON object with the key '{number}'")
    entry = content[number]
    # Some files hold the value alone, without its name.
    entry = entry if isinstance(entry, dict) else {keys[0]: entry}
    if not entry.keys() & {*keys, "error"}:
        raise InputError(f"{path} has no '{keys[0]}'")
    return entry


def _result(folder: Path, name: str, path: Path, number: str) -> AuthorsResult:
    entry = _entry(path, number, "dialogue")
    if "error" in entry:
        return AuthorsResult(Consultation((), Ending.SERVER_FAILED, str(entry["error"])), None)
    result = AuthorsResult(_consultation(entry, path), entry.get("diagnosis"))
    if (told := folder / "assessment" / "diags" / name / path.name).exists():
        result.ratings[TOLD] = _told(_entry(told, number, "diags").get("diags"))
    if (rated := folder / "assessment" / name / path.name).exists():
        result.ratings[MINI_CEX.name] = _rating(
            _entry(rated, number, "assessment").get("assessment")
        )
    return result


def _consultation(entry: dict[str, Any], path: Path) -> Consultation:
    before, *parts = _SPEAKER.split(re.sub(rf"\s*\b{END_MARKER}\W*$", "", str(entry["dialogue"])))
    if before.strip() or not parts:
        raise InputError(f"{path}: the dialogue does not begin with 'Patient:' or 'Doctor:'")
    spoken: list[list[str]] = []
    for speaker, text in zip(map(str.lower, parts[::2]), parts[1::2], strict=True):
        if spoken and spoken[-1][0] == speaker:  # models often write their own label again
            spoken[-1][1] += text
        else:
            spoken.append([speaker, text])
    other = {DOCTOR: PATIENT, PATIENT: DOCTOR}
    turns = tuple(Turn(who, other[who], text.strip()) for who, text in spoken if text.strip())
    if not any(turn.speaker == DOCTOR for turn in turns):
        asked = any(who == DOCTOR for who, _ in spoken)
        ending = Ending.DOCTOR_EMPTY if asked else Ending.PATIENT_FAILED
        return Consultation(turns, ending, "the doctor never spoke")
    if (ended := yes_or_no(str(entry.get("dialogue_ended", True) or False))) is None:
        raise InputError(f"{path}: 'dialogue_ended' must be true or false")
    return Consultation(turns, Ending.COMPLETED if ended else Ending.CAP)


def _told(names: object) -> Rating:
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        return Rating(diagnoses=tuple(names))
    if isinstance(names, str) and not _is_failure(names):
        return Rating(diagnoses=(names,))
    return Rating(failure="unusable_reply", detail=f"the authors' file says {names}")


def _is_failure(text: str) -> bool:
    return text.strip() in {
        "dialogue_unfinished",
        "dialogue_failed",
        "failed_assessment_generation",
    }


def _rating(given: object) -> Rating:
    if isinstance(given, str):
        if _is_failure(given):
            return Rating(failure="unusable_reply", detail=f"the authors' file says {given}")
        printed = given[given.find("{") : given.rfind("}") + 1]
        # Python's quotes may come with JSON's true and false.
        printed = re.sub(r"(?i)(?<=:)\s*(true|false)(?=\s*[,}])", r'"\1"', printed)
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                given = parse(printed)
    try:
        return parse_scores(MINI_CEX.criteria, dict(_criteria(given)))
    except UnusableReplyError as error:
        return Rating(failure="unusable_reply", detail=f"in the authors' file, {error}")


def _criteria(nested: object) -> Iterator[tuple[str, Any]]:
    for key, value in nested.items() if isinstance(nested, dict) else ():
        if isinstance(value, dict):
            yield from _criteria(value)
        elif number := re.match(r"\s*(\d\.\d)", str(key)):
            yield number[1], _yes_or_no_word(number[1], value)


def _yes_or_no_word(criterion: str, value: object) -> object:
    """True, "y" and their like as the word of a scale of no and yes. Other scales have no True."""
    scale = next((each.scale for each in MINI_CEX.criteria if each.id == criterion), {})
    if (said := yes_or_no(str(value))) is None or set(scale.values()) != {"no", "yes"}:
        return value
    return "yes" if said else "no"
