# ruff: noqa: RUF001 (Chinese punctuation is meant)
import json
import re
from collections import Counter
from dataclasses import replace
from functools import partial

import pytest
from typer.testing import CliRunner

from mmbench.cases.checks.check_store import check_store
from mmbench.cases.checks.warnings import case_warnings
from mmbench.cases.export import write_store
from mmbench.cases.store import open_store
from mmbench.cli.main import app
from mmbench.diagnoses.diagnosis_list import load_diagnoses
from mmbench.errors import InputError

opened = partial(open_store, diagnoses=load_diagnoses(), temperaments=("sanguine",))
AI_HOSPITAL = "ai-hospital/patients_sample.json"
AGENTCLINIC = "agentclinic/agentclinic_medqa.jsonl"
OWN = {"basic_complaint": "It hurts.", "complaints": [], "diagnosis": "Gout", "examinations": []}
MEDIQ = {
    "id": 0,
    "question": "Which?",
    "context": ["A man limps", "His toe is red"],
    "options": {"B": 'Gout, acute\n"', "A": "Sprain"},
    "answer": "Sprain",
    "answer_idx": "B",
    "explanation": "SECRET",
    "facts": ["1. He limps.", "2. 2.5 cm of the toe is red."],
}
ADMISSION = {
    "Demographics": {"gender": "F", "age": 70},
    "Admission_info": {"admission_diagnosis": "SECRET", "admission_time": "2130-01-01 10:00:00"},
    "Diagnoses": [["0389", "Septicemia NOS", "Unspecified septicemia"], ["E8790", "Catheter"]],
    "Chief Complaint": "Fever",
    "Allergies": "None.",
    "Physical Exam": {"Admission": {"HEENT": "Dry"}, "Discharge": {"HEENT": "SECRET"}},
    "Chemistry": {"Sodium": [["2130-01-01", "131"], ["2130-01-02", "135"]]},
    "Radiology": [["2130-01-01", "Admitting Diagnosis: SECRET\nClear lungs"]],
    "Procedure": ["SECRET line"],
    "Letter": "SECRET",
}


def write(path, *records):
    path.write_text("\n".join(map(json.dumps, records)))
    return path


def seen_by_agents(case):
    chart = case.record
    tests = [text for test in chart.examinations for text in (test.name, test.result)]
    told = [case.basic_complaint, *case.additional_complaints, chart.profile, *chart.context]
    return "\n".join([*told, *tests, chart.question, *chart.choices])


def results(case):
    return {test.name: test.result for test in case.record.examinations}


def odd(store, kind):
    return [oddity.id for oddity in case_warnings(store) if oddity.kind == kind]


def leaves(value):
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [leaf for item in items for leaf in leaves(item)]
    return [] if isinstance(value, bool) or value is None else [str(value)]


def test_the_starter_records_serve_every_benchmark_and_name_no_answer():
    store = opened("starter-records")
    assert (store.source, len(store.cases), case_warnings(store)) == ("starter-records", 6, [])
    for case in store.cases:
        chart = case.record
        assert case.synthetic
        assert 5 <= len(chart.examinations) <= 8
        assert len(chart.codes) == len(case.diagnoses) <= 3
        assert all([chart.profile, chart.rationale, chart.treatment, chart.question, chart.context])
        assert chart.options[chart.answer] in case.diagnoses[0]


@pytest.mark.parametrize("form", ["jsonl", "csv", "parquet"])
def test_an_export_is_read_as_the_same_cases(tmp_path, form):
    cases = (*opened("starter-records").cases, *opened(write(tmp_path / "m.jsonl", MEDIQ)).cases)
    write_store(cases, tmp_path / "out", form)
    assert opened(tmp_path / "out").cases == cases


def test_a_typed_table(tmp_path):
    (tmp_path / "t.csv").write_text(
        "Basic complaint;Complaints;Diagnosis;Examinations;Codes;Personality\n"
        'It hurts.;It is red.;"Gout; Sepsis";"ANA: 1:160\nCT: clear";274.9 038.9;sanguine'
    )
    (case,) = opened(tmp_path / "t.csv").cases
    assert (case.diagnoses, case.record.codes) == (("Gout", "Sepsis"), ("2749", "0389"))
    assert results(case) == {"ANA": "1:160", "CT": "clear"}
    assert (case.temperament, case.metadata) == ("sanguine", {})


