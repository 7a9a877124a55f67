"""What a benchmark asks of its doctor, and how a model files its conclusion."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from mmbench.agents.json_fields import (
    as_text,
    list_schema,
    parse_diagnoses,
    text_schema,
    word_schema,
)
from mmbench.agents.prompt_templates import Prompts
from mmbench.consultation.roles import Intake
from mmbench.consultation.transcript import Conclusion
from mmbench.models.json_reply import (
    Ask,
    UnusableReplyError,
    ask_for_json,
    object_schema,
    with_user_text,
)
from mmbench.models.types import JsonSchema, Message

MAX_NAME_LENGTH, MAX_PART_LENGTH = 80, 1200
FINDINGS = ("symptoms", "examinations")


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


def names_schema(doctor_task: DoctorTask, intake: Intake, fewest: int = 1) -> JsonSchema:
    listed = intake.allowed_answers
    name = word_schema(listed) if listed else text_schema(MAX_NAME_LENGTH)
    return list_schema(name, doctor_task.max_diagnoses, fewest)


async def file_conclusion(
    ask: Ask, prompts: Prompts, doctor_task: DoctorTask, intake: Intake, messages: Sequence[Message]
) -> Conclusion:
    request = prompts.render(
        "doctor_conclude",
        most=doctor_task.max_diagnoses,
        ranked=doctor_task.ranked,
        parts=doctor_task.parts,
        listed=bool(intake.allowed_answers),
        question=intake.question,
    )
    text = text_schema(MAX_PART_LENGTH)
    # In the report's own order, so that the findings are written before the diagnoses.
    schema = object_schema(
        **{part: text for part in doctor_task.parts if part in FINDINGS},
        diagnoses=names_schema(doctor_task, intake),
        **{part: text for part in doctor_task.parts if part not in FINDINGS},
    )
    try:
        filed, reply = await ask_for_json(
            ask, prompts, with_user_text(messages, request), schema, partial(_parse, doctor_task)
        )
    except UnusableReplyError as error:
        return Conclusion((), failure=str(error))
    return replace(filed, reasoning=reply.reasoning)


def _parse(doctor_task: DoctorTask, found: dict[str, Any]) -> Conclusion:
    if missing := [part for part in doctor_task.parts if part not in found]:
        raise UnusableReplyError(f'"{missing[0]}" was missing')
    names = parse_diagnoses(found)[: doctor_task.max_diagnoses]  # servers may ignore it
    return Conclusion(names, report={p: as_text(found[p]) for p in doctor_task.parts})
