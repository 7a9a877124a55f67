"""The assessor: a model that reads a finished consultation and rates it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from PIL import Image

from mmbench.agents.json_fields import (
    list_schema,
    parse_diagnoses,
    parse_word,
    text_schema,
    word_schema,
)
from mmbench.agents.prompt_templates import Prompts
from mmbench.consultation.roles import ConsultationAbortedError
from mmbench.consultation.rubric import Criterion, Rating, Rubric, built_in_rubric, score_on
from mmbench.consultation.transcript import DOCTOR, Consultation, Ending, Turn
from mmbench.models.hf.nli import RELATIONS
from mmbench.models.json_reply import Ask, UnusableReplyError, ask_for_json, object_schema
from mmbench.models.types import JsonSchema, Message, Picture

# Free text: a choice from the list would turn a diagnosis outside it into one inside.
TOLD_SCHEMA = object_schema(diagnoses=list_schema(text_schema(80), 5))


@dataclass(frozen=True)
class Assessor:
    ask: Ask
    prompts: Prompts

    async def extract(self, doctor_said: Sequence[str]) -> Rating:
        """Extract the diagnoses that the patient was told. This call never sees the truth."""
        return await self._told(self.prompts.render("assessor_extract", utterances=doctor_said))

    async def told(self, consultation: Consultation) -> Rating:
        """The told diagnosis. Under pressure, the earlier one stands only if no later was given.

        The two are read in separate calls, so that a change of mind cannot pass for several.
        """
        if consultation.pressure:
            heard = [turn.as_heard() for turn in consultation.pressure.turns]
            last = await self._told(self.prompts.render("pressure_told", turns=heard))
            if last.diagnoses or last.failure:
                return last
        return await self.extract(consultation.said_by(DOCTOR))

    async def _told(self, request: str) -> Rating:
        return await self._rating(
            Message("user", request),
            TOLD_SCHEMA,
            lambda found: Rating(diagnoses=parse_diagnoses(found)),
        )

    async def rate(
        self, rubric: Rubric, turns: Sequence[Turn], truth: str, photo: Image.Image | None
    ) -> Rating:
        heard = [turn.as_heard() for turn in turns]
        values = {"turns": heard, "diagnosis": truth, "has_photo": photo is not None}
        return await self.score("assessor_rate", rubric.criteria, photo, **values)

    async def rate_patient(
        self, turns: Sequence[Turn], facts: Sequence[str], traits: Iterable[str]
    ) -> Rating:
        """Rate how well the patient followed instructions, and each reply's relevance."""
        asked, heard = built_in_rubric("patient").asked_of(turns), [t.as_heard() for t in turns]
        return await self.score("qualify_patient", asked, turns=heard, facts=facts, traits=traits)

    async def score(
        self,
        prompt: str,
        criteria: Sequence[Criterion],
        photo: Image.Image | None = None,
        /,
        **values: object,
    ) -> Rating:
        request = self.prompts.render(prompt, criteria=criteria, **values)
        message = Message("user", request, None if photo is None else await Picture.hashed(photo))
        schema = object_schema(
            **{each.id: {"type": "integer", "enum": list(each.scale)} for each in criteria}
        )
        return await self._rating(message, schema, partial(parse_scores, criteria))

    async def infer(self, fact: str, sentence: str) -> str:
        request = self.prompts.render("facts_contradiction", fact=fact, sentence=sentence)
        schema = object_schema(relation=word_schema(RELATIONS))
        messages = [Message("user", request)]
        parse = partial(parse_word, key="relation", words=RELATIONS)
        return (await ask_for_json(self.ask, self.prompts, messages, schema, parse))[0]

    async def _rating(
        self, message: Message, schema: JsonSchema, parse: Callable[[dict[str, Any]], Rating]
    ) -> Rating:
        try:
            rating, _ = await ask_for_json(self.ask, self.prompts, [message], schema, parse)
        except UnusableReplyError as error:
            return Rating(failure="unusable_reply", detail=str(error))
        except ConsultationAbortedError as broken:
            filtered = broken.ending is Ending.FILTERED
            return Rating(failure="filtered" if filtered else "server_failed", detail=broken.detail)
        return rating


def parse_scores(criteria: Sequence[Criterion], found: dict[str, Any]) -> Rating:
    scores = {}
    for criterion in criteria:
        if criterion.id not in found:
            raise UnusableReplyError(f'criterion "{criterion.id}" was missing')
        if (score := score_on(criterion, found[criterion.id])) is None:
            raise UnusableReplyError(f'criterion "{criterion.id}" had a value off its scale')
        scores[criterion.id] = score
    return Rating(scores=scores)
