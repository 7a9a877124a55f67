"""Resolving the paths in a settings file against that file's folder."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel

from mmbench.cases.formats.locate import STARTERS
from mmbench.models.settings import REFERENCE
from mmbench.settings_fields import settings_of

Rule = Callable[[Any], Any]


def rewritten(given: Any, rules: Mapping[str, Rule]) -> Any:
    """Apply each key's rule to its value in a table, or to each item of its list.

    A key without a rule stays whole, as does a value of the wrong type, which is refused later.
    """
    if not isinstance(given, dict):
        return given
    return given | {key: _applied(rules[key], given[key]) for key in given.keys() & rules.keys()}


def _applied(rule: Rule, value: Any) -> Any:
    return list(map(rule, value)) if isinstance(value, list) else rule(value)


def _by_name(rule: Rule, given: Any) -> Any:
    """Apply a rule to each value of a table whose keys are the user's own."""
    return rewritten(given, dict.fromkeys(given, rule)) if isinstance(given, dict) else rule(given)


@dataclass(frozen=True)
class FromFolder:
    """Rules that resolve paths against `folder`. `names` are the models that the file defines."""

    folder: Path
    names: Collection[str] = ()

    def rules(self, model: type[BaseModel]) -> dict[str, Rule]:
        """The rule for each of the model's settings that can hold a path, at any depth."""
        rules: dict[str, Rule] = {}
        for name, each in settings_of(model).items():
            tables = [t for t in each.types if isinstance(t, type) and issubclass(t, BaseModel)]
            if each.holds and each.holds != "data":
                rules[name] = getattr(self, each.holds)
            elif tables or Path in each.types:
                rule: Rule = self.path
                if tables:
                    rule = partial(rewritten, rules=self.rules(tables[0]))
                kind: Any = model.model_fields[name].annotation
                while get_origin(kind) is dict and get_origin(kind := get_args(kind)[1]) is dict:
                    rule = partial(_by_name, rule)  # a table of tables
                rules[name] = partial(_by_name, rule) if dict in each.types else rule
        return rules

    def models(self, given: Any) -> Any:
        """One model, or a table of them by the user's own names."""
        return _by_name(self.model, given)

    def path(self, given: Any) -> Any:
        return str(self.folder / Path(given).expanduser()) if isinstance(given, str) else given

    def rubric(self, given: Any) -> Any:
        is_file = isinstance(given, str) and (".toml" in given or (self.folder / given).is_file())
        return self.path(given) if is_file else given

    def store(self, given: Any) -> Any:
        named = isinstance(given, str) and (given in STARTERS or given.startswith("hf:"))
        return given if named else self.path(given)

    def model(self, given: Any) -> Any:
        """Resolve the path in `[NAME=]MODEL`, or in a table of a model's settings."""
        if not isinstance(given, str):
            return rewritten(given, {"model": FromFolder(self.folder).model, "adapter": self._hub})
        found = re.fullmatch(rf"([^:=]*=)?\s*((hf|{REFERENCE}):(.+?))\s*", given)
        if not found or found[2] in self.names:
            return given
        target = self._hub(found[4]) if found[3] == "hf" else self.store(found[4])
        return f"{found[1] or ''}{found[3]}:{target}"

    def _hub(self, given: Any) -> Any:
        """The absolute path if there is such a folder; otherwise it is an id on the hub."""
        local = isinstance(given, str) and (self.folder / given).is_dir()
        return str((self.folder / given).absolute()) if local else given
