"""Reading the text and settings files that users write."""

import hashlib
import json
import os
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from mmbench.errors import FaultyFileError, InputError, suggestion

MEGABYTE = 1_000_000


class Settings(BaseModel):
    """Typed settings that refuse a mistyped key."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            unknown = [
                f"unknown key '{key}'{suggestion(key, cls.model_fields)}"
                for key in given
                if key not in cls.model_fields
            ]
            if unknown:
                raise ValueError(" ".join(unknown))
        return given


SettingsT = TypeVar("SettingsT", bound=BaseModel)


def read_text(path: Path, max_megabytes: int = 1) -> str:
    """A UTF-8 file's text, without its byte-order mark and with plain line ends."""
    try:
        if path.stat().st_size > max_megabytes * MEGABYTE:
            raise InputError(f"{path} is larger than the limit of {max_megabytes} MB")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(
            f"{path} is not UTF-8 text. Save it again as UTF-8 (in a spreadsheet: 'CSV UTF-8')."
        ) from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def validated(kind: type[SettingsT], given: object, source: object) -> SettingsT:
    """`given` as `kind`. Faults name keys and never values, which may be secrets."""
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            key = ".".join(map(str, fault["loc"]))
            message = fault["msg"].removeprefix("Value error, ")
            faults.append(f"{key}: {message}" if key else message)
        raise FaultyFileError(source, faults) from None


def digest(value: object) -> str:
    """SHA-256 of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def differences(
    old: Any, new: Any, label: str = "", wording: str = "was {}, now {}"
) -> Iterator[str]:
    """Each differing leaf of two nested mappings, named by its path."""
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for key in {**old, **new}:
            yield from differences(old.get(key), new.get(key), f"{label} {key}".strip(), wording)
    elif old != new:
        yield f"{label}: " * bool(label) + wording.format(_brief(old), _brief(new))


def _brief(value: object) -> str:
    text = "unset" if value is None else str(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which then takes the place of `path` wholly or not at all."""
    draft = path.with_name(f".{path.name}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file)
        draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Make the folder and keep other writers out. The system drops the lock if the process dies."""
    lock = FileLock(folder / ".lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"another process is working in {folder}") from None
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None
    try:
        yield
    finally:
        lock.release()
