"""Paths in a settings file start from its folder, wherever the command is typed."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmbench.cases.formats.locate import STARTERS
from mmbench.models.settings import REFERENCE

Rule = Callable[[Any], Any]


def rewritten(given: Any, rules: Mapping[str, Rule]) -> Any:
    """A table with each key's rule applied to its value, or to each item of its list.

    A key without a rule stays whole, as does a value of the wrong type, which is refused later.
    """
    if not isinstance(given, dict):
        return given
    return given | {key: _applied(rules[key], given[key]) for key in given.keys() & rules.keys()}


def _applied(rule: Rule, value: Any) -> Any:
    return list(map(rule, value)) if isinstance(value, list) else rule(value)


def by_name(given: Any, rule: Rule) -> Any:
    """A table whose keys are the user's own names, with `rule` applied to each value."""
    return rewritten(given, dict.fromkeys(given, rule)) if isinstance(given, dict) else rule(given)


@dataclass(frozen=True)
class FromFolder:
    """A rule for each kind of value that can hold a path. `names` are the file's own models."""

    folder: Path
    names: Collection[str] = ()

    def path(self, given: Any) -> Any:
        return str(self.folder / Path(given).expanduser()) if isinstance(given, str) else given

    def store(self, given: Any) -> Any:
        named = isinstance(given, str) and (given in STARTERS or given.startswith("hf:"))
        return given if named else self.path(given)

    def model(self, given: Any) -> Any:
        """`[NAME=]MODEL`, or a table of a model's settings."""
        if not isinstance(given, str):
            return rewritten(given, {"model": FromFolder(self.folder).model, "adapter": self._hub})
        found = re.fullmatch(rf"([^:=]*=)?\s*((hf|{REFERENCE}):(.+?))\s*", given)
        if not found or found[2] in self.names:
            return given
        target = self._hub(found[4]) if found[3] == "hf" else self.store(found[4])
        return f"{found[1] or ''}{found[3]}:{target}"

    def _hub(self, given: Any) -> Any:
        """An id on the hub, unless there is such a folder."""
        local = isinstance(given, str) and (self.folder / given).is_dir()
        return str((self.folder / given).absolute()) if local else given
