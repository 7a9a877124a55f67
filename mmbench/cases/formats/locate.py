"""Finding a case store's tables, and the photos that they name."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from os.path import expanduser, normpath, realpath
from pathlib import Path

from mmbench.cases.formats.datasets.common import DataSet
from mmbench.cases.formats.datasets.find import find_dataset
from mmbench.cases.formats.detect import MEDIQ, MIMIC, layout_of
from mmbench.errors import InputError
from mmbench.tables import workbooks
from mmbench.tables.read import SUFFIXES

STARTERS = {
    "starter": "cases.csv",
    "starter-records": "records.jsonl",
    "starter-scenarios": "scenarios.csv",
    "starter-triage": "triage.jsonl",
}
_SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "val", "valid", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_SHARD = re.compile(r"(?P<split>.+)-(?P<index>\d{5})-of-(?P<count>\d{5})(?:-\w+)?")
_FOUND_SUFFIXES = [suffix for suffix in SUFFIXES if suffix != ".txt"]  # those are mostly notes
_HUB_NOTES = {"dataset_info.json", "dataset_infos.json"}


@dataclass(frozen=True)
class Location:
    """Where a store's tables are on disk."""

    source: str
    folder: Path
    tables: tuple[Path, ...]
    revision: str | None = None
    dataset: DataSet | None = None  # if the tables are those of a known data set


def split_name(text: str) -> str:
    """A split's usual name, from any common spelling: "Val set" gives "validation"."""
    name = unicodedata.normalize("NFKC", text).casefold().strip().strip("\u200b\ufeff.,;:'\" ")
    usual = re.sub(r"[ _-]?(?:set|split)$", "", name)
    return _SPLITS.get(usual, name)


def split_of(table: Path) -> str | None:
    """The split that a file's name gives: `test.csv` or `test-00000-of-00002.parquet`."""
    if shard := _SHARD.fullmatch(table.stem):
        return split_name(shard["split"])
    return _SPLITS.get(table.stem.casefold())


def locate(source: str | Path, revision: str | None = None) -> Location:
    if isinstance(source, str) and source.startswith("hf:"):
        folder = _download(source.removeprefix("hf:"), revision)
        return Location(source, folder, _tables_in(folder), revision=folder.name)
    if revision is not None:
        raise InputError(f"only an hf: store has revisions, and {source} is not one")
    if isinstance(source, str) and source in STARTERS:
        table = Path(str(files("mmbench._starter") / STARTERS[source]))
        return replace(locate(table), source=source)
    path = Path(expanduser(source))  # noqa: PTH111 (Path's raises on an unknown user)
    try:
        if path.is_dir():
            folder = path.resolve()
            dataset, tables = find_dataset(folder) or (None, _tables_in(folder))
            return Location(str(folder), folder, tables, dataset=dataset)
        if path.is_file():
            # The file itself stays unresolved: in the hub's cache it links to a nameless blob.
            table = path.parent.resolve() / path.name
            dataset, tables = find_dataset(table) or (None, (table,))
            return Location(str(table), table.parent, tables, dataset=dataset)
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror}") from None
    raise InputError(
        f"there is no case store at {source} (a store is a table, a folder holding one, "
        f"{', '.join(STARTERS)} or hf:OWNER/NAME){_similar(path, _names_by_stem(path.parent))}"
    )


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    if not re.fullmatch(r"[\w.-]+/[\w.-]+", name):
        raise InputError(f"hf:{name} is not of the form hf:OWNER/NAME")
    patterns = [f"*{suffix}" for suffix in _FOUND_SUFFIXES]
    try:
        return Path(
            snapshot_download(name, repo_type="dataset", revision=revision, allow_patterns=patterns)
        )
    except Exception as error:  # the hub's HTTP client, and so its errors, vary with its version
        cause = " ".join(str(error).split())[:300]
        raise InputError(
            f"cannot get hf:{name} from the Hugging Face hub or its cache. Check the name, the "
            "revision and the network, and set HF_TOKEN if it is private. Once fetched it works "
            f"offline, and the store 'starter' needs no download. ({cause})"
        ) from None