def test_a_table_of_photos_keeps_such_columns_as_metadata(tmp_path):
    row = {"basic_complaint": "Spots.", "complaints": "", "diagnosis": "acne", "treatment": "none"}
    (case,) = opened(write(tmp_path / "t.jsonl", row)).cases
    assert (case.record, case.metadata) == (None, {"treatment": "none"})
    with pytest.raises(InputError, match="line 2: it is a record"):
        opened(write(tmp_path / "t.jsonl", row, OWN))


@pytest.mark.parametrize(
    ("good", "change", "message"),
    [
        (OWN, {"codes": [389]}, "line 2: codes must be text"),
        (OWN, {"codes": "M10.9"}, "line 2: not an ICD-9-CM code"),
        (OWN, {"examinations": ["clear"]}, "line 2: the examination 'clear' needs a name"),
        (OWN, {"examinations": '[{"name"'}, "line 2: examinations is not valid JSON"),
        (OWN, {"options": ["A. x", "B. y"]}, "line 2: multiple choice needs"),
        (OWN, {"options": ["A. x", "a. y"]}, "line 2: two options have the letter A"),
        (OWN, {"options": ["A. x", "B. y"], "question": "?", "answer": "x"}, "none of the letters"),
        (OWN, {"language": "fr"}, "line 2: unknown language"),
        (OWN, {"profle": "Shy."}, "did you mean 'profile'"),
        (MEDIQ, {"answer_idx": "E"}, "line 2: answer_idx 'E' is none of the options"),
        (MEDIQ, {"options": None}, "line 2: 'options' is missing"),
        (MEDIQ, {}, "line 2: the id '0' is already used in line 1"),
    ],
)
def test_faults_have_their_place(tmp_path, good, change, message):
    with pytest.raises(InputError, match=message):
        opened(write(tmp_path / "t.jsonl", good, good | change))


def test_mediq_files_keep_their_ids_apart_and_the_letter_decides(tmp_path):
    write(tmp_path / "a.jsonl", MEDIQ)
    write(tmp_path / "b.jsonl", MEDIQ)
    store = opened(tmp_path)
    first, second = store.cases
    assert (first.id, replace(second, id="a-0"), odd(store, "id_repeats")) == (
        "a-0",
        first,
        ["b-0"],
    )
    assert (first.basic_complaint, first.diagnoses) == ("A man limps", ("Gout, acute",))
    assert first.additional_complaints == ("He limps.", "2.5 cm of the toe is red.")
    assert first.record.choices == ("A. Sprain", "B. Gout, acute")
    assert "SECRET" not in repr(first)
    checked = CliRunner().invoke(app, ["cases", "check", str(tmp_path)])
    assert (checked.exit_code, "Answer disagrees: 2" in checked.output) == (0, True)


def test_mimic_admissions(tmp_path):
    for name in ("100", "200"):
        (tmp_path / f"{name}.json").write_text(json.dumps({"Patient": ADMISSION}, indent=2))
    store = opened(tmp_path)
    case = store.cases[0]
    assert odd(store, "section_withheld") == ["100", "200"]
    assert case.basic_complaint == "70-year-old female: Fever"
    assert "Allergies: None." in case.additional_complaints
    assert case.diagnoses == ("Unspecified septicemia", "Catheter")
    assert case.record.codes == ("0389", "E8790")
    assert results(case)["Chemistry: Sodium"] == "2130-01-01; 131\n2130-01-02; 135"
    assert "Clear lungs" in results(case)["Radiology"]
    assert "SECRET" not in seen_by_agents(case)
    write(tmp_path / "100.json", {"Patient": ADMISSION | {"Diagnoses": [[389, "Septicemia"]]}})
    with pytest.raises(InputError, match=r"100\.json: .* one ICD-9 code"):
        opened(tmp_path)
    (tmp_path / "100.json").write_text('{"Patient": ')
    with pytest.raises(InputError, match=r"100\.json is not valid JSON"):
        opened(tmp_path)


