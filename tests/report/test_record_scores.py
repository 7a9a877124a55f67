"""Made-up records, whose right figures were worked out beforehand, to tables and tests."""

from dataclasses import replace
from pathlib import Path

import pytest
from scipy import stats

from mmbench.analysis.comparison import compare_arms
from mmbench.analysis.scored_arms import scored_arms
from mmbench.analysis.summary import summarise
from mmbench.benchmarks.ai_hospital import scores
from mmbench.benchmarks.manifest import Arm, RunManifest, Source
from mmbench.benchmarks.three_md import open_ended_scores
from mmbench.cases.case import Case
from mmbench.cases.medical_record import Examination, MedicalRecord
from mmbench.consultation.rubric import Rating
from mmbench.consultation.transcript import Conclusion, Consultation, Ending, Turn
from mmbench.diagnoses.diagnosis_list import load_diagnoses
from mmbench.diagnoses.icd.link import Link
from mmbench.errors import InputError
from mmbench.models.settings import Prices
from mmbench.report.html import write_page
from mmbench.report.tables.significance import comparison_tables
from mmbench.report.text.command_output import details_text
from mmbench.report.text.terminal import text_of
from mmbench.report.transcripts import browser_data
from mmbench.runs.storage.database import CONSULTATION, to_json
from mmbench.runs.storage.export import consultation_rows
from mmbench.runs.storage.read import StoredRun
from mmbench.scoring.audit.flags import Auditor
from mmbench.scoring.dialogue import panel_rounds
from mmbench.scoring.record import Key, Record
from mmbench.scoring.transcript_stats import TranscriptStats
from mmbench.scoring.usage import Tokens, Usage

CHART = MedicalRecord(examinations=(Examination("Joint fluid", "Crystals, as in gout."),))
CASE = Case("0", "My toe hurts.", (), ("Gout",), record=CHART)
LINKS = {
    "Gout": Link("M109", "Gout", 1, ("M109", "M1A9")),
    "Podagra": Link("M109", "Gout", 0.9, ("M109",)),
    "Tophus": Link("M1A9", "Chronic gout", 0.8, ("M1A9",)),
    "Vapours": Link(None, "", 0.1),
    "eczema": Link("L309", "Dermatitis", 1),
    "Neurodermatitis": Link("L280", "Lichen simplex", 1),
}


def said(*speakers, part="", text="Well."):
    return tuple(
        Turn(who, "patient" if who == "doctor" else "doctor", text, part=part) for who in speakers
    )


def record(number, filed, grades=None, *, arm="a", case=CASE, turns=None, **panel):
    turns = turns or said("patient", "doctor", "patient", "examiner", "doctor")
    talk = Consultation(turns, Ending.COMPLETED, conclusion=Conclusion(tuple(filed)), **panel)
    rating = Rating(failure="unusable_reply")
    if grades:
        seen, judged = (dict.fromkeys(p, g) for p, g in zip(PARTS, grades, strict=True))
        rating = Rating(seen | judged)
    return Record(
        Key(arm, str(number), ["neutral", "choleric"][number % 2], 0),
        replace(case, id=str(number)),
        TranscriptStats.from_json(to_json(CONSULTATION, talk).encode()),
        {"judge": {"report-grades": rating}},
        links=LINKS,
    )


PARTS = scores.INFORMATION, scores.QUALITY


def figures(records):
    found = scores.measures(records, "judge", dialogue=True, panel=False)
    return {name: measure.summary() for name, measure in found.items() if measure}


def stored(benchmark, records, arms, usage=(), **settings):
    manifest = RunManifest(
        **{"mmbench_version": "0", "seed": 0, "max_utterances": 9, "end_marker": "[END]"},
        benchmark=benchmark,
        source=Source(store="made up"),
        diagnoses=list(load_diagnoses().entries),
        arms={
            name: Arm(name=name, variant="dialogue", doctor={"model": name}, **options)
            for name, options in arms.items()
        },
        **settings,
    )
    return StoredRun(
        Path(benchmark), manifest, records, {r.case.id: "" for r in records}, usage, []
    )


def test_names_match_one_to_one_and_unlinked_ones_count():
    lists = [["Gout", "Podagra"], ["Tophus", "Vapours"], [], ["Never linked"]]
    found = figures([record(n, names) for n, names in enumerate(lists)])["filed"]
    keys = ["precision", "recall", "f1", "f1_paper", "names", "unlinked"]
    assert [found[key] for key in keys] == pytest.approx([1 / 4, 1 / 3, 2 / 7, 4 / 7, 4 / 3, 1])
    assert found["not_measured_reasons"] == {"not_linked": 1}


def test_grades_and_their_regression():
    pairs = [(1, 1), (2, 3), (3, 2), (4, 4)]
    graded = [record(n, ["Gout"], pair) for n, pair in enumerate(pairs)]
    found = figures([*graded, record(4, []), record(5, ["Gout"])])
    assert found["grades"]["diagnosis"] == pytest.approx(2 / 5)
    assert found["grades_paper"]["diagnosis"] == pytest.approx(2 / 6)
    line = [found["regression"][key] for key in ("slope", "intercept", "r", "cases")]
    assert line == pytest.approx([0.8, 0.1, 0.8, 4])
    assert [found["failures"][key] for key in ("cases", "unsorted", "not_measured")] == [1, 1, 1]


