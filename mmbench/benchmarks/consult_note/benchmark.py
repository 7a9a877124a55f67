"""Consult notes, after the protocol for human evaluation of the University of Hong Kong."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mmbench.agents.assessor import Assessor
from mmbench.agents.doctor import DoctorTask, ModelDoctor
from mmbench.benchmarks.base import Benchmark, Measures
from mmbench.benchmarks.collaboration import Calls
from mmbench.benchmarks.consult_note import scores
from mmbench.benchmarks.context import ConsultationContext, Variant
from mmbench.benchmarks.manifest import Arm, RunManifest
from mmbench.benchmarks.paper_differences import doctor_differences, prompt_differences
from mmbench.benchmarks.records import Records
from mmbench.cases.case import Case
from mmbench.consultation.dialogue import consult
from mmbench.consultation.roles import Doctor, Intake, Participant, Utterance
from mmbench.consultation.rubric import Rating
from mmbench.consultation.transcript import DOCTOR, PATIENT, Consultation, Ending, Turn
from mmbench.models.types import Sampling

SCENARIOS = 40
_TASK = DoctorTask("doctor_note_role", max_diagnoses=0, dialogue=False)
NO_SCENARIO = "is no five-section scenario; see docs/benchmarks/consult-note.md"
NO_PASSAGE = "No passage of the references shares a word with this scenario."


class ConsultNote(Benchmark):
    """One written response to a scenario, rated on a rubric."""

    title = "consult-note"
    variants = {
        "zero-shot": Variant(photo=False, dialogue=False, colleagues=False),
        "retrieval": Variant(photo=False, dialogue=False, colleagues=False, references=True),
    }
    default_variant = "zero-shot"
    max_utterances = 2  # the scenario and the response
    sampling = {"doctor": Sampling(2048, temperature=0.35)}  # the protocol's temperature for GPT-4
    plays_records = True
    starter = "starter-scenarios"
    prompts = Path(__file__).with_name("prompts")
    rubrics = (scores.RUBRIC,)

    def check_case(self, case: Case, variant: str) -> str | None:
        return None if case.sections else NO_SCENARIO

    async def play(self, case: Case, arm: Arm, context: ConsultationContext) -> Consultation:
        steps = context.prompts.render("doctor_note_steps", passages=context.passages)
        intake = Intake(case.basic_complaint, (), question=steps)
        retrieved = [f"[{each.source}] {each.text}" for each in context.passages]
        if self.variants[arm.variant].references and not retrieved:
            retrieved = [NO_PASSAGE]

        async def respond(turns: Sequence[Turn]) -> Utterance:
            if isinstance(context.doctor, Doctor):
                said = Utterance.of(await context.doctor.reply(intake, turns))
            else:
                said = await ModelDoctor(context.doctor, context.prompts, _TASK).reply(
                    intake, turns, steps
                )
            notes = "\n\n".join(filter(None, [*retrieved, said.rationale]))
            return replace(said, rationale=notes, leaves=bool(said.text.strip()), addressee=None)

        participants = {DOCTOR: Participant(respond, PATIENT, Ending.DOCTOR_EMPTY)}
        opening = Turn(PATIENT, DOCTOR, case.basic_complaint)
        return await consult(participants, opening, self.max_utterances, may_end={DOCTOR})

    def call_bounds(self, arm: Arm, cap: int) -> Calls:
        return {DOCTOR: (1, 1)}

    async def assess(
        self, task: str, case: Case, arm: Arm, consultation: Consultation, assessor: Assessor
    ) -> Rating:
        """Like the protocol's raters, the assessor sees neither the diagnosis nor the passages."""
        [response] = consultation.said_by(DOCTOR)
        return await assessor.score(
            "assessor_note",
            scores.RUBRIC.criteria,
            scenario=case.basic_complaint,
            response=response,
        )

    def measures(self, records: Records, arm: Arm) -> Measures:
        advice = scores.advice(records, records.assessor) if records.assessor else None
        return {"advice": advice, "responses": scores.responses(records)}

    def paper_differences(self, manifest: RunManifest, assessor: str | None) -> list[str]:
        rater = f"The model {assessor} rates" if assessor else "No model rates"
        found = [
            f"The protocol has {SCENARIOS} scenarios, and this run {manifest.source.cases:,}.",
            *prompt_differences(manifest),
            *doctor_differences(manifest, self.sampling),
            f"{rater} the responses. The protocol has six clinicians do so: see `mmbench study`.",
        ]
        if any(arm.references for arm in manifest.arms.values()):
            found.append(
                "Passages are retrieved by TF-IDF; the protocol used Poe's knowledge base."
            )
        return found
