"""Finding, pinning and downloading the files of hf: models, without loading them."""

import re
import sys
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

from mmbench.errors import InputError
from mmbench.files import digest, file_digest
from mmbench.models.settings import ModelSettings
from mmbench.models.types import ModelUnavailableError

HUB_TIMEOUT = 10
_NEEDED = ("*.safetensors", "*.json", "*.jinja", "*.txt", "*.model", "*.tiktoken")
# Of subfolders, only sentence-transformers' numbered modules are read.
_UNNEEDED = (
    *("[!0-9]*/*", ".*", "consolidated*", "*_results.json", "trainer_state.json"),
    "data_config.json",
)


@dataclass(frozen=True)
class ModelFiles:
    """The folders that hold a model and its adapter, with the revision of each."""

    folder: Path
    revision: str
    adapter: Path | None = None
    adapter_revision: str | None = None


def folder_of(source: str) -> Path | None:
    """The local folder that `source` names, or None for a hub id."""
    path = Path(source).expanduser()
    if path.is_dir():
        return path.resolve()
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", source):
        raise InputError(f"'{source}' is neither a folder nor a hub id")
    return None


def locate(settings: ModelSettings, identity: Mapping[str, Any]) -> ModelFiles:
    """The files of exactly this identity, downloaded if need be."""
    folder = _files(settings, settings.target, identity["revision"])
    if (folder / "adapter_config.json").exists():  # transformers would load it unchecked
        raise InputError(
            f"hf:{settings.target} is an adapter; name its base as the model, and it as 'adapter'"
        )
    if not settings.adapter:
        return ModelFiles(folder, identity["revision"])
    adapter = _files(settings, settings.adapter, identity["adapter_revision"])
    if not all((adapter / f"adapter_{f}").exists() for f in ("config.json", "model.safetensors")):
        raise InputError(
            f"the adapter {settings.adapter} lacks adapter_config.json or adapter_model.safetensors"
        )
    return ModelFiles(folder, identity["revision"], adapter, identity["adapter_revision"])


def pin(
    settings: ModelSettings, source: str, revision: str | None, kept: str | None
) -> tuple[str, str]:
    """The name and exact revision of a folder or hub id. `kept` is a resumed run's revision."""
    if folder := folder_of(source):
        if revision:
            raise InputError(f"{source} is a folder, and its contents are its revision; set none")
        _require_safetensors(source, folder)
        return "local", _folder_digest(folder, _patterns(settings))
    if kept and not revision:
        return source, kept
    return source, _commit(source, revision)


def _commit(hub_id: str, revision: str | None) -> str:
    if revision and re.fullmatch(r"[0-9a-f]{40}", revision):
        return revision
    import httpx2
    from huggingface_hub import HfApi, errors

    wanted = f"'{hub_id}'" + (f" at revision '{revision}'" if revision else "")
    api, reachable = HfApi(), True
    try:
        try:  # resolve_revision has no time-out, and a cluster's firewall may never answer
            api.model_info(hub_id, revision=revision, timeout=HUB_TIMEOUT)
        except (httpx2.TransportError, errors.OfflineModeIsEnabled):
            reachable = False
        except errors.HfHubHTTPError as error:
            if isinstance(error, errors.RevisionNotFoundError):
                raise InputError(f"{hub_id} has no revision '{revision}'") from None
            reachable = False  # a copy fetched with a token works without one
        return api.resolve_revision(
            hub_id, revision=revision, local_files_only=not reachable
        ).resolved
    except (errors.RevisionResolutionError, errors.HfHubHTTPError, errors.HFValidationError):
        raise InputError(
            f"{wanted} is not a folder, is not downloaded, and was not found on the hub. Check "
            "the spelling; a private model needs `hf auth login`, and an offline machine needs "
            "`mmbench fetch` beforehand."
        ) from None


def _files(settings: ModelSettings, source: str, revision: str) -> Path:
    if folder := folder_of(source):
        if _folder_digest(folder, _patterns(settings)) != revision:
            raise InputError(f"the files in {source} changed after they were identified")
        return folder
    folder = _download(source, revision, _patterns(settings))
    _require_safetensors(source, folder)
    return folder


def _download(hub_id: str, commit: str, patterns: tuple[str, ...]) -> Path:
    import httpx2
    from huggingface_hub import errors, snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    def snapshot(local_files_only: bool) -> Path:
        return Path(
            snapshot_download(
                hub_id,
                revision=commit,
                allow_patterns=list(patterns),
                ignore_patterns=list(_UNNEEDED),
                local_files_only=local_files_only,
            )
        )

    try:
        cached = bool(snapshot(local_files_only=True))
    except OSError:
        cached = False
    try:  # given a commit whose files are all there, this uses no network
        with nullcontext() if not cached and sys.stderr.isatty() else disable_progress_bars():
            return snapshot(local_files_only=False)
    except errors.GatedRepoError:
        raise InputError(f"{hub_id} is gated: accept its terms, then `hf auth login`") from None
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError):
        raise InputError(f"the hub has no {hub_id} at revision {commit}") from None
    except (OSError, httpx2.HTTPError, RuntimeError) as error:  # the last is hf_xet's
        raise ModelUnavailableError(
            f"{hub_id} could not be downloaded; an offline machine needs `mmbench fetch` "
            f"beforehand. {type(error).__name__}: {error}"
        ) from None


def _require_safetensors(source: str, folder: Path) -> None:
    if not any(folder.glob("*.safetensors")) and not any(folder.glob("[0-9]*/*.safetensors")):
        raise InputError(f"{source} has no safetensors weights; other formats can run code")


def _patterns(settings: ModelSettings) -> tuple[str, ...]:
    return (*_NEEDED, "*.py") if settings.trust_remote_code else _NEEDED


def _folder_digest(folder: Path, patterns: tuple[str, ...]) -> str:
    files = {}
    try:
        for path in [*folder.glob("*"), *folder.glob("[0-9]*/*")]:
            name = path.relative_to(folder).as_posix()
            needed = any(fnmatchcase(name, pattern) for pattern in patterns)
            if needed and not any(fnmatchcase(name, pattern) for pattern in _UNNEEDED):
                stat = path.stat()
                files[name] = _digest_once(path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
    return digest(files)


@cache
def _digest_once(path: Path, *version: int) -> str:
    """Hash each version of a file once: weights are gigabytes, and may serve several roles."""
    return file_digest(path)
