"""DynamiCare's changing team of specialists, as one doctor. One model plays them all."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from mmbench.agents.doctor import MAX_NAME_LENGTH, DoctorTask, ModelDoctor, names_schema
from mmbench.agents.json_fields import (
    as_text,
    list_schema,
    parse_diagnoses,
    parse_texts,
    parse_word,
    text_schema,
    word_schema,
)
from mmbench.agents.prompt_templates import Prompts
from mmbench.consultation.roles import ConsultationAbortedError, Intake, Utterance
from mmbench.consultation.transcript import Conclusion, Ending, Turn
from mmbench.models.json_reply import Ask, Parsed, UnusableReplyError, object_schema, try_for_json
from mmbench.models.types import JsonSchema

MAX_SPECIALISTS = 5
# Choosing the team, the proposals, and each other member's vote on each.
MAX_CALLS_A_MEETING = 1 + MAX_SPECIALISTS**2
FALLBACK_TEAM = ("general practitioner",)
CONFIDENCES = range(1, 6)
ASK, ANSWER = "question", "diagnosis"
AGREE, DISAGREE = "agree", "disagree"


class Proposal(NamedTuple):
    """Either a question for the patient, or diagnoses."""

    by: str
    reason: str
    question: str
    diagnoses: tuple[str, ...]
    confidence: int

    def __str__(self) -> str:
        what = self.question or "; ".join(self.diagnoses)
        return f"{self.by}, confidence {self.confidence}: {what} ({self.reason})"


class SpecialistTeam:
    """A team as the doctor of one consultation. Its meetings' minutes are its rationale."""

    def __init__(self, ask: Ask, prompts: Prompts, doctor_task: DoctorTask) -> None:
        self._ask, self._prompts, self._task = ask, prompts, doctor_task
        # Its meetings take the place of a lone doctor's notes.
        self._speaker = ModelDoctor(ask, prompts, replace(doctor_task, rationale=False))
        self._members: tuple[str, ...] = ()
        self._decided: Conclusion | None = None
        self._heard = 0  # the number of turns when it decided
        self._concluded = False  # if so, a further turn is pressure, and calls for a new meeting

    async def reply(self, intake: Intake, turns: Sequence[Turn]) -> Utterance:
        minutes = ""
        if self._decided is None or self._concluded:
            may_ask = self._task.dialogue and not self._concluded
            chosen, minutes = await self._meet(intake, turns, may_ask)
            if chosen is None:
                raise ConsultationAbortedError(
                    Ending.DOCTOR_EMPTY, "no specialist made a usable proposal"
                )
            if chosen.question:
                return Utterance(chosen.question, minutes)
            self._decided, self._heard = Conclusion(chosen.diagnoses, minutes), len(turns)
        if self._task.end_marker and not self._concluded:
            return Utterance("", leaves=True)
        said = await self._speaker.reply(intake, turns, self._aside(self._decided))
        return replace(said, rationale=minutes)

    async def conclude(self, intake: Intake, turns: Sequence[Turn]) -> Conclusion:
        decided, self._concluded = self._decided, True
        # Turns after the told diagnosis and the farewell may hold something new.
        if decided is None or len(turns) > self._heard + 2:
            chosen, minutes = await self._meet(intake, turns, may_ask=False)
            if chosen is None:
                return Conclusion((), minutes, failure="no specialist made a usable proposal")
            decided = Conclusion(chosen.diagnoses, minutes)
        if not (self._task.parts or intake.asks_probability or intake.asks_urgency):
            return decided
        written = await self._speaker.conclude(intake, turns, self._aside(decided))
        # A probability for some other diagnosis says nothing of the team's.
        same = _first_name(written) == _first_name(decided)
        probability = written.probability if same else None
        return replace(
            decided, report=written.report, probability=probability, urgency=written.urgency
        )

    def _aside(self, decided: Conclusion) -> str:
        return self._prompts.render(
            "team_decided", diagnoses=decided.diagnoses[: 1 if self._task.ranked else None]
        )

    async def _meet(
        self, intake: Intake, turns: Sequence[Turn], may_ask: bool
    ) -> tuple[Proposal | None, str]:
        """Hold a meeting. The most confident proposal that passes wins, else the most confident."""
        asked = partial(self._asked, intake, turns)
        names = list_schema(text_schema(MAX_NAME_LENGTH), MAX_SPECIALISTS, fewest=1)
        schema = object_schema(specialists=names)
        task = self._prompts.render("team_staff", team=self._members, most=MAX_SPECIALISTS)
        self._members = await asked(task, schema, _parse_team) or self._members or FALLBACK_TEAM
        proposals = [await self._propose(intake, turns, each, may_ask) for each in self._members]
        ranked = sorted(filter(None, proposals), key=lambda proposal: -proposal.confidence)
        minutes = [f"Team: {', '.join(self._members)}", *map(str, ranked)]
        schema = object_schema(vote=word_schema([AGREE, DISAGREE]))
        for proposal in ranked:
            voters = [member for member in self._members if member != proposal.by]
            agreeing = 0
            for voter in voters:
                task = self._prompts.render("team_vote", specialist=voter, proposal=proposal)
                agreeing += await asked(task, schema, _parse_vote) == AGREE
            minutes.append(f"{agreeing} of {len(voters)} others agree with the {proposal.by}")
            if not voters or 2 * agreeing >= len(self._members):
                return proposal, "\n".join(minutes)
        return next(iter(ranked), None), "\n".join(minutes)

    async def _propose(
        self, intake: Intake, turns: Sequence[Turn], member: str, may_ask: bool
    ) -> Proposal | None:
        text = text_schema(300)
        asking = {"action": word_schema([ASK, ANSWER]), "question": text}
        schema = object_schema(
            reason=text,
            **(asking if may_ask else {}),
            diagnoses=names_schema(self._task, intake, fewest=0 if may_ask else 1),
            confidence={"type": "integer", "enum": list(CONFIDENCES)},
        )
        task = self._prompts.render(
            "team_propose",
            specialist=member,
            may_ask=may_ask,
            most=self._task.max_diagnoses,
            ranked=self._task.ranked,
            question=intake.question,
        )
        parse = partial(_parse_proposal, member, may_ask)
        return await self._asked(intake, turns, task, schema, parse)

    async def _asked(
        self,
        intake: Intake,
        turns: Sequence[Turn],
        task: str,
        schema: JsonSchema,
        parse: Callable[[dict[str, Any]], Parsed],
    ) -> Parsed | None:
        messages = await self._speaker.case_notes(intake, turns, task)
        return await try_for_json(self._ask, self._prompts, messages, schema, parse)


def _first_name(conclusion: Conclusion) -> str:
    return "".join(conclusion.diagnoses[:1]).casefold()


def _parse_team(found: dict[str, Any]) -> tuple[str, ...]:
    distinct = {name.casefold(): name for name in parse_texts(found, "specialists")}
    if not distinct:
        raise UnusableReplyError('"specialists" was empty')
    return tuple(distinct.values())[:MAX_SPECIALISTS]


def _parse_proposal(member: str, may_ask: bool, found: dict[str, Any]) -> Proposal:
    action = parse_word(found, "action", (ASK, ANSWER)) if may_ask else ANSWER
    confidence = parse_word(found, "confidence", [str(number) for number in CONFIDENCES])
    question = " ".join(parse_texts(found, "question")) if action == ASK else ""
    diagnoses = parse_diagnoses(found) if action == ANSWER else ()
    if not question and not diagnoses:
        raise UnusableReplyError(f"the {action} was empty")
    return Proposal(member, as_text(found.get("reason")), question, diagnoses, int(confidence))


def _parse_vote(found: dict[str, Any]) -> str:
    return parse_word(found, "vote", (AGREE, DISAGREE))
