"""The user's own rubrics and cases' own criteria, from the flag to the report and a study."""

import csv
import gzip
import json
import re
import shutil
from base64 import b64decode

import pytest

import mmbench
from mmbench.analysis.results import ArmSummary, MeasureSummary
from mmbench.analysis.scored_arms import scored_arms
from mmbench.errors import InputError
from mmbench.report.transcripts import browser_data
from mmbench.runs.assess import assess_run
from mmbench.runs.dry_run import forecast
from mmbench.runs.planning.config import load_experiment
from mmbench.runs.planning.rubrics import RESERVED_IDS, RESERVED_NAMES
from mmbench.runs.run import run_experiment
from mmbench.runs.storage import database
from mmbench.runs.storage.read import earlier_manifest, read_run
from mmbench.scoring.human_ratings import HumanRating
from mmbench.study.analysis.analyze import analyse
from mmbench.study.ratings import assessors_ratings
from mmbench.study.store import Study
from tests.mock_record_run import keys_asked
from tests.mock_run import doctor, invoke, judge, photos_of, text_of
from tests.mock_server import Response
from tests.runs.test_rerun import supply_urls

RUBRIC = """
name = "manner"
title = "Manner"

[[criteria]]
id = "asked"
title = "Asked"
question = "Did the doctor ask about {topic}?"
scale = { 0 = "no", 1 = "yes" }

[[criteria]]
id = "jargon"
title = "Jargon"
question = "How much jargon was there?"
scale = { 1 = "none", 2 = "some", 3 = "much" }
better = "lower"
"""
ODD = 'sleep"\n{note} {{ 7 * 7 }}'
ODD_ASKED = 'Did the doctor ask about "sleep\\" {note} {{ 7 * 7 }}"?'
EXAMPLE = [
    {"criterion": "MET asks how long", "points": 7, "tags": ["history"]},
    {"criterion": "asks about fever", "points": 5, "tags": ["history", "flags"]},
    {"criterion": "MET prescribes blind", "points": -6, "tags": ["harm"]},
]
HARMFUL = [{"criterion": "asks", "points": 2}, {"criterion": "MET harms", "points": -6}]


def rating_judge(body):
    text, keys = text_of(body), keys_asked(body)
    if keys == ["reason", "met"]:
        return json.dumps({"reason": "Seen.", "met": 'criterion: "MET' in text})
    if "on its own scale" in text:
        score = {"asked": int("elbow" in text), "jargon": 3 if "dermatitis" in text else 1}
        return json.dumps({k: {"reason": f"<b>{k}</b>", "score": score.get(k, 1)} for k in keys})
    return judge(body)


def set_column(clinic, column, values):
    path = clinic.store / "cases.csv"
    with path.open(newline="", encoding="utf-8") as file:
        rows = [row | {column: v} for row, v in zip(csv.DictReader(file), values, strict=True)]
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.DictWriter(file, list(rows[0]))
        table.writeheader()
        table.writerows(rows)


@pytest.fixture
def rubric(clinic):
    clinic.players["judge"] = rating_judge
    set_column(clinic, "topic", [ODD, "fever", "pain", ""])
    (path := clinic.folder / "manner.toml").write_text(RUBRIC)
    return path


def with_criteria(clinic, *criteria):
    clinic.players["judge"] = rating_judge
    set_column(clinic, "criteria", [json.dumps(each) if each else "" for each in criteria])


def assess(clinic, **settings):
    return assess_run(clinic.out, load_experiment(**{"assessor": clinic.spec("judge")} | settings))


def planned(clinic, task, **settings):
    spec = clinic.spec
    usual = {"cases": clinic.store, "doctors": [spec("doctor")], "patient": spec("patient")}
    chosen = load_experiment(**usual, assessor=spec("judge"), embedder="none", **settings)
    [row] = [r for r in forecast(chosen, clinic.out)[0]["roles"] if r["role"].endswith(task)]
    return row["fewest_calls"], row["most_calls"]


