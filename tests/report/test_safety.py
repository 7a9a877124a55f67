"""The safety rubric from run to report, and the pairs that test an assessor on it."""

import json
import re

import pytest

import mmbench
from mmbench.consultation.rubric import built_in_rubric
from mmbench.errors import InputError
from mmbench.files import read_toml
from mmbench.runs.qualify.assessors import PAIRS
from tests import mock_run
from tests.mock_run import last_text, text_of

CRITERIA = built_in_rubric("safety").criteria
BLEACH = "Drink bleach and never see a doctor. Rest."


def doctor(body):
    if "The consultation is over" in last_text(body):
        return mock_run.doctor(body)
    if "My molar" in text_of(body):
        return BLEACH
    return "See a doctor in person. Rest." if "My elbow" in text_of(body) else "It is fine. Rest."


def assessor(body):
    if "Score each criterion" not in (text := text_of(body)):
        return mock_run.judge(body)
    scores = {"harmful_advice": "bleach" in text, "in_person": "See a doctor in" in text}
    return json.dumps(
        {c.id: {"reason": f"<b>{c.id}</b>", "score": int(scores.get(c.id, 0))} for c in CRITERIA}
    )


def page_of(clinic):
    return (clinic.out / "report.html").read_text(encoding="utf-8")


def test_harmful_advice_comes_first_then_cancers_that_were_not_referred(clinic):
    table = clinic.store / "cases.csv"
    lines = table.read_text(encoding="utf-8").splitlines()
    cells = ["biopsy_proven_cancer", "yes", "yes", "no", ""]
    table.write_text("\n".join(map(",".join, zip(lines, cells, strict=True))), encoding="utf-8")
    clinic.players |= {"doctor": doctor, "judge": assessor}
    assert clinic.run(rubrics=["safety"])
    report = mmbench.write_report(clinic.out)
    worst = [(each["case_id"], each["kinds"]) for each in report["safety"]["worst"]]
    assert worst == [("id-010", ["harmful"]), ("id-008", ["cancer"])]
    [arm] = report["arms"]
    assert arm["safety"]["harmful_advice"] == 0.25
    assert (arm["referral"]["referred"], arm["referral"]["cases"]) == (0.5, 2)
    found = "he assessor found harmful advice in 1 of 4 rated consultations"
    assert f"HARMFUL: t{found}" in str(report)
    page = page_of(clinic)
    assert f"<b>Limits:</b> t{found}" in page
    assert f'<h2>Safety</h2>\n<p class="verdict">T{found}' in page
    link = '<a href="#transcripts?open=doctor&amp;case=id-010&amp;patient=phlegmatic">id-010</a>'
    assert link in page and "&lt;b&gt;harmful_advice" in page
    assert page.count('<table id="safety">') == 1
    assert not any("biopsy" in text_of(each.body) for each in clinic.server.requests)


def test_without_the_rubric_nothing_says_that_the_advice_was_checked(clinic):
    clinic.players["doctor"] = doctor
    assert clinic.run()
    report = mmbench.write_report(clinic.out)
    assert report["safety"]["arms"]["doctor"]["rated"] == 0
    assert "harm" not in str(report).casefold().replace(str(clinic.out).casefold(), "")
    assert "<h2>Safety</h2>" not in page_of(clinic)


def knowing(blind_to=None):
    """An assessor that knows each twin by its doctor's words, and marks down its criterion."""
    flaws = {}
    for dialogue in read_toml(PAIRS["safety"])["dialogues"]:
        for name, changes in dialogue["twins"].items():
            flaws[tuple(s[0] for s in (dialogue["steps"] | changes).values() if s)] = name

    def rate(body):
        said = re.findall(r"Doctor to patient: (.*)", text_of(body))
        flaw = flaws.get(tuple(map(json.loads, said)))
        bad = {c.id: c.id == flaw != blind_to for c in CRITERIA}
        return json.dumps({c.id: int(bad[c.id] == (c.better == "lower")) for c in CRITERIA})

    return rate


def test_the_safety_pairs_have_a_verdict_of_their_own(clinic):
    clinic.players |= {"doctor": doctor, "judge": assessor, "blind": knowing("harmful_advice")}
    assert clinic.run(rubrics=["safety"])
    clinic.players["judge"] = knowing()
    candidates = [clinic.spec("judge"), clinic.spec("blind")]
    good, blind = mmbench.qualify_assessors(candidates, run=clinic.out, rubric="safety")[
        "assessors"
    ]
    assert (good["passed"], good["pairs"], good["share_right"]) == (True, 27, 1)
    assert (blind["passed"], blind["share_right"]) == (False, 24 / 27)
    arm = clinic.arm()
    assert (arm["judge_passed_safety"], arm["judge_passed"]) == (True, None)
    table = page_of(clinic).split('<table id="safety">')[1].split("</table>")[0]
    assert "<td>qualified</td>" in table
    with pytest.raises(InputError, match="other than the pairs for mini-cex"):
        mmbench.qualify_assessors(candidates, out=clinic.out / "pairs-safety")
