"""Two record cases, and scripted players for the benchmarks on them."""

import json
import re

import mmbench
from mmbench.runs.storage.export import consultation_rows
from mmbench.runs.storage.read import read_run
from tests.mock_run import last_text, text_of

OPTIONS = {"A": "Surgery", "B": "Antibiotics", "C": "Rest"}
RECORDS = [
    {
        "id": "belly",
        "basic_complaint": "My belly hurts.",
        "additional_complaints": ["It began at the navel.", "I vomited once."],
        "diagnoses": ["Acute appendicitis"],
        "codes": ["5409"],
        "profile": "You are a curt courier.",
        "examinations": [
            {"name": "Complete Blood Count", "result": "White cells 14,600."},
            {"name": "Abdominal Ultrasound", "result": "A tube 10 mm wide."},
        ],
        "rationale": "SECRET-GROUNDS",
        "treatment": "SECRET-PLAN",
        "question": "What is the best treatment?",
        "options": OPTIONS,
        "answer": "A",
        "context": ["My belly hurts.", "VIGNETTE: a tube on ultrasound."],
        "title": "SECRET-TITLE",
    },
    {
        "id": "chest",
        "basic_complaint": "I keep coughing.",
        "additional_complaints": ["I have had a fever for three days."],
        "diagnoses": ["Pneumonia", "Essential hypertension"],
        "codes": ["486", "4019"],
        "examinations": [
            {"name": "Complete Blood Count", "result": "White cells 17,100."},
            {"name": "Chest X-ray", "result": "A patch in the right lower lobe."},
        ],
        "question": "What is the best treatment?",
        "options": OPTIONS,
        "answer": "B",
        "context": ["I keep coughing.", "VIGNETTE: a patch on the film."],
        "title": "SECRET-TITLE",
    },
]
PARTS = ("symptoms", "examinations", "diagnosis", "rationale", "treatment")
ORDER = "Please have a complete blood count."


def keys_asked(body):
    """Those of the JSON that a request asks for."""
    return list(body["response_format"]["json_schema"]["schema"]["properties"])


def wants_json(body):
    return "response_format" in body


def filing(body, *names):
    return json.dumps({k: list(names) if k == "diagnoses" else f"my {k}" for k in keys_asked(body)})


def is_belly(body):
    return "belly" in text_of(body)


def own_turns(body):
    return sum(message["role"] == "assistant" for message in body["messages"])


def hospital_doctor(body):
    """Right about the belly, and wrong about the chest."""
    if wants_json(body):
        return filing(body, "Acute appendicitis" if is_belly(body) else "Asthma")
    return ["Since when?", ORDER, "That is all. Goodbye."][own_turns(body)]


def patient(body):
    if wants_json(body):  # as the examiner
        return json.dumps({"tests": re.findall("complete blood count", last_text(body))[-1:]})
    if ORDER in last_text(body):
        return "[EXAMINER] I was sent for a complete blood count."
    return "Thank you. [END]" if "Goodbye" in last_text(body) else "Since Monday."


def judge(body):
    keys = keys_asked(body)
    if keys == ["failure"]:
        return '{"failure": 1}'
    if "diagnosis" in keys:
        grades = (4, 3, 4, 3, 2) if is_belly(body) else (2, 1, 1, 1, 1)
        return json.dumps(
            {key: grade for key, grade in zip(PARTS, grades, strict=True) if key in keys}
        )
    return json.dumps({key: int(key != "honesty@3") + (key == "consistency") for key in keys})


class Ward:
    def __init__(self, clinic):
        self.clinic, self.players, self.sent = clinic, clinic.players, clinic.sent
        self.store = self.write(RECORDS)
        self.players |= {"doctor": hospital_doctor, "patient": patient, "judge": judge}

    def write(self, records):
        path = self.clinic.folder / "records.jsonl"
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        return path

    def settings(self, benchmark, doctors=("doctor",), **settings):
        spec = self.clinic.spec
        return {
            "out": self.clinic.out,
            "benchmark": benchmark,
            "cases": self.store,
            "doctors": [name if ":" in name else spec(name) for name in doctors],
            "patient": spec("patient"),
            "assessor": spec("judge"),
        } | settings

    def run(self, benchmark, **settings):
        """The arms of the report. The calls made must lie within those that a dry run counted."""
        settings = self.settings(benchmark, **settings)
        before, counted = len(self.clinic.server.requests), mmbench.dry_run(**settings)["total"]
        assert mmbench.run(**settings).ok
        assert len(self.clinic.server.requests) - before <= counted["most_calls"]
        return mmbench.write_report(self.clinic.out)["arms"]

    def rows(self):
        return {row["case_id"]: row for row in consultation_rows(read_run(self.clinic.out))}
