import json
import re

import pytest

import mmbench
from mmbench.errors import InputError
from mmbench.runs.storage.read import read_run
from mmbench.scoring.human_ratings import kappas, read_ratings
from mmbench.stats.agreement import mean_ranks
from tests import mock_run as play
from tests.mock_run import CRITERIA, invoke, text_of
from tests.scoring.audit.test_fact_checker import embeddings


def test_the_papers_mean_ranks_come_out(test_data):
    table = json.loads((test_data / "3mdbench/table3.json").read_text())
    ranks = mean_ranks(
        [table[name] for name in ("instruction_following", "relevance", "factuality")]
    )
    assert ranks == pytest.approx(table["published_mean_rank"], abs=0.005)


def test_the_dermatologists_kappas_come_out(test_data):
    scores = {}
    for mark in read_ratings(test_data / "craft-md/dermatologist_ratings.csv"):
        by_item = scores.setdefault(mark.rater, {}).setdefault(mark.criterion, {})
        by_item[mark.item, mark.system] = mark.score
    expected = json.loads((test_data / "craft-md/dermatologist_ratings_expected.json").read_text())
    right = {name: each["kappa_sklearn"] for name, each in expected["d1_vs_d2"].items()}
    assert kappas(scores["d1"], scores["d2"]) == pytest.approx(right, abs=1e-12)


def test_a_rater_typed_in_several_ways_is_one(tmp_path):
    rows = "".join(f"1,a,{name},1.1,1\n" for name in ["r1", "R1.", "\uff521"])
    (tmp_path / "r.csv").write_text("item,system,rater,criterion,score\n" + rows, "utf-8")
    assert {mark.rater for mark in read_ratings(tmp_path / "r.csv")} == {"r1"}


def discerning(body):
    signs = [
        "operations, and do|past surgery",
        "When did it start|How long has it",
        "I say so|points to",
        "I am sorry|I am glad",
        "as you prefer|your fear, and",
        "patch tests|under a lamp",
        "moisturiser|warm compress",
        "This is eczema|have a stye",
    ]
    marks = [int(bool(re.search(sign, text_of(body)))) for sign in signs]
    return json.dumps(dict(zip(CRITERIA, marks, strict=True)))


def test_the_pairs_pass_a_discerning_judge_and_the_report_marks_the_rest(clinic):
    clinic.run(limit=1)
    assert "UNTRIED" in invoke("report", clinic.out, "--details").stdout
    clinic.players["keen"] = discerning
    candidates = [clinic.spec("judge"), clinic.spec("keen")]
    for _ in range(2):
        verdicts = mmbench.qualify_assessors(candidates, run=clinic.out)
    assert [(v["pairs"], v["share_right"], v["passed"]) for v in verdicts["assessors"]] == [
        (16, 0, False),
        (16, 1, True),
    ]
    assert len(clinic.sent("keen")) == 18
    assert clinic.arm()["judge_passed"] is False
    assert "FAILED" in (clinic.out / "report.html").read_text()


def test_agreement_with_people_against_arithmetic(clinic):
    clinic.run(assessor="none", variants=["dialogue-image", "dialogue"])
    clinic.players["judge"] = lambda body: (
        play.judge(body).replace('"1.1": 1', '"1.1": 0')
        if re.search("ribs|molar", text_of(body))
        else play.judge(body)
    )
    # The judge gives 1, 1, 0, 0: kappa 1 with the first rater and 1/2 with the second.
    rows = ["Item;System;Rater;Criterion;Score;Text"]
    for rater, scores in {"a": "1100", "b": ["Yes", "no", "no", "no"]}.items():
        for case, score in zip(play.CASES, scores, strict=True):
            rows.append(f"{case[0]};doctor;{rater};1,1;{score};{case[4]}")
    table = clinic.folder / "ratings.csv"
    table.write_text("\n".join(rows))
    words = [
        "qualify",
        "assessors",
        clinic.out,
        "--assessor",
        clinic.spec("judge"),
        "--ratings",
        table,
    ]
    [found] = json.loads(invoke(*words, "--json").stdout)["assessors"]
    assert (found["kappa"], found["kappa_between_people"], found["f1"]) == (0.75, 0.5, 1)
    assert (len(clinic.sent("judge")), found["passed"]) == (8, None)
    assert clinic.arm()["headline"] == "filed"
    table.write_text("\n".join([*rows, "id-007;doctor;c;1.1;7;", "id-999;doctor;c;1.1;1;"]))
    with pytest.raises(InputError, match=r"(?s)row 10: '7' is off the scale.*row 11: 0 consult"):
        mmbench.qualify_assessors([clinic.spec("judge")], run=clinic.out, ratings=table)