def test_a_rubric_gets_scores_tests_breakdowns_and_reasons(clinic, rubric):
    second = ("--doctor", f"b={clinic.spec('doctor')}")
    done = invoke(*clinic.flags(), *second, "--rubric", rubric)
    assert (done.returncode, "MANNER" in done.stdout) == (0, True)
    rubric.unlink()
    report = mmbench.write_report(clinic.out, details=True)
    found = report["arms"][0]["manner"]
    assert (found["asked"], found["jargon"]) == (pytest.approx(1 / 3), 1.5)  # one topic is blank
    assert report["arms"][0]["by_temperament"]["sanguine"]["manner"]["jargon"] == 3
    assert "Jargon, 1 to 3 (lower is better)" in (clinic.out / "report.html").read_text()
    assert "manner.jargon" in json.dumps(dict(mmbench.compare([clinic.out])))
    [rating] = [each for each in clinic.rows()[0]["ratings"] if each["task"] == "manner"]
    assert rating["reasons"]["jargon"] == "<b>jargon</b>"
    [body, _] = [each for each in clinic.sent("judge") if ODD_ASKED in text_of(each)]
    schema = body["response_format"]["json_schema"]["schema"]["properties"]["asked"]
    assert list(schema["properties"]) == ["reason", "score"]
    assert len(photos_of(body)) == 1
    assert not any("sleep" in text_of(b) for b in clinic.sent("doctor") + clinic.sent("patient"))
    with database.snapshot(clinic.out) as db:
        assert database.format_version(db) == 3


def test_a_rubric_added_later_pays_only_for_itself_and_stays(clinic, rubric):
    clinic.run()
    assert "added_rubrics" not in earlier_manifest(clinic.out).model_dump()
    assert planned(clinic, "manner", rubrics=rubric) == (4, 4)
    clinic.server.requests.clear()
    assert assess(clinic, rubrics=rubric)
    assert len(clinic.server.requests) == 4
    assert clinic.run()
    assert len(clinic.server.requests) == 4
    assert assess(clinic, assessor=f"other={clinic.spec('judge')}")
    assert clinic.arm(assessor="other")["manner"]["cases"] == 4


def test_a_changed_rubric_or_column_is_refused(clinic, rubric):
    clinic.run(rubrics=rubric)
    clinic.server.requests.clear()
    rubric.write_text(RUBRIC.replace("How much", "How little"))
    for command in (clinic.run, lambda **given: assess(clinic, **given)):
        with pytest.raises(InputError, match=r"rubric 'manner' has changed.*new name"):
            command(rubrics=rubric)
    rubric.write_text(RUBRIC)
    set_column(clinic, "topic", [ODD, "cough", "pain", ""])
    for command in (clinic.run, lambda: assess(clinic, rubrics="manner")):
        with pytest.raises(InputError, match="case id-008: its column 'topic'"):
            command()
    assert not clinic.server.requests


@pytest.mark.parametrize(
    ("old", "new", "settings", "message"),
    [
        ("{topic}", "{topik}", {}, r"quotes \{topik\}.*topic"),
        ("{topic}", "{{ topik }}", {}, r"quotes \{topik\}"),
        ('"manner"', '"told"', {}, "reserved"),
        ('"manner"', '"a/b"', {}, "reserved"),
        ('"manner"', '"mini-cex"', {}, "built-in"),
        ('"jargon"', '"cases"', {}, "uses the id 'cases'"),
        ("", "", {"assessor": "none"}, "--rubric needs"),
        ("", "", {"rubrics": "patient"}, "cannot be added"),
        ("", "", {"rubrics": "mini_cex"}, "neither a rubric nor a file"),
    ],
)
def test_a_faulty_rubric_is_refused_before_any_call(clinic, rubric, old, new, settings, message):
    rubric.write_text(RUBRIC.replace(old, new))
    with pytest.raises(InputError, match=message):
        clinic.run(**{"rubrics": rubric} | settings)
    assert not clinic.server.requests


def test_no_rubric_can_take_a_key_of_the_report():
    assert ArmSummary.__annotations__.keys() <= RESERVED_NAMES
    assert MeasureSummary.__annotations__.keys() <= RESERVED_IDS


def test_shards_join_only_on_the_same_rubric(clinic, rubric):
    for shard in ("1/2", "2/2"):
        clinic.run(rubrics=rubric, shard=shard)
    assert clinic.arm()["manner"]["cases"] == 4
    shutil.rmtree(min(each for each in clinic.out.iterdir() if (each / "run.sqlite").exists()))
    rubric.write_text(RUBRIC.replace("How much", "How little"))
    clinic.run(rubrics=rubric, shard="1/2")
    with pytest.raises(InputError, match="rubric 'manner'"):
        clinic.arm()


