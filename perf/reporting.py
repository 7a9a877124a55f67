"""Time and memory of `report` and `compare` at the paper's size, against reading the run.

python perf/reporting.py FOLDER

The run is made up: six arms of 2,996 consultations, with 14 utterances each.
"""

import os
import random
import subprocess
import sys
import time
from pathlib import Path

import mmbench
from mmbench.cases.writing import write_table
from mmbench.consultation.rubric import Rating
from mmbench.consultation.transcript import Conclusion, Consultation, Ending, Turn
from mmbench.runs import database, ledger
from mmbench.runs.experiment import load_experiment
from mmbench.runs.identity import describe
from mmbench.runs.plan import make_plan
from mmbench.runs.writing import locked

CASES, ARMS, UTTERANCES = 2996, 6, 14
CRITERIA = ["1.1", "1.2", "1.3", "2.1", "2.2", "3.1", "3.2", "4.1"]


def make_run(folder):
    draw, starter = random.Random(0), mmbench.open_cases("starter").cases
    facts = [fact for case in starter for fact in case.additional_complaints]
    labels = [case.diagnoses[0] for case in starter]
    rows = [
        {
            "basic_complaint": case.basic_complaint,
            "complaints": draw.sample(case.additional_complaints, 5),
            "diagnosis": case.diagnoses[0],
            "temperament": draw.choice(starter).temperament,
            "synthetic": "yes",
        }
        for case in draw.choices(starter, k=CASES)
    ]
    write_table(rows, folder / "cases.jsonl", "jsonl")
    experiment = load_experiment(
        cases=folder / "cases.jsonl",
        doctors=[f"openai:doctor-{number}" for number in range(ARMS)],
        variants=["dialogue"],
        patient="openai:patient",
        assessor="openai:judge",
    )
    plan = make_plan(experiment)
    with locked(folder) as db:
        ledger.enter(db, folder, plan, describe(plan, None))
        for number, arm, case_id in db.execute(
            "SELECT id, arm, case_id FROM consultations"
        ).fetchall():
            right = draw.random() < 0.4 + 0.04 * list(plan.arms).index(arm)
            answer = plan.cases[case_id].diagnoses if right else (draw.choice(labels),)
            roles = [("patient", "doctor"), ("doctor", "patient")] * (UTTERANCES // 2)
            turns = tuple(Turn(*role, " ".join(draw.sample(facts, 3))) for role in roles)
            talk = Consultation(turns, Ending.COMPLETED, conclusion=Conclusion(answer))
            db.execute(
                "UPDATE consultations SET ending = 'completed', body = ? WHERE id = ?",
                (database.to_json(database.CONSULTATION, talk), number),
            )
            scores = {name: int(draw.random() < 0.8) for name in CRITERIA}
            for task, rating in {
                "told": Rating(diagnoses=answer),
                "mini-cex": Rating(scores),
            }.items():
                body = database.to_json(database.RATING, rating)
                db.execute(
                    "INSERT INTO ratings VALUES (?, 'judge', ?, 0, 1, ?)", (number, task, body)
                )
        db.commit()


def measure(*words):
    """Seconds, processor seconds and peak megabytes."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, *words], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{words} failed")
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


if __name__ == "__main__":
    run = Path(sys.argv[1])
    if not (run / database.FILE_NAME).exists():
        make_run(run)
    reading = (
        "import sys, pathlib, mmbench.runs.reading as r; r.read_run(pathlib.Path(sys.argv[1]))"
    )
    results = {"reading": measure("-c", reading, run)}
    results |= {name: measure("-m", "mmbench", name, run) for name in ("report", "compare")}
    for name, (seconds, busy, megabytes) in results.items():
        ratio = seconds / results["reading"][0]
        cost = f"{seconds:.1f} s ({busy:.1f} s busy), {megabytes:.0f} MB"
        print(f"{name}: {ratio:.1f} times reading; {cost}")
    print(f"page: {(run / 'report.html').stat().st_size / 1e6:.1f} MB")
