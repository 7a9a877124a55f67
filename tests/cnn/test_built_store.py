import csv
import shutil

import pytest

import mmbench

pytestmark = pytest.mark.real_model


def test_a_store_built_from_real_photos_trains_and_runs(test_data, clinic):
    raw, store, cnn = (clinic.folder / name for name in ("raw", "built", "cnn"))
    with (test_data / "photos/cases.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["diagnosis"] in {"caries", "chickenpox"}]
    for row in rows:
        (raw / row["diagnosis"]).mkdir(parents=True, exist_ok=True)
        shutil.copy(test_data / "photos" / row["image"], raw / row["diagnosis"])
    mmbench.build_cases(raw, store, min_per_class=20)
    mmbench.train_cnn("cpu", cases=store, out=cnn, image_size=96, eval_size=128, epochs=1)
    clinic.players["doctor"] = lambda body: '{"diagnoses": ["caries"]} Rest.'
    assert clinic.run(cases=store, variants=["rationale-cues"], cues=cnn, assessor="none")
    arm = clinic.arm()
    assert arm["cases"] > 10 and arm["cues_alone"]["accuracy"] > 0.8
