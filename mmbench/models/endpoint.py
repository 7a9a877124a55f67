"""Calls to an OpenAI-compatible server, with bounded retries."""

import asyncio
import random
import time
from collections.abc import Callable, Mapping
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import httpx2
import openai

from mmbench.models.access import Access
from mmbench.models.base import CallFailedError, ModelUnavailableError
from mmbench.models.rejections import TransientError, error_text, interpret
from mmbench.models.settings import ModelSettings

FIRST_WAIT = 1.0  # seconds; doubles with each retry
LONGEST_WAIT = 60.0
CONNECT_TRIES = 3
CONNECT_TIMEOUT = 5.0
QUOTED_CHARACTERS = 400
_STANDARD_HEADERS = {"accept", "content-type", "user-agent"}

T = TypeVar("T")


class _UnreachableError(Exception):
    pass


class _RetryError(Exception):
    def __init__(self, cause: str, after: float = 0) -> None:
        super().__init__(cause)
        self.after = after


class Endpoint:
    def __init__(self, settings: ModelSettings) -> None:
        self.access = Access.of(settings)
        self.name = f"openai:{settings.target} at {self.access.origin}"
        self._settings = settings
        self._client = openai.AsyncOpenAI(
            api_key="unused",
            base_url=self.access.url,
            default_query=self.access.query,
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=CONNECT_TIMEOUT),
            http_client=openai.DefaultAsyncHttpxClient(
                # The caller bounds the concurrency; the default pool keeps only 100 alive.
                limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
                follow_redirects=False,  # a key header would follow to any host
            ),
        )
        # The SDK takes headers from OPENAI_* variables; only those of `access` may leave.
        ambient = {name.lower() for name in self._client.default_headers} - _STANDARD_HEADERS
        self._headers: dict[str, str | openai.Omit] = {
            **dict.fromkeys(ambient | {"authorization"}, openai.Omit()),
            **{name.lower(): value for name, value in self.access.headers.items()},
        }

    async def post(self, path: str, body: Mapping[str, Any], read: Callable[[Any], T]) -> T:
        """`read` of the reply's JSON. A reply that it cannot read counts as garbled."""
        failures = refusals = 0
        while True:
            try:
                return await self._attempt(path, body, read)
            except _UnreachableError as error:
                refusals += 1
                if refusals == CONNECT_TRIES:
                    raise ModelUnavailableError(
                        f"{self.name}: cannot connect ({error}). Is the server running?"
                    ) from None
                wait = backoff(refusals)
            except _RetryError as error:
                failures += 1
                if failures > self._settings.retries:
                    raise CallFailedError(f"{self.name}: {error}; tries: {failures}") from None
                wait = backoff(failures, error.after)
            await asyncio.sleep(wait)

    async def aclose(self) -> None:
        await self._client.close()

    async def _attempt(self, path: str, body: Mapping[str, Any], read: Callable[[Any], T]) -> T:
        try:
            # One deadline for the whole call: a read time-out never ends a trickling reply.
            async with asyncio.timeout(self._settings.timeout):
                # `post` skips the SDK's typed transform of messages, which is slow.
                response = await self._client.post(
                    path, body=body, cast_to=httpx2.Response, options={"headers": self._headers}
                )
        except TimeoutError:
            raise _RetryError(f"no reply within timeout = {self._settings.timeout:g} s") from None
        except openai.APIStatusError as error:
            raise self._rejection(error.status_code, error.response, body) from None
        except openai.APIConnectionError as error:
            cause = error.__cause__
            detail = self._quote(str(cause) or type(cause).__name__)
            if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
                raise _UnreachableError(detail) from None
            raise _RetryError(f"the connection dropped ({detail})") from None
        try:
            reply = response.json()
            if fault := reply.get("error"):  # gateways wrap their providers' errors in a 200
                code = fault.get("code") if isinstance(fault, dict) else None
                status = code if isinstance(code, int) and 400 <= code < 600 else 502
                raise self._rejection(status, response, body)
            return read(reply)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise _RetryError(f"the reply is garbled ({self._quote(response.text)})") from None

    def _rejection(self, status: int, reply: httpx2.Response, body: Mapping[str, Any]) -> Exception:
        text = error_text(reply.text)
        kind, cause = interpret(status, text, body, self.access.key_env)
        message = f"{cause} (HTTP {status}: {self._quote(text)})"
        if kind is TransientError:
            return _RetryError(message, retry_after(reply.headers))
        return kind(f"{self.name}: {message}")

    def _quote(self, text: str) -> str:
        """Redacted before it is cut, or half a secret would survive."""
        text = self.access.redact(text.replace(r"\/", "/"))
        printable = "".join(c if c.isprintable() else " " for c in text[: 4 * QUOTED_CHARACTERS])
        return " ".join(printable.split())[:QUOTED_CHARACTERS]


def backoff(failures: int, asked: float = 0) -> float:
    """Jitter only adds, so no retry comes before the time the server asked for."""
    wait = min(max(FIRST_WAIT * 2.0 ** (failures - 1), asked), LONGEST_WAIT)
    return wait * random.uniform(1, 1.25)


def retry_after(headers: Mapping[str, str]) -> float:
    """Seconds that the server asks us to wait; 0 if it does not say."""
    value = headers.get("retry-after", "")
    readings: tuple[Callable[[], float], ...] = (
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(value),
        lambda: parsedate_to_datetime(value).timestamp() - time.time(),
    )
    for reading in readings:
        try:
            return max(0.0, reading())
        except (KeyError, ValueError):
            continue
    return 0