def _tables_in(folder: Path) -> tuple[Path, ...]:
    tables = [
        path
        for path in sorted([*folder.glob("*"), *folder.glob("data/*")])
        if path.suffix.lower() in _FOUND_SUFFIXES
        and path.name not in _HUB_NOTES
        and not path.name.startswith((".", "~$"))
        and not path.is_dir()
    ]
    if not tables:
        raise InputError(f"{folder} holds no table of cases, such as cases.csv")
    # Beside the store's other files, a workbook is mostly what they were saved from.
    others = [path for path in tables if path.suffix.lower() not in workbooks.SUFFIXES]
    stems = {path.stem.lower() for path in tables}
    if any(path.stem.lower() == "cases" or split_of(path) for path in others) or (
        others and "cases" not in stems
    ):
        tables = others
    named = [path for path in tables if path.parent == folder and path.stem.lower() == "cases"]
    shards = [path for path in tables if _SHARD.fullmatch(path.stem)]
    rivals = named + shards or tables
    if len(rivals) == 1 and not shards:
        return (rivals[0],)
    records = [path for path in rivals if path.suffix.lower() in {".json", ".jsonl", ".ndjson"}]
    if layout_of(records) in {MEDIQ, MIMIC}:  # these are published as many files
        return tuple(records)
    splits: dict[str | None, list[Path]] = {}
    for path in rivals:
        splits.setdefault(split_of(path), []).append(path)
    if None in splits or (not shards and len(splits) < len(rivals)):
        names = ", ".join(str(path.relative_to(folder)) for path in rivals[:12])
        raise InputError(f"{folder} holds several tables ({names}). Name the one to use.")
    for split, paths in splits.items() if shards else ():
        _check_shards(paths, f"{folder}: the files of split '{split}'")
    return tuple(rivals)


def _check_shards(paths: Sequence[Path], what: str) -> None:
    """Refuse an incomplete set of shards: it would shift the row numbers that serve as ids."""
    shards = [shard for path in paths if (shard := _SHARD.fullmatch(path.stem))]
    numbers = [(int(shard["index"]), int(shard["count"])) for shard in shards]
    if numbers != [(index, len(paths)) for index in range(len(paths))]:
        names = ", ".join(path.name for path in paths[:12])
        raise InputError(f"{what} are not one complete set of shards: {names}")


class PhotoFinder:
    """Finds the photos that a table names. It refuses paths outside the allowed folders."""

    def __init__(self, folder: Path, photo_root: Path | None) -> None:
        if photo_root is not None and not photo_root.is_dir():
            raise InputError(f"the photo root {photo_root} is not a folder")
        self.roots = [folder] if photo_root is None else [folder, photo_root.resolve()]
        # The hub's cache keeps each file as a link that leads out of the snapshot.
        in_hub_cache = re.search(r"/datasets--[^/]+/snapshots/", folder.as_posix())
        self._resolve: Callable[[Path], str] = normpath if in_hub_cache else realpath
        self._names_in = cache(_names_by_stem)

    def find(self, text: str) -> Path:
        try:
            # A Mac and other systems spell one accented name in two ways.
            forms = text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)
            names = dict.fromkeys(form.replace("\\", "/") for form in forms)
            tried = [Path(self._resolve(root / name)) for root in self.roots for name in names]
            allowed = [path for path in tried if any(map(path.is_relative_to, self.roots))]
            if found := next(filter(Path.is_file, allowed), None):
                return found
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            raise InputError(f"cannot read photo {text[:80]!r}: {cause}") from None
        if tried[0] not in allowed:
            raise InputError(
                f"photo '{text}' lies outside the store's folder; name a photo root that holds it"
            )
        hint = max(_similar(path, self._names_in(path.parent)) for path in allowed)
        raise InputError(f"photo '{text}' is missing{hint}")


def _names_by_stem(folder: Path) -> dict[str, str]:
    return {path.stem.casefold(): path.name for path in sorted(folder.glob("*"))}


def _similar(path: Path, names: Mapping[str, str]) -> str:
    """Suggest a file that differs only in letter case or suffix, not by one digit."""
    name = names.get(path.stem.casefold(), path.name)
    return "" if name == path.name else f"; did you mean '{name}'?"
