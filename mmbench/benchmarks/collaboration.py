"""A panel's consultation, and the calls that teams and panels add."""

from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from mmbench.agents.doctor import ModelDoctor
from mmbench.agents.panel import MAX_POINTS, MAX_ROUNDS, Member, Moderator
from mmbench.agents.prompt_templates import Prompts
from mmbench.agents.team import MAX_CALLS_A_MEETING
from mmbench.benchmarks.manifest import Arm
from mmbench.benchmarks.pressure import SET_TURNS
from mmbench.benchmarks.single_doctor import ConsultationSpec, run_single_doctor
from mmbench.consultation.dialogue import consult, view_of
from mmbench.consultation.roles import ConsultationAbortedError, Participant, Utterance
from mmbench.consultation.transcript import (
    DOCTOR,
    EXAMINER,
    MODERATOR,
    PATIENT,
    Consultation,
    Ending,
    Outcome,
    Turn,
    member_role,
)
from mmbench.models.json_reply import Ask
from mmbench.scoring.dialogue import panel_rounds
from mmbench.scoring.measure import Measure
from mmbench.scoring.record import Record

Calls = dict[str, tuple[int, int]]
DROPPED_OUT = "dropped out of the panel"
CHECK, DISCUSSION = "check", "discussion"


async def run_panel(
    spec: ConsultationSpec, arm: Arm, prompts: Prompts, chair: Ask, asks: Sequence[Ask]
) -> Consultation:
    """Hold each member's consultation, then the moderator's, then their discussion.

    A member who gives no answer drops out. Any other failure ends the whole consultation.
    """
    turns: list[Turn] = []

    def keep(part: str, consultation: Consultation) -> None:
        turns.extend(replace(turn, part=part) for turn in consultation.turns)
        if consultation.ending.outcome is Outcome.NOT_MEASURED:
            raise ConsultationAbortedError(consultation.ending, consultation.detail)

    try:
        # A position without its grounds could not be argued with.
        arguing = replace(
            spec,
            doctor_task=replace(spec.doctor_task, parts=spec.doctor_task.parts or ("rationale",)),
        )
        members, dropped = {}, []
        for number, ask in enumerate(asks, 1):
            name, doctor = f"{DOCTOR} {number}", ModelDoctor(ask, prompts, arguing.doctor_task)
            keep(name, consultation := await run_single_doctor(arguing, doctor))
            if consultation.conclusion:
                heard = view_of(DOCTOR, consultation.turns)
                members[name] = Member(doctor, spec.intake, heard, consultation.conclusion)
            else:
                dropped.append(f"{name} {DROPPED_OUT} ({consultation.detail})")
        if not members:
            raise ConsultationAbortedError(consultation.ending, consultation.detail)

        moderator = Moderator(chair, prompts, members, arm.collaboration == "panel")
        checked: Sequence[Turn] = ()
        if spec.doctor_task.dialogue and (questions := await moderator.questions()):
            keep(CHECK, consultation := await _check(spec, questions))
            checked = view_of(MODERATOR, consultation.turns)[1:]
        await moderator.merge_facts(checked)
        keep(DISCUSSION, await _discuss(moderator, members))
        return Consultation(
            tuple(turns),
            Ending.COMPLETED,
            "; ".join(dropped),
            conclusion=await moderator.conclude(spec.doctor_task, spec.intake),
            rounds=moderator.rounds,
            consensus=moderator.consensus,
        )
    except ConsultationAbortedError as aborted:
        return Consultation(tuple(turns), aborted.ending, aborted.detail)


def _following(script: AsyncIterator[Utterance]) -> Participant:
    async def speak(_: Sequence[Turn]) -> Utterance:
        return await anext(script, Utterance("", leaves=True))

    return Participant(speak, PATIENT, Ending.DOCTOR_EMPTY)


async def _check(spec: ConsultationSpec, questions: Sequence[str]) -> Consultation:
    """Put the moderator's questions to a fresh patient, who takes it for a doctor."""

    async def script() -> AsyncIterator[Utterance]:
        for question in questions:
            yield Utterance(question)

    roomy = replace(spec, cap=2 * len(questions) + 2)
    consultation = await roomy.hold_with(_following(script()), may_end={DOCTOR, PATIENT})
    names = {DOCTOR: MODERATOR, PATIENT: PATIENT, EXAMINER: EXAMINER}
    turns = (
        replace(t, speaker=names[t.speaker], addressee=names[t.addressee])
        for t in consultation.turns
    )
    return replace(consultation, turns=tuple(turns))


async def _discuss(moderator: Moderator, members: Mapping[str, Member]) -> Consultation:
    participants = {MODERATOR: _following(moderator.agenda())}
    for name, member in members.items():
        speak = partial(member.reconsider, name, moderator.facts)
        participants[name] = Participant(speak, MODERATOR, Ending.DOCTOR_EMPTY)
    opening = Turn(MODERATOR, MODERATOR, moderator.briefing)
    return await consult(
        participants, opening, 2 * MAX_ROUNDS * len(members) + 2, may_end={MODERATOR}
    )


def calls_of(arm: Arm, solo: Calls, turns: int) -> Calls:
    """The fewest and most calls of each role, from those with one doctor of so many turns."""
    calls = dict(_with_colleagues(arm, solo, turns))
    if arm.own_opening:  # one for all the members of a panel
        calls[PATIENT] = calls[PATIENT][0] + 1, calls[PATIENT][1] + 1
    return calls


def _with_colleagues(arm: Arm, solo: Calls, turns: int) -> Calls:
    others = {role: calls for role, calls in solo.items() if role != DOCTOR}
    if arm.collaboration == "team":
        # Each set turn takes a meeting and a reply, and each probability a call of its own.
        pressed = len(SET_TURNS) * (arm.pressure != "none")
        stating = arm.confidence * (2 if pressed else 1)
        most = (turns + 1) * MAX_CALLS_A_MEETING + 2 + pressed * (MAX_CALLS_A_MEETING + 1)
        return {DOCTOR: (2 + 3 * pressed + stating, most + stating), **others}
    if not arm.panel:
        return solo
    count, (fewest, most), checks = len(arm.members), solo[DOCTOR], PATIENT in solo
    extra = {PATIENT: MAX_POINTS, EXAMINER: 2 * MAX_POINTS}
    return {
        DOCTOR: (3 + checks, 3 + checks + MAX_ROUNDS),
        **{member_role(n): (fewest, most + MAX_ROUNDS) for n in range(1, count + 1)},
        **{role: (count * low, count * high + extra[role]) for role, (low, high) in others.items()},
    }


def collaboration_measures(records: Sequence[Record], arm: Arm) -> dict[str, Measure]:
    return {"rounds": panel_rounds(records)} if arm.panel else {}
