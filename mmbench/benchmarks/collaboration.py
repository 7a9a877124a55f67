"""Who attends a visit: one doctor, a team or a panel."""

from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from mmbench.agents.doctor import ModelDoctor
from mmbench.agents.panel import MOST_POINTS, MOST_ROUNDS, Member, Moderator
from mmbench.agents.team import MOST_CALLS_A_MEETING, SpecialistTeam
from mmbench.benchmarks.base import Scene
from mmbench.benchmarks.manifest import Arm
from mmbench.benchmarks.single_doctor import Visit, attend
from mmbench.consultation.dialogue import consult, view_of
from mmbench.consultation.roles import BrokenOffError, Doctor, Participant, Utterance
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
from mmbench.scoring import panel_rounds as panels
from mmbench.scoring.measure import Measure
from mmbench.scoring.record import Record

Calls = dict[str, tuple[int, int]]
DROPPED_OUT = "dropped out of the panel"
CHECK, DISCUSSION = "check", "discussion"


async def staffed(visit: Visit, arm: Arm, scene: Scene) -> Consultation:
    if isinstance(scene.doctor, Doctor):
        return await attend(visit, scene.doctor)
    if arm.panel:
        turns: list[Turn] = []
        try:
            return await _convene(visit, arm, scene, turns)
        except BrokenOffError as broken:
            return Consultation(tuple(turns), broken.ending, broken.detail)
    kind = SpecialistTeam if arm.collaboration == "team" else ModelDoctor
    return await attend(visit, kind(scene.doctor, scene.prompts, visit.duty))


async def _convene(visit: Visit, arm: Arm, scene: Scene, turns: list[Turn]) -> Consultation:
    """A member who gives no answer drops out. Any other failure ends the whole consultation."""
    assert not isinstance(scene.doctor, Doctor)

    def keep(part: str, talk: Consultation) -> None:
        turns.extend(replace(turn, part=part) for turn in talk.turns)
        if talk.ending.outcome is Outcome.NOT_MEASURED:
            raise BrokenOffError(talk.ending, talk.detail)

    # A position without its grounds could not be argued with.
    arguing = replace(visit, duty=replace(visit.duty, parts=visit.duty.parts or ("rationale",)))
    members, dropped = {}, []
    for number, ask in enumerate(scene.members, 1):
        name, doctor = f"{DOCTOR} {number}", ModelDoctor(ask, scene.prompts, arguing.duty)
        keep(name, talk := await attend(arguing, doctor))
        if talk.conclusion:
            heard = view_of(DOCTOR, talk.turns)
            members[name] = Member(doctor, visit.intake, heard, talk.conclusion)
        else:
            dropped.append(f"{name} {DROPPED_OUT} ({talk.detail})")
    if not members:
        raise BrokenOffError(talk.ending, talk.detail)

    moderator = Moderator(scene.doctor, scene.prompts, members, arm.collaboration == "panel")
    checked: Sequence[Turn] = ()
    if visit.duty.dialogue and (questions := await moderator.questions()):
        keep(CHECK, talk := await _check(visit, questions))
        checked = view_of(MODERATOR, talk.turns)[1:]
    await moderator.merge_facts(checked)
    keep(DISCUSSION, await _discuss(moderator, members))
    return Consultation(
        tuple(turns),
        Ending.COMPLETED,
        "; ".join(dropped),
        conclusion=await moderator.conclude(visit.duty, visit.intake),
        rounds=moderator.rounds,
        consensus=moderator.consensus,
    )


def _following(script: AsyncIterator[Utterance]) -> Participant:
    async def speak(_: Sequence[Turn]) -> Utterance:
        return await anext(script, Utterance("", leaves=True))

    return Participant(speak, PATIENT, Ending.DOCTOR_EMPTY)


async def _check(visit: Visit, questions: Sequence[str]) -> Consultation:
    """The patient meets the moderator as it would a doctor."""

    async def script() -> AsyncIterator[Utterance]:
        for question in questions:
            yield Utterance(question)

    roomy = replace(visit, cap=2 * len(questions) + 2)
    talk = await roomy.talk_with(_following(script()), may_end={DOCTOR, PATIENT})
    names = {DOCTOR: MODERATOR, PATIENT: PATIENT, EXAMINER: EXAMINER}
    turns = (replace(t, speaker=names[t.speaker], addressee=names[t.addressee]) for t in talk.turns)
    return replace(talk, turns=tuple(turns))


async def _discuss(moderator: Moderator, members: Mapping[str, Member]) -> Consultation:
    seats = {MODERATOR: _following(moderator.agenda())}
    for name, member in members.items():
        speak = partial(member.reconsider, name, moderator.facts)
        seats[name] = Participant(speak, MODERATOR, Ending.DOCTOR_EMPTY)
    opening = Turn(MODERATOR, MODERATOR, moderator.briefing)
    return await consult(seats, opening, 2 * MOST_ROUNDS * len(members) + 2, may_end={MODERATOR})


def calls_of(arm: Arm, solo: Calls, turns: int) -> Calls:
    """The fewest and most calls of each role, from those with one doctor of so many turns."""
    others = {role: calls for role, calls in solo.items() if role != DOCTOR}
    if arm.collaboration == "team":
        return {DOCTOR: (2, (turns + 1) * MOST_CALLS_A_MEETING + 2), **others}
    if not arm.panel:
        return solo
    count, (fewest, most), checks = len(arm.members), solo[DOCTOR], PATIENT in solo
    extra = {PATIENT: MOST_POINTS, EXAMINER: 2 * MOST_POINTS}
    return {
        DOCTOR: (3 + checks, 3 + checks + MOST_ROUNDS),
        **{member_role(n): (fewest, most + MOST_ROUNDS) for n in range(1, count + 1)},
        **{role: (count * low, count * high + extra[role]) for role, (low, high) in others.items()},
    }


def staffing_measures(played: Sequence[Record], arm: Arm) -> dict[str, Measure]:
    return {"rounds": panels.rounds(played)} if arm.panel else {}
