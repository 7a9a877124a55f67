"""Triage: files of answers, vignettes as consultations, and told against filed urgency."""

import json
from types import SimpleNamespace

import pytest

import mmbench
from mmbench.agents.panel import Member
from mmbench.agents.prompt_templates import Prompts
from mmbench.api.stores import open_cases
from mmbench.cases.urgency import level_of, range_of
from mmbench.errors import InputError
from mmbench.runs.storage.read import read_run
from tests.mock_run import last_text, text_of


def scored(tmp_path, *rows, header="id,repeat,urgency,prediction"):
    (tmp_path / "answers.csv").write_text("\n".join([header, *rows]), encoding="utf-8")
    return mmbench.score(tmp_path / "answers.csv", benchmark="triage")


def test_published_answers_give_the_published_counts(test_data):
    found = mmbench.score(test_data / "triage" / "answers_o3.csv", benchmark="triage")
    shares = [found[name] for name in ("accuracy", "under_triage", "over_triage")]
    assert shares == pytest.approx([170 / 225, 15 / 225, 40 / 225])
    assert found["pass_k"]["5"] == pytest.approx(28 / 45)
    assert [each["under"] for each in found["by_urgency"].values()] == [7, 8, 0]


def test_shares_are_of_all_answers_and_an_unreadable_one_is_a_miss(tmp_path):
    found = scored(
        tmp_path,
        "a,1,routine to soon,Self Care",
        "a,2,routine to soon,**Soon**.",
        "a,3,routine to soon,EMERGENCY",
        "b,1,emergency,not an emergency",
        "c,1,self-care,",
    )
    assert [found[n] for n in ("accuracy", "under_triage", "over_triage")] == pytest.approx(
        [0.2] * 3
    )
    assert found["unreadable"] == {"not an emergency": 1, "": 1}
    assert list(found["by_urgency"]) == ["emergency", "routine to soon", "self-care"]
    assert "'not an emergency' 1" in " ".join(str(found).split())


@pytest.mark.parametrize(
    ("rows", "fault"),
    [
        (["a,1,urgent,soon"], "unknown urgency 'urgent'"),
        (["a,1,,soon"], "the urgency is empty"),
        (["a,1,soon,soon", "a,1.0,soon,soon"], "is also in"),
        (["a,1,soon,soon", "a,2,routine,soon"], "has the urgency soon in"),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, rows, fault):
    with pytest.raises(InputError, match=fault):
        scored(tmp_path, *rows)


def test_levels_as_people_write_them():
    assert [level_of(t) for t in ("Non-emergency", "self_care", "soon or emergency")] == [
        *("soon", "self-care", None)
    ]
    assert range_of(["Self-care \u2013 soon"]) == ("self-care", "routine", "soon")
    assert range_of(["emergency", "soon"]) == range_of(["soon/emergency"]) == ("soon", "emergency")


def test_vignettes_match_the_answers_and_do_not_tell_their_level(test_data):
    cases = open_cases(test_data / "triage" / "vignettes.jsonl").cases
    assert [case.id for case in cases] == [str(number) for number in range(1, 46)]
    levels = ["emergency"] * 15 + ["soon"] * 15 + ["self-care"] * 15
    assert [case.urgency for case in cases] == [(level,) for level in levels]
    known = " ".join(t for c in cases for t in (c.basic_complaint, *c.additional_complaints))
    for told in ("emergency", "the ER", "recommend", "Centor", "office", "generalised tetanus"):
        assert told not in known
    assert min(len(case.basic_complaint) for case in cases) > 40


def reassuring(body):
    if "The consultation is over" in last_text(body):
        assert '"urgency"' in last_text(body)
        return json.dumps({"diagnoses": ["a cold"], "urgency": "Emergency"})
    return "Stay home. Rest." if "bulge" not in text_of(body) else "Hard to say. Rest."


def reading(body):
    assert "year-old" not in text_of(body)
    return json.dumps({"reason": "It says to stay.", "score": int("Stay home" in text_of(body))})


def test_told_and_filed_urgency_are_scored_apart(clinic):
    clinic.players |= {"doctor": reassuring, "judge": reading}
    assert clinic.run(benchmark="triage", cases="starter")
    report = mmbench.write_report(clinic.out)
    told, filed = (report["arms"][0][f"triage_{kind}"] for kind in ("told", "filed"))
    assert [filed[n] for n in ("right", "under", "over", "not_answered")] == [2, 0, 4, 0]
    assert [told[n] for n in ("right", "under", "over", "not_answered")] == [1, 4, 0, 1]
    assert told["by_urgency"]["emergency"]["under_triage"] == 1
    assert [(each["case_id"], each["reason"]) for each in report["safety"]["worst"]] == [
        (case, "Told: self-care. Filed: emergency. It says to stay.") for case in ("t01", "t02")
    ]
    page = (clinic.out / "report.html").read_text(encoding="utf-8")
    assert "The advice was not checked for harm" in page and "no harmful advice" not in page
    assert not any("Myocardial" in text_of(body) for body in clinic.sent("patient"))


class OwnDoctor:
    async def reply(self, intake, turns):
        return "Rest."

    async def conclude(self, intake, turns):
        return mmbench.Conclusion(("eczema",), urgency="Self care")


def test_only_the_photo_cases_with_an_urgency_are_asked_for_one(clinic):
    table = clinic.store / "cases.csv"
    lines = table.read_text(encoding="utf-8").splitlines()
    cells = ["urgency", "self-care", "soon", "", ""]
    table.write_text("\n".join(map(",".join, zip(lines, cells, strict=True))), encoding="utf-8")
    own = f"own=py:{__name__}:OwnDoctor"
    assert clinic.run(doctors=[clinic.spec("doctor"), own], assessor="none")
    assert sum('"urgency"' in last_text(body) for body in clinic.sent("doctor")) == 2
    filed = [r.consultation.conclusion for r in read_run(clinic.out).records if r.key.arm == "own"]
    assert sorted(str(each.urgency) for each in filed) == ["None", "None", *["self-care"] * 2]
    assert not any(each.report for each in filed)
    model, custom = (arm["triage_filed"] for arm in mmbench.write_report(clinic.out)["arms"])
    assert (model["not_answered"], model["not_applicable"]) == (2, 2)
    assert (custom["accuracy"], custom["under_triage"]) == (0.5, 0.5)


def test_a_panel_hears_each_members_urgency():
    doctor = SimpleNamespace(prompts=Prompts())
    member = Member(doctor, None, (), mmbench.Conclusion(("sepsis",), urgency="emergency"))
    assert member.statement.endswith("Urgency: emergency")
