import pytest

from mmbench.cases.cues import Cue, Prediction, read_cues
from mmbench.diagnoses.diagnosis_list import load_diagnoses
from mmbench.errors import InputError


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.csv", "id,cues,probabilities\n007,acne;hives,0.7;0.2\n"),
        ("c.csv", 'ID;Cues;Probabilities\r\n007;"Acne, urticaria";"0,7; 0,2"\r\n'),
        ("c.csv", "id,cues,probabilities\n007,\"['acne', 'hives']\",\"[0.7, 0.2]\"\n"),
        ("c.csv", 'id,label,cues,probability\n007,acne,"acne\nhives",70%\uff1b\uff12\uff10 %\n'),
        ("c.jsonl", '{"id": "007", "cues": ["acne", "hives"], "probabilities": [0.7, 0.2]}\n'),
    ],
)
def test_cues_read_alike_however_they_are_saved(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    expected = {"007": Prediction((Cue("acne", 0.7), Cue("hives", 0.2)))}
    assert read_cues(tmp_path / name, load_diagnoses()) == expected


def test_all_faults_are_listed(tmp_path):
    rows = "1,akne,\n2,,\n3,acne,70\n4,acne,\n4,acne,\n"
    (tmp_path / "c.csv").write_text("id,cues,probabilities\n" + rows)
    with pytest.raises(InputError) as raised:
        read_cues(tmp_path / "c.csv", load_diagnoses())
    assert [fault[:5] for fault in raised.value.problems] == ["row 2", "row 3", "row 4", "row 6"]
