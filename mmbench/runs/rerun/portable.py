"""Settings as a table for another machine: inputs copied, models pinned, secrets left out."""

import hashlib
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from mmbench.benchmarks.manifest import Identity
from mmbench.files import MEGABYTE, atomic_write, digest
from mmbench.models.backends import backend_of
from mmbench.models.openai.credentials import Provider
from mmbench.models.secrets import SECRET_NAME
from mmbench.models.settings import ModelSettings
from mmbench.runs.planning.config import Experiment
from mmbench.runs.planning.variables import NULL, PREFIX
from mmbench.settings_fields import Holds, settings_of
from mmbench.settings_paths import FromFolder

INPUTS = "inputs"
MAX_MEGABYTES = 5  # of one setting's files
Table = dict[str, Any]
Pins = Sequence[tuple[ModelSettings, Identity | None]]


@dataclass
class Portable:
    """Makes the tables of a file in the folder `base`, with its copies in `inputs`.

    `models` starts with the tables that an earlier command left, and gains each model that is met.
    """

    experiment: Experiment
    base: Path
    inputs: Path
    models: dict[str, Table] = field(default_factory=dict)
    _met: dict[str, ModelSettings] = field(default_factory=dict)

    def table(self, settings: BaseModel, pins: Pins, without: Collection[str] = ()) -> Table:
        """The settings that were given. `pins` has the identity that each model was run with."""
        return {
            name: self._value(getattr(settings, name), name, each.holds, pins)
            for name, each in settings_of(type(settings), without=without).items()
            if name in settings.model_fields_set and getattr(settings, name) is not None
        }

    def _value(self, value: Any, name: str, holds: Holds | None, pins: Pins) -> Any:
        if isinstance(value, BaseModel):
            return self.table(value, pins)
        if isinstance(value, dict):
            return {key: self._value(each, name, holds, pins) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [self._value(each, name, holds, pins) for each in value]
        if isinstance(value, Path):
            stays = holds == "data" and value.is_dir()
            return (not stays and self._copy(value, name)) or str(value.absolute())
        if holds == "store":
            return FromFolder(Path.cwd()).store(value)
        return self._model(value, name, pins) if holds else value

    def _copy(self, source: Path, setting: str) -> str | None:
        """Copy a small input, and give its relative path. Copies are filed by their contents."""
        files = _files_read(source)
        if not source.exists() or sum(f.stat().st_size for f in files) > MAX_MEGABYTES * MEGABYTE:
            return None
        top = source if source.is_dir() else source.parent
        contents = {file.relative_to(top).as_posix(): file.read_bytes() for file in files}
        hashes = {name: hashlib.sha256(data).hexdigest() for name, data in contents.items()}
        folder = self.inputs / f"{setting}-{digest(hashes)[:8]}"
        folder.mkdir(parents=True, exist_ok=True)
        for name, data in contents.items():
            if not (folder / name).is_file() or (folder / name).read_bytes() != data:
                with atomic_write(folder / name) as draft:
                    draft.write_bytes(data)
        copy = folder if source.is_dir() else folder / source.name
        return copy.relative_to(self.base).as_posix()

    def _model(self, reference: str, role: str, pins: Pins) -> str:
        """Add a model's table to `models`, and give the reference to it."""
        if ":" not in reference and reference.split("=")[-1].strip() not in self.experiment.models:
            return reference  # a word such as "scripted"
        name, settings = self.experiment.model(reference, may_be_reference=True)
        if settings.is_reference:
            return str(FromFolder(Path.cwd()).model(settings.model))
        identity = next((found for each, found in pins if each == settings and found), {})
        # Roles never share a table: two servers may serve different models under one name.
        is_doctor = role in {"doctor", "doctors", "moderator"}
        stem = re.sub(r"[^A-Za-z0-9.-]+", "-", name) if is_doctor else role
        if is_doctor and stem in {"", "none", "scripted", *Experiment.model_fields}:
            stem += "-doctor"
        if role == "assessor" and ":" in name:  # NAME=MODEL cannot spell such a name
            stem = name
        for number in count(1):
            key = stem if number == 1 else f"{stem}-{number}"
            table = _public(_pinned(settings, identity), _variable(key))
            rivals = {_variable(other) for other in self.models if other != key}
            same = self._met.get(key, settings) == settings and self.models.get(key, table) == table
            if same and _variable(key) not in rivals:
                break
        self.models[key], self._met[key] = table, settings
        return f"{name}={key}" if role == "assessor" and name != key else key


def _files_read(source: Path) -> list[Path]:
    """A file, a folder's templates and TOML files, or else its texts. Others may be private."""
    if not source.is_dir():
        return [source] if source.is_file() else []
    for pattern, suffixes in (("*", {".jinja", ".toml"}), ("**/*", {".txt", ".md"})):
        if found := [
            path
            for path in sorted(source.glob(pattern))
            if path.suffix.lower() in suffixes
            and path.is_file()
            and not any(part.startswith((".", "~$")) for part in path.relative_to(source).parts)
        ]:
            return found
    return []


def _pinned(settings: ModelSettings, identity: Identity) -> ModelSettings:
    """The settings with the revisions that were run, and any address that the environment gave."""
    pins = {}
    if identity.get("model") == settings.public_spec:  # not so for a folder of weights
        pins["revision"] = identity.get("revision")
    if settings.adapter and identity.get("adapter") == settings.adapter:
        pins["adapter_revision"] = identity.get("adapter_revision")
    explicit = backend_of(settings).for_workers(settings)
    if explicit.base_url and explicit.base_url != Provider.of(settings).url:
        settings = explicit
    return settings.model_copy(update={key: pin for key, pin in pins.items() if pin})


def _public(settings: ModelSettings, variable: str) -> Table:
    """A model's table, with a variable in place of its address and of each secret."""
    table = settings.model_dump(mode="json", exclude_defaults=True) | {
        "model": settings.public_spec
    }
    table = FromFolder(Path.cwd()).model(table)
    names: list[str] = []

    def stand_in(path: str) -> str:
        names.append(name := f"{variable}__{_shout(path)}")
        return f"${{{name}{f'_{names.count(name)}' * (names.count(name) > 1)}}}"

    def hidden(value: Any, path: str, secret: bool) -> Any:
        if isinstance(value, dict):
            return {
                key: hidden(each, f"{path}_{key}", secret or bool(SECRET_NAME.search(key)))
                for key, each in value.items()
            }
        if isinstance(value, list):
            return [hidden(each, path, secret) for each in value]
        if value is None:
            return NULL
        private = isinstance(value, str) and value and (secret or "://" in value)
        return stand_in(path) if private else value

    for key, value in table.items():
        if isinstance(value, dict):
            table[key] = hidden(value, key, key in {"headers", "query"})
    if settings.base_url:
        table["model"] += f"@{stand_in('url')}"
    key_env = settings.api_key_env
    if key_env and key_env not in os.environ and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", key_env):
        table["api_key_env"] = stand_in("api_key_env")  # it may be the key itself
    return dict(table)


def _variable(key: str) -> str:
    return PREFIX + _shout(key)


def _shout(text: str) -> str:
    return re.sub(r"[^A-Z0-9]+", "_", text.upper()).strip("_")
