"""The panel and the team."""

import json
import re

import pytest

import mmbench
from mmbench.runs.storage.read import read_run
from tests import mock_run as photos
from tests.mock_record_run import ORDER, RECORDS, filing, hospital_doctor, keys_asked, wants_json
from tests.mock_run import last_text, photos_of, text_of
from tests.mock_server import error

RIGHT, DISPUTE = "Acute appendicitis", "DISPUTE: which organ?"


def doubter(body):
    """Wrong, until a dispute is named."""
    if wants_json(body):
        return filing(body, RIGHT if DISPUTE in text_of(body) else "Gout")
    return hospital_doctor(body)


def chair(body):
    if not wants_json(body):
        return "FACTS of the belly."
    if keys_asked(body) == ["questions"]:
        return json.dumps({"questions": [ORDER]})
    split = "Gout" in text_of(body)
    if keys_asked(body) == ["disputes"]:
        return json.dumps({"disputes": [DISPUTE] * split})
    return filing(body, "Gout" if split else RIGHT)


@pytest.fixture
def panel(ward):
    ward.write(RECORDS[:1])
    ward.players |= {"doubter": doubter, "chair": chair}
    return {"doctors": ["doctor", "doubter"], "moderator": ward.clinic.spec("chair")}


def test_naming_the_dispute_brings_consensus_sooner(ward, panel):
    arms = ward.run("ai-hospital", **panel, collaborations=["solo", "panel", "panel-no-disputes"])
    assert {arm["name"]: arm["filed"]["f1"] for arm in arms} == {
        "doctor": 1,
        "doubter": 0,
        "doctor+doubter/panel": 1,
        "doctor+doubter/panel-no-disputes": 0,
    }
    rounds = [(arm["rounds"]["mean"], arm["rounds"]["consensus"]) for arm in arms[2:]]
    assert rounds == [(1, 1), (4, 0)]
    assert len(mmbench.compare(ward.clinic.out)["comparisons"]) == 6


def test_each_member_has_a_fresh_patient_and_the_moderator_checks(ward, panel):
    ward.run("ai-hospital", **panel, collaborations=["panel"])
    turns = ward.rows()["belly"]["turns"]
    parts = list(dict.fromkeys(turn["part"] for turn in turns))
    assert parts == ["doctor 1", "doctor 2", "check", "discussion"]
    check = [(t["speaker"], t["addressee"]) for t in turns if t["part"] == "check"]
    assert check[1:] == [
        ("moderator", "patient"),
        ("patient", "examiner"),
        ("examiner", "moderator"),
    ]
    assert all(text_of(body).count("Since when?") <= 1 for body in ward.sent("patient"))
    heard = " ".join(map(text_of, ward.sent("chair")))
    assert "14,600" in heard
    assert "SECRET" not in heard
    assert "navel" not in heard


def test_a_panel_resumes_from_the_call_that_failed(ward, panel):
    ward.players["chair"] = lambda b: error(500, "down") if "disputes" in text_of(b) else chair(b)
    settings = ward.settings("ai-hospital", **panel, collaborations=["panel"], assessor="none")
    assert not mmbench.run(**settings).ok
    assert ward.clinic.arm()["filed"]["not_measured"] == 1
    ward.players["chair"], before = chair, len(ward.sent("patient"))
    assert mmbench.run(**settings).ok
    assert len(ward.sent("patient")) == before
    assert ward.clinic.arm()["filed"]["f1"] == 1


def test_a_silent_member_drops_out(ward, panel):
    ward.players["doubter"] = lambda _: " "
    [arm] = ward.run("ai-hospital", **panel, collaborations=["panel"], assessor="none")
    assert (arm["filed"]["f1"], arm["rounds"]["mean"]) == (1, 0)
    assert "doctor 2 dropped out of the panel" in ward.clinic.warnings()


def specialists(body, answer=RIGHT, answered="Since Monday"):
    """The surest proposal is voted down at first. After one answer, a surgeon takes over alone."""
    later = answered in text_of(body)
    if not wants_json(body):
        return f"You have {re.search('settled on: ([^.]+)', last_text(body))[1]}. Rest."
    if keys_asked(body) == ["specialists"]:
        return json.dumps({"specialists": ["surgeon"] if later else ["gp", "nurse", "oracle"]})
    if keys_asked(body) == ["vote"]:
        return json.dumps({"vote": "disagree" if "The oracle" in last_text(body) else "Agree"})
    if "confidence" not in keys_asked(body):
        return filing(body, "not the team's decision")
    member = re.search(r"the team's (\w+)", last_text(body))[1]
    action, names, confidence = {
        "gp": ("question", [], 3),
        "nurse": ("question", [], 2),
        "oracle": ("diagnosis", ["Gout"], 5),
        "surgeon": ("diagnosis", [answer], 4),
    }[member]
    proposal = {"action": action, "question": f"Since when, asks the {member}?"}
    return json.dumps(
        proposal | {"reason": "MINUTES", "diagnoses": names, "confidence": confidence}
    )