def test_a_judge_passes_on_enough_ratings_and_not_by_skipping_them(clinic):
    clinic.run(temperament="all", assessor="none")
    rows = ["item,system,temperament,rater,criterion,score"] + [
        f"{row['case_id']},doctor,{row['temperament']},a,{name},{int(row['case_id'] < 'id-009')}"
        for row in clinic.rows()
        for name in CRITERIA
    ]
    (clinic.folder / "ratings.csv").write_text("\n".join(rows))

    def agreeing(body):
        if "Score the doctor" not in text_of(body):
            return play.judge(body)
        return json.dumps(dict.fromkeys(CRITERIA, int(not re.search("ribs|molar", text_of(body)))))

    clinic.players |= {
        "a": agreeing,
        "b": lambda b: "No." if "molar" in text_of(b) else agreeing(b),
    }
    verdicts = mmbench.qualify_assessors(
        [clinic.spec("a"), clinic.spec("b")], run=clinic.out, ratings=clinic.folder / "ratings.csv"
    )
    assert [(v["kappa"], v["unscored"], v["passed"]) for v in verdicts["assessors"]] == [
        (1, 0, True),
        (1, 4, False),
    ]
    assert mmbench.assess(clinic.out, assessor=clinic.spec("a"), embedder="none").ok
    assert (clinic.arm()["headline"], clinic.arm()["judge_passed"]) == ("told", True)


def test_patients_are_ranked(clinic, monkeypatch):
    monkeypatch.setattr("mmbench.scoring.audit.fact_checker._best_threshold", lambda high, low: 0.5)
    clinic.players |= {
        "embed": embeddings,
        "shy": lambda body: "" if "molar" in text_of(body) else play.patient(body),
        "liar": lambda body: play.patient(body).replace("Nine days.", "I have a fever."),
        "judge": lambda body: json.dumps(
            {"following": 2, "relevance@3": 0, "relevance@5": 1}
            if "a fever" in text_of(body)
            else {"following": 5, "relevance@3": 1, "relevance@5": 1}
        ),
    }
    found = mmbench.qualify_patients(
        [clinic.spec(name) for name in ("liar", "patient", "shy")],
        out=clinic.out,
        cases=clinic.store,
        doctors=[clinic.spec("doctor")],
        assessor=clinic.spec("judge"),
        embedder=clinic.spec("embed"),
    )
    names = ("instruction_following", "relevance", "factuality")
    table = [
        [*(row[name]["share"] for name in names), row["mean_rank"]] for row in found["patients"]
    ]
    assert table == [[2, 0.5, 0, 3], [5, 1, 1, 3.5 / 3], [4, 0.75, 1, 5.5 / 3]]


@pytest.mark.real_model
def test_a_real_model_plays_judges_and_looks_for_contradictions(clinic):
    models = {"small": {"model": "hf:HuggingFaceTB/SmolLM2-135M-Instruct", "max_tokens": 24}}
    found = mmbench.qualify_patients(
        ["small"],
        out=clinic.out,
        cases=clinic.store,
        limit=1,
        max_utterances=3,
        doctors=[clinic.spec("doctor")],
        assessor="small",
        contradictions="assessor",
        models=models,
    )
    assert found["complete"] and found["patients"][0]["instruction_following"]["share"] in range(
        1, 6
    )
    [record] = read_run(clinic.out / "small").records
    assert len(record.facts.verdicts) == 1 and 0.2 < record.facts.threshold < 0.7
