"""Asking a vision-language model for watermarks, whose text could name the diagnosis."""

from collections.abc import Sequence
from typing import Any

from mmbench.curation.cached_model import CachedModel, ModelQuestion
from mmbench.curation.candidate import Candidate, Reason
from mmbench.models.json_reply import UnusableReplyError, object_schema
from mmbench.models.types import Sampling

SAMPLING = Sampling(max_tokens=64, temperature=0)
SCHEMA = object_schema(watermark={"type": "boolean"})


def flag_watermarked(candidates: Sequence[Candidate], model: CachedModel) -> None:
    text = model.prompts.render("watermark")
    questions = {c.sha256: ModelQuestion(text, c.photo, SCHEMA, _parse) for c in candidates}
    answers = model.answers("Looking for watermarks", questions, SAMPLING)
    for candidate in candidates:
        if isinstance(answer := answers[candidate.sha256], UnusableReplyError):
            candidate.metadata["watermark_fault"] = str(answer)
        elif answer:
            candidate.reject(Reason.WATERMARK, f"{model.name} sees a watermark or added text")


def _parse(found: dict[str, Any]) -> bool:
    word = str(found.get("watermark")).casefold()
    if word not in {"true", "yes", "false", "no"}:
        raise UnusableReplyError('"watermark" was not true or false')
    return word in {"true", "yes"}
