import hashlib
import io
import shutil
from collections import Counter
from functools import partial
from pathlib import Path

import pytest
from huggingface_hub import constants
from PIL import Image

from mmbench.cases.case import Case
from mmbench.cases.export import case_row, write_store
from mmbench.cases.photos import Photo, photo_problems
from mmbench.cases.store import open_store
from mmbench.diagnoses.diagnosis_list import load_diagnoses
from mmbench.errors import InputError, InvalidFileError
from mmbench.tables.write import write_table

TEMPERAMENTS = ("choleric", "melancholic", "phlegmatic", "sanguine")
COMMIT = "a1" * 20
opened = partial(open_store, diagnoses=load_diagnoses(), temperaments=TEMPERAMENTS)


def png(colour="red"):
    file = io.BytesIO()
    Image.new("RGB", (4, 4), colour).save(file, "PNG")
    return file.getvalue()


def table(path, *rows):
    usual = {"general_complaint": "It hurts.", "complaints": "It is red.", "diagnosis": "acne"}
    write_table([usual | row for row in rows], path, path.suffix[1:])
    return path


def faults(source, **options):
    with pytest.raises(InvalidFileError) as caught:
        opened(source, **options)
    return caught.value.problems


def ids(store):
    return [case.id for case in store.cases]


def test_a_spreadsheet_becomes_cases(tmp_path, monkeypatch):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.png").write_bytes(b"never decoded on opening")
    (tmp_path / "cases.csv").write_bytes(
        "\ufeffOur cases\r\n\r\nCase ID;Photo;General Complaint;Complaints;Label;Personality;Site"
        "\r\n007;in\\a.png;=SUM(A1);It is red. <script>;  Lichen Planus ;CHOLERIC;NA"
        "\r\n7;;None;;acne, Hives;;\r\n".encode()
    )
    monkeypatch.chdir(tmp_path)
    store = opened(".")
    photo = Photo(tmp_path / "in/a.png", "in\\a.png")
    facts = ("It is red.", "<script>")
    assert (store.source, store.split, store.revision) == (str(tmp_path), None, None)
    assert store.cases == (
        Case("007", "=SUM(A1)", facts, ("lichen planus",), photo, "choleric", None, {"site": "NA"}),
        Case("7", "None", (), ("acne", "hives")),
    )


def test_all_faults_are_listed_at_once(tmp_path):
    (tmp_path / "a.JPG").touch()
    rows = [
        {"id": "a", "diagnosis": "psoriasus", "personality": "colleric"},
        {"id": "a", "image": "a.jpg"},
        {"id": "b", "general_complaint": " ", "diagnosis": ""},
        {"id": "", "complaints": "x" * 10_001},
    ]
    assert faults(table(tmp_path / "cases.csv", *rows)) == [
        "row 2: unknown diagnosis 'psoriasus'; did you mean 'psoriasis'?",
        "row 2: unknown temperament 'colleric'; did you mean 'choleric'?",
        "row 3: the id 'a' is already used in row 2",
        "row 3: photo 'a.jpg' is missing; did you mean 'a.JPG'?",
        "row 4: the basic complaint is empty",
        "row 4: the diagnosis is empty",
        "row 5: additional_complaints has 10,001 characters; the limit is 10,000",
        "row 5: the id is empty",
    ]


@pytest.mark.parametrize(
    ("rows", "fault"),
    [
        ([{"temperment": "choleric"}], "unknown column 'temperment'; did you mean 'temperament'"),
        ([{"picture": "a.jpg"}], "the column 'picture' holds photos"),
        ([{"split": "test"}, {"split": "tset"}], "line 2: unknown split 'tset'"),
        ([{"split": "test"}, {}], "line 2: the split is empty"),
        ([{"image": "https://example.org/a.jpg"}], "line 1: the image must be the path"),
        ([{"synthetic": "partly"}], "line 1: 'synthetic' must be yes or no"),
        ([{"complaints": "#NAME?"}], "line 1: the additional_complaints is '#NAME?'"),
        ([{"diagnosis": ["acne", "gout"]}], "line 1: unknown diagnosis 'gout'"),
    ],
)
def test_nothing_drops_out_unnoticed(tmp_path, rows, fault):
    [found] = faults(table(tmp_path / "cases.jsonl", *rows))
    assert found.startswith(fault)


def test_keywords_are_known_however_they_are_typed(tmp_path):
    rows = [
        {"personality": "Choleric.", "diagnosis": "acne\uff1bhives", "synthetic": "Y"},
        {"personality": "\uff43holeric", "diagnosis": "acne\u3001hives", "synthetic": "1.0"},
    ]
    cases = opened(table(tmp_path / "cases.csv", *rows)).cases
    found = [(case.temperament, case.diagnoses, case.synthetic) for case in cases]
    assert found == [("choleric", ("acne", "hives"), True)] * 2


