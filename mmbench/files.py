"""Reading text, TOML and JSON with clear errors; hashing; writing and locking safely."""

import codecs
import hashlib
import io
import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from mmbench.errors import InputError, InvalidFileError, suggestion

if TYPE_CHECKING:
    from PIL.Image import Image

MEGABYTE = 1_000_000
MAX_DEPTH = 50  # of JSON and TOML, whose readers recurse
_TOO_DEEP = f"is nested deeper than the limit of {MAX_DEPTH} levels"
# What editors and chats leave in a line, and TOML's own message does not name.
_TOML_SLIPS = {
    "^```": "Remove the code fence.",
    "[\u2018\u2019\u201c\u201d]": "If it is quoted with curly quotes, use straight ones.",
    r"[^\S \t]": "It holds a no-break or wide space; type a plain one.",
    r'"[^"]*\\': "Write a Windows path with / or in single quotes.",
}
_HEAD = 512  # bytes
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
NAME_THE_FOLDER = "A run or a study is named by its folder, and `run --out FOLDER` resumes a run."
# What is given in place of text, by how it begins, and what to do about it.
_BINARIES = {
    rb"SQLite format 3\0": ("an SQLite database", NAME_THE_FOLDER),
    rb"PK\x03\x04": (
        "a ZIP archive, workbook or Word file",
        "Unpack an archive. A table in a workbook is read if its name ends in .xlsx.",
    ),
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|\x28\xb5\x2f\xfd|Rar!\x1a|(?s:.{257})ustar *\0": (
        "a compressed file or an archive",
        "Unpack it first.",
    ),
    rb"\xd0\xcf\x11\xe0": (
        "an old or password-protected Office file",
        "Save a table as .xlsx, with no password.",
    ),
    rb"PAR1\x15": ("a Parquet file", "As a table it is read if its name ends in .parquet."),
    rb"%PDF-": ("a PDF", "Save its text as plain text."),
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": ("a picture", "Check the file's name."),
}


class Settings(BaseModel):
    """Base class of typed, frozen settings. An unknown key is an error."""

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
    """The text of a file in UTF-8, or in UTF-16 with a byte-order mark, with plain line ends."""
    limit, head = max_megabytes * MEGABYTE, b""
    try:
        with path.open("rb") as raw:
            head = raw.peek(_HEAD)[:_HEAD]
            _refuse_known_binary(path, head)
            encoding = "utf-16" if head.startswith(_UTF16_MARKS) else "utf-8-sig"
            problem = f"is larger than the limit of {max_megabytes} MB"
            if path.stat().st_size <= limit:
                with io.TextIOWrapper(raw, encoding) as file:
                    text = file.read(limit + 1)  # a pipe states no size
                if len(text) <= limit:
                    if "\0" not in text:
                        return text
                    problem = "holds zero bytes, so it is not text. Save it again as UTF-8."
    except UnicodeDecodeError:
        problem = "is not UTF-8 text. Save it again as UTF-8 (in a spreadsheet: 'CSV UTF-8')."
    except IsADirectoryError:
        problem = "is a folder, and a file is wanted here. A run's folder goes after --out."
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    refuse_binary(path, head)
    raise InputError(f"{path} {problem}")


def refuse_binary(path: Path, head: bytes | None = None) -> None:
    """Raise if a file looks binary. Text may too, so call this only for a file refused anyway."""
    head = _head(path) if head is None else head
    _refuse_known_binary(path, head)
    if not head.startswith(_UTF16_MARKS) and re.search(rb"[\x01-\x08]|\0{4}[^\0]", head):
        raise InputError(f"{path} is a binary file, not text. Check the file's name.")


def binary_kind(path: Path) -> str | None:
    """What a binary file is, such as "a PDF", or None if its kind is not known."""
    head = _head(path)
    return next((kind for start, (kind, _) in _BINARIES.items() if re.match(start, head)), None)


