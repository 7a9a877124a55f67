"""AI Hospital's panel: a moderator who knows only what it is told, and the members' discussion."""

from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from mmbench.agents.doctor import FINDINGS, DoctorTask, ModelDoctor
from mmbench.agents.json_fields import list_schema, parse_texts, text_schema
from mmbench.agents.prompt_templates import Prompts
from mmbench.consultation.roles import Intake, Utterance
from mmbench.consultation.transcript import Conclusion, Turn
from mmbench.models.json_reply import Ask, object_schema, try_for_json
from mmbench.models.types import Message

MAX_ROUNDS = 4
MAX_POINTS = 3  # disputes before a round, and questions to check


@dataclass
class Member:
    """A doctor on a panel, with its own consultation's `turns` and its latest conclusion."""

    doctor: ModelDoctor
    intake: Intake
    turns: Sequence[Turn]
    position: Conclusion

    @property
    def statement(self) -> str:
        stated = self.doctor.prompts.render(
            "panel_position",
            diagnoses=self.position.diagnoses,
            report={p: text for p, text in self.position.report.items() if p not in FINDINGS},
        )
        return f"{stated}\nUrgency: {self.position.urgency}" if self.position.urgency else stated

    async def reconsider(self, name: str, facts: str, turns: Sequence[Turn]) -> Utterance:
        """Ask for a new conclusion. If it is unusable, the old one stays."""
        parts = tuple(p for p in self.doctor.doctor_task.parts if p not in FINDINGS)
        doctor = replace(self.doctor, doctor_task=replace(self.doctor.doctor_task, parts=parts))
        task = doctor.prompts.render("panel_member", name=name, facts=facts, agenda=turns[-1].text)
        messages = await self.doctor.case_notes(self.intake, (), task)
        filed = await doctor.file_conclusion(self.intake, messages)
        if not filed.failure:
            self.position = filed
        return Utterance(self.statement, reasoning=filed.reasoning)


@dataclass
class Moderator:
    """A panel's chair. Without `names_disputes` it finds disputes but does not pass them on."""

    ask: Ask
    prompts: Prompts
    members: Mapping[str, Member]
    names_disputes: bool
    facts: str = field(init=False, default="")
    rounds: int = field(init=False, default=0)
    consensus: bool = field(init=False, default=False)

    async def merge_facts(self, checked: Sequence[Turn] = ()) -> None:
        request = self.prompts.render("panel_facts", accounts=self._accounts, checked=checked)
        self.facts = (await self.ask([Message("user", request)])).text.strip()

    async def questions(self) -> tuple[str, ...]:
        """What to ask the patient, or through them the examiner, where the accounts conflict."""
        request = self.prompts.render("panel_check", accounts=self._accounts, most=MAX_POINTS)
        return await self._points(request, "questions") or ()

    @property
    def briefing(self) -> str:
        return self.prompts.render("panel_state", facts=self.facts, positions=self._positions)

    async def agenda(self) -> AsyncIterator[Utterance]:
        """The moderator's utterances. All members hear the same positions in one round."""
        while True:
            task = self.prompts.render("panel_disputes", most=MAX_POINTS)
            disputes = await self._points(f"{self.briefing}\n\n{task}", "disputes")
            self.consensus = disputes == ()  # an unusable answer shows none
            if self.consensus or self.rounds == MAX_ROUNDS:
                return
            self.rounds += 1
            shown = disputes if self.names_disputes else None
            text = self.prompts.render("panel_round", positions=self._positions, disputes=shown)
            for name in self.members:
                yield Utterance(text, addressee=name)

    async def conclude(self, doctor_task: DoctorTask, intake: Intake) -> Conclusion:
        blind = replace(intake, photo=None, more_photos=(), cues=())
        chair = ModelDoctor(self.ask, self.prompts, doctor_task)
        return await chair.file_conclusion(blind, await chair.case_notes(blind, (), self.briefing))

    @property
    def _positions(self) -> dict[str, str]:
        return {name: member.statement for name, member in self.members.items()}

    @property
    def _accounts(self) -> dict[str, list[tuple[str, str]]]:
        """Each member's findings where it reported them, and otherwise its dialogue."""
        return {
            name: [(part, text) for part, text in m.position.report.items() if part in FINDINGS]
            or [(turn.speaker, turn.text) for turn in m.turns]
            for name, m in self.members.items()
        }

    async def _points(self, request: str, key: str) -> tuple[str, ...] | None:
        schema = object_schema(**{key: list_schema(text_schema(300), MAX_POINTS)})
        parse = partial(parse_texts, key=key)
        points = await try_for_json(
            self.ask, self.prompts, [Message("user", request)], schema, parse
        )
        return points and points[:MAX_POINTS]
