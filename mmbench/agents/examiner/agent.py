"""The examiner, who reports the tests that are asked for by name and nothing else.

A model only chooses: among the things that the request mentions, and among the entries related
to them. The reply is put together here, so no result can be invented or reworded.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from mmbench.agents.examiner.lookup import doubtful_entries, entries_for
from mmbench.agents.examiner.orders import Order, orders_of
from mmbench.agents.examiner.terms import SPECIFIC, UNKNOWN, names_of, pattern, set_reply, terms_in
from mmbench.agents.json_fields import list_schema, parse_texts, text_schema, word_schema
from mmbench.agents.prompt_templates import Prompts
from mmbench.cases.complaints import sentences
from mmbench.cases.medical_record import Examination, Language
from mmbench.consultation.roles import ConsultationAbortedError, Utterance
from mmbench.consultation.transcript import DOCTOR, Ending, Turn
from mmbench.models.json_reply import Ask, UnusableReplyError, ask_for_json, object_schema
from mmbench.models.types import JsonSchema, Message

Found = dict[Order, list[Examination]]


@dataclass(frozen=True)
class Examiner:
    """AI Hospital's examiner. Without a model to `ask`, it goes by rules alone."""

    ask: Ask | None
    prompts: Prompts
    examinations: Sequence[Examination]
    language: Language

    async def reply(self, turns: Sequence[Turn]) -> Utterance:
        request = turns[-1].text
        found = {order: entries_for(order, self.examinations) for order in orders_of(request)}
        found = {order: held for order, held in found.items() if held or order.possibly}
        if self.ask is None:
            found = {order: held for order, held in found.items() if held or order.surely}
        elif found:
            named = await self._named(request)
            found = {order: held for order, held in found.items() if _is_named(order, named)}
            found |= await self._matched([order for order, held in found.items() if not held])
        return Utterance(self._report(found), addressee=DOCTOR)

    async def _named(self, request: str) -> tuple[str, ...]:
        """Ask the model which tests the request names. It does not see the record."""
        prompt = self.prompts.render("examiner_name", request=request)
        return await self._listed(prompt, "tests", list_schema(text_schema(60), 12))

    async def _matched(self, orders: Sequence[Order]) -> Found:
        """Ask the model about orders that the rules leave open. It sees no results."""
        related = {order: doubtful_entries(order, self.examinations) for order in orders}
        offered = list(dict.fromkeys(each.name for held in related.values() for each in held))
        if not offered:
            return {}
        tests = [order.label for order, held in related.items() if held]
        prompt = self.prompts.render("examiner_match", tests=tests, entries=offered)
        schema = list_schema(word_schema(offered), len(offered))
        picked = await self._listed(prompt, "entries", schema)
        return {o: [each for each in held if each.name in picked] for o, held in related.items()}

    async def _listed(self, prompt: str, key: str, names: JsonSchema) -> tuple[str, ...]:
        assert self.ask is not None
        messages, schema = [Message("user", prompt)], object_schema(**{key: names})
        parse = partial(parse_texts, key=key)
        try:
            return (await ask_for_json(self.ask, self.prompts, messages, schema, parse))[0]
        except UnusableReplyError as error:
            detail = f"the examiner gave no usable answer: {error}"
            raise ConsultationAbortedError(Ending.PATIENT_FAILED, detail) from error

    def _report(self, found: Found) -> str:
        normal = set_reply(self.language, "normal")
        lines = []
        for order, held in found.items():
            lines += [f"{each.name}: {each.result}" for each in held] or [
                f"{order.label}: {normal}"
            ]
        return "\n".join(dict.fromkeys(lines)) or set_reply(self.language, "vague")


def orders_in(text: str, examinations: Sequence[Examination]) -> str:
    """The sentences of a doctor's message that order a test or an examination, even vaguely."""
    return " ".join(each.strip() for each in sentences(text) if _is_order(each, examinations))


def _is_order(sentence: str, examinations: Sequence[Examination]) -> bool:
    if pattern("history").search(sentence):
        return False
    if pattern("examining").search(sentence):
        return True
    orders = orders_of(sentence)
    is_question = sentence.rstrip().endswith(("?", "\uff1f"))
    is_list_of_tests = not is_question and not names_of(terms_in(sentence), UNKNOWN)
    if is_list_of_tests and any(order.kind in ("test", "method") for order in orders):
        return True
    names_test = pattern("testing").search(sentence) or any(
        order.surely or entries_for(order, examinations) for order in orders
    )
    return bool(names_test and pattern("ordering").search(sentence))


def _is_named(order: Order, named: Sequence[str]) -> bool:
    """Whether the model named this order, under any synonym."""
    mentioned = order.names or order.places | order.manoeuvres
    return any(mentioned & names_of(terms_in(name), *SPECIFIC) for name in named)
