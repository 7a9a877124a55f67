"""Back ends, which turn a spec such as `openai:NAME` into a model."""

from collections.abc import Mapping
from typing import Any, ClassVar

from mmbench.errors import InputError, MmbenchError
from mmbench.models.batch import BatchApi
from mmbench.models.embedders import Embedder
from mmbench.models.settings import BACKENDS, SHARED_KEYS, ModelSettings
from mmbench.models.types import Model
from mmbench.plugins import failure


class Backend:
    """A way to reach models, installed under the entry-point group `mmbench.backends`.

    Only `load` is required. With the entry point `echo`, the spec `echo:Hello` is served by:

        class Echo(Backend):
            def load(self, settings, identity):
                return EchoModel(settings.target, **settings.args)
    """

    # The settings that it reads besides those of every model. Any other is refused.
    identifying: ClassVar[tuple[str, ...]] = ("args",)  # stored, and a resumed run must keep them
    operating: ClassVar[tuple[str, ...]] = ("retries", "concurrency", "gpus")  # never stored

    served: ClassVar[bool] = False  # its calls go to a server, so --max-cost needs its prices
    local: ClassVar[bool] = False  # it holds weights in this process, and is unloaded when idle
    batches: ClassVar[bool] = False  # it has a `batch_api`, which --batch uses
    checks_replies: ClassVar[bool] = False  # if not, mmbench checks, limits and retries its calls

    def load(self, settings: ModelSettings, identity: Mapping[str, Any]) -> Model:
        """Return the model that `identity` describes. May block. Its `aclose()` is optional."""
        raise InputError(
            f"the back end '{settings.backend}' needs a method load(settings, identity)"
        )

    def load_embedder(self, settings: ModelSettings, identity: Mapping[str, Any]) -> Embedder:
        """Return the embedder that `identity` describes. May block."""
        raise InputError(f"{settings.public_spec} cannot be an embedder; choose hf: or openai:")

    def batch_api(self, settings: ModelSettings) -> BatchApi:
        """Return the way to send this model's calls in batches. Needed only if it `batches`."""
        raise InputError(f"the back end '{settings.backend}' needs a method batch_api(settings)")

    def check_spec(self, target: str, base_url: str | None) -> None:
        """Raise ValueError if the two parts of `NAME:target@base_url` have the wrong form."""

    def preflight(self, settings: ModelSettings) -> None:
        """Raise InputError for a fault that shows without a call or a load."""

    def identify(self, settings: ModelSettings, pinned: Mapping[str, Any]) -> dict[str, Any]:
        """Return the model's name and revision. `pinned` is what a resumed run recorded."""
        return {"model": settings.public_spec, "revision": settings.revision}

    def fetch(self, settings: ModelSettings, identity: Mapping[str, Any]) -> bool:
        """Download what `load` needs. Return whether the model has files at all."""
        return False

    def takes_pictures(self, settings: ModelSettings, identity: Mapping[str, Any]) -> bool | None:
        """Return whether it is a vision model, or None if only a call would tell."""
        return None

    def short_name(self, settings: ModelSettings) -> str:
        """Return the model's name in results, where the user gives none."""
        return settings.target.rstrip("/").rpartition("/")[2]

    def user_code(self, settings: ModelSettings) -> str | None:
        """Return the `module:name` to watch for edits and to send to Ray's workers, if any."""
        return None

    def for_workers(self, settings: ModelSettings) -> ModelSettings:
        """Return the settings for Ray's workers, which lack this machine's environment."""
        return settings


def backend_of(settings: ModelSettings) -> Backend:
    """The back end of a model. The reference doctor has none, and gets the defaults."""
    kind: Any = Backend if settings.is_reference else BACKENDS.load(settings.backend)
    backend: Backend = kind()
    return backend


def preflight(settings: ModelSettings) -> None:
    """Raise InputError for a fault that shows without a call or a load."""
    backend = backend_of(settings)
    read = {*SHARED_KEYS, *backend.identifying, *backend.operating}
    for key in settings.model_dump(exclude=read, exclude_defaults=True):
        kind = f"{settings.backend}: models"
        raise InputError(f"{settings.public_spec}: '{key}' has no effect on {kind}; remove it")
    backend.preflight(settings)


def identify(settings: ModelSettings, pinned: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """A model's identity: all that changes what it says. Empty settings are left out."""
    backend = backend_of(settings)
    chosen = settings.model_dump(mode="json", include={*backend.identifying, "reasoning_tags"})
    identity = backend.identify(settings, pinned or {}) | chosen
    return {key: value for key, value in identity.items() if value}


def fetch_model(settings: ModelSettings, identity: Mapping[str, Any]) -> bool:
    return backend_of(settings).fetch(settings, identity)


def load_model(settings: ModelSettings, identity: Mapping[str, Any]) -> object:
    """Load a model, blocking. The user's code may give a doctor instead, or anything at all."""
    try:
        return backend_of(settings).load(settings, identity)
    except MmbenchError:
        raise
    except Exception as error:
        raise failure(settings.public_spec, "loading it", error) from error


def load_embedder(settings: ModelSettings, identity: Mapping[str, Any]) -> Embedder:
    return backend_of(settings).load_embedder(settings, identity)
