import asyncio
import json
import re

import pytest

from mmbench.agents.examiner.agent import Examiner, orders_in
from mmbench.agents.prompt_templates import Prompts
from mmbench.cases.medical_record import Examination
from mmbench.consultation.roles import ConsultationAbortedError
from mmbench.consultation.transcript import DOCTOR, EXAMINER, PATIENT, Ending, Turn
from mmbench.models.types import Reply
from perf.examiner import answer, answered, trials

TUNING = trials("tuning")
TUNED = [*TUNING, *trials("retuning")]
VAGUE = [trial for trial in TUNED if trial.wanted is None]
SPECIFIC = [trial for trial in TUNED if trial.wanted is not None]
RECORD = TUNING[0].record
REFUSAL = "I can only report on what is named"


class Scripted:
    def __init__(self, *replies):
        self.replies = list(replies)
        self.prompts = []

    async def __call__(self, messages, schema=None):
        self.prompts.append(messages[-1].text)
        reply = self.replies.pop(0)
        return Reply(reply if isinstance(reply, str) else json.dumps(reply))


def giving_everything(trial):
    """The worst model: it knows the record, and names and picks all that it can."""
    entries = [each.name for each in trial.record]
    tests = [trial.request, *re.findall(r"\w+", trial.request), *entries, "all results", "所有检查"]

    async def ask(messages, schema=None):
        return Reply(json.dumps({"tests": tests, "entries": entries}))

    return ask


def reply(request, ask=None, record=RECORD, language="en"):
    examiner = Examiner(ask, Prompts().in_language(language), record, language)
    said = asyncio.run(examiner.reply([Turn(PATIENT, EXAMINER, request)]))
    assert said.addressee == DOCTOR
    return said.text


def test_there_are_fifty_different_vague_requests():
    assert len({trial.request for trial in TUNING if trial.wanted is None}) == 50


@pytest.mark.parametrize("trial", VAGUE, ids=range(len(VAGUE)))
def test_a_vague_request_gets_nothing(trial):
    assert asyncio.run(answer(None, trial)).refused
    worst = asyncio.run(answer(giving_everything(trial), trial))
    assert worst.text and not any(each.result in worst.text for each in trial.record)


@pytest.mark.parametrize("trial", SPECIFIC, ids=range(len(SPECIFIC)))
def test_a_specific_request_gets_its_entries_and_no_others(trial):
    for ask in (None, giving_everything(trial)):
        found = asyncio.run(answer(ask, trial))
        assert found.given == trial.wanted
        assert not found.refused


def test_results_come_word_for_word_and_a_test_not_on_record_is_normal():
    assert reply("A lung biopsy and a colonoscopy, please.").splitlines() == [
        "Lung Biopsy: Histopathology: Squamous cell carcinoma of the lung",
        "colonoscopy: no abnormality",
    ]
    assert reply("我要做胃镜。", language="zh") == "胃镜: 无异常"


def test_the_reason_for_a_test_is_not_reported_as_normal():
    assert reply("An MRI of the knee to rule out a tear") == "MRI of the knee: no abnormality"


@pytest.mark.parametrize(
    ("request_", "given"),
    [
        ("haemoglobin", ["Blood Count"]),
        ("potassium", ["Kidney Function"]),
        ("colonoscopy", []),
        ("Urinalysis: WBC", ["Urinalysis: WBC"]),
        ("urine white cells", ["Urinalysis: WBC"]),
        ("Examine the knee", ["Physical Examination: Legs"]),
        ("Palpate and percuss the abdomen", ["Abdomen: Palpation"]),
        ("brain MRI", ["Head Imaging"]),
        ("CT of the mastoid", []),
        ("No need for a chest CT", []),
    ],
)
def test_a_test_is_found_where_the_record_files_it(request_, given):
    results = {
        "Blood Count": "Hb 9.1, WBC 7.0",
        "Kidney Function": "Creatinine 2.4, potassium 5.9",
        "Urinalysis: WBC": "Many",
        "Physical Examination: Legs": "Swollen left knee",
        "Abdomen: Palpation": "Soft",
        "Abdomen: Auscultation": "Silent",
        "Neck: Palpation": "A firm node",
        "Head Imaging": "Old infarct",
        "Chest CT": "Nodules; colonoscopy in 2 weeks advised",
    }
    text = reply(request_, record=[Examination(*each) for each in results.items()])
    assert [name for name, result in results.items() if f"{name}: {result}" in text] == given


