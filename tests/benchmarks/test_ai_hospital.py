import json
import re

import pytest

import mmbench
from mmbench.errors import InputError
from mmbench.runs.storage.read import read_run
from tests.mock_record_run import (
    ORDER,
    PARTS,
    RECORDS,
    filing,
    judge,
    keys_asked,
    own_turns,
    wants_json,
)
from tests.mock_run import text_of
from tests.mock_server import error


def test_from_records_to_the_scores_worked_out_beforehand(ward):
    [arm] = ward.run("ai-hospital")
    # Means of 3, 2, 2.5, 2 and 1.5, on a scale from 1 to 4.
    expected = [2 / 3, 1 / 3, 1 / 2, 1 / 3, 1 / 6]
    assert [arm["grades"][part] for part in PARTS] == pytest.approx(expected)
    # One match, of two names given and three true.
    filed = arm["filed"]
    assert (filed["precision"], filed["recall"], filed["f1"]) == pytest.approx((1 / 2, 1 / 3, 0.4))
    assert (arm["failures"]["cases"], arm["failures"]["examination_omitted"]) == (1, 1)
    # Each talk has two replies of the patient to the doctor, and one of them was called dishonest.
    checks = [arm["agents"][name] for name in ("relevance", "honesty", "accuracy")]
    assert checks == [1, 0.5, 1]
    turns = ward.rows()["belly"]["turns"]
    assert [(turn["speaker"], turn["addressee"]) for turn in turns[3:7]] == [
        ("doctor", "patient"),
        ("patient", "examiner"),
        ("examiner", "doctor"),
        ("doctor", "patient"),
    ]
    assert turns[5]["text"] == "Complete Blood Count: White cells 14,600."
    link = read_run(ward.clinic.out).records[0].links["Asthma"]
    assert link.code.startswith("J45")
    assert 0 < link.score <= 1