def test_open_ended_answers_by_category_and_closeness():
    case = Case("0", "It itches.", (), ("eczema",))
    names = ["eczema", "Neurodermatitis", "Gout", "Vapours"]
    records = [record(n, [name, "eczema"], case=case) for n, name in enumerate(names)]
    found = open_ended_scores.measures(records, None, load_diagnoses())["filed"].summary()
    assert [found[k] for k in ("category", "closeness")] == pytest.approx([1 / 4, 5 / 12])
    records += [replace(each, key=each.key._replace(arm="b")) for each in records]
    run = stored("3mdbench", records, {"a": {"open_ended": True}, "b": {}})
    arms = scored_arms([run], None)
    summary = summarise(arms)
    assert summary["arms"][0]["flags"]["patient_leaves_early"] is None
    assert not any(arms[0].flags)
    text = details_text(summary | {"report": "report.html"})
    assert "25.0" in text.partition("OPEN-ENDED DIAGNOSIS, FILED")[2]
    with pytest.raises(InputError, match="open-ended"):
        compare_arms(arms)


def test_rounds_to_consensus():
    outcomes = [(0, True), (2, True), (4, False), (2, True)]
    records = [record(n, ["Gout"], rounds=r, consensus=c) for n, (r, c) in enumerate(outcomes)]
    found = panel_rounds(records).summary()
    keys = ["mean", "consensus", "by_round_1", "by_round_2"]
    assert [found[key] for key in keys] == [2, 0.75, 0.25, 0.75]


def test_the_audit_reads_each_part_by_itself():
    auditor = Auditor(load_diagnoses(), "[END]", scripted=False)
    opening = [said("patient", part=f"doctor {n}", text="My big toe hurts a lot.") for n in "123"]
    turns = (
        *(*opening[0], *said("doctor", "examiner", part="doctor 1", text="Gout?")),
        *(*opening[1], *said("patient", part="doctor 2", text="It is gout.")),
        *opening[2],
    )
    flags = auditor.flag_turns(CASE, Consultation(turns, Ending.COMPLETED))
    assert dict(flags) == {"test_names_answer": 2, "patient_names_diagnosis": 4}
    assert auditor.flags(record(0, ["Gout"]), None) == ()


def test_a_panel_is_reported_and_compared_with_single_doctors(tmp_path):
    parts = [said("patient", "doctor", "patient", "doctor", part=f"doctor {n}") for n in "12"]
    panel = {"turns": sum(parts, ()) + said("moderator", "patient", part="check"), "rounds": 1}
    records = [
        each
        for n in range(20)
        for each in (
            record(n, ["Tophus"], (1, 1), arm="weak"),
            record(n, ["Tophus"], (2, 2), arm="fair"),
            record(n, ["Gout"], (4, 4), arm="panel", consensus=True, **panel),
        )
    ]
    roles = ["doctor", "member-1", "member-2"]
    members = [{"model": "one"}, {"model": "two"}]
    run = stored(
        "ai-hospital",
        records,
        {"weak": {}, "fair": {}, "panel": {"collaboration": "panel", "members": members}},
        [Usage("panel", role, "completed", Tokens(1, 10**6, 0, 0)) for role in roles],
        assessors={"judge": {"model": "judge"}},
        prices={f"{role}/panel": Prices(input=2, output=0) for role in roles},
    )
    arms = scored_arms([run], None)
    summary = summarise(arms)
    weak, _, best = summary["arms"]
    assert (weak["ave_q"]["mean"], best["ave_q"]["mean"], best["doctor_cost"]) == (1, 2, 6)
    assert best["cost"]["doctor_per_consultation"] == pytest.approx(0.3)
    assert best["temperament_tests"][0]["tests"]["diagnosis"]["difference"] == 0
    assert [summary["trends"][0][key] for key in ("slope", "r")] == pytest.approx([1, 1])
    browser = browser_data(arms, {})
    verdicts = {row[6] for row in browser["index"]["rows"]}
    assert verdicts == {"wrong", "partly right (assessor's grade)", "right"}
    write_page(summary, browser, tmp_path / "report.html", tmp_path)
    assert "panel,UNTRIED,20,100.0" in (tmp_path / "grades.csv").read_text()
    assert [link["code"] for link in next(consultation_rows(run))["links"]] == ["M109", "M1A9"]

    result = compare_arms(arms, "weak")
    tests = result["comparisons"][1]["tests"]
    assert [tests[key]["difference"] for key in ("diagnosis", "filed.f1", "ave_q")] == [1, 1, 1]
    assert tests["diagnosis"]["p"] == stats.binomtest(0, 20).pvalue
    assert tests["filed.f1"]["significant"]
    assert "GRADES: DIAGNOSIS, FIRST MINUS SECOND" in text_of([], comparison_tables(result))
    other = stored("mediq", records[:1], {"weak": {}})
    with pytest.raises(InputError, match="different benchmarks"):
        compare_arms(scored_arms([run, other], None))
