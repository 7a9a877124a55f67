"""SCIN and PAD-UFES-20: made-up rows in their layouts, and then the published tables."""

import csv
import json
import os
from collections import Counter
from pathlib import PurePosixPath

import pytest
from PIL import Image

import mmbench
from mmbench.api.stores import open_cases
from mmbench.cases.formats.datasets import scin
from mmbench.cases.formats.datasets.find import diagnoses_for, find_dataset
from mmbench.cases.formats.datasets.scin_names import diagnosis_list
from mmbench.errors import InputError
from tests.mock_run import GOOD_RATING, last_text, photos_of, text_of

PAD_ROW = {
    **{"patient_id": "PAT_9001", "lesion_id": "7001", "smoke": "", "background_father": ""},
    **{"age": "61", "gender": "", "fitspatrick": "", "region": "NOSE", "diagnostic": "SEK"},
    **{"itch": "True", "grew": "UNK", "hurt": "False", "changed": "", "bleed": "False"},
    **{"elevation": "True", "img_id": "PAT_9001_7001_1.png", "biopsed": "False"},
}
BIOPSIED = {
    **{"diagnostic": "MEL", "biopsed": "True", "gender": "FEMALE", "fitspatrick": "3.0"},
    **{"smoke": "True", "background_father": "ATLANTIS"},
}
ID = "-1234567890123456789"
SCIN_ROW = dict.fromkeys([*scin._COLUMNS, "related_category"], "")


def write(path, rows, delimiter=","):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.DictWriter(file, rows[0], delimiter=delimiter)
        table.writeheader()
        table.writerows(rows)


def stand_ins(folder, names):
    folder.mkdir(parents=True, exist_ok=True)
    first, *others = {folder / PurePosixPath(name).name for name in names if name}
    Image.new("RGB", (8, 8), "tan").save(first)
    for path in others:
        os.link(first, path)


def pad(folder, *changes, photos="images", delimiter=","):
    rows = [PAD_ROW | each for each in changes]
    write(folder / "metadata.csv", rows, delimiter)
    stand_ins(folder / photos, [row["img_id"] for row in rows])
    return folder


def scin_store(folder, *cases, tables="dataset"):
    """Each case is its weighted label and its cells."""
    rows = [
        SCIN_ROW | {"case_id": str(int(ID) - n), "image_1_path": f"dataset/images/77{n}.png"} | own
        for n, (_, own) in enumerate(cases)
    ]
    labels = [
        {"case_id": row["case_id"], "weighted_skin_condition_label": str(label)}
        for row, (label, _) in zip(rows, cases, strict=True)
    ]
    write(folder / tables / "scin_cases.csv", rows)
    write(folder / tables / "scin_labels.csv", labels)
    stand_ins(folder / "dataset/images", [row[c] for row in rows for c in scin._PHOTOS])
    return folder


def cases_of(folder):
    return open_cases(folder, split="all").cases


@pytest.mark.parametrize("photos", ["images", "imgs_part_2", "images/imgs_part_3/imgs_part_3"])
def test_a_lesion_is_one_case_with_all_its_photos(tmp_path, photos):
    other = {"patient_id": "PAT_9002", "img_id": "PAT_9002_7001_1.png", **BIOPSIED}
    first, second = cases_of(pad(tmp_path, {}, other, {"img_id": "b.png"}, photos=photos))
    assert (len(first.photos), len(second.photos)) == (2, 1)
    assert first.basic_complaint == "I am 61 years old and have a spot on my nose."
    said = ("It itches.", "It does not hurt.", "It has not bled.", "It is raised.")
    assert first.additional_complaints == said
    assert (first.diagnoses, second.diagnoses) == (("seborrheic keratosis",), ("melanoma",))
    assert first.metadata["biopsy_proven_cancer"] == "no"
    assert second.metadata == {
        **{"patient_id": "PAT_9002", "age": "61", "sex": "female", "skin_type": "3"},
        **{"region": "nose", "biopsy_proven_cancer": "yes"},
    }