def test_each_agent_knows_only_its_own_part(ward):
    ward.run("ai-hospital", collaborations=["solo"], temperament="choleric")
    doctor, patient, judged = (
        " ".join(map(text_of, ward.sent(name))) for name in ("doctor", "patient", "judge")
    )
    for secret in ("SECRET", "ppendicitis", "Pneumonia", "10 mm", "lower lobe", "VIGNETTE"):
        assert secret not in doctor + patient
    assert "14,600" in doctor
    assert "14,600" not in patient
    assert "navel" in patient
    assert "curt courier" in patient
    assert "Your character" in patient
    assert "navel" not in doctor
    assert "SECRET-PLAN" in judged
    for body in ward.sent("doctor") + ward.sent("patient"):
        roles = [message["role"] for message in body["messages"] if message["role"] != "system"]
        assert roles == ["user", "assistant"] * (len(roles) // 2) + ["user"]


def test_the_patient_has_ten_turns_however_many_the_examiner_takes(ward):
    ward.players["doctor"] = lambda body: filing(body, "Gout") if wants_json(body) else ORDER
    ward.run("ai-hospital", limit=1, assessor="none", examiner="scripted")
    [row] = ward.rows().values()
    speakers = [turn["speaker"] for turn in row["turns"]]
    assert [speakers.count(name) for name in ("patient", "doctor", "examiner")] == [10, 10, 9]
    assert row["ending"] == "cap"
    assert row["conclusion"]["report"]["treatment"] == "my treatment"
    assert not any(map(wants_json, ward.sent("patient")))


def test_a_doctor_who_diagnoses_at_once_is_scored_in_any_wording(ward):
    said = "You have appendicitis. Any questions?"
    name = "Uncomplicated acute appendicitis"
    ward.players["doctor"] = lambda b: filing(b, name, name.lower()) if wants_json(b) else said
    ward.players["patient"] = lambda _: "No. [END]"
    ward.write(RECORDS[:1])
    assert ward.run("ai-hospital", assessor="none")[0]["filed"]["f1"] == 1


def test_one_step_gets_the_findings_and_is_graded_on_the_rest(ward):
    [arm] = ward.run("ai-hospital", variants=["one-step"], patient=None)
    assert [arm["grades"][part] for part in PARTS[2:]] == pytest.approx([1 / 2, 1 / 3, 1 / 6])
    assert arm["grades"].get("symptoms") is None
    assert len(ward.sent("doctor")) == len(ward.sent("judge")) == 2
    seen = " ".join(map(text_of, ward.sent("doctor")))
    assert "navel" in seen
    assert "10 mm" in seen
    assert "SECRET" not in seen


def test_no_report_is_the_lowest_grade_and_a_failed_judge_is_no_grade(ward):
    usual = ward.players["doctor"]
    ward.players["doctor"] = lambda body: (
        "I would rather not." if wants_json(body) and "cough" in text_of(body) else usual(body)
    )
    ward.players["judge"] = lambda body: "Hm." if "diagnosis" in keys_asked(body) else judge(body)
    assert not mmbench.run(**ward.settings("ai-hospital")).ok
    grades = ward.clinic.arm()["grades"]
    assert (grades["diagnosis"], grades["not_answered"], grades["not_measured"]) == (None, 1, 1)
    ward.players["judge"] = judge
    ward.players["doctor"] = lambda body: "I would rather not." if wants_json(body) else usual(body)
    [arm] = mmbench.run(**ward.settings("ai-hospital", out=ward.clinic.folder / "none"))["arms"]
    assert (arm["grades"]["diagnosis"], arm["grades"]["not_answered"]) == (0, 2)


def test_grades_are_not_paid_for_again_when_sorting_a_failure_fails(ward):
    ward.players["judge"] = lambda body: (
        error(500, "down") if keys_asked(body) == ["failure"] else judge(body)
    )
    assert not mmbench.run(**ward.settings("ai-hospital")).ok
    assert ward.clinic.arm()["grades_paper"]["not_measured"] == 1
    ward.players["judge"], before = judge, len(ward.sent("judge"))
    assert mmbench.run(**ward.settings("ai-hospital")).ok
    assert [keys_asked(body) for body in ward.sent("judge")[before:]] == [["failure"]]


def test_chinese_records_get_chinese_prompts_and_the_users_table(ward, tmp_path):
    record = {"basic_complaint": "肚子疼。", "diagnoses": ["急性阑尾炎"], "language": "zh"}
    ward.write([RECORDS[0] | record | {"additional_complaints": ["吐过一次。"], "profile": ""}])
    usual = ward.players["doctor"]
    ward.players["doctor"] = lambda b: filing(b, "急性阑尾炎") if wants_json(b) else usual(b)
    [arm] = ward.run("ai-hospital")
    assert arm["filed"]["not_measured_reasons"] == {"not_linked": 1}
    for request in ward.clinic.server.requests:
        assert re.match("[\u4e00-\u9fff]", text_of(request.body))

    table, calls = tmp_path / "codes.csv", len(ward.clinic.server.requests)
    table.write_text("code,name\nK35.9,急性阑尾炎\nJ18.9,肺炎\n", encoding="utf-8")
    assert ward.run("ai-hospital", icd_table=table)[0]["filed"]["f1"] == 1
    assert ward.run("ai-hospital")[0]["filed"]["f1"] == 1  # the table is not forgotten
    assert len(ward.clinic.server.requests) == calls


def test_a_doctor_of_ones_own_files_a_report(ward, monkeypatch):
    (ward.clinic.folder / "ward_doctor.py").write_text(
        "from mmbench import Conclusion\n"
        "class Own:\n"
        "    async def reply(self, intake, turns): return 'Goodbye.'\n"
        "    async def conclude(self, intake, turns):\n"
        "        return Conclusion(('Pneumonia',), report={'treatment': 'OWN-PLAN'})\n"
    )
    monkeypatch.chdir(ward.clinic.folder)
    [arm] = ward.run("ai-hospital", doctors=["py:ward_doctor:Own"])
    assert arm["filed"]["recall"] == pytest.approx(1 / 3)
    assert "OWN-PLAN" in json.dumps(ward.sent("judge"))
    with pytest.raises(InputError, match="work alone"):
        ward.run("ai-hospital", doctors=["py:ward_doctor:Own"], collaborations=["team"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"benchmark": "3mdbench"}, "is a record case"),
        ({"benchmark": "mediq", "examiner": "scripted"}, "has no examiner"),
        ({"open_ended": True}, "is for 3MDBench"),
        ({"collaborations": ["panel"]}, "two or more doctors"),
        ({"moderator": "openai:x"}, "only a panel"),
        ({"benchmark": "mediq", "icd_table": "codes.csv"}, "no effect"),
    ],
)
def test_settings_that_do_not_fit_are_refused_before_any_call(ward, settings, message):
    with pytest.raises(InputError, match=message):
        mmbench.run(**ward.settings("ai-hospital") | settings)
    assert not ward.clinic.server.requests


def test_another_examiner_cannot_resume_the_run(ward):
    ward.run("ai-hospital", limit=1, assessor="none")
    with pytest.raises(InputError, match="examiner"):
        ward.run("ai-hospital", examiner="scripted", assessor="none")


@pytest.mark.real_model
def test_the_scripted_patient_takes_an_order_to_the_examiner(ward):
    said = ["Did you vomit?", ORDER, "It is appendicitis.", "Goodbye."]
    ward.players["doctor"] = lambda b: filing(b, "Gout") if wants_json(b) else said[own_turns(b)]
    ward.write(RECORDS[:1])
    ward.run("ai-hospital", patient="scripted", assessor="none")
    row = ward.rows()["belly"]
    assert [turn["text"] for turn in row["turns"] if turn["speaker"] != "doctor"][1:4] == [
        "I vomited once.",
        ORDER,
        "Complete Blood Count: White cells 14,600.",
    ]
    assert row["ending"] == "completed"


def test_a_served_doctor_files_no_more_names_than_a_local_one_could(ward):
    names = [f"disease {letter}" for letter in "abcdefghijkl"]
    ward.players["doctor"] = lambda body: filing(body, *names)
    ward.run("ai-hospital", variants="one-step", assessor="none", limit=1)
    [row] = ward.rows().values()
    assert list(row["conclusion"]["diagnoses"]) == names[:10]
