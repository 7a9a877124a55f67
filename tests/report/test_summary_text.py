"""The short summary that a run ends with, as it is read."""

import json
import re
from dataclasses import replace

import pytest
from rich.cells import cell_len

import mmbench
from mmbench.analysis.scored_arms import scored_arms
from mmbench.analysis.summary import summarise
from mmbench.analysis.warnings import run_warnings
from mmbench.report.text.command_output import summary_text
from mmbench.report.text.ranking import ranking_lines
from mmbench.runs.storage.read import read_run
from tests import mock_run as play
from tests.mock_record_run import filing, own_turns, wants_json
from tests.mock_run import invoke
from tests.mock_server import error

MODEL, VARIANT = "Qwen2.5-VL-72B-Instruct-AWQ", "rationale-cues+probabilities"
CUED = {"variants": ["rationale-cues"], "cue_probabilities": True}


def shown(result):
    """The lines, with single spaces. They must fit, and follow from the JSON alone."""
    text = str(result)
    lines = text.splitlines()
    assert text == summary_text(json.loads(json.dumps(result)))
    assert len(lines) <= 25 and max(map(cell_len, lines[:-1])) <= 100
    assert lines[-1] == f"Report: {result['report']}"
    return [" ".join(line.split()) for line in lines]


def rows(lines):
    """Rank, name and lead score. A long name has its figures on the next line."""
    return re.findall(r"^(\d|-) (.+?)\s([\d.]+|n/a) ", "\n".join(lines), re.MULTILINE)


def report(*runs):
    return shown(mmbench.write_report(runs))


def interviewer(body):
    if wants_json(body):
        return filing(body, "Acute appendicitis")
    return "[END]" if own_turns(body) else "Since when?"


def cues_file(clinic, name, *answers):
    path = clinic.folder / f"{name}.csv"
    lines = (f"{case[0]},{cue},0.9\n" for case, cue in zip(play.CASES, answers, strict=True))
    path.write_text("id,cues,probabilities\n" + "".join(lines))
    return path


def test_the_best_comes_first_equals_share_a_rank_and_no_score_goes_last(clinic, monkeypatch):
    clinic.players |= {
        "down": lambda body: error(500, "boom") if "troubles" in play.text_of(body) else "Hello.",
        "poor": lambda body: play.doctor(body).replace("herpes zoster", "psoriasis"),
        "twin": play.doctor,
    }
    clinic.run(doctors=[clinic.spec(name) for name in ("down", "poor", "doctor", "twin")])
    lines = report(clinic.out)
    assert lines[0] == (
        "3MDBench, 4 cases, ranked by F1 weighted of the diagnosis told to the patient."
    )
    assert lines[2] == "Rank Arm F1 weighted Accuracy Cases Not measured"
    assert re.fullmatch(r"1 doctor 83.3 \[[\d.]+, [\d.]+\] 75.0 4 0", lines[3])
    assert rows(lines)[1:] == [("1", "twin", "83.3"), ("3", "poor", "58.3"), ("-", "down", "n/a")]
    assert "NOT MEASURED: 4 of 16 consultations lack a score (server failed 4)." in lines
    monkeypatch.setenv("COLUMNS", "30")
    assert report(clinic.out) == lines


@pytest.mark.filterwarnings("ignore::UserWarning")  # the figures' font has no Chinese
def test_long_names_a_cnn_costs_and_many_warnings_fit(clinic):
    names = [f"{MODEL}-{n}" for n in "abc"] + ["通义千问" * 20]
    clinic.players["doctor"] = lambda body: "You have caries. Rest."
    clinic.players["judge"] = lambda body: (
        "?" if "Score" in play.text_of(body) else play.judge(body)
    )
    priced = {"model": clinic.spec("doctor"), "prices": {"input": 2, "output": 10}}
    clinic.run(
        models={"priced": priced},
        doctors=[f"{name}=priced" for name in names],
        cues=cues_file(clinic, "cues", "eczema", "eczema", "shingles", "acne"),
        **CUED,
    )
    result = mmbench.write_report(clinic.out)
    lines = shown(result)
    assert lines[2].endswith("Not measured Cost")
    assert [name for _, name, _ in rows(lines)][:4] == [
        "CNN alone",
        *(f"{name}/{VARIANT}" for name in names[:3]),
    ]
    text = " ".join(lines)
    assert "16 of 16 consultations lack a score (Mini-CEX: " in text
    assert text.count("nothing was filed") == text.count("identical replies") == 1
    assert text.index("4 arms: in 16 of 16 consultations nothing") < text.index("6 pairs of arms")

    crowded = summary_text(result | {"warnings": [f"Note {n}." for n in range(50)]})
    left = int(re.search(r"(\d+) more warnings", crowded)[1])
    assert left + crowded.count("Warning: Note") == 50 and len(crowded.splitlines()) <= 25


def test_each_of_several_cnns_follows_its_arm_and_what_is_vital_stays(clinic):
    folders = [clinic.folder / name for name in "abcd"]
    for folder, cue in zip(folders, ["acne", "eczema", "shingles", "caries"], strict=True):
        cues = cues_file(clinic, cue, *[cue] * 4)
        settings = {"assessor": "none"} if cue == "acne" else {}
        doctors = [f"{MODEL}={clinic.spec('doctor')}"]
        clinic.run(out=folder, doctors=doctors, cues=cues, **CUED, **settings)
    result = mmbench.write_report(folders)
    result["synthetic"], result["runs"][0]["gaps"] = True, ["PARTIAL: " + "so on " * 50]
    result["arms"][0]["filed"] |= {"not_measured": 1, "not_measured_reasons": {"not_run": 1}}
    result["arms"][0]["endings"]["not_run"] = 1
    lines = shown(result)
    assert rows(lines)[:2] == [("1", f"a:{MODEL}/{VARIANT}", "83.3"), ("-", "its CNN alone", "0.0")]
    starts = ["SYNTHETIC CASES", "PARTIAL", "UNFINISHED", "NOT COMPARABLE"]
    assert [start for line in lines if (start := line.partition(":")[0]) in starts] == starts


