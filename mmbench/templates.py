"""Prompt templates: the built-in Jinja files, and the user's replacements for them."""

import json
import re
from collections.abc import Mapping, Sequence
from copy import copy
from functools import lru_cache
from pathlib import Path
from typing import Self

from jinja2 import StrictUndefined, TemplateError, meta, nodes
from jinja2.sandbox import SandboxedEnvironment

from mmbench.errors import InputError, InvalidFileError, suggestion
from mmbench.files import digest, read_text

SUFFIX = ".jinja"
MAX_PHRASES = 100


def quoted(text: str) -> str:
    """Quote text as a one-line JSON string, so that it cannot pose as a turn or instruction."""
    return json.dumps(" ".join(text.split()), ensure_ascii=False)


_jinja = SandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
_jinja.filters["quoted"] = quoted
_compile = lru_cache(512)(_jinja.from_string)


def fixed_texts(template: str) -> tuple[list[str], bool]:
    """A template's fixed phrases, and whether every rendering holds all of them."""
    tree = SandboxedEnvironment().parse(template)
    always = [
        node
        for output in tree.body
        if isinstance(output, nodes.Output)
        for node in output.nodes
        if isinstance(node, nodes.TemplateData)
    ]
    for chosen in (always, list(tree.find_all(nodes.TemplateData))):
        # Cut wherever quoting it in another prompt could change it.
        parts = (part.strip() for node in chosen for part in re.split(r'[\n\t"\\]|  ', node.data))
        if phrases := sorted(filter(None, parts), key=len, reverse=True)[:MAX_PHRASES]:
            return phrases, chosen is always
    return [], False


def _sources_in(folders: Sequence[Path]) -> dict[str, str]:
    paths = (path for folder in folders for path in sorted(folder.glob(f"*{SUFFIX}")))
    return {path.stem: read_text(path) for path in paths}


class Templates:
    """The templates in `built_in` and `more`. A file of the same name in `folder` replaces one."""

    language = "en"

    def __init__(
        self, built_in: Path, folder: Path | None = None, more: Sequence[Path] = ()
    ) -> None:
        own, added = _sources_in([built_in]), _sources_in(more)
        self.sources = own | added
        overrides = self._overrides(folder) if folder else {}
        self.overridden = sorted(
            name for name, text in overrides.items() if text.strip() != self.sources[name].strip()
        )
        self.sources |= overrides
        # So that a syntax error shows before any call is paid for. Tests compile the built-in ones.
        for source in (added | overrides).values():
            _compile(source)

    def in_language(self, language: str) -> Self:
        """A copy that prefers the templates of a language, such as `patient.zh`."""
        other = copy(self)
        other.language = language
        return other

    def with_texts(self, texts: Mapping[str, str]) -> Self:
        """A copy in which the named templates have these texts."""
        other = copy(self)
        other.sources = {name: texts.get(name, text) for name, text in self.sources.items()}
        return other

    def render(self, name: str, /, **values: object) -> str:
        if f"{name}.{self.language}" in self.sources:
            name = f"{name}.{self.language}"
        try:
            return _compile(self.sources[name]).render(values).strip()
        except TemplateError as error:
            raise InputError(f"the prompt {name}{SUFFIX} cannot be filled in: {error}") from None

    def hashes(self, *prefixes: str) -> dict[str, str]:
        return {
            name: digest(source.strip())
            for name, source in self.sources.items()
            if name.startswith(prefixes)
        }

    def texts_by_hash(self) -> dict[str, str]:
        return {digest(source.strip()): source for source in self.sources.values()}

    def _overrides(self, folder: Path) -> dict[str, str]:
        if not folder.is_dir():
            raise InputError(f"the prompt folder {folder} does not exist")
        overrides, problems = {}, []
        file_names = [name + SUFFIX for name in self.sources]
        for path in sorted(folder.iterdir()):
            if path.is_dir() or path.name.startswith((".", "README")):
                continue
            # A file that is silently passed over would leave the user's prompt unused.
            if path.name not in file_names:
                problems.append(f"{path.name} is not a prompt{suggestion(path.name, file_names)}")
                continue
            overrides[path.stem] = read_text(path)
            problems += [f"{path.name}: {each}" for each in self._problems(path.stem, overrides)]
        if problems:
            raise InvalidFileError(folder, problems)
        return overrides

    def _problems(self, name: str, overrides: dict[str, str]) -> list[str]:
        if not overrides[name].strip():
            return ["it is empty"]
        english = self.sources[name.partition(".")[0]]
        offered = meta.find_undeclared_variables(_jinja.parse(english))
        try:
            used = meta.find_undeclared_variables(_jinja.parse(overrides[name]))
        except TemplateError as error:
            return [str(error)]
        except RecursionError:
            return ["it is nested too deeply"]
        return [
            f"unknown variable '{variable}'{suggestion(variable, sorted(offered))}"
            for variable in sorted(used - offered)
        ]
