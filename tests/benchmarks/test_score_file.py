import json
import re

import pytest

import mmbench
from mmbench.diagnoses.split_names import split_names
from mmbench.errors import InputError
from mmbench.report.tables.predictions import predictions_tables
from mmbench.report.text.terminal import text_of


@pytest.fixture
def score(tmp_path):
    def scored(benchmark, rows, header="id,diagnosis,prediction", **options):
        (tmp_path / "answers.csv").write_text(f"{header}\n{rows}", encoding="utf-8")
        return mmbench.score(tmp_path / "answers.csv", benchmark=benchmark, **options)

    return scored


def test_the_papers_one_step_row_under_the_authors_rule(test_data):
    file = test_data / "ai-hospital" / "onestep_grades.csv"
    ours = mmbench.score(file, benchmark="ai-hospital")
    paper = {"diagnosis": (58.89, 1.63), "rationale": (66.59, 1.33), "treatment": (53.16, 1.83)}
    for part, (mean, bracket) in paper.items():
        assert 100 * ours["grades_paper"][part] == pytest.approx(mean, abs=0.02)
        assert 100 * ours["grades_paper"]["half_widths"][part] == pytest.approx(bracket, abs=0.15)
    # Of treatment's 506 grades, 4 are A, 331 B, 133 C and 34 D.
    assert (ours["missing"], ours["treatment"]) == (4, pytest.approx((12 + 662 + 133) / 3 / 502))
    assert "53.2 ±1." in text_of([], predictions_tables(ours))


def test_link_based_f1_of_real_answers_rises_with_the_judges_grade(test_data, tmp_path):
    lines = (test_data / "ai-hospital" / "diagnoses_506.jsonl").read_text("utf-8").splitlines()
    cases = [json.loads(line) for line in lines]

    def written(name, rows):
        (tmp_path / name).write_text(json.dumps(list(rows)))
        return tmp_path / name

    names = sorted({name for case in cases for name in split_names(case["reference"])})
    table = written("codes.json", ({"code": f"X{n}", "name": name} for n, name in enumerate(names)))
    found = {}
    for grade in "ABC":
        graded = (case for case in cases if case["onestep_grade"] == grade)
        file = written("some.json", (c | {"predicted": c["predicted"]["onestep"]} for c in graded))
        found[grade] = mmbench.score(file, benchmark="ai-hospital", icd_table=table)
    assert [each["cases"] for each in found.values()] == [40, 308, 158]
    for rule in ("f1", "f1_paper"):
        assert found["A"][rule] > found["B"][rule] > found["C"][rule] > 0


def test_lists_are_cut_before_what_is_no_code_is_dropped(score):
    found = score("dynamicare", "a,0389;4019,x;x;x;x;250.00;038.0\nb,E8497;V5861,E8480\nc,4280,\n")
    keys = ["hit@5", "rec@5", "hit@10", "rec@10", "hit@5_e4", "hit@10_e4"]
    assert [found[key] for key in keys] == pytest.approx([1 / 3, 1 / 6, 2 / 3, 1 / 3, 0, 1 / 3])
    assert (found["unlinked"], found["not_answered"]) == (4, 1)


def test_an_option_is_its_letter_or_its_text(score):
    right = "1,A,(a)\n2,D,D. Gout\n3,B. Gout,gout\n4,E. coli,B. E. coli\n"
    found = score("mediq", right + "5,E. coli,E. faecalis\n6,B,Gout\n7,B,\n8,B,C\n")
    assert (found["accuracy"], found["outside_options"], found["not_answered"]) == (0.5, 1, 1)


def test_answers_score_alike_however_they_are_typed(score):
    options = "1,A,\uff21\n2,B,**B**\n3,C,C - Gout\n4,D,['D']\n5,Gout,\uff27out\u3002\n"
    assert score("mediq", options)["accuracy"] == 1
    codes = "a,4019,x;\uff14\uff10\uff11\uff0e\uff19\nb,4280,0389\u30014280\n"
    assert score("dynamicare", codes)["hit@5"] == 1
    grades = "1,\uff21\n2,\uff14\n3,a.\n4,\u2013\n"
    found = score("ai-hospital", grades, "id,diagnosis")
    assert (found["diagnosis"], found["not_measured"]) == (1, 1)


@pytest.mark.parametrize(
    ("benchmark", "rows", "message"),
    [
        ("dynamicare", "a,38.9,0389\n", "row 2: '38.9' is no ICD-9 code"),
        ("dynamicare", "a,4019,4019\nb,4019,4.019E+03\n", "row 3: '4.019E+03' is no ICD-9 code"),
        ("mediq", "a,B,B\nb,B,#NAME?\n", "row 3: the prediction is '#NAME?'"),
        ("dynamicare", "a,4019,Gout\n", "no prediction is an ICD-9 code"),
        ("dynamicare", "a,Gout,4019\n", "is no list of ICD-9 codes"),
        ("mediq", "a,Gout,B\n", "is a letter"),
        ("mediq", "a,B,Gout\n", "no prediction has one"),
        ("ai-hospital", "a,肺炎,肺炎\n", "--icd-table"),
    ],
)
def test_a_file_that_would_score_wrongly_is_refused(score, benchmark, rows, message):
    with pytest.raises(InputError, match=re.escape(message)):
        score(benchmark, rows)


def test_what_is_no_grade_is_refused(score):
    with pytest.raises(InputError, match="row 3: the treatment '5' is no grade"):
        score("ai-hospital", "1,A,4.0\n2,b,5\n", "id,diagnosis,treatment")
    with pytest.raises(InputError, match="row 3: '```' is no case"):
        score("ai-hospital", "1,A\n```\n", "id,diagnosis")