def test_told_is_never_ranked_against_filed(clinic):
    clinic.run()
    clinic.run(
        out=clinic.folder / "unrated", assessor="none", doctors=[f"b={clinic.spec('doctor')}"]
    )
    arms = scored_arms([read_run(clinic.out), read_run(clinic.folder / "unrated")], None)

    def summary():
        return [" ".join(line.split()) for line in ranking_lines(summarise(arms))]

    lines = summary()
    assert "privately filed" in lines[0]
    assert rows(lines) == [("1", "doctor", "83.3"), ("1", "b", "83.3")]

    arms[0] = replace(arms[0], measures={**arms[0].measures, "filed": None})  # as if imported
    lines = summary()
    assert lines[0].endswith("ranked apart.") and lines[1].startswith("Told is")
    assert rows(lines) == [("1", "doctor", "83.3"), ("1", "b", "83.3")]
    assert [line.split()[2] for line in lines if line.startswith("Rank")] == ["told", "filed"]


def test_benchmarks_and_open_ended_arms_are_ranked_apart(clinic, ward):
    ward.players["doctor"] = interviewer
    ward.run("mediq")
    ward.run("mediq", out=clinic.folder / "few", limit=1)
    clinic.players |= {"doctor": play.doctor, "patient": play.patient, "judge": play.judge}
    clinic.run(out=clinic.folder / "list")
    clinic.run(out=clinic.folder / "open", open_ended=True)
    lines = report(*(clinic.folder / name for name in ("list", "open", "run", "few")))
    assert [line.partition(",")[0] for line in lines if line.startswith("Rank")] == [
        "Rank 3MDBench",
        "Rank 3MDBench open-ended",
        "Rank MediQ",
    ]
    assert "NOT COMPARABLE: the arms differ in their table of codes, benchmark, cases." in lines


@pytest.mark.parametrize(
    ("benchmark", "assessor", "ranked_by"),
    [
        ("ai-hospital", True, "the assessor's grade for the diagnosis"),
        ("ai-hospital", False, "F1 of the doctor's"),
        ("dynamicare", False, "Hit@5 of the doctor's"),
        ("mediq", False, "accuracy of the doctor's"),
    ],
)
def test_each_benchmark_names_its_own_score(ward, benchmark, assessor, ranked_by):
    if benchmark != "ai-hospital":
        ward.players["doctor"] = interviewer
    ward.run(benchmark, **{} if assessor else {"assessor": "none"})
    lines = report(ward.clinic.out)
    assert f"2 cases, ranked by {ranked_by}" in lines[0]
    assert lines[3].startswith("1 doctor ")
    assert ("UNTRIED" in " ".join(lines)) is assessor


def test_notes_are_ranked_only_once_they_are_rated(clinic):
    clinic.players |= {"doctor": lambda body: "Rest.", "silent": lambda body: ""}
    doctors = [clinic.spec("silent"), clinic.spec("doctor")]
    notes = {"benchmark": "consult-note", "cases": "starter-scenarios", "limit": 2}
    lines = shown(mmbench.run(out=clinic.out, doctors=doctors, assessor="none", **notes))
    assert "not ranked" in lines[0] and any(line.startswith("SYNTHETIC") for line in lines)
    assert rows(lines) == [("-", "silent", "0.0"), ("-", "doctor", "100.0")]

    def judge(body):
        keys = body["response_format"]["json_schema"]["schema"]["properties"]
        return json.dumps(dict.fromkeys(keys, 3))

    clinic.players["judge"] = judge
    lines = shown(mmbench.assess(clinic.out, assessor=clinic.spec("judge")))
    assert rows(lines) == [("1", "doctor", "12.00"), ("-", "silent", "n/a")]


def test_details_come_before_the_summary_and_leave_the_json_alone(clinic):
    long = invoke(*clinic.flags(), "--details").stdout
    short = mmbench.write_report(clinic.out)
    assert long.endswith(f"\n\n{short}\n") and long.count("Report: ") == 1
    for title in ("DIAGNOSIS", "MINI-CEX", "FLAGS", "DIFFERS FROM THE PAPER"):
        assert title in long and title not in str(short)
    again = mmbench.assess(clinic.out, assessor=clinic.spec("judge"), embedder="none", details=True)
    assert again == short and "MINI-CEX" in str(again)
    assert invoke(*clinic.flags(), "--details", "--dry-run").returncode == 0


def test_one_reference_doctor_may_reply_alike_in_two_arms(clinic):
    clinic.run(variants=["dialogue", "dialogue-image"])
    arms = scored_arms([read_run(clinic.out)], None)

    def twins(*doctors):
        pairs = zip(arms, doctors, strict=True)
        changed = [replace(a, arm=a.arm.model_copy(update={"doctor": d})) for a, d in pairs]
        return any("identical replies" in warning for warning in run_warnings(changed))

    reference = {"model": "reference"}
    assert not twins(reference, reference)
    assert twins(reference, reference | {"version": 2})
    assert twins({"model": "openai:doctor"}, {"model": "openai:doctor"})
