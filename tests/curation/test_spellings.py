"""The files of a build, as people type them."""

import pytest

from mmbench.curation.balance import target_shares
from mmbench.curation.candidate import Candidate
from mmbench.curation.duplicates import link
from mmbench.curation.review import read_decisions
from mmbench.curation.settings import BuildSettings
from mmbench.diagnoses.diagnosis_list import load_diagnoses
from mmbench.errors import InputError


def ratio(folder, acne, hives):
    (folder / "shares.csv").write_text(f"diagnosis;share\nacne;{acne}\nhives;{hives}\n", "utf-8")
    shares = target_shares([], BuildSettings(prevalences=folder / "shares.csv"), load_diagnoses())
    return shares["acne"] / shares["hives"]


@pytest.mark.parametrize(
    "given",
    [
        ("1250", "500"),
        ("1\xa0250", "5E+02"),
        ("1.250", "0.500"),
        ("0,125", "0,05"),
        ("12,5 %", "\uff15\uff05"),
    ],
)
def test_prevalences_keep_their_proportions(tmp_path, given):
    assert ratio(tmp_path, *given) == pytest.approx(2.5)


@pytest.mark.parametrize(
    ("given", "fault"),
    [
        (("1.250", "500"), "row 2: '1.250' is unclear; it could mean 1250 or 1.2500"),
        (("1,250", "0,5"), "row 2: '1,250' is unclear"),
        (("12.5%", "5"), "row 3: '5' has no % sign"),
        (("99.5%", "0.5"), "row 3: '0.5' has no % sign"),
        (("-1", "5"), "row 2: '-1' is no share"),
    ],
)
def test_a_prevalence_with_two_readings_is_refused(tmp_path, given, fault):
    with pytest.raises(InputError, match=fault):
        ratio(tmp_path, *given)


def test_a_decision_finds_its_photo(tmp_path):
    entries = [Candidate("e\u0301.jpg", "acne"), Candidate("b.jpg", "acne")]
    text = "photo,reason,keep\n\xe9.jpg,Small,Yes.\nb.jpg,,0.0\n"
    (tmp_path / "rejections.csv").write_text(text, "utf-8")
    read_decisions(entries, tmp_path)
    assert [entry.keep for entry in entries] == [True, False]
    assert "small" in entries[0].reviewed_as


def test_a_patient_written_in_two_ways_stays_one():
    ids = ["101", "101.0", "P 2", "p\xa02", "102"]
    entries = [Candidate(name, "acne", metadata={"patient": name}) for name in ids]
    link(entries, ["patient"])
    first, same, second, also, third = (entry.group for entry in entries)
    assert (first, second) == (same, also)
    assert len({first, second, third}) == 3
