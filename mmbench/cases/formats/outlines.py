# ruff: noqa: RUF001 (Chinese punctuation is meant)
"""Nested findings, as JSON or an indented list, cut into entries that each have a name."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from mmbench.cases.medical_record import Examination
from mmbench.errors import InputError
from mmbench.files import MAX_DEPTH
from mmbench.tables.read import cell_text

Path = tuple[str, ...]
Entry = tuple[Path, str]

_NO_TEST = re.compile(r"(?i)findings?|results?|impressions?|interpretation|comments?|notes?|value")
# A colon between digits is a titre or a time.
_NAMED = re.compile(
    r"(?P<name>(?:[^:：,，。;；()]|\([^()]*\)){1,40}?)\s*(?:(?<!\d):|:(?!\d)|：|$)\s*"
)
_BULLET = re.compile(r"(?:[-*•]\s*|\d{1,2}[.、)](?!\d)\s*)")
_STUDY = re.compile(r"(?:CT|MRI?|超声?|心电图|X线片?|平片|胸片|造影|病理|平扫|增强)(?:检查)?$")
_MIXED = re.compile(r"(?:其[他它]|特殊|辅助|实验室|影像学?)(?:检查)?")
_VERDICT = re.compile(r"均?(?:未见|未查|无明显|无异常|正常|提示|显示|示|阴性|阳性|大于|小于)")


def label(key: str) -> str:
    return " ".join(key.replace("_", " ").split())


def flat(value: object) -> str:
    """Any JSON value as one text."""
    if isinstance(value, dict):
        return "; ".join(
            f"{label(key)}: {text}" for key, item in value.items() if (text := flat(item))
        )
    if isinstance(value, list):
        return "; ".join(filter(None, map(flat, value)))
    return {True: "yes", False: "no"}[value] if isinstance(value, bool) else cell_text(value)


def nested_entries(value: object, path: Path = ()) -> Iterator[Entry]:
    """An entry for each innermost key. "Findings" and its like belong to the key above."""
    if not isinstance(value, dict):
        yield path, flat(value)
        return
    for key, item in value.items():
        if path and _NO_TEST.fullmatch(label(key)):
            yield path, flat(item if len(value) == 1 else {key: item})
        else:
            yield from nested_entries(item, (*path, label(key)))


@dataclass
class _Line:
    text: str
    depth: int
    below: list["_Line"] = field(default_factory=list)

    def whole(self) -> str:
        return "\n".join([self.text, *(line.whole() for line in self.below)])


def outline_entries(text: str) -> Iterator[Entry]:
    """An entry for each "name: result". Other lines are the result of the heading above them."""
    stack = [_Line("", -1)]
    for raw in filter(str.strip, text.splitlines()):
        bullet = _BULLET.match(raw.strip())
        depth = len(raw) - len(raw.lstrip()) + 1 if bullet else 0
        while stack[-1].depth >= depth:
            stack.pop()
        if len(stack) > MAX_DEPTH:
            raise InputError(f"a list is indented deeper than the limit of {MAX_DEPTH} levels")
        line = _Line(raw.strip()[bullet.end() if bullet else 0 :], depth)
        stack[-1].below.append(line)
        stack.append(line)
    return _entries(stack[0].below, ())


def _entries(lines: list[_Line], path: Path) -> Iterator[Entry]:
    for line in lines:
        named = _NAMED.match(line.text)
        rest = line.text[named.end() :] if named else ""
        if path and _STUDY.search(path[-1]):  # its findings must not become names
            yield path, line.whole()
        elif named and (rest or line.below):
            yield (*path, named["name"]), rest
            yield from _entries(line.below, (*path, named["name"]))
        else:
            verdict = _VERDICT.search(line.text)
            test = line.text[: verdict.start()] if verdict else ""
            alone = (not path or _MIXED.fullmatch(path[-1])) and test and _NAMED.fullmatch(test)
            yield (*path, test) if alone else path, line.whole()


def examinations_of(entries: Iterable[Entry], unnamed: str) -> list[Examination]:
    """One examination for each name, with all the results given under that name."""
    results: dict[str, list[str]] = {}
    for path, result in entries:
        if result:
            results.setdefault(": ".join(path) or unnamed, []).append(result)
    return [Examination(name, "\n".join(texts)) for name, texts in results.items()]