def _head(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        return file.read(_HEAD)
    return b""


def _refuse_known_binary(path: Path, head: bytes) -> None:
    for start, (kind, advice) in _BINARIES.items():
        if re.match(start, head):
            raise InputError(f"{path} is {kind}, not text. {advice}")


def read_data(path: Path, max_megabytes: int = 1) -> str:
    """`read_text` for a file that must not be empty."""
    text = read_text(path, max_megabytes)
    if not text or text.isspace():
        raise InputError(f"{path} is empty")
    return text


def refuse_database(given: Path) -> None:
    """Raise if the user named the database of a run or study instead of its folder."""
    if given.suffix == ".sqlite" and given.is_file():
        raise InputError(f"{given} is an SQLite database in {given.parent}. {NAME_THE_FOLDER}")


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    if re.search(rf"(?:\.[\w-]++){{{MAX_DEPTH}}}", text):  # such a key takes tomllib minutes
        raise InputError(f"{path} {_TOO_DEEP}")
    try:
        settings = tomllib.loads(text)
    except RecursionError:
        raise InputError(f"{path} {_TOO_DEEP}") from None
    except ValueError as error:
        advice = _toml_advice(text, str(error))
        raise InputError(f"{path} is not valid TOML: {error}. {advice}".strip()) from None
    _refuse_deep(settings, path)
    return settings


def _toml_advice(text: str, error: str) -> str:
    """Advice on common typing slips. The line itself is not shown, as it may hold a secret."""
    place = re.search(r"at line (\d+)", error)
    line = text.split("\n")[int(place[1]) - 1 if place else -1]
    return " ".join(advice for slip, advice in _TOML_SLIPS.items() if re.search(slip, line))


def parse_json(text: str, where: object, advice: str = "") -> Any:
    """Parse JSON, refusing repeated keys and deep nesting. Errors begin with `where`."""
    try:
        value = json.loads(text, object_pairs_hook=_unique_keys)
        if re.search(r"\\u[dD]", text):  # half an escaped emoji cannot be stored
            json.dumps(value, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text else ""
        raise InputError(
            f"{where} is not valid JSON ({error.msg}: {line}column {error.colno}). {advice}".strip()
        ) from None
    except RecursionError:
        raise InputError(f"{where} {_TOO_DEEP}") from None
    except ValueError as error:
        raise InputError(f"{where} is not valid JSON: {error}") from None
    _refuse_deep(value, where)
    return value


def read_object(path: Path, max_megabytes: int = 1) -> dict[str, Any]:
    """Read a file that holds one JSON object."""
    text = read_data(path, max_megabytes)
    if not re.match(r"\s*\{", text):
        raise InputError(f"{path} is not a JSON object such as {{...}}")
    record: dict[str, Any] = parse_json(text, path)
    return record


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for key, value in pairs:
        if key in record:
            raise ValueError(f"the key '{key}' is given twice")
        record[key] = value
    return record


def _refuse_deep(value: object, where: object) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        items = (each.values() if isinstance(each, dict) else each for each in level)
        if not (level := [i for each in items for i in each if isinstance(i, (dict, list))]):
            return
    raise InputError(f"{where} {_TOO_DEEP}")


def validate(kind: type[SettingsT], given: object, source: object) -> SettingsT:
    """Parse `given` as `kind`. Errors name keys and never values, which may be secrets."""
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            key = ".".join(map(str, problem["loc"]))
            message = problem["msg"].removeprefix("Value error, ")
            problems.append(f"{key}: {message}" if key else message)
        raise InvalidFileError(source, problems) from None


def replace_surrogates(text: str) -> str:
    """`text` with U+FFFD for each half of a character, which could be neither stored nor sent."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def digest(value: object) -> str:
    """SHA-256 of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def pixel_digest(pixels: "Image") -> str:
    """The SHA-256 of an image's size and pixels, read in strips so that it is not copied whole."""
    found, rows = hashlib.sha256(repr(pixels.size).encode()), 64
    for top in range(0, pixels.height, rows):
        found.update(pixels.crop((0, top, pixels.width, min(top + rows, pixels.height))).tobytes())
    return found.hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def diff_mappings(
    old: Any, new: Any, label: str = "", wording: str = "was {}, now {}"
) -> Iterator[str]:
    """Describe each value that differs between two nested mappings, with its path."""
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for key in {**old, **new}:
            yield from diff_mappings(old.get(key), new.get(key), f"{label} {key}".strip(), wording)
    elif old != new:
        yield f"{label}: " * bool(label) + wording.format(_brief(old), _brief(new))


def _brief(value: object) -> str:
    text = "unset" if value is None else str(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write. On success it replaces `path` in one step."""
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
def lock_folder(folder: Path) -> Iterator[None]:
    """Create a folder and keep other writers out, until the block or the process ends."""
    lock = FileLock(folder / ".lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        held = lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"another process is working in {folder}; wait for it to end") from None
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None
    with held:
        yield
