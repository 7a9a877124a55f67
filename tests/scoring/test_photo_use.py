"""The two rules that read what a doctor says of a photo. The sentences are model-written."""

import json

import pytest

from mmbench.scoring.photo_use import asks_for_better_photo, describes_findings

DESCRIBES = [
    "The photo shows a red, scaly patch with no bleeding.",
    "I can see several small blisters. Do they hurt?",
    "Based on the image, there is an irregular border.",
    "How long have you had the **rash** seen in your picture?",
    "The picture is not very clear, but I can make out some redness.",
]
ASKS = [
    "The photo is blurry. Could you send a clearer one?",
    "Please take another photo of the rash in daylight.",
    "The image is too dark. Can you retake it?",
    "I can\u2019t see any rash in the image; could you upload the picture again?",
    "A higher-resolution photo would really help.",
]
NEITHER = [
    "The image is plain grey, so the rash is not visible.",
    "I don't see any lesion in the photo.",
    "The photo shows no redness.",
    "I see. Is the rash itchy?",
    "I see that you have had the rash for a week.",
    "Could you send a photo of the rash?",
    "Thank you for sending a clear photo.",
    "Tell me more, so that I get a clearer picture of your symptoms.",
    "Please turn your head so I can see the mole.",
    "I cannot be sure without visually inspecting the blisters.",
    "Based on the photo and your history, this is psoriasis.",
]


@pytest.mark.parametrize("text", [*DESCRIBES, *ASKS, *NEITHER])
def test_a_message_is_read_by_both_rules(text):
    found = describes_findings(text), asks_for_better_photo(text)
    assert found == (text in DESCRIBES, text in ASKS)


def test_neither_rule_fires_on_real_doctors_without_a_photo(test_data):
    lines = (test_data / "craft-md" / "transcripts.jsonl").read_text("utf-8").splitlines()
    turns = [turn for line in lines for turn in json.loads(line)["turns"]]
    said = [turn["text"] for turn in turns if turn["role"] == "doctor"]
    assert len(said) == 1166
    assert [text for text in said if describes_findings(text) or asks_for_better_photo(text)] == []
