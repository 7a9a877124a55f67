"""OpenAI's and Anthropic's batch APIs on loopback, written from their references.

Ordinary calls, and the calls in a batch, are answered by the same handler.
"""

import json
import re
import time
from datetime import UTC, datetime
from email.parser import BytesParser
from urllib.parse import parse_qsl, urlsplit

from tests.mock_server import MockServer, Response, _Connection, completion

PAGE = 2  # fewer than asked for, so that a client must turn pages
EXPIRED = {"code": "batch_expired", "message": "This request could not be executed in time."}


class BatchServer(MockServer):
    """`billed` holds the bodies that a batch answered, and `requests` only ordinary calls.

    `fate(lines)` gives a new batch's last status, how many of its calls are run, and any errors.
    `watch(step)` is called once a step has taken effect. If it returns True, the answer is lost.
    """

    def __init__(self, handler):
        super().__init__(handler)
        self.RequestHandlerClass = _BatchConnection
        self.files, self.batches, self.billed, self.sizes = {}, {}, [], []
        self.fate = lambda lines: ("completed", len(lines), [])
        self.watch = lambda step: False
        self.refusal = None  # of every new batch
        self.held = False  # batches stay in progress
        self._polled, self._files_made = set(), 0

    def route(self, method, path, query, headers, raw):
        """The step's name, a status and a payload."""
        match method, path.split("/")[2:]:
            case "POST", ["files"]:
                head = f"Content-Type: {headers['Content-Type']}\r\n\r\n".encode()
                form = {
                    part.get_param("name", header="content-disposition"): part
                    for part in BytesParser().parsebytes(head + raw).get_payload()
                }
                assert form["purpose"].get_payload() == "batch"
                assert form["file"].get_filename().endswith(".jsonl")
                return "upload", 200, {"id": self._store(form["file"].get_payload(decode=True))}
            case "POST", ["batches"]:
                if self.refusal:
                    return "create", self.refusal.status, self.refusal.json
                return "create", 200, self._shown(self._create(json.loads(raw)))
            case "GET", ["batches"]:
                ids = list(reversed(self.batches))
                ids = ids[ids.index(query["after"]) + 1 :] if "after" in query else ids
                data = [self._shown(self.batches[each]) for each in ids[:PAGE]]
                return "list", 200, {"object": "list", "data": data, "has_more": len(ids) > PAGE}
            case "GET", ["batches", name] if name in self.batches:
                shown = self._shown(self.batches[name])
                self._polled.add(name)
                return "poll", 200, shown
            case "GET", ["files", name, "content"] if name in self.files:
                return "download", 200, self.files[name]
            case "DELETE", ["files", name] if self.files.pop(name, None):
                return "delete", 200, {"id": name, "deleted": True}
        return "missing", 404, {"error": {"message": "No such object."}}

    def _store(self, content):
        self._files_made += 1
        self.files[name := f"file-{self._files_made}"] = content
        return name

    def _shown(self, batch):
        if batch["id"] in self._polled and not self.held:
            return batch
        return batch | {"status": "in_progress", "output_file_id": None, "error_file_id": None}

    def _create(self, order):
        content = self.files[order["input_file_id"]]
        lines = [json.loads(line) for line in content.splitlines()]
        assert order["completion_window"] == "24h"
        assert {(line["method"], line["url"]) for line in lines} == {("POST", order["endpoint"])}
        assert len({line["custom_id"] for line in lines}) == len(lines)
        assert len({line["body"]["model"] for line in lines}) == 1
        self.sizes.append((len(lines), len(content)))
        status, run, errors = self.fate(lines)
        files = {"output_file_id": [], "error_file_id": []}
        for place, line in enumerate(lines if status != "failed" else ()):
            row = {"custom_id": line["custom_id"], "response": None, "error": None}
            if place < run:
                row["response"] = self._answer(line["body"])
            elif status == "expired":
                row["error"] = EXPIRED
            else:
                continue
            fine = row["response"] and row["response"]["status_code"] == 200
            files["output_file_id" if fine else "error_file_id"].insert(0, json.dumps(row))
        name = f"batch_{len(self.batches)}"
        self.batches[name] = {
            **order,
            **{"id": name, "object": "batch", "status": status, "created_at": int(time.time())},
            **{k: self._store("\n".join(v).encode()) if v else None for k, v in files.items()},
            "request_counts": {"total": len(lines), "completed": len(files["output_file_id"])},
            "errors": {"object": "list", "data": errors} if errors else None,
        }
        return self.batches[name]

    def _answer(self, body):
        given = self.handler(body)
        given = given if isinstance(given, Response) else Response(json=completion(body, given))
        if given.status == 200:
            self.billed.append(body)
        return {"status_code": given.status, "request_id": "req", "body": given.json}


class MessageBatchServer(BatchServer):
    """Anthropic's. Its handler gives a Response."""

    def route(self, method, path, query, headers, raw):
        assert headers["anthropic-version"]
        match method, path.removeprefix("/v1/messages/").split("/"):
            case "POST", ["batches"]:
                return "create", 200, self._shown(self._create(json.loads(raw)))
            case "GET", ["batches"]:
                query = {"after": query["after_id"]} if "after_id" in query else {}
                return super().route(method, "/v1/batches", query, headers, raw)
            case "GET", ["batches", name]:
                return super().route(method, f"/v1/batches/{name}", query, headers, raw)
            case "GET", ["batches", name, "results"] if name in self._polled:
                return "download", 200, self.files[name]
        return "missing", 404, {"type": "error", "error": {"type": "not_found_error"}}

    def _shown(self, batch):
        ended = batch["id"] in self._polled and not self.held
        return batch | {"processing_status": "ended" if ended else "in_progress"}

    def _create(self, order):
        calls, rows = order["requests"], []
        status, run, _ = self.fate(calls)
        for place, call in enumerate(calls):
            assert re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", call["custom_id"])
            result = {"type": status}
            if place < run and (answer := self._answer(call["params"]))["status_code"] == 200:
                result = {"type": "succeeded", "message": answer["body"]}
            elif place < run:
                result = {"type": "errored", "error": answer["body"]}
            rows.insert(0, json.dumps({"custom_id": call["custom_id"], "result": result}))
        name = f"msgbatch_{len(self.batches)}"
        self.files[name] = "\n".join(rows).encode()
        self.batches[name] = {
            "id": name,
            "created_at": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            "request_counts": {"processing": len(calls), "succeeded": 0},
        }
        return self.batches[name]


class _BatchConnection(_Connection):
    def do_POST(self):  # noqa: N802
        if self.path.endswith(("/chat/completions", "/messages")):
            super().do_POST()
        else:
            self.do_GET()

    def do_GET(self):  # noqa: N802
        url, raw = urlsplit(self.path), self.rfile.read(int(self.headers["Content-Length"] or 0))
        try:
            query = dict(parse_qsl(url.query))
            step, status, body = self.server.route(self.command, url.path, query, self.headers, raw)
        except Exception as failure:
            self.server.failures.append(failure)
            step, status, body = "broken", 400, {"error": {"message": repr(failure)}}
        if self.server.watch(step):
            self.close_connection = True
            return
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_DELETE = do_GET  # noqa: N815
