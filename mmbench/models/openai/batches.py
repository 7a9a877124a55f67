"""OpenAI's Files and Batches API, for chat completions."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import IO, Any

from mmbench.errors import MmbenchError
from mmbench.models.batch import BatchLine, EndedBatch
from mmbench.models.openai.batch_client import (
    CLOCK_ERROR,
    BatchClient,
    as_response,
    without_content,
)
from mmbench.models.openai.errors import TransientError, error_text
from mmbench.models.openai.model import ServedModel
from mmbench.models.openai.usage import estimated_tokens
from mmbench.models.settings import ModelSettings
from mmbench.models.types import ModelUnavailableError, Reply, Request

ENDPOINT = "/v1/chat/completions"
_ENDED = {"completed", "failed", "expired", "cancelled"}


class OpenAiBatches(BatchClient):
    path = "/batches"
    max_bytes = 190_000_000  # of its 200 MB

    def __init__(self, settings: ModelSettings) -> None:
        self._model = ServedModel(settings)
        super().__init__(self._model.endpoint)

    async def line(self, custom_id: str, request: Request) -> BatchLine:
        body, sent, limit = await self._model.encode(request)
        line = {"custom_id": custom_id, "method": "POST", "url": ENDPOINT, "body": body}
        wants_json = request.schema is not None
        reading = {"body": without_content(body), "sent": sent, "json": wants_json, "max": limit}
        content = json.dumps(line).encode() + b"\n"
        return BatchLine(content, reading, estimated_tokens(body) - limit, limit)

    async def upload(self, lines: IO[bytes]) -> str:
        file = {"file": ("mmbench.jsonl", lines, "application/jsonl")}
        response = await self._retried("POST", "/files", data={"purpose": "batch"}, files=file)
        return str(self._object(response, "id")["id"])

    async def create(self, upload: str, since: float) -> str:
        order = {"input_file_id": upload, "endpoint": ENDPOINT, "completion_window": "24h"}
        return await self._create(upload, since, json.dumps(order).encode())

    async def find(self, upload: str, since: float) -> str | None:
        query = {"limit": "100"}
        while True:
            page = self._object(await self._retried("GET", "/batches", query), "data")
            for batch in page["data"]:
                if batch.get("input_file_id") == upload:
                    return str(batch["id"])
            if not (page.get("has_more") and page["data"]):
                return None
            first, last = (page["data"][end].get("created_at", since) for end in (0, -1))
            if last < min(first, since - CLOCK_ERROR):  # the newest come first
                return None
            query["after"] = page["data"][-1]["id"]

    async def ended(self, batch_id: str) -> EndedBatch | None:
        return await self._whole(self._ended, batch_id)

    async def _ended(self, batch_id: str) -> EndedBatch | None:
        batch = self._object(await self._retried("GET", f"/batches/{batch_id}"), "status")
        if batch["status"] not in _ENDED:
            return None
        failed, answered = (
            f"/files/{file}/content" if (file := batch.get(f"{kind}_file_id")) else None
            for kind in ("error", "output")
        )
        results = await self._results(failed, 0)  # these cost nothing, so may be sent again
        counted = (batch.get("request_counts") or {}).get("completed") or None
        if counted or answered or (batch["status"] == "completed" and not failed):
            results |= await self._results(answered, counted)
        cause = f"its batch {batch_id} ended as '{batch['status']}' with no reply to it"
        if batch["status"] != "failed":
            return EndedBatch(results, cause)
        text = error_text(json.dumps((batch.get("errors") or {}).get("data")))
        said = f"{self.name}: the batch {batch_id} failed ({self._credentials.quote(text)})"
        refusal = ModelUnavailableError(f"{said}. Mend that, or go on without --batch")
        return EndedBatch(results, cause, "token_limit_exceeded" in text, refusal)

    def read(self, result: Any, reading: Mapping[str, Any]) -> Reply:
        response = result.get("response")
        if not isinstance(response, dict) or not isinstance(response.get("status_code"), int):
            text = self._credentials.quote(error_text(json.dumps(result.get("error"))))
            raise TransientError(f"its batch gave no reply to it ({text})")
        reply, _ = self._endpoint.read_response(
            as_response(response["status_code"], response.get("body")),
            reading["body"],
            self._model.reader(reading["sent"], reading["json"]),
        )
        return self._model.checked(reply, reading["max"])

    async def discard(self, upload: str) -> None:
        with suppress(TransientError, MmbenchError):
            await self._ask("DELETE", f"/files/{upload}")
