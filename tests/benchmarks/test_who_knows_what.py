"""Read off the requests that the server received."""

import base64
import json

import pytest

from mmbench.diagnoses.diagnosis_list import load_diagnoses
from mmbench.runs.storage.read import read_calls
from tests import mock_run as play
from tests.mock_run import CASES, photos_of, text_of
from tests.mock_server import Response, completion

THE_LIST = ", ".join(load_diagnoses().names)


@pytest.fixture
def cues(clinic):
    path = clinic.folder / "cues.csv"
    path.write_text("id,cues\n" + "".join(f"{c[0]},warts; stye; hives\n" for c in CASES))
    return path


def test_no_doctor_or_patient_is_sent_the_truth_a_file_name_or_an_id(clinic, cues):
    # This doctor never names a true diagnosis, so any that is sent came from the harness.
    clinic.players["doctor"] = lambda body: play.doctor(body).replace(play.verdict(body), "acne")
    assert clinic.run(variants=["all"], cues=cues)
    requests = clinic.sent("doctor") + clinic.sent("patient")
    assert len(requests) == 112
    for body in requests:
        text = text_of(body).replace(THE_LIST, "")
        for secret in ["eczema", "shingles", "caries", "id-0", "snap-", ".jpg", "metadata-"]:
            assert secret not in text
        assert "id-0" not in json.dumps({**body, "messages": None})
        for url in photos_of(body):
            photo = base64.b64decode(url.partition(",")[2])
            assert not any(word in photo for word in [b"Exif", b"eczema", b"shingles", b"caries"])
    assert not any(THE_LIST in text_of(body) for body in clinic.sent("patient"))


def test_the_doctor_is_briefed_alike_whatever_the_truth(clinic):
    clinic.run()
    fixed = {
        (b["messages"][0]["content"], str(b.get("response_format"))) for b in clinic.sent("doctor")
    }
    assert len(fixed) == 2  # speech, and the conclusion with its schema


@pytest.mark.parametrize(
    ("variant", "photos", "knows_all", "utterances"),
    [
        ("image-basic", 1, False, 2),
        ("image-all", 1, True, 2),
        ("dialogue", 0, False, 5),
        ("dialogue-image", 1, False, 5),
        ("rationale", 1, False, 5),
    ],
)
def test_each_variant_shows_what_it_should(clinic, variant, photos, knows_all, utterances):
    assert clinic.run(variants=[variant])
    assert {len(photos_of(body)) for body in clinic.sent("doctor")} == {photos}
    assert {"worse at night" in text_of(body) for body in clinic.sent("doctor")} == {knows_all}
    assert not any("classifier" in text_of(body) for body in clinic.sent("doctor"))
    assert not any(map(photos_of, clinic.sent("patient")))
    assert {(len(row["turns"]), row["ending"]) for row in clinic.rows()} == {
        (utterances, "completed")
    }


def test_variants_without_dialogue_need_no_patient_and_have_no_mini_cex(clinic):
    assert clinic.run(variants=["image-all"], patient=None, temperament="all")
    arm = clinic.arm()
    assert (arm["consultations"], arm["mini_cex"], arm["by_temperament"]) == (4, None, {})
    assert arm["told"]["accuracy"] == 0.75


def test_cues_reach_the_doctor_alone_in_their_order(clinic, cues):
    clinic.run(variants=["rationale-cues"], cues=cues)
    assert all("1. warts\n2. stye\n3. hives" in text_of(body) for body in clinic.sent("doctor"))
    assert not any("stye" in text_of(b) for b in clinic.sent("patient") + clinic.sent("judge"))


@pytest.mark.parametrize(
    "form",
    ["<think>HIDDEN</think>{}", "HIDDEN</think>{}", "<unused94>thought HIDDEN<unused95>{}", None],
)
def test_rationale_and_reasoning_are_stored_but_reach_no_patient_or_judge(clinic, form):
    def thinking(body):
        if form is None:
            return Response(json=completion(body, play.doctor(body), reasoning_content="HIDDEN"))
        return form.format(play.doctor(body))

    clinic.players["doctor"] = thinking
    assert clinic.run(variants=["rationale"])
    others = clinic.sent("patient") + clinic.sent("judge")
    assert len(others) == 16
    assert not any("RATIONALE" in text_of(body) or "HIDDEN" in text_of(body) for body in others)
    turn = clinic.rows()[0]["turns"][1]
    assert (turn["text"], turn["rationale"]) == (play.QUESTION, "RATIONALE about this patient.")
    assert "HIDDEN" in turn["reasoning"]
    assert "RATIONALE" in text_of(clinic.sent("doctor")[-1])


def test_extraction_sees_the_doctor_alone_and_rating_sees_photo_and_truth(clinic):
    clinic.run()
    about_wrist = [body for body in clinic.sent("judge") if "You have psoriasis" in text_of(body)]
    extraction, rating = about_wrist
    assert not photos_of(extraction)
    assert not any(word in text_of(extraction) for word in ["eczema", "wrist", "Nine days"])
    assert len(photos_of(rating)) == 1
    assert all(word in text_of(rating) for word in ["eczema", "wrist", "Nine days"])
    assert "[END]" not in text_of(rating)
    assert not any("[END]" in text_of(body) for body in clinic.sent("doctor"))


def test_roles_alternate_from_the_user_in_every_request(clinic, cues):
    clinic.run(variants=["all"], cues=cues)
    clinic.run(out=clinic.folder / "cut", max_utterances=3)
    for request in clinic.server.requests:
        roles = [m["role"] for m in request.body["messages"] if m["role"] != "system"]
        assert roles == ["user", "assistant"] * (len(roles) // 2) + ["user"]


def test_the_run_keeps_each_request_as_it_was_sent(clinic):
    clinic.run(variants=["rationale"], limit=1)
    stored = [c for c in read_calls(clinic.out) if c["role"] == "doctor"]
    texts = ["\n".join(m["text"] for m in call["messages"]).split() for call in stored]
    assert texts == [text_of(body).split() for body in clinic.sent("doctor")]
    assert stored[0]["reply"]["sent"]["temperature"] == 0.6


def test_each_role_samples_as_in_the_paper(clinic):
    clinic.run(limit=1)
    sent = {
        name: {(b["max_tokens"], b["temperature"], b.get("top_p")) for b in clinic.sent(name)}
        for name in clinic.players
    }
    assert sent == {
        "doctor": {(512, 0.6, 0.9)},
        "patient": {(256, 0.6, 0.9)},
        "judge": {(512, 0, None)},
    }
