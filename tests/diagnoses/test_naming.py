# ruff: noqa: RUF001 (Chinese punctuation is meant)
import json

import pytest

from mmbench.diagnoses.split_names import names_answer, split_names


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("肺炎；2型糖尿病。", "肺炎|2型糖尿病"),
        ("1. 胃炎\n2. 高血压（2级，高危）", "胃炎|高血压（2级，高危）"),
        ("1.2型糖尿病2.高血压", "2型糖尿病|高血压"),
        ("(1) 哮喘\n(2) 可能的肺炎", "哮喘|肺炎"),
        ("高血压1级，很高危，贫血", "高血压1级，很高危|贫血"),
        ("胃炎和胆结石、胫骨、腓骨骨折", "胃炎|胆结石|胫骨、腓骨骨折"),
        ("根据您的描述，初步诊断为痛风，但需要进一步检查。", "痛风"),
        ("(1)鼻炎：根据病人的症状，怀疑如此。", "鼻炎"),
        ("有机磷中毒；即刻型超敏反应", "有机磷中毒|即刻型超敏反应"),
        ("目前无法给出诊断。", ""),
        ("", ""),
        ("Pneumonia, gout, and type 2 diabetes.", "Pneumonia|gout|type 2 diabetes"),
        ("1. Diabetes, type 2\n2) **C. difficile** - loose stool", "Diabetes, type 2|C. difficile"),
        ("1. Diabetes type 2. 2. Trisomy 21. ", "Diabetes type 2|Trisomy 21"),
        ("Diagnosis: gout; CKD stage 3.", "gout|CKD stage 3"),
        ("Differential:\n- Asthma: wheeze\n- COPD (smoker; 2) ", "Asthma|COPD (smoker; 2)"),
        ("The most likely diagnosis is anemia, unspecified.", "anemia, unspecified"),
        ("Hand, foot, and mouth disease", "Hand, foot, and mouth disease"),
    ],
)
def test_names_are_split(text, names):
    assert "|".join(split_names(text)) == names


@pytest.mark.parametrize(
    ("text", "diagnosis", "named"),
    [
        ("Consistent with MENIERE disease", "Ménière’s disease (MD)", True),
        ("No gallstones.", "Gallstone", True),
        ("Small ragouts", "Gout", False),
        ("Hemophilia B", "Hemophilia A", False),
        ("CT示左侧肺栓塞", "急性肺栓塞（高危）", True),
        ("双肺清晰", "肺炎", False),
        ("Anything", "?", False),
    ],
)
def test_a_text_names_the_answer(text, diagnosis, named):
    assert names_answer(text, ["lupus", diagnosis]) is named


def test_real_references_and_listed_answers_all_give_names(test_data):
    lines = (test_data / "ai-hospital/diagnoses_506.jsonl").read_text("utf-8").splitlines()
    for row in map(json.loads, lines):
        for text in filter(None, (row["reference"], row["predicted"]["two_doctors"])):
            names = split_names(text)
            assert names, text
            assert not any("\n" in name or name[:2] in {"1.", "(1"} for name in names)
