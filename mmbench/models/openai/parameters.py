"""Which parameters a served model is sent, and the room that it gets for reasoning."""

import logging
import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from mmbench.models.settings import ModelSettings
from mmbench.models.types import Request

REASONING_ROOM = 25_000  # tokens; what OpenAI advises to begin with
# GPT-5.1 to 5.4 reason only when asked, apart from their pro, chat and first codex versions.
_REASONS_UNASKED = re.compile(
    r"o\d(?:-|$)|gpt-5(?:$|-(?!chat))|gpt-5\.\d-(?:pro|chat)|gpt-5\.1-codex|gpt-5\.[5-9]|gpt-[6-9]"
)
log = logging.getLogger("mmbench")


def asked_sampling(request: Request, settings: ModelSettings) -> dict[str, Any]:
    optional = {
        "temperature": request.sampling.temperature,
        "top_p": request.sampling.top_p,
        "seed": request.seed % 2**31,
    }
    return {k: v for k, v in optional.items() if v is not None and k not in settings.omit}


def openai_reasons(settings: ModelSettings) -> bool:
    """Whether this model of OpenAI's reasons, and so refuses temperature and top_p."""
    if effort := settings.extra_body.get("reasoning_effort"):
        return bool(effort != "none")
    return bool(_REASONS_UNASKED.match(settings.target))


def token_limit(request: Request, settings: ModelSettings, reasons: bool) -> int:
    """A role's default is for speech alone, so reasoning gets more. The user's limit is kept."""
    room = REASONING_ROOM if reasons and settings.max_tokens is None else 0
    return request.sampling.max_tokens + room


def not_sent(settings: ModelSettings, names: Sequence[str]) -> dict[str, list[str]]:
    """The record of parameters that the model does not take. The user is told once of each."""
    for name in names:
        _tell(settings.public_spec, name)
    return {"not_sent": list(names)} if names else {}


@cache
def _tell(spec: str, name: str) -> None:
    log.warning(
        "%s takes no %s with these settings; it is left out, as each reply records", spec, name
    )
