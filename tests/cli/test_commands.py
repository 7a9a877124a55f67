import csv
import io
import json
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

from tests import mock_run as play
from tests.mock_run import invoke


def test_run_prints_results_apart_from_progress_and_a_served_run_loads_no_torch(clinic):
    words = [sys.executable, "-X", "importtime", "-m", "mmbench", *map(str, clinic.flags())]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0
    assert "83.3" in done.stdout and done.stdout.endswith(f"Report: {clinic.out}/report.html\n")
    assert "differs from the paper" in done.stderr and "4/4" in done.stderr
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "aiohttp" in imported and "torch" not in imported


def test_help_loads_no_library_of_weight():
    words = [sys.executable, "-X", "importtime", "-m", "mmbench", "--help"]
    done = subprocess.run(words, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported and not imported & {"torch", "numpy", "pydantic", "openai"}
    assert all(name in done.stdout for name in ["demo", "run", "report", "cases"])


def test_exit_status_tells_incomplete_from_wrong_use(clinic):
    clinic.players["patient"] = lambda body: ""
    assert invoke(*clinic.flags()).returncode == 1
    refused = invoke("report", clinic.folder)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "is not a run" in refused.stderr


def test_exports_agree_in_every_format(clinic):
    clinic.run()
    lines = [json.loads(line) for line in invoke("export", clinic.out).stdout.splitlines()]
    shingles = next(line for line in lines if line["case_id"] == "id-009")
    assert (shingles["told"], shingles["ending"]) == (["shingles"], "completed")
    assert shingles["turns"][-1]["text"] == "Thank you."
    table = csv.DictReader(io.StringIO(invoke("export", clinic.out, "--format", "csv").stdout))
    assert [json.loads(row["turns"]) for row in table] == [line["turns"] for line in lines]
    invoke("export", clinic.out, "--out", clinic.folder / "run.parquet")
    stored = pq.read_table(clinic.folder / "run.parquet").to_pylist()
    assert [row["turns"] for row in stored] == [line["turns"] for line in lines]


@pytest.mark.figures
def test_markup_and_formulas_stay_text(clinic):
    nasty = "<script>alert(1)</script>\x1b[2J"
    clinic.players["judge"] = lambda body: json.dumps({"diagnoses": [nasty]})
    clinic.players["doctor"] = lambda body: (
        "=SUM(A1) Rest." if "is over" not in play.text_of(body) else "{}"
    )
    clinic.run(doctors=[f"@SUM(A1){nasty}={clinic.spec('doctor')}"])
    assert "\x1b" not in invoke("report", clinic.out).stdout
    page = (clinic.out / "report.html").read_text()
    assert "<script>alert" not in page and "&lt;script&gt;alert" in page
    rows = list(csv.reader(io.StringIO(invoke("export", clinic.out, "--format", "csv").stdout)))
    assert rows[1][0].startswith("'@SUM")
    assert not [cell for row in rows for cell in row if cell.startswith(("=", "@", "+"))]


def test_several_runs_share_one_report(clinic):
    clinic.run()
    clinic.run(out=clinic.folder / "second", limit=2, assessor="none")
    report = json.loads(invoke("report", clinic.out, clinic.folder / "second", "--json").stdout)
    assert [(a["name"], a["cases"]) for a in report["arms"]] == [
        ("run:doctor", 4),
        ("second:doctor", 2),
    ]
    assert "differ in their assessor" in report["warnings"][0]
    assert "differ in their cases: 4 and 2, 2 alike" in report["warnings"][1]


@pytest.mark.figures
def test_every_report_on_the_starter_store_says_that_it_is_synthetic(clinic):
    clinic.players["doctor"] = lambda body: '{"diagnoses": ["acne"]}'
    assert invoke("cases", "export", "starter", "--out", clinic.folder / "copy").returncode == 0
    clinic.run(cases=clinic.folder / "copy", variants=["image-basic"], limit=1)
    assert "SYNTHETIC" in invoke("report", clinic.out).stdout
    assert "SYNTHETIC" in (clinic.out / "report.html").read_text()
    clinic.run(out=clinic.folder / "real", variants=["image-basic"], limit=1)
    assert "SYNTHETIC" not in invoke("report", clinic.folder / "real").stdout


def test_cases_check_lists_all_faults_at_once(clinic):
    assert "4 cases, 4 photos" in invoke("cases", "check", clinic.store).stdout
    table = clinic.store / "cases.csv"
    table.write_text(table.read_text().replace(",caries,", ",carries,").replace("id-008", "id-007"))
    (clinic.store / "snap-shingles-2.jpg").unlink()
    found = invoke("cases", "check", clinic.store, "--json")
    assert found.returncode == 1
    assert [fault[:5] for fault in json.loads(found.stdout)["faults"]] == [
        "row 3",
        "row 4",
        "row 5",
    ]
