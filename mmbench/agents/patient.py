"""A patient played by a language model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from mmbench.agents.personas import NEUTRAL, Persona
from mmbench.agents.prompt_templates import Prompts
from mmbench.consultation.roles import Complaints, ConsultationAbortedError, Utterance
from mmbench.consultation.transcript import EXAMINER, PATIENT, Ending, Turn
from mmbench.models.json_reply import Ask
from mmbench.models.types import Message

EXAMINER_MARKER = "[EXAMINER]"
_LETTER = r"[^\W_\u3400-\u9fff]"  # Chinese has no spaces, so a word may touch it


@dataclass(frozen=True)
class ModelPatient:
    """A model as the patient. It needs `end_marker` to leave, `examiner_marker` to get tests."""

    ask: Ask
    prompts: Prompts
    complaints: Complaints
    persona: Persona
    end_marker: str | None
    briefing: str = "patient"
    examiner_marker: str | None = None

    def _briefed(self, additional: Sequence[str], greeting: str) -> tuple[Message, ...]:
        briefing = self.prompts.render(
            self.briefing,
            basic_complaint=self.complaints.basic,
            additional_complaints=additional,
            profile=self.complaints.profile,
            traits=None if self.persona == NEUTRAL else self.persona.traits,
            examiner_marker=self.examiner_marker,
            end_marker=self.end_marker,
        )
        if further := self.persona.traits.further:
            briefing += "\n\n" + self.prompts.render("patient_traits", traits=further)
        # The patient speaks first, but chat templates want the user to.
        return Message("system", briefing), Message("user", self.prompts.render(greeting))

    @cached_property
    def _start(self) -> tuple[Message, ...]:
        return self._briefed(self.complaints.additional, "patient_start")

    async def reply(self, turns: Sequence[Turn]) -> Utterance:
        """Its next utterance. With no turns, that is the basic complaint in its own voice."""
        # For that it gets no other complaint, so it can give none away before the doctor asks.
        start = self._start if turns else self._briefed((), "patient_opening")
        said = await self.ask([*start, *map(self._message, turns)])
        if said.stop == "refusal":
            raise ConsultationAbortedError(
                Ending.PATIENT_FAILED, "the patient's model refused to play"
            )
        text, leaves = strip_marker(said.text, self.end_marker)
        text, to_examiner = strip_marker(text, self.examiner_marker)
        if to_examiner and turns and not text:  # it brings the doctor's order along
            text = turns[-1].text
        return Utterance(
            text,
            reasoning=said.reasoning,
            cut_off=said.stop == "length",
            leaves=leaves and not to_examiner,
            addressee=EXAMINER if to_examiner else None,
        )

    def _message(self, turn: Turn) -> Message:
        if turn.speaker != PATIENT:
            return Message("user", turn.text)
        marker = f"{self.examiner_marker} " * (turn.addressee == EXAMINER)
        return Message("assistant", marker + turn.text)


def strip_marker(text: str, marker: str | None) -> tuple[str, bool]:
    """The text without the marker and its decoration, and whether it held one."""
    if marker is None:
        return text, False
    pattern = re.escape(marker)
    # A plain word such as BREAK also occurs in speech, so only there case and edges count.
    letter = _LETTER if marker.isascii() else r"\w"
    pattern = f"(?<!{letter}){pattern}(?!{letter})" if marker.isalnum() else f"(?i:{pattern})"
    decorated = re.compile(rf"[*`_]{{0,3}}{pattern}[*`_]{{0,3}}\.?")
    spoken = text
    while decorated.search(spoken):  # taking one out may spell another
        spoken = decorated.sub("", spoken)
    return spoken.strip(), spoken != text
