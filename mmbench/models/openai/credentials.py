"""A served model's address, and the secrets that are sent to it."""

import base64
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlsplit

from mmbench.errors import InputError
from mmbench.models.openai.errors import CHARACTERS_READ
from mmbench.models.settings import ModelSettings

OPENAI_URL = "https://api.openai.com/v1"
OPENAI_KEY = "OPENAI_API_KEY"
QUOTED_CHARACTERS = 400
_ACCOUNT = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


@dataclass(frozen=True)
class Provider:
    """Where a spec without `@BASE_URL` goes, and how a key is sent."""

    url: str
    url_env: str
    key_envs: tuple[str, ...]
    key_header: str | None = None  # None is `Authorization: Bearer`
    headers: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, settings: ModelSettings) -> "Provider":
        return _PROVIDERS.get(settings.backend, _PROVIDERS["openai"])

    @property
    def default_url(self) -> str:
        return os.environ.get(self.url_env) or self.url

    @property
    def key_env(self) -> str:
        return next(filter(os.environ.get, self.key_envs), self.key_envs[-1])


_PROVIDERS = {
    "openai": Provider(OPENAI_URL, "OPENAI_BASE_URL", (OPENAI_KEY,)),
    "anthropic": Provider(
        "https://api.anthropic.com",
        "ANTHROPIC_BASE_URL",
        ("ANTHROPIC_API_KEY",),
        "x-api-key",
        {"anthropic-version": "2023-06-01"},
    ),
    "google": Provider(
        "https://generativelanguage.googleapis.com",
        "GOOGLE_GEMINI_BASE_URL",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        "x-goog-api-key",
    ),
}


@dataclass(frozen=True)
class Credentials:
    host: str
    origin: str  # all of the address that a message may show
    key_env: str | None
    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    query: dict[str, str] = field(repr=False)
    secrets: frozenset[str] = field(repr=False)

    @classmethod
    def of(cls, settings: ModelSettings) -> "Credentials":
        name, provider = settings.public_spec, Provider.of(settings)
        try:
            url = urlsplit(settings.base_url or provider.default_url)
            if url.scheme not in {"http", "https"} or not url.hostname or url.port == 0:
                raise ValueError
        except ValueError:
            raise InputError(f"{name}: the base URL must look like http://HOST:PORT/v1") from None

        key_env = settings.api_key_env or (None if settings.base_url else provider.key_env)
        key_header = settings.api_key_header or (provider.key_header if key_env else None)
        headers = _key_headers(name, key_env, key_header) | settings.headers
        for header, value in headers.items():
            if not re.fullmatch(r"[\w-]+", header, re.ASCII):
                raise InputError(f"{name}: a header's name may hold only letters, digits and '-'")
            if not (value.isascii() and value.isprintable()) or value != value.strip():
                raise InputError(f"{name}: the value for the header '{header}' is not plain ASCII")
        if url.username or url.password:
            login = unquote(f"{url.username or ''}:{url.password or ''}")
            headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
        query = dict(parse_qsl(url.query)) | settings.query
        values = [*headers.values(), *query.values(), unquote(url.password or "")]
        values += [value.partition(" ")[2] for value in values if value.count(" ") == 1]  # Bearer
        secrets = {form for v in values if v for form in (v, quote(v, safe=""), quote_plus(v))}
        server = url.netloc.rpartition("@")[2]
        origin = f"{url.scheme}://{server}"
        bare = url._replace(netloc=server, query="", fragment="").geturl()
        headers = {**provider.headers, **headers}
        return cls(url.hostname, origin, key_env, bare, headers, query, frozenset(secrets))

    @property
    def account(self) -> tuple[str, str | None]:
        """The address and key, by which a provider counts calls."""
        key = os.environ.get(self.key_env, "").strip() if self.key_env else None
        return self.url.rstrip("/"), key or self.headers.get("Authorization")

    def quote(self, text: str) -> str:
        """A line of the server's text, without the secrets it may echo, whole or half masked."""
        text = text[:CHARACTERS_READ].replace(r"\/", "/")
        # Hide before cutting, or half a secret would survive.
        for secret in sorted(self.secrets, key=len, reverse=True):
            text = text.replace(secret, "[hidden]")
        text = re.sub(r"\S+", lambda word: "[hidden]" if "***" in word[0] else word[0], text)
        printable = "".join(c if c.isprintable() else " " for c in text[: 4 * QUOTED_CHARACTERS])
        return " ".join(printable.split())[:QUOTED_CHARACTERS]


def _key_headers(name: str, key_env: str | None, header: str | None) -> dict[str, str]:
    if key_env is None:
        if header:
            raise InputError(f"{name}: 'api_key_header' needs 'api_key_env' to name the key")
        return {}
    if not (key := os.environ.get(key_env, "").strip()):
        if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", key_env):  # it may be the key itself
            raise InputError(f"{name}: 'api_key_env' must name an environment variable that is set")
        raise InputError(f"{name}: the environment variable {key_env} holds no key; set it")
    headers = {header: key} if header else {"Authorization": f"Bearer {key}"}
    if key_env == OPENAI_KEY:
        headers |= {h: os.environ[env] for h, env in _ACCOUNT.items() if os.environ.get(env)}
    return headers
