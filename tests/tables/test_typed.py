import pytest

from mmbench.diagnoses.diagnosis_list import load_diagnoses
from mmbench.errors import InputError
from mmbench.tables.parse_values import number, share, yes_or_no


@pytest.mark.parametrize(
    ("value", "spellings"),
    [
        (1234.5, ["1234.5", "1234,5", "1,234.5", "1.234,5", "1\xa0234,5", "1'234.5", "1.2345E+03"]),
        (1234567, ["1,234,567", "1.234.567", "1 234 567"]),
        (0.125, ["0,125", ".125", "\uff10\uff0e\uff11\uff12\uff15"]),
        (-1, ["\u22121", " -1.0 "]),
        (None, ["1,234", "4/5", "3-4", "1,2,3", "inf", "nan", "1_0", "", "9" * 400]),
    ],
)
def test_a_number_has_one_reading_or_none(value, spellings):
    assert [number(text) for text in spellings] == [value] * len(spellings)


def test_percentages_and_yes_or_no():
    assert [share(text) for text in ("12,500 %", "12.5\uff05", "0.125")] == [0.125] * 3
    said = ["Yes.", "TRUE", "1.0", "n", "0,0", "maybe", "2", ""]
    assert list(map(yes_or_no, said)) == [True] * 3 + [False] * 2 + [None] * 3


def own_list(folder, synonyms):
    text = f'name,category,synonym\nacne,Skin,"{synonyms}"\nhives,skin.,\n'
    (folder / "list.csv").write_text(text, encoding="utf-8")
    return load_diagnoses(folder / "list.csv")


@pytest.mark.parametrize("cell", ["zits; pimples", "zits\npimples", "['zits', 'pimples']"])
def test_a_diagnosis_list_reads_alike_however_it_is_typed(tmp_path, cell):
    acne, hives = own_list(tmp_path, cell).entries
    assert (acne.synonyms, acne.category, hives.category) == (("zits", "pimples"), "Skin", "Skin")


def test_a_comma_among_synonyms_is_not_guessed(tmp_path):
    with pytest.raises(InputError, match="row 2: separate the synonyms by semicolons"):
        own_list(tmp_path, "zits, pimples")
    assert own_list(tmp_path, "acne, common;").entries[0].synonyms == ("acne, common",)
