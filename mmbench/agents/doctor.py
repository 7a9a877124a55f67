"""The model under test as a doctor, and what a benchmark asks of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from mmbench.agents.json_fields import (
    as_probability,
    as_text,
    list_schema,
    parse_diagnoses,
    text_schema,
    word_schema,
)
from mmbench.agents.prompt_templates import Prompts
from mmbench.cases.urgency import URGENCIES, level_of
from mmbench.consultation.roles import ConsultationAbortedError, Intake, Utterance
from mmbench.consultation.transcript import DOCTOR, EXAMINER, Conclusion, Ending, Turn
from mmbench.models.json_reply import (
    Ask,
    UnusableReplyError,
    ask_for_json,
    object_schema,
    with_user_text,
)
from mmbench.models.types import JsonSchema, Message, Picture, Reply

MAX_NAME_LENGTH, MAX_PART_LENGTH = 80, 1200
FINDINGS = ("symptoms", "examinations")
PROBABILITY: JsonSchema = {"type": "number", "minimum": 0, "maximum": 1}


@dataclass(frozen=True)
class DoctorTask:
    """What a doctor is to do. `prompt` is a template's name; `parts` are those of its report."""

    prompt: str
    max_diagnoses: int
    ranked: bool = True  # alternatives, the likeliest first; if False, all that the patient has
    parts: tuple[str, ...] = ()
    dialogue: bool = True
    rationale: bool = False
    end_marker: str | None = None  # set if it is the doctor who ends the consultation
    told_replies: int | None = None  # set if the doctor is told how many replies it has


def names_schema(doctor_task: DoctorTask, intake: Intake, fewest: int = 1) -> JsonSchema:
    listed = intake.allowed_answers
    name = word_schema(listed) if listed else text_schema(MAX_NAME_LENGTH)
    return list_schema(name, doctor_task.max_diagnoses, fewest)


@dataclass
class ModelDoctor:
    """A model as the doctor of one consultation. Its chat only grows, so prefix caches hit.

    An `aside` is a message from its colleagues, which the patient does not hear.
    """

    ask: Ask
    prompts: Prompts
    doctor_task: DoctorTask
    _pictures: Sequence[Picture] = ()

    async def reply(self, intake: Intake, turns: Sequence[Turn], aside: str = "") -> Utterance:
        messages = await self._chat(intake, turns, aside)
        notes = Reply("")
        if self.doctor_task.rationale:
            # The notes get a call of their own, so no slip of format can send them to the patient.
            notes = await self.ask(self._asking_for_notes(messages))
            messages = self._with_notes(messages, notes.text)
        said = await self.ask(messages)
        if said.stop == "refusal":
            raise ConsultationAbortedError(Ending.DOCTOR_REFUSED, said.text or "the doctor refused")
        reasoning = "\n\n".join(filter(None, [notes.reasoning, said.reasoning]))
        return Utterance(said.text, notes.text, reasoning, cut_off=said.stop == "length")

    async def conclude(self, intake: Intake, turns: Sequence[Turn], aside: str = "") -> Conclusion:
        return await self.file_conclusion(intake, await self._chat(intake, turns, aside))

    async def file_conclusion(self, intake: Intake, messages: Sequence[Message]) -> Conclusion:
        doctor_task = self.doctor_task
        request = self.prompts.render(
            "doctor_conclude",
            most=doctor_task.max_diagnoses,
            ranked=doctor_task.ranked,
            parts=doctor_task.parts,
            listed=bool(intake.allowed_answers),
            question=intake.question,
        )
        if intake.asks_probability:
            request += "\n" + self.prompts.render("doctor_probability")
        if intake.asks_urgency:
            request += "\n" + self.prompts.render("doctor_urgency")
        text = text_schema(MAX_PART_LENGTH)
        # In the report's own order, so that the findings are written before the diagnoses.
        schema = object_schema(
            **{part: text for part in doctor_task.parts if part in FINDINGS},
            diagnoses=names_schema(doctor_task, intake),
            **({"probability": PROBABILITY} if intake.asks_probability else {}),
            **({"urgency": word_schema(URGENCIES)} if intake.asks_urgency else {}),
            **{part: text for part in doctor_task.parts if part not in FINDINGS},
        )
        messages, parse = with_user_text(messages, request), partial(_parse, doctor_task, intake)
        try:
            filed, reply = await ask_for_json(self.ask, self.prompts, messages, schema, parse)
        except UnusableReplyError as error:
            return Conclusion((), failure=str(error))
        return replace(filed, reasoning=reply.reasoning)

    async def case_notes(self, intake: Intake, turns: Sequence[Turn], task: str) -> list[Message]:
        """A new chat with the case so far and a `task`, for work in a team or panel."""
        notes = self.prompts.render(
            "doctor_case_notes",
            briefing=self.doctor_task.prompt,
            diagnoses=intake.allowed_answers,
            question=intake.question,
            has_photo=intake.photo is not None,
            cues=intake.cues,
            turns=[turn.as_heard() for turn in turns],
        )
        return [await self._with_photos(f"{notes}\n\n{task}".strip(), intake)]

    async def _with_photos(self, text: str, intake: Intake) -> Message:
        if not self._pictures:
            self._pictures = [await Picture.hashed(photo) for photo in intake.photos]
        return Message.showing(text, self._pictures if intake.photos else ())

    async def _chat(self, intake: Intake, turns: Sequence[Turn], aside: str) -> list[Message]:
        briefing = self.prompts.render(
            self.doctor_task.prompt,
            diagnoses=intake.allowed_answers,
            has_photo=intake.photo is not None,
            cues=intake.cues,
            question=intake.question,
            end_marker=self.doctor_task.end_marker,
        )
        if replies := self.doctor_task.told_replies:
            briefing += "\n\n" + self.prompts.render("doctor_cap", replies=replies)
        opening, *rest = turns
        messages = [Message("system", briefing), await self._with_photos(opening.text, intake)]
        for turn in rest:
            if turn.speaker == EXAMINER:
                results = self.prompts.render("doctor_results", results=turn.text)
                messages = with_user_text(messages, results)
            elif turn.speaker != DOCTOR:
                messages = with_user_text(messages, turn.text)
            else:
                if self.doctor_task.rationale:
                    messages = self._with_notes(messages, turn.rationale)
                messages.append(Message("assistant", turn.text))
        return with_user_text(messages, aside) if aside else messages

    def _asking_for_notes(self, messages: Sequence[Message]) -> list[Message]:
        return with_user_text(messages, self.prompts.render("doctor_think"))

    def _with_notes(self, messages: Sequence[Message], notes: str) -> list[Message]:
        return [
            *self._asking_for_notes(messages),
            # Some providers refuse an empty message.
            Message("assistant", notes.strip() or "-"),
            Message("user", self.prompts.render("doctor_speak")),
        ]


def _parse(doctor_task: DoctorTask, intake: Intake, found: dict[str, Any]) -> Conclusion:
    if missing := [part for part in doctor_task.parts if part not in found]:
        raise UnusableReplyError(f'"{missing[0]}" was missing')
    names = parse_diagnoses(found)[: doctor_task.max_diagnoses]  # servers may ignore it
    report = {part: as_text(found[part]) for part in doctor_task.parts}
    # A missing probability or urgency is not asked for again: that could change the diagnosis.
    probability = as_probability(found.get("probability")) if intake.asks_probability else None
    urgency = level_of(as_text(found.get("urgency"))) if intake.asks_urgency else None
    return Conclusion(names, report=report, probability=probability, urgency=urgency)