def test_the_team_changes_and_votes_on_the_surest_proposal_first(ward):
    ward.write(RECORDS[:1])
    ward.players["doctor"] = specialists
    [arm] = ward.run("dynamicare", collaborations=["team"], assessor="none")
    assert (arm["name"], arm["filed"]["hit@5"], arm["ave_q"]["mean"]) == ("doctor/team", 1, 1)
    asked = ward.rows()["belly"]["turns"][1]
    assert asked["text"] == "Since when, asks the gp?"
    assert asked["rationale"].splitlines()[-2:] == [
        "0 of 2 others agree with the oracle",
        "2 of 2 others agree with the gp",
    ]
    # Staffing, 3 proposals and twice 2 votes; then staffing and 1 proposal.
    assert len(ward.sent("doctor")) == 8 + 2
    assert "MINUTES" not in " ".join(map(text_of, ward.sent("patient")))


def test_a_team_that_cannot_answer_misses(ward):
    ward.players["doctor"] = lambda _: "I AGREE."
    [arm] = ward.run("mediq", collaborations=["team"])
    assert (arm["filed"]["accuracy"], arm["filed"]["not_answered"]) == (0, 2)


def test_a_teams_report_holds_its_own_decision(ward):
    ward.write(RECORDS[:1])
    ward.players["doctor"] = specialists
    ward.players["patient"] = lambda b: "[END]" if "Rest." in last_text(b) else "Since Monday."
    ward.run("ai-hospital", collaborations=["team"], assessor="none")
    assert all("the examiner" in text_of(body) for body in ward.sent("doctor"))
    filed = ward.rows()["belly"]["conclusion"]
    assert (list(filed["diagnoses"]), filed["report"]["rationale"]) == ([RIGHT], "my rationale")


def test_team_and_panel_are_3mdbench_doctors_with_photo_and_cues(clinic):
    def member(body):
        return filing(body, photos.verdict(body)) if wants_json(body) else photos.doctor(body)

    def moderator(body):
        if not wants_json(body):
            return re.search(r"My \w+ troubles me", text_of(body))[0]
        keys = keys_asked(body)
        return member(body) if "diagnoses" in keys else json.dumps({keys[0]: []})

    clinic.players |= {
        "team": lambda body: specialists(body, photos.verdict(body), "Nine days"),
        "doctor": member,
        "chair": moderator,
    }
    cues = clinic.folder / "cues.csv"
    cues.write_text("id,cues\n" + "".join(f"{case[0]},vitiligo\n" for case in photos.CASES))
    doctor, variant = clinic.spec("doctor"), {"variant": "rationale-cues"}
    panel = {"doctors": [f"a={doctor}", f"b={doctor}"], "moderator": clinic.spec("chair")}
    arms = [
        {"doctor": clinic.spec("team"), "collaboration": "team", **variant},
        {**panel, "collaboration": "panel", **variant},
    ]
    assert clinic.run(doctors=None, arms=arms, cues=cues)
    team, panel = mmbench.write_report(clinic.out)["arms"]
    assert team["told"]["accuracy"] == team["filed"]["accuracy"] == 0.75
    assert (panel["filed"]["accuracy"], panel["told"], panel["mini_cex"]) == (0.75, None, None)
    assert panel["rounds"]["consensus"] == 1
    for body in clinic.sent("team") + clinic.sent("doctor"):
        assert photos_of(body)
        assert "1. vitiligo" in text_of(body)
    assert not any(
        photos_of(body) or "1. vitiligo" in text_of(body) for body in clinic.sent("chair")
    )
    assert mmbench.compare(clinic.out, baseline=panel["name"])["comparisons"][0]["cases"] == 4


def test_3mdbench_without_the_list_is_scored_in_the_hierarchy(clinic):
    assert clinic.run(open_ended=True)
    arm = clinic.arm()
    assert arm["name"] == "doctor/open"
    assert "vitiligo" not in " ".join(map(text_of, clinic.sent("doctor")))
    assert "from the list" not in " ".join(map(text_of, clinic.sent("doctor")))
    # Psoriasis for eczema shares only the chapter.
    links = read_run(clinic.out).records[0].links
    assert (links["herpes zoster"].code[:3], links["psoriasis"].code[:3]) == ("B02", "L40")
    assert arm["told"]["category"] == arm["filed"]["category"] == 0.75
    assert arm["told"]["closeness"] == pytest.approx((3 + 1 / 3) / 4)
