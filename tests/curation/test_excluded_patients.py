"""A build leaves out the patients of an excluded store."""

import pytest

import mmbench
from tests.curation.support import picture, reasons, save, write_rows


def store(folder, column, patients):
    for seed in patients:
        save(picture(seed), folder / f"{seed}.jpg")
    rows = [[f"{seed}.jpg", "acne", patient] for seed, patient in patients.items()]
    return write_rows(folder / "cases.csv", [["image", "diagnosis", column], *rows])


@pytest.mark.parametrize(
    ("ours", "theirs", "setting", "dropped", "warned"),
    [
        (["PAT_46", "PAT_9", "NA"], {7: "pat_46", 8: "NA"}, {}, [0], True),
        ([4600123, 9, 10], {7: 4600123}, {}, [0], True),
        ([1, 2, 3], {7: 1, 8: 2}, {}, [], True),
        ([1, 2, 3], {0: 1, 8: 2}, {}, [0, 1], False),
        (["P1", "P2", "P3"], {0: "P5", 8: "P2"}, {}, [0], True),
        ([1, 2, 3], {7: 1, 8: 2}, {"exclude_patients": "always"}, [0, 1], False),
        (["P1", "P2", "P3"], {7: "P1"}, {"exclude_patients": "never"}, [], False),
    ],
)
def test_an_id_excludes_where_both_stores_mean_one_patient(
    tmp_path, ours, theirs, setting, dropped, warned
):
    source = store(tmp_path / "raw", "patient_id", dict(enumerate(ours)))
    other = store(tmp_path / "test", "Patient", theirs)
    made = mmbench.build_cases(source, tmp_path / "out", exclude=other, min_per_class=1, **setting)
    assert reasons(tmp_path / "out") == {f"{seed}.jpg": "excluded" for seed in dropped}
    assert any("--exclude-patients" in line for line in made["warnings"]) == warned


def test_a_built_store_keeps_its_sources_groups_out(tmp_path):
    first = store(tmp_path / "first", "group", {7: "PAT_46"})
    mmbench.build_cases(first, tmp_path / "test", min_per_class=1)
    source = store(tmp_path / "raw", "group", {0: "PAT_46", 1: "PAT_9"})
    mmbench.build_cases(source, tmp_path / "out", exclude=tmp_path / "test", min_per_class=1)
    assert reasons(tmp_path / "out") == {"0.jpg": "excluded"}