@pytest.mark.parametrize("stored", ["\xe9/\xe9.png", "e\u0301/e\u0301.png", "e\u0301/\xe9.png"])
def test_a_photo_is_found_whichever_system_wrote_its_accents(tmp_path, stored):
    (tmp_path / stored).parent.mkdir()
    (tmp_path / stored).write_text("the photo")
    [case] = opened(table(tmp_path / "cases.csv", {"image": "e\u0301/\xe9.png"})).cases
    assert case.photo.path.read_text() == "the photo"


def test_an_empty_store_is_refused(tmp_path):
    (tmp_path / "cases.csv").write_text("basic_complaint,complaints,diagnosis\n")
    assert faults(tmp_path) == ["it holds no cases"]


@pytest.mark.parametrize("cell", ["../root/a.png", "..\\root\\a.png", "{root}/a.png", "link.png"])
def test_a_photo_outside_the_folder_needs_a_photo_root(tmp_path, cell):
    root = tmp_path / "root"
    root.mkdir()
    (root / "a.png").touch()
    path = table(tmp_path / "store/cases.csv", {"image": cell.format(root=root)})
    (tmp_path / "store/link.png").symlink_to(root / "a.png")
    assert "outside the store's folder" in faults(path)[0]
    assert "outside the store's folder" in faults(path, photo_root=path.parent)[0]
    assert opened(path, photo_root=root).cases[0].photo.path == root / "a.png"


def test_the_folder_is_tried_before_the_photo_root(tmp_path):
    path = table(tmp_path / "store/cases.csv", {"image": "a.png"}, {"image": "b.png"})
    for name in ("store/a.png", "a.png", "b.png"):
        (tmp_path / name).touch()
    found = [case.photo.path for case in opened(path, photo_root=tmp_path).cases]
    assert found == [tmp_path / "store/a.png", tmp_path / "b.png"]


def test_splits_are_chosen_and_only_their_photos_are_needed(tmp_path):
    rows = [{"split": "Train", "image": "gone.png"}, {"split": "dev"}, {"split": " TEST"}]
    path = table(tmp_path / "cases.csv", *rows)
    assert (opened(path).split, ids(opened(path))) == ("test", ["2"])
    assert (opened(path, split="val").split, ids(opened(path, split="val"))) == (
        "validation",
        ["1"],
    )
    assert faults(path, split="all") == ["row 2: photo 'gone.png' is missing"]
    with pytest.raises(InputError, match="no split 'x'; choose from test, train, validation, all"):
        opened(path, split="x")


def test_a_split_is_recognised_in_any_spelling(tmp_path):
    rows = [{"split": name} for name in ("test", "Test.", "\uff54est", "test set", "test2")]
    assert ids(opened(table(tmp_path / "cases.csv", *rows))) == ["0", "1", "2", "3"]


def test_without_a_test_split_every_case_is_taken(tmp_path):
    path = table(tmp_path / "cases.csv", {"split": "train"}, {"split": "external"})
    assert (opened(path).split, ids(opened(path))) == (None, ["0", "1"])
    with pytest.raises(InputError, match="no split 'test'"):
        opened(table(path, {}), split="test")


@pytest.fixture
def shards(tmp_path):
    data = tmp_path / "shards/data"
    table(data / "test-00001-of-00002.parquet", {"image": png("blue"), "diagnosis": "hives"})
    table(data / "test-00000-of-00002.parquet", {"image": {"bytes": png(), "path": "acne.png"}})
    table(data / "train-00000-of-00001.parquet", {}, {})
    return data.parent


def test_shards_are_numbered_in_order_whatever_the_split(shards):
    first, second = opened(shards).cases
    assert (first.id, first.photo.path.read_bytes()) == ("0", png())
    assert (second.id, second.photo.load().getpixel((0, 0))) == ("1", (0, 0, 255))
    assert ids(opened(shards, split="train")) == ["train-0", "train-1"]
    everything = opened(shards, split="all")
    assert ids(everything) == ["0", "1", "train-0", "train-1"]
    assert opened(everything.source, split=everything.split) == everything


def test_a_lost_shard_is_refused(shards):
    (shards / "data/test-00000-of-00002.parquet").unlink()
    with pytest.raises(InputError, match="not one complete set of shards"):
        opened(shards)


