"""A user's own `py:` model or doctor, held to its contract."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mmbench.agents.json_fields import as_probability, as_text
from mmbench.cases.urgency import URGENCIES, level_of
from mmbench.consultation.roles import ConsultationAbortedError, Doctor, Intake, Utterance
from mmbench.consultation.transcript import REPORT_PARTS, Conclusion, Ending, Turn
from mmbench.errors import InputError, StoppedError
from mmbench.files import replace_surrogates
from mmbench.models.custom.wrapper import CustomModel, call_custom, speech_only, well_typed
from mmbench.models.settings import ModelSettings
from mmbench.models.sizes import max_characters, within_size
from mmbench.models.types import Model, Reply


def wrap_custom(
    own: object, settings: ModelSettings, max_tokens: int, may_be_doctor: bool
) -> Model | Doctor:
    spec = settings.public_spec
    if may_be_doctor and isinstance(own, Doctor):
        return _CustomDoctor(own, spec, max_tokens, settings)
    if isinstance(own, Model):
        return CustomModel(own, settings)
    if isinstance(own, Doctor):
        raise InputError(f"{spec} is a Doctor, which can only be the doctor, and work alone")
    wanted = "generate(request)"
    if may_be_doctor:
        wanted += ", or both reply(intake, turns) and conclude(intake, turns)"
    raise InputError(f"{spec} needs the async method {wanted}")


@dataclass(frozen=True)
class _CustomDoctor:
    own: Doctor
    spec: str
    max_tokens: int
    settings: ModelSettings

    def _check_size(self, *texts: str) -> None:
        if (size := sum(map(len, texts))) > max_characters(self.max_tokens):
            raise ConsultationAbortedError(
                Ending.SERVER_FAILED,
                f"{self.spec} returned {size:,} characters, far more than max_tokens = "
                f"{self.max_tokens} allows; make it keep to that limit, or raise max_tokens",
            )

    async def reply(self, intake: Intake, turns: Sequence[Turn]) -> Utterance:
        for photo in intake.photos:  # or its first use would decode it, and stall every call
            await asyncio.to_thread(photo.load)
        said = Utterance.of(await call_custom(self.settings, self.own.reply, intake, turns))
        if not isinstance(said, Utterance) or not isinstance(said.text, str):
            raise StoppedError(
                f"reply of {self.spec} must return text or an Utterance that holds it."
            )
        said = well_typed(Utterance, said, f"reply of {self.spec}")
        text, reasoning = speech_only(said.text, said.reasoning, self.settings.reasoning_tags)
        self._check_size(text, said.rationale)
        reasoning = within_size(Reply("", reasoning), self.max_tokens, self.spec).reasoning
        return replace(said, text=text, reasoning=reasoning)

    async def conclude(self, intake: Intake, turns: Sequence[Turn]) -> Conclusion:
        filed = await call_custom(self.settings, self.own.conclude, intake, turns)
        names = filed.diagnoses if isinstance(filed, Conclusion) else filed
        names = [names] if isinstance(names, str) else names
        if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
            raise StoppedError(
                f"conclude of {self.spec} must return a Conclusion that holds names."
            )
        filed = filed if isinstance(filed, Conclusion) else Conclusion(())
        filed = replace(filed, diagnoses=tuple(map(replace_surrogates, names)), failure="")
        stated = filed.probability if intake.asks_probability else None
        filed = replace(filed, probability=as_probability(stated))
        if stated is not None and filed.probability is None:
            raise StoppedError(
                f"conclude of {self.spec} gave the probability {stated!r:.40}; give a number from "
                "0 to 1, or None."
            )
        level = filed.urgency if intake.asks_urgency else None
        filed = replace(filed, urgency=level_of(as_text(level)))
        if level is not None and filed.urgency is None:
            raise StoppedError(
                f"conclude of {self.spec} gave the urgency {level!r:.40}; give one of "
                f"{', '.join(URGENCIES)}, or None."
            )
        filed = well_typed(Conclusion, filed, f"conclude of {self.spec}")
        self._check_size(*filed.diagnoses, *filed.report.values())
        if strays := [part for part in filed.report if part not in REPORT_PARTS]:
            raise StoppedError(
                f"the report of {self.spec} has '{strays[0]}', and may only hold a text under "
                f"each of {', '.join(REPORT_PARTS)}."
            )
        return filed
