import json
from collections import Counter

import pytest

import mmbench
from mmbench.curation.build import build_cases
from mmbench.errors import InputError
from tests.curation.support import built, folders, picture, reasons, save, write_rows
from tests.mock_run import invoke


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    return folders(tmp_path_factory.mktemp("raw"), acne=40, eczema=20, caries=5)


def test_splits_and_temperaments_are_even_in_each_diagnosis_and_follow_the_seed(raw, tmp_path):
    for name, seed in {"a": 0, "b": 0, "c": 1}.items():
        summary = build_cases(raw, tmp_path / name, min_per_class=20, seed=seed)
    assert summary["under_minimum"] == {"caries": 5} and summary["rejected"] == {"too few": 5}
    assert "Left out, with under 20 usable photos: caries (5)." in summary["warnings"]
    a, b, c = ((tmp_path / name / "cases.csv").read_text() for name in "abc")
    assert a == b != c
    cases = built(tmp_path / "a").values()
    splits = Counter((case.diagnoses[0], case.split) for case in cases)
    assert [splits["acne", name] for name in ("train", "validation", "test")] == [24, 6, 10]
    assert [splits["eczema", name] for name in ("train", "validation", "test")] == [12, 3, 5]
    temperaments = Counter((case.diagnoses[0], case.temperament) for case in cases)
    assert sorted(temperaments.values()) == [5] * 4 + [10] * 4
    assert {case.basic_complaint for case in cases} == {"Something is wrong with my skin."}


def test_prevalences_are_met_but_never_below_the_minimum(raw, tmp_path):
    table = tmp_path / "shares.csv"
    table.write_text("Diagnosis;Share\nacne;30%\natopic dermatitis;0,6\ncaries;0.1\n")
    summary = build_cases(raw, tmp_path / "out", min_per_class=5, prevalences=table, test=0)
    assert summary["diagnoses"] == {"eczema": 20, "acne": 10, "caries": 5}
    assert summary["splits"].keys() == {"train", "validation"}
    assert any("caries is 14.3%, not 10.0%" in warning for warning in summary["warnings"])
    table.write_text('diagnosis,share\nacne,"1,234"\neczma,2\n')
    with pytest.raises(InputError, match=r"(?s)'1,234' is unclear.*'eczema'\?.*caries has no"):
        build_cases(raw, tmp_path / "out", min_per_class=5, prevalences=table)


def test_a_table_keeps_its_patients_together_and_its_own_texts(raw, tmp_path):
    header = ["ID", "Photo", "Label", "Patient ID", "complaints", "skin type", "split"]
    rows = [
        [f"acne-{n}", f"acne/{n}.jpg", "L70", f"P{n // 4}", "It is acne. It hurts.", "007", "test"]
        for n in range(40)
    ]
    rows.append(["lost", "acne/lost.jpg", "acne", "", "", "", "test"])
    table, out = write_rows(tmp_path / "labels.csv", [header, *rows]), tmp_path / "out"
    settings = {"photo_root": raw, "labels": {"l70": "acne"}, "min_per_class": 1}
    summary = build_cases(table, out, validation=0.2, test=0.2, **settings)
    assert summary["splits"] == {"train": 24, "validation": 8, "test": 8}
    assert reasons(out) == {"acne/lost.jpg": "unreadable"}
    assert any("40 cases name their diagnosis" in warning for warning in summary["warnings"])
    cases = built(out)
    assert len({(case.metadata["patient_id"], case.split) for case in cases.values()}) == 10
    case = cases["acne/7.jpg"]
    assert case.additional_complaints == ("It is acne.", "It hurts.")
    assert (case.metadata["skin_type"], case.metadata["source_id"]) == ("007", "acne-7")
    assert build_cases(table, out, keep_splits=True, **settings)["splits"] == {"test": 40}
    with pytest.raises(InputError, match="did you mean 'patient_id'"):
        build_cases(table, out, group_column="patientids", **settings)

    save(picture(9), tmp_path / "held" / "a.jpg")
    held = write_rows(tmp_path / "held" / "cases.csv", [["image"], ["a.jpg"]])
    assert build_cases(table, out, exclude=held, **settings)["rejected"]["excluded"] == 4


def test_folders_may_give_splits_and_patients(tmp_path):
    for seed, name in enumerate(["train/acne/ann/1", "val/acne/ann/2", "test/acne/bo/1"]):
        save(picture(seed), tmp_path / "raw" / f"{name}.jpg")
    settings = {"min_per_class": 1, "keep_splits": True, "group_column": "subfolder"}
    summary = build_cases(tmp_path / "raw", tmp_path / "out", **settings)
    assert summary["splits"] == {"train": 1, "validation": 1, "test": 1}
    assert summary["warnings"][0].startswith("1 patients or sets of copies lie in several splits")


def test_the_command_builds_a_store_that_runs_and_says_when_nothing_is_left(raw, tmp_path, clinic):
    out, file = tmp_path / "built", tmp_path / "build.toml"
    done = invoke("cases", "build", raw, "--out", out)
    assert done.returncode == 1 and "Under minimum: acne 40" in done.stdout
    file.write_text('min_per_class = 5\ntest = 0.5\n[site_complaints]\ndentistry = "My tooth."\n')
    done = invoke("cases", "build", raw, "--out", out, "--settings", file, "--test", 0.2, "--json")
    assert done.returncode == 0 and json.loads(done.stdout)["splits"]["test"] == 13
    assert built(out)["caries/60.jpg"].basic_complaint == "My tooth."
    clinic.server.handler = lambda body: '{"diagnoses": ["acne"]} [END]'
    roles = {"doctors": clinic.spec("doctor"), "assessor": "none"}
    assert mmbench.run(out=tmp_path / "ran", cases=out, variants="image-basic", **roles).ok
    assert len(clinic.rows(tmp_path / "ran")) == 13
    file.write_text("min_sharpnes = 1\n")
    done = invoke("cases", "build", raw, "--out", out, "--settings", file)
    assert done.returncode == 2 and "did you mean 'min_sharpness'?" in done.stderr
