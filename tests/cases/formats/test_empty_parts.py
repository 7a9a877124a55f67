"""Published records of which a part is empty."""

import json

import pytest

import mmbench


def checked(folder, record):
    (folder / "r.jsonl").write_text(json.dumps(record))
    found = mmbench.check_cases(folder / "r.jsonl")
    assert found["faults"] == []
    opening = mmbench.read_cases(folder / "r.jsonl").basic_complaint[0]
    return opening, [oddity["kind"] for oddity in found["oddities"]]


def osce(actor, **parts):
    return {"OSCE_Examination": {"Patient_Actor": actor, "Correct_Diagnosis": "Gout", **parts}}


@pytest.mark.parametrize("empty", [{}, [], None, "", {"Primary_Symptom": ""}])
def test_a_patient_may_have_no_symptoms(tmp_path, empty):
    record = osce({"Demographics": "A man of 50", "Symptoms": empty}, Test_Results=empty)
    assert checked(tmp_path, record) == ("A man of 50", ["no_complaint", "no_id"])


def test_other_parts_may_be_empty_or_plain_text(tmp_path):
    assert checked(tmp_path, osce(None))[0] == "A patient"
    assert checked(tmp_path, osce({"Symptoms": ["Pain", "Fever"]})) == ("Pain", ["no_id"])
    record = {"id": 1, "medical_record": {"一般资料": "男 50岁", "主诉": "", "诊断结果": "痛风"}}
    assert checked(tmp_path, record)[1] == ["no_complaint"]
