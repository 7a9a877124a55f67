"""Having a vision-language model look for watermarks, whose text can name the diagnosis."""

from collections.abc import Sequence
from typing import Any

from mmbench.curation.cached_model import Asker, ModelQuestion
from mmbench.curation.candidate import Candidate, Reason
from mmbench.models.json_reply import UnusableReplyError, object_schema
from mmbench.models.types import Sampling

SAMPLING = Sampling(max_tokens=64, temperature=0)
SCHEMA = object_schema(watermark={"type": "boolean"})


def flag_watermarked(entries: Sequence[Candidate], asker: Asker) -> None:
    text = asker.prompts.render("watermark")
    questions = {e.sha256: ModelQuestion(text, e.photo, SCHEMA, _parse) for e in entries}
    answers = asker.answers("Looking for watermarks", questions, SAMPLING)
    for entry in entries:
        if isinstance(answer := answers[entry.sha256], UnusableReplyError):
            entry.metadata["watermark_fault"] = str(answer)
        elif answer:
            entry.reject(Reason.WATERMARK, f"{asker.name} sees a watermark or added text")


def _parse(found: dict[str, Any]) -> bool:
    word = str(found.get("watermark")).casefold()
    if word not in {"true", "yes", "false", "no"}:
        raise UnusableReplyError('"watermark" was not true or false')
    return word in {"true", "yes"}