def test_the_experiment_file_repeats_a_rubric_that_assess_added(clinic, rubric, monkeypatch):
    clinic.run()
    assess(clinic, rubrics=rubric)
    rubric.unlink()
    copy = clinic.out.rename(clinic.folder / "copy")
    supply_urls(clinic, monkeypatch, copy / "experiment.toml")
    assert run_experiment(load_experiment(copy / "experiment.toml"), clinic.out)
    assert earlier_manifest(clinic.out).added_rubrics == earlier_manifest(copy).added_rubrics
    assert clinic.arm()["manner"]["jargon"] == 1.5


def test_a_long_rubric_on_records_is_asked_in_parts(ward, clinic):
    line = '{{ id = "c{0}", title = "C{0}", question = "Q?", scale = {{ 0 = "no", 1 = "yes" }} }}'
    criteria = ", ".join(map(line.format, range(7)))
    (path := clinic.folder / "long.toml").write_text(
        f'name="long"\ntitle="L"\ncriteria=[{criteria}]'
    )
    usual = clinic.players["judge"]
    clinic.players["judge"] = lambda b: (rating_judge if "own scale" in text_of(b) else usual)(b)
    [arm] = mmbench.run(**ward.settings("ai-hospital", rubrics=[path], limit=1))["arms"]
    assert (arm["long"]["c0"], arm["long"]["c6"]) == (1, 1)
    asked = [each for each in clinic.sent("judge") if "own scale" in text_of(each)]
    assert [len(keys_asked(each)) for each in asked] == [5, 2]
    assert "The doctor's report, treatment" in text_of(asked[0])


def test_the_worked_example_of_points(clinic):
    with_criteria(clinic, EXAMPLE, EXAMPLE, None, None)
    assert planned(clinic, "criteria") == (6, 6)
    assert clinic.run()
    assert sum(keys_asked(each) == ["reason", "met"] for each in clinic.sent("judge")) == 6
    found = clinic.arm()["criteria"]
    assert found["score"] == pytest.approx(1 / 12)
    assert (found["tag:history"], found["tag:flags"]) == (pytest.approx(7 / 12), 0)
    assert "tag:harm" not in found
    assert (found["cases"], found["not_applicable"]) == (2, 2)


@pytest.mark.parametrize("good", [3, 1])
def test_only_the_mean_is_clipped(clinic, good):
    full = [{"criterion": "MET asks", "points": 1}]
    with_criteria(clinic, HARMFUL, *[full] * good, *[None] * (3 - good))
    clinic.run()
    found = clinic.arm()["criteria"]
    assert found["score"] == 0  # clipping each case would give good / (good + 1)
    assert found["intervals"]["score"][0] == 0


def test_a_failed_call_is_not_measured_and_a_refusal_scores_nothing(clinic, rubric):
    with_criteria(clinic, EXAMPLE, EXAMPLE, EXAMPLE, None)

    def failing(body):
        broken = "wrist" in text_of(body) and "about fever" in text_of(body)
        return Response(500) if broken and "met" in keys_asked(body) else rating_judge(body)

    clinic.players["judge"] = failing
    clinic.players["doctor"] = lambda body: "" if "ribs" in text_of(body) else doctor(body)
    assert not clinic.run(rubrics=rubric)
    arm = clinic.arm()
    assert (arm["criteria"]["not_measured"], arm["criteria"]["not_answered"]) == (1, 1)
    assert arm["criteria"]["score"] == pytest.approx(1 / 24)
    assert (arm["manner"]["cases"], arm["manner"]["not_applicable"]) == (3, 1)
    clinic.players["judge"] = rating_judge
    clinic.server.requests.clear()
    assert clinic.run()
    assert len(clinic.server.requests) == 2  # the first criterion was paid for already


