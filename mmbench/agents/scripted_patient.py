"""A patient who can only say the case's complaints and the persona's set phrases."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mmbench.agents.matching import Matcher
from mmbench.agents.personas import Script
from mmbench.cases.complaints import sentences
from mmbench.consultation.roles import Complaints, Utterance
from mmbench.consultation.transcript import DOCTOR, EXAMINER, PATIENT, Turn

_QUESTION = re.compile(
    r"[?\uff1f]\W*$|^\W*(please,? )?(tell me|describe|let me know (whether|where|what))",
    re.IGNORECASE,
)


def questions_in(text: str) -> list[str]:
    return [sentence for sentence in sentences(text) if _QUESTION.search(sentence)]


@dataclass(frozen=True)
class ScriptedPatient:
    """A patient with no language model. `orders` finds the tests to take to the examiner."""

    matcher: Matcher
    complaints: Complaints
    script: Script
    may_leave: bool = True
    orders: Callable[[str], str] | None = None

    async def reply(self, turns: Sequence[Turn]) -> Utterance:
        relayed = [turn.text for turn in turns if turn.addressee == EXAMINER]
        if self.orders and (order := self.orders(turns[-1].text)) and order not in relayed:
            return Utterance(order, addressee=EXAMINER)
        asked = [questions_in(turn.text) for turn in turns if turn.speaker == DOCTOR]
        just_tested = any(turn.addressee == EXAMINER for turn in turns[-2:])
        if self.may_leave and len(asked) >= 2 and not any(asked[-2:]) and not just_tested:
            return Utterance(self.script.farewell, leaves=True)

        said = " ".join(turn.text for turn in turns[1:] if turn.speaker == PATIENT)
        answers = await self.matcher.answers(asked[-1], self.complaints)
        untold = [f for f in self.complaints.additional if f not in said and f not in answers]
        parts = []
        if answers:
            parts += [self.script.lead_ins[(len(asked) - 1) % len(self.script.lead_ins)]]
        else:
            parts += [self.script.unknown if asked[-1] else self.script.acknowledgement]
        parts += map(_as_sentence, answers + untold[: self.script.volunteers])
        if not asked[-1]:
            parts += [question for question in self.script.questions if question not in said][:1]
        return Utterance(" ".join(filter(None, parts)))


def _as_sentence(fact: str) -> str:
    return f"{fact}." if fact[-1].isalnum() else fact
