"""Time and memory of `report` and `compare` on a large run, against reading it, and of its page.

python -m perf.reporting [--quick]

The run is made up, with no calls: ten arms of 3,000 cases, with 14 utterances each. The
last is advice in Markdown. The page is timed if chromium is on the PATH.
`--quick` has three arms of 100.
"""

import random
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from mmbench.api.stores import open_cases
from mmbench.consultation.rubric import Rating
from mmbench.consultation.transcript import Conclusion, Consultation, Ending, Turn
from mmbench.runs import save_plan
from mmbench.runs.engine.writer import locked
from mmbench.runs.planning.build_manifest import build_manifest
from mmbench.runs.planning.config import load_experiment
from mmbench.runs.planning.plan import make_plan
from mmbench.runs.storage import database
from mmbench.tables.write import write_table
from perf.figure import Figure
from perf.process import measure

FULL, QUICK = (3000, 10), (100, 3)  # cases and arms
UTTERANCES = 14
READING = (
    "import sys, pathlib, mmbench.runs.storage.read as r; r.read_run(pathlib.Path(sys.argv[1]))"
)
CRITERIA = ["1.1", "1.2", "1.3", "2.1", "2.2", "3.1", "3.2", "4.1"]


def made_up_cases(count, draw):
    """The starter store's texts, mixed anew."""
    starter = open_cases("starter").cases
    return [
        {
            "basic_complaint": case.basic_complaint,
            "complaints": draw.sample(case.additional_complaints, 5),
            "diagnosis": case.diagnoses[0],
            "temperament": draw.choice(starter).temperament,
            "synthetic": "yes",
        }
        for case in draw.choices(starter, k=count)
    ]


def make_run(folder, cases, arms):
    draw, starter = random.Random(0), open_cases("starter").cases
    facts = [fact for case in starter for fact in case.additional_complaints]
    labels = [case.diagnoses[0] for case in starter]
    write_table(made_up_cases(cases, draw), folder / "cases.jsonl", "jsonl")
    experiment = load_experiment(
        cases=folder / "cases.jsonl",
        doctors=[f"openai:doctor-{number}" for number in range(arms)],
        variants=["dialogue"],
        patient="openai:patient",
        assessor="openai:judge",
    )
    plan = make_plan(experiment)
    with locked(folder) as db:
        save_plan.save_plan(db, folder, plan, build_manifest(plan, None))
        for number, arm, case_id in db.execute(
            "SELECT id, arm, case_id FROM consultations"
        ).fetchall():
            right = draw.random() < 0.4 + 0.04 * list(plan.arms).index(arm)
            answer = plan.cases[case_id].diagnoses if right else (draw.choice(labels),)
            roles = [("patient", "doctor"), ("doctor", "patient")] * (UTTERANCES // 2)
            turns = tuple(Turn(*role, " ".join(draw.sample(facts, 3))) for role in roles[:-1])
            advice = "\n- ".join([f"You have **{answer[0]}**.\n", *draw.sample(facts, 4)])
            turns += (Turn(*roles[-1], advice),)
            played = Consultation(turns, Ending.COMPLETED, conclusion=Conclusion(answer))
            db.execute(
                "UPDATE consultations SET ending = 'completed', body = ? WHERE id = ?",
                (database.to_json(database.CONSULTATION, played), number),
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


def page_figures(path: Path) -> list[Figure]:
    """Seconds until the page lists its transcripts, and until it has searched them all."""
    if not (chromium := shutil.which("chromium")):
        return []
    opening = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        for _ in range(3):
            page = browser.new_page()
            started = time.perf_counter()
            page.goto(path.as_uri())
            page.wait_for_selector("#list a")
            opening.append(time.perf_counter() - started)
        page.fill("[name=search]", "a phrase that is nowhere")
        started = time.perf_counter()
        page.wait_for_selector("#count:text('None match')", timeout=120_000)
        searching = time.perf_counter() - started
    each = ", ".join(f"{seconds:.2f} s" for seconds in opening)
    return [
        Figure("Opening the page", statistics.median(opening), "s", each, at_most=3),
        Figure("Searching all its transcripts", searching, "s"),
    ]


def figures(quick: bool = False) -> list[Figure]:
    cases, arms = QUICK if quick else FULL
    with tempfile.TemporaryDirectory() as folder:
        make_run(Path(folder), cases, arms)
        reading = measure("-c", READING, folder)
        report, compare = (measure("-m", "mmbench", name, folder) for name in ("report", "compare"))
        page = Path(folder, "report.html").stat().st_size / 1e6
        (small := Path(folder, "small")).mkdir()
        make_run(small, cases=2, arms=2)
        of_four = measure("-m", "mmbench", "report", small)
        in_browser = page_figures(Path(folder, "report.html"))
    size = f"{cases * arms:,} consultations of {UTTERANCES} utterances"
    return [
        Figure(
            f"Peak memory of report, {size}",
            report.megabytes,
            "MB",
            f"the page has {page:.1f} MB",
            at_most=600,
        ),
        Figure("CPU time of that report", report.busy, "s", at_most=15),
        Figure("CPU time of a report of two arms and two cases", of_four.busy, "s", at_most=3),
        *(
            Figure(
                f"Time of {name}",
                spent.seconds / reading.seconds,
                "times that of reading the run",
                f"{spent}; reading: {reading}",
            )
            for name, spent in {"report": report, "compare": compare}.items()
        ),
        *in_browser,
    ]


if __name__ == "__main__":
    print(*figures(quick="--quick" in sys.argv), sep="\n")
