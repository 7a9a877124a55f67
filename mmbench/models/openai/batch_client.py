"""The HTTP calls that providers' batch APIs have in common."""

import asyncio
import json
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from contextlib import aclosing, suppress
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import httpx2

from mmbench.files import digest
from mmbench.models.batch import BatchRefusedError
from mmbench.models.openai.client import Endpoint, backoff
from mmbench.models.openai.errors import ThrottledError, TransientError
from mmbench.models.openai.http import HttpResponse
from mmbench.models.types import ModelUnavailableError

TRIES = 8  # with the waits between them, about two minutes
FETCHES = 4  # of results that are incomplete
TIMEOUT = 300.0
CLOCK_ERROR = 24 * 3600  # seconds by which this machine's clock may differ from the provider's
_NO_SUCH_API = {400, 404, 405, 422, 501}

T = TypeVar("T")


class BatchClient(ABC):
    path: ClassVar[str]  # of the batches, below the base URL
    max_calls = 10_000  # providers take more, but a batch's replies are in memory together

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._credentials = endpoint.credentials
        self.name = endpoint.name
        self.server = digest(endpoint.credentials.url.rstrip("/"))

    @abstractmethod
    async def find(self, upload: str, since: float) -> str | None: ...

    async def is_offered(self) -> bool:
        response = await self._retried("GET", self.path, {"limit": "1"}, allowed=_NO_SUCH_API)
        with suppress(ValueError, AttributeError):
            return response.is_success and isinstance(response.json().get("data"), list)
        return False

    async def _create(self, upload: str, since: float, order: bytes) -> str:
        """Place an order, and again only once it is known that no batch came of it."""
        headers = {"content-type": "application/json"}
        for tries in range(1, TRIES + 1):
            try:
                response = await self._ask("POST", self.path, content=order, headers=headers)
                return str(self._object(response, "id")["id"])
            except TransientError as error:
                fault = error
            await asyncio.sleep(backoff(tries, fault.after))
            if isinstance(fault, ThrottledError):
                continue
            try:  # the batch may have been made, and only the answer lost
                if found := await self.find(upload, since):
                    return found
            except BatchRefusedError as error:  # of the list, so the batch may yet exist
                raise ModelUnavailableError(str(error)) from None
        raise ModelUnavailableError(f"{self.name}: {fault}; tries: {TRIES}")

    async def _results(self, path: str | None, counted: int | None) -> dict[str, Any]:
        """The lines of a file of results, by custom id. `counted` is the provider's own count.

        Raises TransientError if some are missing, as their calls would be paid for again.
        """
        content = (await self._retried("GET", path)).content if path else b""
        lines, results = [line for line in content.splitlines() if line.strip()], {}
        for line in lines:
            with suppress(ValueError, LookupError, TypeError):
                result = json.loads(line)
                results[result["custom_id"]] = result
        expected = max(len(lines), 1) if counted is None else counted
        if len(results) < expected:
            raise TransientError(f"only {len(results)} of its {expected} results could be read")
        return results

    async def _whole(self, fetch: Callable[[str], Awaitable[T]], batch_id: str) -> T:
        """What `fetch` gives for a batch, once no result is missing."""
        for tries in range(1, FETCHES + 1):
            try:
                return await fetch(batch_id)
            except TransientError as error:
                fault = error
            if tries < FETCHES:
                await asyncio.sleep(backoff(tries))
        raise BatchRefusedError(f"{self.name}: {fault}; tries: {FETCHES}")

    async def aclose(self) -> None:
        async with aclosing(self._endpoint):
            if client := vars(self).pop("_client", None):
                await client.aclose()

    @cached_property
    def _client(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(headers=self._credentials.headers, timeout=TIMEOUT)

    async def _retried(
        self, method: str, path: str, query: Mapping[str, str] | None = None, **options: Any
    ) -> httpx2.Response:
        for tries in range(1, TRIES + 1):
            try:
                return await self._ask(method, path, query, **options)
            except TransientError as error:
                fault = error
            if tries < TRIES:
                await asyncio.sleep(backoff(tries, fault.after))
        raise ModelUnavailableError(f"{self.name}: {fault}; tries: {TRIES}")

    async def _ask(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None = None,
        allowed: set[int] | None = None,
        **content: Any,
    ) -> httpx2.Response:
        """The response, if it is a success or its status is `allowed`."""
        url, params = self._credentials.url.rstrip("/") + path, self._credentials.query
        try:
            got = await self._client.request(
                method, url, params={**params, **(query or {})}, **content
            )
        except httpx2.HTTPError as error:
            cause = self._credentials.quote(str(error) or type(error).__name__)
            raise TransientError(f"no answer from the batch API ({cause})") from None
        if got.is_success or got.status_code in (allowed or ()):
            return got
        response = HttpResponse(got.status_code, got.headers, got.content, True)
        fault = self._endpoint.rejection(got.status_code, response, {})
        if isinstance(fault, TransientError):
            raise fault
        raise BatchRefusedError(f"{fault}, in answer to {method} {path}")

    def _object(self, response: httpx2.Response, needed: str) -> dict[str, Any]:
        with suppress(ValueError):
            if isinstance(found := response.json(), dict) and needed in found:
                return found
        garbled = self._credentials.quote(response.text)
        raise ModelUnavailableError(f"{self.name}: the batch API's answer is garbled ({garbled})")


def as_response(status: int, body: object) -> HttpResponse:
    """One call's result, as it would have come outside a batch."""
    return HttpResponse(status, {}, json.dumps(body).encode(), True)


def without_content(body: Mapping[str, Any]) -> dict[str, Any]:
    """As much of a chat call as its errors are interpreted by: no text, photo or schema."""
    outline = dict(body, messages=[{"role": each["role"]} for each in body["messages"]])
    if "response_format" in body:
        outline["response_format"] = {"type": body["response_format"]["type"]}
    return outline
