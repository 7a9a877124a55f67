"""Write what this version stores, to be kept as a new folder here.

python -m tests.released.write FOLDER

The models are the tests' scripted ones, so every score is known. Runs and studies record their
paths, so name a FOLDER that tells nothing of your machine, and then copy it.
"""

import json
import shutil
import sys
from pathlib import Path

import mmbench
from mmbench.study.blinded_item import DIAGNOSIS
from mmbench.study.store import Study
from tests import mock_run as play
from tests.colour_store import paint_store
from tests.mock_record_run import Ward
from tests.mock_server import MockServer, error

RUNS = ("run", "hospital")
STORED = [
    *("arm", "case_id", "temperament", "repeat", "variant", "collaboration", "diagnoses", "ending"),
    *("turns", "conclusion", "rounds", "consensus", "links", "cues", "ratings", "facts"),
    "case_hash",
]


def settings_of(folder, url):
    return {
        "out": folder / "run",
        "cases": folder / "cases",
        "doctors": f"openai:doctor@{url}",
        "variants": ["image-basic", "rationale-cues"],
        "cues": folder / "checkpoint",
        "patient": f"openai:patient@{url}",
        "assessor": f"openai:judge@{url}",
    }


def contents(folder):
    """All that was stored, as plain data."""
    found = {
        name: {
            "talks": records(mmbench.read_run(folder / name)[STORED]),
            "replies": [each["text"] for each in mmbench.read_run(folder / name, calls=True).reply],
        }
        for name in RUNS
    }
    report = mmbench.write_report(folder / "run")
    frames = {name: report.frame(name) for name in ("scores", "by_temperament", "costs")}
    frames["tests"] = mmbench.compare(folder / "run").frame()
    frames["talks"] = mmbench.read_run(folder / "run")
    return found | {
        "cases": records(mmbench.read_cases(folder / "cases")),
        "columns": {name: dict.fromkeys(frame.columns) for name, frame in frames.items()},
    }


def records(frame):
    return json.loads(frame.to_json(orient="records"))


def write(folder):
    (scratch := folder / "scratch").mkdir(parents=True)
    painted, small = paint_store(scratch), {"network": "test_efficientnet", "epochs": 12}
    mmbench.train_cnn(painted / "tiny.toml", cases=painted, out=folder / "checkpoint", **small)
    (folder / "checkpoint" / "curves.png").unlink()
    clinic = play.Clinic(scratch)
    mmbench.export_cases(clinic.store, folder / "cases")
    clinic.players["patient"] = lambda body: (
        error(400, "no") if "molar" in play.text_of(body) else play.patient(body)
    )
    with MockServer(clinic.handle) as clinic.server:
        mmbench.run(**settings_of(folder, clinic.server.url))
        mmbench.run(**Ward(clinic).settings("ai-hospital", out=folder / "hospital"))
    raters, arm = ["simulated-1", "simulated-2"], "doctor/rationale-cues"
    mmbench.new_study(folder / "run", out=folder / "study", raters=raters, arms=arm, simulated=True)
    study = Study(folder / "study")
    for rater in raters:
        for work in study.work(rater):
            answers = json.loads(play.GOOD_RATING) | {DIAGNOSIS: "eczema"}
            study.save([(work, key, value) for key, value in answers.items()])
    (folder / "contents.json").write_text(json.dumps(contents(folder)))
    for spare in [*folder.glob("*/report.html"), *folder.glob("*/*.lock")]:
        spare.unlink()
    shutil.rmtree(scratch)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
