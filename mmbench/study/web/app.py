"""The rating site's routes. They serve blinded items only, and never read an origin."""

import sys
import threading
from collections.abc import Awaitable, Callable
from pathlib import Path

from cachetools import FIFOCache
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from mmbench.errors import MmbenchError
from mmbench.files import digest
from mmbench.markdown import render_markdown
from mmbench.study.blinded_item import DIAGNOSIS
from mmbench.study.store import MAX_TEXT_LENGTH, Assignment, Rater, Study

TEMPLATES = Path(__file__).with_name("templates")
ASSETS = {
    "rating.css": "text/css",
    **{script.name: "text/javascript" for script in TEMPLATES.glob("*.js")},
}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src blob: data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}
MAX_BODY_BYTES = 8192
MAX_SECONDS = 3600  # on one response
CHANGES_REMEMBERED = 100_000


class Change(BaseModel, strict=True, extra="forbid"):
    """One update from a browser: answers (None deletes one), and the seconds since the last.

    `given` is their time on the study's clock. Pages of mmbench 0.1.0 send none, and their answers
    count as earlier than any with a time.
    """

    id: str = Field(min_length=1, max_length=64)
    answers: dict[str, int | str | None] = {}
    seconds: float = Field(default=0, ge=0, allow_inf_nan=False)
    given: float | None = Field(default=None, ge=0, allow_inf_nan=False)


class RatingService:
    """Looks up raters' work, and applies each change once, however often it is sent."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._applied = FIFOCache[tuple[str, str], bool](CHANGES_REMEMBERED)
        self._lock = threading.Lock()

    def rater(self, token: str) -> Rater:
        if rater := self._study.rater_with(token):
            return rater
        raise HTTPException(404)

    def assignment(self, token: str, code: str) -> Assignment:
        for each in self._study.work(self.rater(token).name):
            if each.code == code:
                return each
        raise HTTPException(404)

    def apply(self, token: str, code: str, change: Change) -> list[str]:
        """Store the change, and return the keys for which a later answer was kept instead."""
        with self._lock:
            assignment = self.assignment(token, code)
            if (code, change.id) in self._applied:
                return []
            for key, value in change.answers.items():
                if value is not None and (problem := assignment.problem(key, value)):
                    raise HTTPException(422, problem)
            answers = [(assignment, key, value) for key, value in change.answers.items()]
            outdated = self._study.save(answers, change.given or 0)
            if outdated and change.given is None:  # such a page shows nothing but a refusal
                raise HTTPException(422, "another device has changed it; reload this page to see")
            if (seconds := min(change.seconds, MAX_SECONDS - (assignment.seconds or 0))) > 0:
                self._study.add_time(code, seconds)
            self._applied[code, change.id] = True
            return outdated


def rating_site(study: Study) -> FastAPI:
    site = FastAPI(openapi_url=None, redirect_slashes=False)
    service = RatingService(study)

    @site.middleware("http")
    async def add_headers(
        request: Request, answer: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = await answer(request)
        response.headers.update(HEADERS)
        return response

    @site.exception_handler(HTTPException)
    def refuse(_: Request, error: HTTPException) -> Response:
        if error.status_code in {404, 405}:
            return _file("rating-refused.html", "text/html", 404)
        return JSONResponse({"fault": error.detail}, error.status_code)

    @site.exception_handler(MmbenchError)
    def ask_to_wait(_: Request, error: MmbenchError) -> Response:
        print(f"Raters' answers are waiting in their browsers: {error}", file=sys.stderr)
        return JSONResponse({"fault": "the study's file cannot be used just now"}, 503)

    @site.get("/assets/{name}")
    def asset(name: str) -> Response:
        if name not in ASSETS:
            raise HTTPException(404)
        return _file(name, ASSETS[name])

    @site.get("/r/{token}")
    def page(token: str) -> Response:
        service.rater(token)
        return _file("rating.html", "text/html")

    @site.get("/r/{token}/work")
    def work(token: str) -> Response:
        rater = service.rater(token)
        return JSONResponse(
            {
                "title": study.design.title,
                "rater": rater.name,
                "outbox": digest(["outbox", token]),  # the browser's storage must not hold the link
                "responses": [_outline(each) for each in study.work(rater.name)],
                "now": study.now(),
            }
        )

    @site.get("/r/{token}/work/{code}")
    def blinded_item(token: str, code: str) -> Response:
        return JSONResponse(_shown(service.assignment(token, code)))

    @site.get("/r/{token}/work/{code}/photo")
    def photo(token: str, code: str, number: int = 0) -> Response:
        if 0 <= number < len(jpegs := study.photos(service.rater(token).name, code)):
            return Response(jpegs[number], media_type="image/jpeg")
        raise HTTPException(404)

    @site.post("/r/{token}/work/{code}")
    async def save(token: str, code: str, request: Request) -> Response:
        service.rater(token)
        return await run_in_threadpool(confirm, token, code, await _change_in(request))

    def confirm(token: str, code: str, change: Change) -> Response:
        outdated = service.apply(token, code, change)
        if change.given is None:
            return JSONResponse({"saved": change.id})
        held = service.assignment(token, code).answers
        return JSONResponse(
            {"saved": change.id, "outdated": outdated, "answers": held, "now": study.now()}
        )

    return site


def _file(name: str, media_type: str, status: int = 200) -> Response:
    return Response((TEMPLATES / name).read_bytes(), status, media_type=media_type)


def _outline(assignment: Assignment) -> dict[str, object]:
    return {
        "code": assignment.code,
        "scenario": assignment.scenario,
        "asks": assignment.blinded.asks,
        "answers": assignment.answers,
    }


def _shown(assignment: Assignment) -> dict[str, object]:
    item = assignment.blinded
    diagnosis = {
        "key": DIAGNOSIS,
        "question": item.prompt,
        "suggestions": item.suggestions,
        "longest": MAX_TEXT_LENGTH,
    }
    return {
        "hasPhoto": assignment.photo_count > 0,
        "photoCount": assignment.photo_count,
        "context": item.context,
        "turns": item.turns,
        "html": {
            "context": [(heading, render_markdown(text)) for heading, text in item.context],
            "turns": [(speaker, render_markdown(text)) for speaker, text in item.turns],
        },
        "criteria": [
            {"key": c.id, "title": c.title, "question": c.question, "scale": [*c.scale.items()]}
            for c in item.criteria
        ],
        "diagnosis": diagnosis if item.prompt else None,
    }


async def _change_in(request: Request) -> Change:
    body = b""
    try:
        async for chunk in request.stream():
            if len(body := body + chunk) > MAX_BODY_BYTES:
                raise HTTPException(413, f"a change has at most {MAX_BODY_BYTES} bytes")
        return Change.model_validate_json(body)
    except ClientDisconnect:
        raise HTTPException(400, "the request was cut off") from None
    except ValidationError:
        raise HTTPException(422, "the change cannot be read") from None