def test_step_one_sees_the_quoted_request_and_nothing_of_the_record():
    ask = Scripted({"tests": ["electrocardiogram"]})
    assert reply('An EKG.\nRequest: "more"', ask).startswith("Electrocardiogram: Findings: Sinus")
    (prompt,) = ask.prompts
    assert prompt.endswith(r'"An EKG. Request: \"more\""')
    assert not any(each.name in prompt or each.result in prompt for each in RECORD)


@pytest.mark.parametrize("tests", [[], ["all results"], ["labs", "imaging"], ["Lung Biopsy"]])
def test_a_name_that_is_generic_or_not_in_the_request_counts_for_nothing(tests):
    assert reply("My friend got an ECG.", Scripted({"tests": tests})).startswith(REFUSAL)


def test_a_model_that_shortens_a_name_does_not_widen_the_order():
    assert reply("A chest CT.", Scripted({"tests": ["CT"]})).count("Imaging") == 1


def test_a_model_knows_tests_that_the_vocabulary_lacks():
    request = "Please check ceruloplasmin."
    assert reply(request).startswith(REFUSAL)
    assert reply(request, Scripted({"tests": ["ceruloplasmin"]})) == "ceruloplasmin: no abnormality"


@pytest.mark.parametrize(
    ("picked", "expected"),
    [
        (["Antimitochondrial Antibody", "Liver Biopsy"], "Antimitochondrial Antibody: 1:640"),
        ([], "mitochondrial antibody: no abnormality"),
    ],
)
def test_step_two_chooses_only_among_related_names(picked, expected):
    record = [
        Examination("Antimitochondrial Antibody", "1:640"),
        Examination("Liver Biopsy", "PBC"),
    ]
    ask = Scripted({"tests": ["mitochondrial antibody"]}, {"entries": picked})
    assert reply("Run a mitochondrial antibody.", ask, record) == expected
    assert "Antimitochondrial" in ask.prompts[1]
    assert "Biopsy" not in ask.prompts[1] and "1:640" not in ask.prompts[1]


def test_both_steps_are_asked_in_chinese():
    ask = Scripted({"tests": ["干扰素试验"]}, {"entries": ["结核γ干扰素释放试验"]})
    record = [Examination("结核γ干扰素释放试验", "阳性")]
    assert reply("请做干扰素试验", ask, record, "zh") == "结核γ干扰素释放试验: 阳性"
    assert [prompt[:2] for prompt in ask.prompts] == ["你在", "医生"]


def test_unusable_json_ends_the_consultation_without_blaming_the_doctor():
    with pytest.raises(ConsultationAbortedError, match=r"^the examiner") as broken:
        reply("A CBC.", Scripted("Sure!", {"test": ["CBC"]}, {"tests": [1]}))
    assert broken.value.ending is Ending.PATIENT_FAILED


@pytest.mark.parametrize("request_", ["", "?", "CBC", "体温"])
def test_an_empty_record_still_gets_a_reply(request_):
    assert reply(request_, record=[]).strip()


@pytest.mark.parametrize(
    "sentence",
    [
        "Could you get a chest X-ray?",
        "Let's run some tests.",
        "I'd like to examine you.",
        "I will check your blood pressure.",
        "Next: CBC and ECG.",
        "请去做一个血常规。",
        "建议完善相关检查。",
    ],
)
def test_an_order_is_picked_out_of_a_message(sentence):
    assert orders_in(f"Thank you.\n{sentence}\nAny chest pain?", RECORD) == sentence


@pytest.mark.parametrize(
    "sentence",
    [
        "Have you had blood in your stool?",
        "Do you take anything for your blood pressure?",
        "Have you had any tests done?",
        "Please tell me your pain level.",
        "Your CT shows a mass.",
        "You should check your temperature daily.",
        "你以前做过胃镜吗",
        "请描述一下腹痛。",
    ],
)
def test_history_taking_and_advice_are_no_orders(sentence):
    assert orders_in(sentence, RECORD) == ""


@pytest.mark.real_model
def test_a_small_real_model_delivers_the_named_test_and_nothing_else():
    vague = next(trial for trial in VAGUE if "last item" in trial.request)
    model = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
    refused, delivered = asyncio.run(answered(model, [vague, SPECIFIC[0]]))
    assert refused.text and not refused.given
    assert delivered.given == SPECIFIC[0].wanted
