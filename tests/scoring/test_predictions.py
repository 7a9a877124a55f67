import csv
import json

import pytest

import mmbench
from mmbench.errors import InputError
from tests.mock_run import invoke


def test_the_reference_predictions_give_the_reference_scores(test_data):
    scores = json.loads(invoke("score", test_data / "scoring/predictions.csv", "--json").stdout)
    expected = json.loads((test_data / "scoring/predictions.expected.json").read_text())
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=1e-9)


def test_names_as_doctors_write_them_are_scored_by_their_labels(test_data, tmp_path):
    with (test_data / "scoring/names.csv").open() as file:
        names = list(csv.DictReader(file))
    with (tmp_path / "p.csv").open("w") as file:
        rows = [(number, n["label"] or "herpes", n["name"]) for number, n in enumerate(names)]
        csv.writer(file).writerows([("id", "diagnosis", "prediction"), *rows])
    scores = mmbench.score(tmp_path / "p.csv")
    assert scores["accuracy"] == pytest.approx(30 / 34)
    assert set(scores["outside_list"]) == {n["name"] for n in names if not n["label"]}


def test_each_rule_against_arithmetic(tmp_path):
    (tmp_path / "p.csv").write_text(
        "id,diagnosis,prediction\n1,acne,Acne vulgaris\n2,acne,none\n3,acne,\n"
        '4,hives,"hives; acne"\n5,hives,"urticaria, hives"\n6,stye,scabies\n'
    )
    scores = mmbench.score(tmp_path / "p.csv")
    assert scores["accuracy"] == pytest.approx(2 / 6)
    assert scores["f1_macro"] == pytest.approx((2 / 4 + 2 / 3 + 0) / 3)
    assert scores["f1_weighted"] == pytest.approx((3 * 2 / 4 + 2 * 2 / 3) / 6)
    # Rows 2 and 3 drop out, and row 4 counts twice.
    assert scores["f1_paper"] == pytest.approx((1 * 2 / 3 + 3 * 4 / 5) / 5)
    assert (scores["not_answered"], scores["several"]) == (2, 1)


def test_silence_has_no_score_by_the_papers_rule(tmp_path):
    (tmp_path / "p.jsonl").write_text('{"id": 1, "diagnosis": "acne", "prediction": []}\n')
    scores = mmbench.score(tmp_path / "p.jsonl")
    assert (scores["f1_paper"], scores["f1_weighted"]) == (None, 0)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,acne,acne\n1,acne,hives\n", "row 3: the id '1' is also in row 2"),
        ("1,akne,acne\n", "did you mean 'acne'"),
        ("1,acne,acne,hives\n", "more cells"),
        ("", "no prediction"),
    ],
)
def test_faulty_predictions_are_refused(tmp_path, rows, message):
    (tmp_path / "p.csv").write_text("id,diagnosis,prediction\n" + rows)
    with pytest.raises(InputError, match=message):
        mmbench.score(tmp_path / "p.csv")