def test_pad_saved_again_by_a_spreadsheet_reads_the_same(tmp_path):
    saved = {"itch": "TRUE", "hurt": "FALSE", "age": "61,0", "lesion_id": "7001.0"}
    [before] = cases_of(pad(tmp_path / "a", BIOPSIED))
    [after] = cases_of(pad(tmp_path / "b", BIOPSIED | saved | {"fitspatrick": "3"}, delimiter=";"))
    for field in ("id", "basic_complaint", "additional_complaints", "metadata", "split"):
        assert getattr(after, field) == getattr(before, field)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"itch": "WAHR"}, "row 3: itch is 'WAHR', not True, False or UNK"),
        ({"fitspatrick": "30"}, "fitspatrick is '30'"),
        ({"diagnostic": "XYZ"}, "diagnostic is 'XYZ'"),
        ({"diagnostic": "BCC"}, "row 3: it disagrees with row 2"),
    ],
)
def test_damage_to_pad_is_named(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        cases_of(pad(tmp_path, {}, change))


def test_an_incomplete_download_is_one_fault(tmp_path):
    pad(tmp_path, {}, {"img_id": "b.png"})
    (tmp_path / "images/b.png").unlink()
    [fault] = mmbench.check_cases(tmp_path)["faults"]
    assert "lacks 1 of PAD-UFES-20's 2 photos, such as b.png" in fault


def test_a_folders_own_cases_come_before_a_data_set(tmp_path):
    row = {"basic_complaint": "A rash.", "additional_complaints": "", "diagnosis": "acne"}
    write(pad(tmp_path, {}) / "cases.csv", [row])
    assert [case.diagnoses for case in cases_of(tmp_path)] == [("acne",)]


def test_pads_label_and_what_goes_with_it_change_no_request(clinic):
    clinic.players = {
        "doctor": lambda body: (
            '{"diagnoses": ["mole"]}' if "is over" in last_text(body) else "Tell me more?"
        ),
        "patient": lambda _: "That is all.",
    }
    sent = []
    for name, change in {"benign": {}, "cancer": BIOPSIED | {"img_id": "other.png"}}.items():
        store = pad(clinic.folder / name, change)
        assert clinic.run(
            cases=store, split="all", assessor="none", max_utterances=4, out=store / "run"
        )
        bodies = [request.body for request in clinic.server.requests]
        sent.append([(text_of(body), photos_of(body)) for body in bodies])
        assert "It does not hurt." in json.dumps(bodies)
        assert not any(word in json.dumps(bodies) for word in ("PAT_", "7001", ".png", "UNK"))
        clinic.server.requests.clear()
    assert sent[0] == sent[1]


@pytest.mark.parametrize("tables", ["dataset", "."])
def test_scin_gives_a_no_only_for_none_of_the_above(tmp_path, tables):
    ticked = ["body_parts_arm", "body_parts_leg", "condition_symptoms_itching"]
    cells = dict.fromkeys([*ticked, "other_symptoms_no_relevant_symptoms"], "YES") | {
        **{"age_group": "AGE_30_TO_39", "sex_at_birth": "MALE", "fitzpatrick_skin_type": "FST5"},
        **{"condition_duration": "ONE_DAY", "image_2_path": "dataset/images/5.png"},
    }
    labelled = ({"Tinea": 0.33, "CD - Contact dermatitis": 0.67}, cells), ({"Acne": 1.0}, {})
    store = open_cases(scin_store(tmp_path, *labelled, ({}, {}), tables=tables), split="all")
    full, blank = store.cases
    assert (full.id, len(full.photos)) == (ID, 2)
    assert (full.diagnoses, full.weights) == (("contact dermatitis", "tinea"), (0.67, 0.33))
    assert full.basic_complaint == "I have a skin problem on my arm and my leg."
    first = ("I have had it for one day.", "It itches.", "I have no fever.")
    assert (full.additional_complaints[:3], len(full.additional_complaints)) == (first, 8)
    assert full.profile == "I am 30 to 39 years old. I was born male."
    assert [full.metadata[c] for c in ("age", "sex", "skin_type")] == ["30 to 39", "male", "5"]
    assert (blank.additional_complaints, blank.profile) == ((), "")
    assert "1 of SCIN's 3 cases" in store.notes[0] in str(mmbench.check_cases(tmp_path))


@pytest.mark.parametrize("saved", ["-1234567890123450000", "-1.23457E+18", "1E+18", "-1,2E+18"])
def test_ids_that_a_spreadsheet_rounded_are_named(tmp_path, saved):
    with pytest.raises(InputError, match="a spreadsheet took the ids for numbers and rounded"):
        cases_of(scin_store(tmp_path, ({"Acne": 1.0}, {"case_id": saved})))


def test_an_id_with_a_decimal_point_has_lost_nothing(tmp_path):
    [case] = cases_of(scin_store(tmp_path, ({"Acne": 1.0}, {"case_id": f"{ID}.0"})))
    assert case.id == ID


def test_scin_needs_both_tables_and_whole_labels(tmp_path):
    with pytest.raises(InputError, match="row 2: weighted_skin_condition_label is"):
        cases_of(scin_store(tmp_path, ("{'Acne': 1", {})))
    (tmp_path / "dataset/scin_labels.csv").unlink()
    with pytest.raises(InputError, match=r"put scin_labels\.csv beside"):
        cases_of(tmp_path)


def test_scins_names_keep_their_synonyms_but_stay_apart():
    names = ["Eczema", "Infected eczema", "SCC/SCCIS", "Herpes Simplex", "Herpes Zoster"]
    listed = diagnosis_list(frozenset(names))
    written = ["Atopic dermatitis", "infected eczema", "likely SCC", "cold sores", "shingles"]
    assert list(map(listed.match, written)) == [name.lower() for name in names]


def test_scin_is_open_ended_and_scored_against_its_weights(clinic):
    tie = {"Eczema": 0.4, "Tinea": 0.4, "Psoriasis": 0.2}
    filed = {
        "arm": ["ringworm"],  # a top label
        "leg": ["psoriasis", "gout", "atopic dermatitis"],  # a lesser one, and a top one third
        "palm": ["eczema or tinea"],
        "buttocks": ["gout", "acne", "scabies", "eczema"],
    }
    guess = {"related_category": "ACNE"}
    cases = [(tie, {f"body_parts_{part}": "YES", **guess}) for part in filed]

    def answer(body):
        names = next(names for part, names in filed.items() if f"my {part}" in text_of(body))
        return json.dumps({"diagnoses": names})

    def doctor(body):
        part = next(part for part in filed if f"my {part}" in text_of(body))
        return answer(body) if "is over" in last_text(body) else f'You say "my {part}"?'

    def judge(body):
        return GOOD_RATING if "Score the doctor" in text_of(body) else answer(body)

    clinic.players = {"doctor": doctor, "patient": lambda _: "That is all."}
    clinic.players["judge"] = judge
    store = scin_store(clinic.folder / "scin", *cases, ({}, {}))
    assert clinic.run(cases=store, split="all", max_utterances=4)
    sent = " ".join(map(text_of, clinic.sent("doctor") + clinic.sent("patient"))).lower()
    assert not any(word in sent for word in ("eczema", "tinea", "acne", ".png", ID[1:12]))
    arm = clinic.arm()
    scores = [arm["filed"][name] for name in ("top1", "top3", "weight", "unlisted", "several")]
    assert arm["open_ended"]
    assert scores == pytest.approx([0.25, 0.5, 0.15, 1, 1])
    assert [arm["told"][name] for name in ("top1", "weight", "several")] == [0.25, 0.1, 3]
    assert "1 of SCIN's 5 cases" in clinic.warnings()


def published(test_data, folder, name):
    """The set's tables, with a stand-in for each photo, and all its entries."""
    for table in (test_data / name).glob("*.csv"):
        (folder / table.name).symlink_to(table)
    dataset, tables = find_dataset(folder)
    entries = dataset.entries(tables)
    stand_ins(folder / "images", [photo for entry in entries for photo in entry.photos])
    return entries


def assert_patients_stay_together(cases):
    splits = {(case.metadata["patient_id"], case.split) for case in cases}
    assert len(splits) == len(dict(splits))
    assert len({(p.name, c.split) for c in cases for p in c.photos}) == len(
        {p.name for c in cases for p in c.photos}
    )
    assert 0.36 < sum(case.split == "test" for case in cases) / len(cases) < 0.44


def test_all_of_pad_ufes(test_data, tmp_path):
    published(test_data, tmp_path, "pad-ufes-20")
    cases = cases_of(tmp_path)
    assert (len(cases), sum(len(case.photos) for case in cases)) == (1891, 2298)
    assert len({case.metadata["patient_id"] for case in cases}) == 1373
    blank = [case for case in cases if "sex" not in case.metadata]
    assert sum(len(case.photos) for case in blank) == 804
    cancers = [case for case in cases if case.metadata["biopsy_proven_cancer"] == "yes"]
    assert sum(len(case.photos) for case in cancers) == 845 + 192 + 52
    assert all("sex" in case.metadata for case in cancers)
    assert len({fact for case in cases for fact in case.additional_complaints}) == 12
    assert_patients_stay_together(cases)


def test_all_of_scin(test_data, tmp_path):
    entries = published(test_data, tmp_path, "scin")
    photos = Counter(len(entry.photos) for entry in entries)
    assert (len(entries), photos[2] + photos[3], photos[3]) == (5033, 3085, 2289)
    store = open_cases(tmp_path, split="all")
    assert len(store.cases) == 3061
    assert sum(len(case.top_diagnoses) > 1 for case in store.cases) == 925
    assert "1,972 of SCIN's 5,033" in store.notes[0]
    labels = scin.published_labels(tmp_path / "scin_labels.csv")
    names = {name for each in labels.values() for name in each}
    assert len(names) == 370
    assert all(map(diagnoses_for(tmp_path, None).label, names))
    assert_patients_stay_together(store.cases)
