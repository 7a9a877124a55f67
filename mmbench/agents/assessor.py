"""A model that reads a finished consultation: what was told, and how well it was conducted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from PIL import Image

from mmbench.agents.answers import parse_diagnoses
from mmbench.agents.prompting import Prompts
from mmbench.consultation.roles import BrokenOffError
from mmbench.consultation.rubric import Rating, Rubric
from mmbench.consultation.transcript import Ending, Turn
from mmbench.models.asking import (
    Ask,
    UnusableReplyError,
    ask_for_json,
    object_schema,
)
from mmbench.models.base import JsonSchema, Message, Picture

# Free text: a choice from the list would turn a diagnosis outside it into one inside.
TOLD_SCHEMA = object_schema(
    diagnoses={"type": "array", "items": {"type": "string", "maxLength": 80}, "maxItems": 5}
)


@dataclass(frozen=True)
class Assessor:
    ask: Ask
    prompts: Prompts

    async def extract(self, doctor_said: Sequence[str]) -> Rating:
        """The diagnoses that the patient was told. This call never sees the truth."""
        request = self.prompts.render("assessor_extract", utterances=doctor_said)
        return await self._rating(
            Message("user", request),
            TOLD_SCHEMA,
            lambda found: Rating(diagnoses=parse_diagnoses(found)),
        )

    async def rate(
        self, rubric: Rubric, turns: Sequence[Turn], truth: str, photo: Image.Image | None
    ) -> Rating:
        request = self.prompts.render(
            "assessor_rate",
            criteria=rubric.criteria,
            turns=[turn.as_heard() for turn in turns],
            diagnosis=truth,
            has_photo=photo is not None,
        )
        schema = object_schema(
            **{each.id: {"type": "integer", "enum": list(each.scale)} for each in rubric.criteria}
        )
        message = Message("user", request, None if photo is None else Picture(photo))
        return await self._rating(message, schema, partial(parse_scores, rubric))

    async def _rating(
        self, message: Message, schema: JsonSchema, parse: Callable[[dict[str, Any]], Rating]
    ) -> Rating:
        try:
            rating, _ = await ask_for_json(self.ask, self.prompts, [message], schema, parse)
        except UnusableReplyError as error:
            return Rating(failure="unusable_reply", detail=str(error))
        except BrokenOffError as broken:
            filtered = broken.ending is Ending.FILTERED
            return Rating(failure="filtered" if filtered else "server_failed", detail=broken.detail)
        return rating


def parse_scores(rubric: Rubric, found: dict[str, Any]) -> Rating:
    """A score may come as its number or as its word on the scale."""
    scores = {}
    for criterion in rubric.criteria:
        if criterion.id not in found:
            raise UnusableReplyError(f'criterion "{criterion.id}" was missing')
        spellings = {
            spelling: score
            for score, word in criterion.scale.items()
            for spelling in (str(score), f"{score}.0", word.casefold())
        }
        given = str(found[criterion.id]).strip().casefold()
        if given not in spellings:
            raise UnusableReplyError(f'criterion "{criterion.id}" had a value off its scale')
        scores[criterion.id] = spellings[given]
    return Rating(scores=scores)