def test_a_folder_must_leave_no_doubt(tmp_path):
    with pytest.raises(InputError, match="holds no table"):
        opened(tmp_path)
    assert ids(opened(table(tmp_path / "a.csv", {"id": "a"}).parent)) == ["a"]
    with pytest.raises(InputError, match=r"several tables \(a.csv, b.jsonl\)"):
        opened(table(tmp_path / "b.jsonl", {}).parent)
    assert ids(opened(table(tmp_path / "cases.csv", {"id": "c"}).parent)) == ["c"]
    with pytest.raises(InputError, match=r"no case store at .*did you mean 'b.jsonl'"):
        opened(tmp_path / "b.csv")


@pytest.fixture
def cache_as(tmp_path, monkeypatch):
    """Lays a folder into an offline hub cache as the hub does: links to nameless blobs."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)

    def lay(folder, name):
        repo = tmp_path / "hub" / f"datasets--{name.replace('/', '--')}"
        for part in ("refs", "blobs"):
            (repo / part).mkdir(parents=True)
        (repo / "refs/main").write_text(COMMIT)
        for number, path in enumerate(folder.rglob("*.*")):
            link = repo / "snapshots" / COMMIT / path.relative_to(folder)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(shutil.copyfile(path, repo / "blobs" / str(number)))
        return repo / "snapshots" / COMMIT

    return lay


def test_a_hub_store_works_offline_once_cached(cache_as, shards):
    with pytest.raises(InputError, match="cannot get hf:lab/cases"):
        opened("hf:lab/cases")
    cache_as(shards, "lab/cases")
    store = opened("hf:lab/cases")
    assert (store.source, store.revision, ids(store)) == ("hf:lab/cases", COMMIT, ["0", "1"])
    assert opened(store.source, revision=store.revision) == store
    with pytest.raises(InputError, match="cannot get hf:lab/cases"):
        opened(store.source, revision="b2" * 20)


def test_links_in_the_hub_cache_are_inside_the_store(cache_as, tmp_path):
    table(tmp_path / "s/cases.csv", {"image": "a.png"})
    (tmp_path / "s/a.png").write_bytes(png())
    store = opened(cache_as(tmp_path / "s", "lab/cases") / "cases.csv")
    assert opened(store.source).cases[0].photo.sha256 == hashlib.sha256(png()).hexdigest()


def test_the_starter_store_opens():
    store = opened("starter")
    assert store.source == "starter"
    assert {case.diagnoses[0] for case in store.cases} == set(load_diagnoses().names)
    assert all(case.synthetic for case in store.cases)
    assert photo_problems(case.photo for case in store.cases) == []


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_a_written_store_reads_back_equal(tmp_path, format):
    odd = {"id": "-07", "general_complaint": "=SUM(A1)", "diagnosis": ["acne", "hives"], "age": 4}
    rows = [odd | {"image": png(), "complaints": "- Red. Hot.\n- It's 2.5 cm"}, {"id": "NA"}]
    cases = opened(table(tmp_path / "in.parquet", *rows)).cases
    digest = hashlib.sha256(png()).hexdigest()
    assert case_row(cases[0]) == {
        "id": "-07",
        "basic_complaint": "=SUM(A1)",
        "additional_complaints": ["Red. Hot.", "It's 2.5 cm"],
        "diagnoses": ["acne", "hives"],
        "temperament": None,
        "split": None,
        "photo_sha256": digest,
        "age": "4",
    }
    write_store(cases, tmp_path / "out", format)
    again = opened(tmp_path / "out").cases
    assert list(map(case_row, again)) == list(map(case_row, cases))
    assert (again[0].photo.name, again[1]) == (f"photos/{digest}.png", cases[1])
    with pytest.raises(InputError, match="not an empty folder"):
        write_store(cases, tmp_path / "out", format)


def test_the_real_photo_store(test_data):
    cases = opened(test_data / "photos", split="all").cases
    assert Counter(case.split for case in cases) == {"train": 325, "validation": 81, "test": 137}
    assert len({case.diagnoses for case in cases}) == 8
    assert (len(cases[0].additional_complaints), cases[0].metadata["fitzpatrick"]) == (5, "4")
    assert photo_problems(case.photo for case in cases) == []


def test_the_published_layout_holds_the_same_test_cases(test_data, cache_as):
    def content(case):
        facts = case.basic_complaint, case.additional_complaints
        return case.photo.sha256, facts, case.diagnoses, case.temperament, case.split

    cache_as(test_data / "published-layout", "univanxx/3mdbench")
    published = opened("hf:univanxx/3mdbench")
    assert ids(published) == [str(number) for number in range(137)]
    expected = opened(Path(test_data, "photos/cases.csv")).cases
    assert sorted(map(content, published.cases)) == sorted(map(content, expected))
