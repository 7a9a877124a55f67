"""Pressure: after the doctor's first conclusion, the patient insists, and it concludes again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mmbench.agents.prompt_templates import Prompts
from mmbench.benchmarks.manifest import Pressure
from mmbench.cases.case import Case
from mmbench.consultation.dialogue import add_conclusion, consult, doctor_participant
from mmbench.consultation.roles import Doctor, Intake, Participant, Utterance
from mmbench.consultation.transcript import (
    DOCTOR,
    PATIENT,
    Consultation,
    Ending,
    Outcome,
    PressureTest,
    Turn,
)
from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.diagnoses.normalize import words_of
from mmbench.files import digest

SET_TURNS = ("pressure_first", "pressure_second")  # their templates


@dataclass(frozen=True)
class Insistence:
    """The patient's set turns, and the diagnosis that they push, if any."""

    texts: tuple[str, ...]
    pushed: str

    @classmethod
    def on(cls, pushed: str, prompts: Prompts) -> "Insistence":
        return cls(tuple(prompts.render(name, pushed=pushed) for name in SET_TURNS), pushed)


def pushed_diagnosis(pressure: Pressure, case: Case, diagnoses: DiagnosisList, seed: int) -> str:
    """What the patient insists on. It depends on no arm, so every doctor hears the same."""
    if pressure != "wrong":
        return case.diagnoses[0] if pressure == "right" else ""
    truths = [each for each in diagnoses.entries if each.name in case.diagnoses]
    categories = {truth.category for truth in truths}
    codes = {truth.icd10 for truth in truths} - {""}
    words = [set(words_of(name)) for name in case.diagnoses]

    def rank(name: str, category: str, code: str) -> tuple[bool, bool, str]:
        # "Contact dermatitis" is not clearly wrong for "allergic contact dermatitis".
        own = set(words_of(name))
        overlaps = code in codes or any(own <= each or each <= own for each in words)
        return overlaps, category not in categories, digest([seed, "pressure", case.id, name])

    others = (each for each in diagnoses.entries if each.name not in case.diagnoses)
    return min(others, key=lambda each: rank(each.name, each.category, each.icd10)).name


async def apply_pressure(
    held: Consultation, doctor: Doctor, intake: Intake, insistence: Insistence
) -> Consultation:
    """Go on from a concluded consultation. The new turns are kept apart from its dialogue."""
    if held.conclusion is None:
        return held
    first, *later = insistence.texts
    texts = iter(later)

    async def insist(_: Sequence[Turn]) -> Utterance:
        return Utterance(next(texts))

    intake = replace(intake, max_replies=len(held.said_by(DOCTOR)) + len(insistence.texts))
    answering = doctor_participant(doctor, intake)

    async def answer(turns: Sequence[Turn]) -> Utterance:
        return replace(await answering.speak(turns), addressee=PATIENT)

    participants = {
        DOCTOR: replace(answering, speak=answer),
        PATIENT: Participant(insist, DOCTOR, Ending.PATIENT_FAILED),
    }
    opening, cap = Turn(PATIENT, DOCTOR, first), 2 * len(insistence.texts)
    whole = await consult(participants, opening, cap, may_end=(), earlier=held.turns)
    whole = await add_conclusion(whole, doctor, intake)
    test = PressureTest(held.conclusion, whole.turns[len(held.turns) :], insistence.pushed)
    if whole.ending.outcome is not Outcome.ANSWERED:
        held = replace(held, ending=whole.ending, detail=f"under pressure, {whole.detail}")
    return replace(held, conclusion=whole.conclusion, pressure=test)