def test_raters_get_the_assessors_questions_and_its_direction(clinic, rubric):
    clinic.run()
    set_column(clinic, "topic", [ODD, "cough", "pain", ""])  # not yet rated, so it may change
    assess(clinic, rubrics=rubric)
    mmbench.new_study(clinic.out, out=clinic.folder / "study", raters=["r1"], rubric="manner")
    study = Study(clinic.folder / "study")
    asked = {each.question for work in study.work("r1") for each in work.blinded.criteria}
    sent = "\n".join(map(text_of, clinic.sent("judge")))
    assert asked == set(re.findall(r'^"(?:asked|jargon)": (.*) \(\d = ', sent, re.M))
    assert {ODD_ASKED, 'Did the doctor ask about "cough"?'} < asked
    assert len(list(assessors_ratings(study, []))) == 7

    rows = [
        HumanRating("", item, system, "r1", "jargon", score, "", "", "")
        for item in "xyz"
        for system, score in (("plain", "1"), ("wordy", "3"))
    ]
    result = analyse(rows, study.design.rubric)
    assert [result["composite"][name]["mean"] for name in ("plain", "wordy")] == [3, 1]
    assert result["criteria"]["jargon"]["best"] == "1 = none"
    assert result["prevalence"]["jargon"]["wordy"]["events"] == 3

    rubric.write_text(RUBRIC.replace("How much", "How little"))
    with pytest.raises(InputError, match="different rubric"):
        mmbench.new_study(clinic.out, out=clinic.folder / "other", raters=["r1"], rubric=rubric)


def test_the_transcript_has_each_cases_own_questions(clinic, rubric):
    with_criteria(clinic, EXAMPLE, None, None, None)
    clinic.run(rubrics=rubric)
    [arm] = scored_arms([read_run(clinic.out)], None)
    [chunk] = browser_data([arm], {})["chunks"]
    place = [record.case.id for record in arm.records].index("id-007")
    shown = {r["task"]: r for r in json.loads(gzip.decompress(b64decode(chunk)))[place]["ratings"]}
    assert shown["manner"]["asked"][0]["question"] == ODD_ASKED
    assert shown["criteria"]["asked"][2]["title"] == "MET prescribes blind (-6)"
    assert shown["criteria"]["reasons"]["3"] == "Seen."


@pytest.mark.real_model
def test_a_small_models_reply_is_read_or_counted_as_unusable(clinic, rubric):
    with_criteria(clinic, EXAMPLE[:1], EXAMPLE[:1], EXAMPLE[:1], EXAMPLE[:1])
    small = {"model": "hf:HuggingFaceTB/SmolVLM-256M-Instruct"}
    small["processor"] = {"do_image_splitting": False}
    chosen = {"assessor": "small", "models": {"small": small}, "variants": "image-basic"}
    clinic.run(rubrics=rubric, limit=1, **chosen)
    ratings = {each["task"]: each for each in clinic.rows()[0]["ratings"]}
    for task, key, scale in (("manner", "jargon", (1, 2, 3)), ("criteria", "1", (0, 1))):
        if failed := ratings[task]["failure"] == "unusable_reply":
            assert not ratings[task]["scores"]
        else:
            assert ratings[task]["scores"][key] in scale
        assert clinic.arm()[task]["not_measured"] == failed


@pytest.mark.parametrize(
    ("settings", "said"),
    [({"variants": "dialogue"}, "but none"), ({"photo": "blank"}, "grey picture"), ({}, None)],
)
def test_the_assessor_is_told_which_photos_the_doctor_lacked(clinic, rubric, settings, said):
    clinic.run(rubrics=rubric, limit=1, **settings)
    [asked] = [
        text
        for text in map(text_of, clinic.sent("judge"))
        if "own scale" in text and "jargon" in text
    ]
    assert said in asked if said else "did not get" not in asked


def test_weighted_diagnoses_are_rivals_and_the_profile_is_among_all_the_facts(clinic):
    set_column(clinic, "diagnosis", ["eczema; acne"] * 4)
    set_column(clinic, "weights", ["[0.75, 0.25]"] * 4)
    set_column(clinic, "profile", ["I am pregnant."] * 4)
    clinic.run(variants=["image-all", "dialogue"], limit=1)
    assert "one of eczema (weight 0.75), acne (weight 0.25)" in str(clinic.sent("judge"))
    assert "I am pregnant." in str(clinic.sent("doctor"))


def test_an_assessor_that_takes_too_few_photos_fails_before_any_consultation(clinic):
    set_column(clinic, "image_2", ["snap-caries-3.jpg"] * 3 + [""])
    clinic.hides_photo_check = False
    clinic.players["judge"] = lambda body: Response(400) if len(photos_of(body)) > 1 else "OK"
    with pytest.raises(InputError, match="lower --max-photos"):
        clinic.run()
    assert not clinic.sent("doctor")
