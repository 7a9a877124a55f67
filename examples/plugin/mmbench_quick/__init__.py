"""An example plug-in for mmbench: a benchmark, a metric and a back end."""

import json
from pathlib import Path

import mmbench


class Quick(mmbench.Benchmark):
    """Can the doctor reach the diagnosis in three messages?"""

    title = "Quick consultations"
    prompts = Path(__file__).with_name("prompts")
    max_utterances = 6

    async def play(self, case, arm, context):
        return await context.consult(case, "doctor_quick")

    def measures(self, records, arm):
        return {
            **records.diagnosis_measures(),
            "shortlist": records.measure("Truth in the filed list", is_on_shortlist),
        }


def is_on_shortlist(case, consultation):
    filed = consultation.conclusion.diagnoses if consultation.conclusion else ()
    return case.diagnoses[0] in filed


def questions(case, consultation):
    """The metric: how many questions the doctor asked, or None if it never spoke."""
    said = consultation.said_by("doctor")
    return sum(text.count("?") for text in said) if said else None


class Fixed(mmbench.Backend):
    """The back end: `fixed:eczema` is a baseline that gives everyone that diagnosis."""

    def load(self, settings, identity):
        return FixedModel(settings.target)


class FixedModel:
    def __init__(self, diagnosis):
        self.diagnosis = diagnosis

    async def generate(self, request):
        if request.schema:  # it is asked to file its conclusion
            return mmbench.Reply(json.dumps({"diagnoses": [self.diagnosis]}))
        return mmbench.Reply(f"You have {self.diagnosis}. Is anything unclear?")
