"""Consult notes, after the protocol for human evaluation of the University of Hong Kong."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from mmbench.agents.assessor import Assessor
from mmbench.agents.conclusion import DoctorTask
from mmbench.agents.doctor import ModelDoctor
from mmbench.benchmarks import record_cases
from mmbench.benchmarks.base import ConsultationContext, Variant
from mmbench.benchmarks.collaboration import Calls
from mmbench.benchmarks.consult_note import scores
from mmbench.benchmarks.manifest import Arm, RunManifest
from mmbench.benchmarks.paper_differences import doctor_differences, prompt_differences
from mmbench.cases.case import Case
from mmbench.consultation.dialogue import consult
from mmbench.consultation.roles import Doctor, Intake, Participant, Utterance
from mmbench.consultation.rubric import Rating
from mmbench.consultation.transcript import DOCTOR, PATIENT, Consultation, Ending, Turn
from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.models.types import Sampling
from mmbench.scoring.measure import Measure
from mmbench.scoring.record import Record

TITLE = "consult-note"
RECORDS = True
STARTER = "starter-scenarios"
VARIANTS = {
    "zero-shot": Variant(photo=False, dialogue=False, colleagues=False),
    "retrieval": Variant(photo=False, dialogue=False, colleagues=False, references=True),
}
DEFAULT_VARIANT = "zero-shot"
MAX_UTTERANCES = 2  # the scenario and the response
SAMPLING = {
    "doctor": Sampling(2048, temperature=0.35),  # the protocol's temperature for GPT-4
    "assessor": record_cases.SAMPLING["assessor"],
}
PROTOCOL_SCENARIOS = 40
_DUTY = DoctorTask("doctor_note_role", most=0, dialogue=False)
NO_PASSAGE = "No passage of the references shares a word with this scenario."


def case_fault(case: Case, variant: str) -> str | None:
    return (
        None if case.sections else "is no five-section scenario;see docs/benchmarks/consult-note.md"
    )


async def play(case: Case, arm: Arm, context: ConsultationContext) -> Consultation:
    steps = context.prompts.render("doctor_note_steps", passages=context.passages)
    intake = Intake(case.basic_complaint, (), question=steps)
    retrieved = [f"[{each.source}] {each.text}" for each in context.passages]
    if VARIANTS[arm.variant].references and not retrieved:
        retrieved = [NO_PASSAGE]

    async def respond(turns: Sequence[Turn]) -> Utterance:
        if isinstance(context.doctor, Doctor):
            said = Utterance.of(await context.doctor.reply(intake, turns))
        else:
            said = await ModelDoctor(context.doctor, context.prompts, _DUTY).reply(
                intake, turns, steps
            )
        notes = "\n\n".join(filter(None, [*retrieved, said.rationale]))
        return replace(said, rationale=notes, leaves=bool(said.text.strip()), addressee=None)

    participants = {DOCTOR: Participant(respond, PATIENT, Ending.DOCTOR_EMPTY)}
    opening = Turn(PATIENT, DOCTOR, case.basic_complaint)
    return await consult(participants, opening, MAX_UTTERANCES, may_end={DOCTOR})


def calls(arm: Arm, cap: int) -> Calls:
    return {DOCTOR: (1, 1)}


def linked(arm: Arm) -> str | None:
    return None


def tasks(arm: Arm) -> Sequence[str]:
    return (scores.RUBRIC.name,)


async def assess(
    task: str, case: Case, arm: Arm, consultation: Consultation, assessor: Assessor
) -> Rating:
    """Like the protocol's raters, the assessor sees neither the diagnosis nor the passages."""
    [response] = consultation.said_by(DOCTOR)
    return await assessor.score(
        "assessor_note", scores.RUBRIC.criteria, scenario=case.basic_complaint, response=response
    )


def measures(
    played: Sequence[Record], arm: Arm, assessor: str | None, diagnoses: DiagnosisList
) -> Mapping[str, Measure | None]:
    return scores.measures(played, assessor)


def differences(manifest: RunManifest, assessor: str | None) -> list[str]:
    rater = f"The model {assessor} rates" if assessor else "No model rates"
    found = [
        f"The protocol has {PROTOCOL_SCENARIOS} scenarios, and this run {manifest.source.cases:,}.",
        *prompt_differences(manifest),
        *doctor_differences(manifest, SAMPLING),
        f"{rater} the responses. The protocol has six clinicians do so: see `mmbench study`.",
    ]
    if any(arm.references for arm in manifest.arms.values()):
        found.append("Passages are retrieved by TF-IDF; the protocol used Poe's knowledge base.")
    return found