def test_an_ai_hospital_record_is_cut_into_tests(tmp_path):
    sections = {
        "一般资料": "性别: 女\n年龄: 30",
        "主诉": "咳嗽3天",
        "查体": "神志清。双肺有啰音，腹软，无压痛。",
        "辅助检查": "- 化验\n  - 血糖：17.6\n- 胸部CT:\n  - 右肺结节: 2cm\n- 心电图正常",
        "诊断结果": "1. 肺炎\n2. 糖尿病",
    }
    (case,) = opened(write(tmp_path / "r.json", [{"id": 7, "medical_record": sections}])).cases
    assert (case.id, case.basic_complaint) == ("7", "女，30岁，咳嗽3天")
    assert (case.diagnoses, case.record.language) == (("肺炎", "糖尿病"), "zh")
    assert results(case) == {
        "查体: 一般情况": "神志清。",
        "查体: 胸部和肺": "双肺有啰音",
        "查体: 腹部": "腹软，无压痛。",
        "化验: 血糖": "17.6",
        "胸部CT": "右肺结节: 2cm",
        "心电图": "心电图正常",
    }


def test_real_ai_hospital_records_lose_nothing_and_give_nothing_away(test_data, tmp_path):
    records = json.loads((test_data / AI_HOSPITAL).read_text("utf-8"))
    cases = opened(test_data / AI_HOSPITAL).cases
    assert len(cases) == 11
    for record, case in zip(records, cases, strict=True):
        sections, seen = record["medical_record"], seen_by_agents(case)
        for name in ("一般资料", "主诉", "现病史", "既往史", "查体", "辅助检查"):
            assert all(word in seen for word in re.findall(r"\w+", sections[name]))
        assert record["title"] not in repr(case)
        record |= dict.fromkeys(record.keys() - {"id", "medical_record", "profile"}, "SECRET")
        hidden = ("初步诊断", "鉴别诊断", "分析总结", "诊断依据", "诊治经过", "诊断结果")
        sections |= dict.fromkeys(hidden, "SECRET")
    marked = opened(write(tmp_path / "r.json", records)).cases
    assert list(map(seen_by_agents, marked)) == list(map(seen_by_agents, cases))


def test_real_agentclinic_cases(test_data):
    store = opened(test_data / AGENTCLINIC)
    naming = [1, 2, 10, 13, 17, 19, 22, 38, 47, 51, 61, 85, 86, 101, 106]
    assert odd(store, "test_names_answer") == list(map(str, naming))
    assert odd(store, "test_nearly_names_answer") == ["103"]
    assert (len(odd(store, "no_id")), len(odd(store, "history_not_text"))) == (107, 9)
    assert "Imaging: Chest CT" in results(store.cases[0])
    lines = (test_data / AGENTCLINIC).read_text("utf-8").splitlines()
    for line, case in zip(lines, store.cases, strict=True):
        record, seen = json.loads(line)["OSCE_Examination"], seen_by_agents(case)
        assert record.pop("Objective_for_Doctor") not in seen
        assert case.diagnoses == (record.pop("Correct_Diagnosis"),)
        words = re.findall(r"\w+", " ".join(leaves(record)))
        assert not Counter(words) - Counter(re.findall(r"\w+", seen))


def test_real_mediq_cases(test_data):
    found = check_store(lambda: opened(test_data / "mediq"))
    assert (found["cases"], found["faults"]) == (347, [])
    ids = {}
    for oddity in found["oddities"]:
        ids.setdefault(oddity["kind"], []).append(oddity["id"])
    assert ids["answer_disagrees"] == ["all_craft_md-129"]
    assert ids["answer_is_no_option"] == ["all_craft_md-112"]
    assert ids["no_context"] == [f"all_dev_good_irregular-{n}" for n in (224, 298, 779)]
    assert len(ids["id_repeats"]) == 140
