"""The assessor: a model that reads a finished consultation and rates it."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from PIL import Image

from mmbench.agents.json_fields import (
    as_text,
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
from mmbench.tables.parse_values import yes_or_no

Photos = Image.Image | Sequence[Image.Image] | None
# Free text: a choice from the list would turn a diagnosis outside it into one inside.
TOLD_SCHEMA = object_schema(diagnoses=list_schema(text_schema(80), 5))
# So many reasons of this length fit the assessor's default of 512 tokens.
CRITERIA_PER_CALL, REASON_SCHEMA = 5, text_schema(240)
MET_SCHEMA = object_schema(reason=REASON_SCHEMA, met={"type": "boolean"})
# A prompt's own values, the answer's schema, and how to read the answer.
_Call = tuple[Mapping[str, object], JsonSchema, Callable[[dict[str, Any]], Rating]]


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

    async def told_urgency(self, doctor_said: Sequence[str]) -> Rating:
        """Read off how soon the patient was told to get care. This call never sees the case."""
        [asked] = built_in_rubric("told-urgency").criteria
        request = self.prompts.render("triage_told", utterances=doctor_said, asked=asked)
        return await self._rating(
            Message("user", request),
            object_schema(reason=REASON_SCHEMA, score=_scale_schema(asked)),
            lambda found: parse_reasoned([asked], {asked.id: found}),
        )

    async def _told(self, request: str) -> Rating:
        return await self._rating(
            Message("user", request),
            TOLD_SCHEMA,
            lambda found: Rating(diagnoses=parse_diagnoses(found)),
        )

    async def rate(
        self, rubric: Rubric, turns: Sequence[Turn], truth: str, photo: Photos
    ) -> Rating:
        heard = [turn.as_heard() for turn in turns]
        values = {"turns": heard, "diagnosis": truth, "has_photo": bool(photo)}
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
        photo: Photos = None,
        /,
        **values: object,
    ) -> Rating:
        request = self.prompts.render(prompt, criteria=criteria, **values)
        message = Message.showing(request, await _pictures(photo))
        schema = object_schema(**{each.id: _scale_schema(each) for each in criteria})
        return await self._rating(message, schema, partial(parse_scores, criteria))

    async def explain(
        self, criteria: Sequence[Criterion], photo: Photos, /, **values: object
    ) -> Rating:
        """Score the criteria, a few in each call, with a reason before each score."""
        calls: list[_Call] = []
        for start in range(0, len(criteria), CRITERIA_PER_CALL):
            some = criteria[start : start + CRITERIA_PER_CALL]
            fields = {
                c.id: object_schema(reason=REASON_SCHEMA, score=_scale_schema(c)) for c in some
            }
            calls.append(
                ({"criteria": some}, object_schema(**fields), partial(parse_reasoned, some))
            )
        return await self._in_turn("assessor_rubric", calls, photo, values)

    async def check(
        self, criteria: Mapping[str, str], photo: Photos, /, **values: object
    ) -> Rating:
        """Ask whether each criterion was met, in a call of its own. Its points are not shown."""
        calls: list[_Call] = [
            ({"criterion": text}, MET_SCHEMA, partial(parse_met, key))
            for key, text in criteria.items()
        ]
        return await self._in_turn("assessor_criterion", calls, photo, values)

    async def _in_turn(
        self,
        prompt: str,
        calls: Sequence[_Call],
        photo: Photos,
        values: Mapping[str, object],
    ) -> Rating:
        """The calls' ratings as one, or the first failure: a part would be a different score."""
        pictures = await _pictures(photo)
        whole = Rating()
        for own, schema, parse in calls:
            request = self.prompts.render(prompt, has_photo=bool(pictures), **values, **own)
            part = await self._rating(Message.showing(request, pictures), schema, parse)
            if part.failure:
                return part
            whole = Rating(
                {**whole.scores, **part.scores}, reasons={**whole.reasons, **part.reasons}
            )
        return whole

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


def calls_for(criteria: int) -> int:
    """The calls in which `Assessor.explain` scores so many criteria."""
    return math.ceil(criteria / CRITERIA_PER_CALL)


def _scale_schema(criterion: Criterion) -> JsonSchema:
    return {"type": "integer", "enum": list(criterion.scale)}


def parse_reasoned(criteria: Sequence[Criterion], found: dict[str, Any]) -> Rating:
    """Read each criterion's reason and score. A bare score stands, and has no reason."""
    given = {
        key: each if isinstance(each, dict) else {"score": each} for key, each in found.items()
    }
    rating = parse_scores(criteria, {key: each.get("score") for key, each in given.items()})
    reasons = {key: as_text(given[key].get("reason")) for key in rating.scores}
    return replace(rating, reasons={key: text for key, text in reasons.items() if text})


def parse_met(key: str, found: dict[str, Any]) -> Rating:
    if (text := as_text(found.get("met"))) == "" or (met := yes_or_no(text)) is None:
        raise UnusableReplyError('"met" was neither true nor false')
    reason = as_text(found.get("reason"))
    return Rating({key: int(met)}, reasons={key: reason} if reason else {})


async def _pictures(photos: Photos) -> list[Picture]:
    several = [photos] if isinstance(photos, Image.Image) else photos or ()
    return [await Picture.hashed(photo) for photo in several]


def parse_scores(criteria: Sequence[Criterion], found: dict[str, Any]) -> Rating:
    scores = {}
    for criterion in criteria:
        if criterion.id not in found:
            raise UnusableReplyError(f'criterion "{criterion.id}" was missing')
        if (score := score_on(criterion, found[criterion.id])) is None:
            raise UnusableReplyError(f'criterion "{criterion.id}" had a value off its scale')
        scores[criterion.id] = score
    return Rating(scores=scores)
