"""The limits that the manual states for each kind of file."""

import json
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mmbench.agents.personas import load_personas
from mmbench.benchmarks.registry import score_file
from mmbench.benchmarks.three_md.authors_results import read_results
from mmbench.cases.abbreviations import load_abbreviations
from mmbench.cases.cues import read_cues
from mmbench.cases.photos import Photo
from mmbench.cases.references import open_references
from mmbench.cases.store import open_store
from mmbench.cnn.recipe import load_recipe
from mmbench.curation.balance import target_shares
from mmbench.curation.collect import collect_candidates
from mmbench.curation.review import read_decisions
from mmbench.curation.settings import BuildSettings, load_settings
from mmbench.diagnoses.diagnosis_list import load_diagnoses
from mmbench.diagnoses.icd.codebook import load_codebook
from mmbench.errors import InputError
from mmbench.files import MEGABYTE, read_toml
from mmbench.runs.planning.config import load_experiment
from mmbench.scoring.human_ratings import read_ratings
from mmbench.study.design.rubrics import rubric_named
from mmbench.tables.read import read_table
from mmbench.tables.spreadsheet import read_grids

LIST = load_diagnoses()


def store(path):
    return open_store(path, diagnoses=LIST, temperaments=())


def first_row(path):
    return next(read_table(path, {}, ["id"]))


def written(folder, name, text=""):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


FILES = {
    "cases.csv": (200, store),
    "cases.jsonl": (200, store),
    "admission.json": (200, store),
    "diagnoses.csv": (200, load_diagnoses),
    "cues.csv": (200, lambda path: read_cues(path, LIST)),
    "predictions.csv": (200, lambda path: score_file(path, "3mdbench")),
    "grades.csv": (200, lambda path: score_file(path, "ai-hospital")),
    "codes.csv": (200, load_codebook),
    "abbreviations.csv": (200, load_abbreviations),
    "shares.csv": (200, lambda path: target_shares([], BuildSettings(prevalences=path), LIST)),
    "labels.csv": (200, lambda path: collect_candidates(path, BuildSettings(), LIST)),
    "rejections.csv": (200, lambda path: read_decisions([], path.parent)),
    "ratings.csv": (200, read_ratings),
    "photo.jpg": (200, lambda path: Photo(path, path.name).load()),
    "sheet.csv": (50, lambda path: read_grids(path, bool)),
    "book.txt": (50, open_references),
    "experiment.toml": (1, load_experiment),
    "persona.toml": (1, load_personas),
    "rubric.toml": (1, lambda path: rubric_named(path)),
    "recipe.toml": (1, load_recipe),
    "build.toml": (1, lambda path: load_settings(path, {})),
    "arm/case_0.json": (1, lambda path: read_results(path.parents[1])),
}


@pytest.mark.parametrize("name", FILES)
def test_an_oversized_file_is_refused_by_its_size(tmp_path, name):
    megabytes, read = FILES[name]
    os.truncate(path := written(tmp_path, name), megabytes * MEGABYTE + 1)
    with pytest.raises(InputError, match=f"limit of {megabytes} MB"):
        read(path)


def test_references_count_together(tmp_path):
    for name in ("a.txt", "b.md"):
        os.truncate(written(tmp_path, name), 26 * MEGABYTE)
    with pytest.raises(InputError, match="limit of 50 MB"):
        open_references(tmp_path)


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.json", "t.parquet"])
def test_too_many_rows_are_refused_before_the_first_is_read(tmp_path, monkeypatch, name):
    def table(rows):
        lines = ['{"id": 1}'] * rows
        if name == "t.parquet":
            pq.write_table(pa.table({"id": [1] * rows}), tmp_path / name)
            return tmp_path / name
        texts = {
            "t.csv": "Title\nid,a\n" + '1,"b\nc"\n,\n' * rows,
            "t.json": f"[{','.join(lines)}]",
        }
        return written(tmp_path, name, texts.get(name, "\n\n".join(lines)))

    monkeypatch.setattr("mmbench.tables.read.MAX_ROWS", 3)
    assert first_row(table(3)).text("id") == "1"
    with pytest.raises(InputError, match="limit of 3 rows"):
        first_row(table(4))


def record(history):
    actor = {"History": history, "Symptoms": {"Primary_Symptom": "Pain"}}
    return json.dumps({"OSCE_Examination": {"Patient_Actor": actor, "Correct_Diagnosis": "Gout"}})


def outline(depth):
    tests = "\n".join(f"{' ' * n}- a:" for n in range(depth))
    return json.dumps({"medical_record": {"主诉": "痛", "诊断结果": "痛风", "辅助检查": tests}})


TOO_MUCH = {
    "rows.csv": (first_row, lambda: "id\n" + "1\n" * 1_000_001, "1,000,000 rows"),
    "names.csv": (load_diagnoses, lambda: "name\n" + "a\n" * 10_001, "10,000 rows"),
    "short.csv": (load_abbreviations, lambda: "short,long\n" + "a,b\n" * 10_001, "10,000 rows"),
    "wide.csv": (first_row, lambda: ",".join(["id", *map(str, range(1000))]), "1,000 columns"),
    "cell.csv": (first_row, lambda: "id\n" + "x" * 131_073, "131,072 characters"),
    "cell.jsonl": (first_row, lambda: json.dumps({"id": "x" * 131_073}), "131,072 characters"),
    "list.jsonl": (first_row, lambda: json.dumps({"id": ["x"] * 131_073}), "131,072 characters"),
    "deep.json": (first_row, lambda: "[" * 5000, "50 levels"),
    "record.jsonl": (store, lambda: record(json.loads("[" * 60 + "]" * 60)), "50 levels"),
    "outline.jsonl": (store, lambda: outline(60), "50 levels"),
    "arm/case_0.json": (FILES["arm/case_0.json"][1], lambda: '{"0":' * 5000, "50 levels"),
    "lists.toml": (read_toml, lambda: "a = " + "[" * 60 + "]" * 60, "50 levels"),
    "open.toml": (read_toml, lambda: "a = " + "[" * 5000, "50 levels"),
    "dotted.toml": (read_toml, lambda: "a" + ".a" * 5000 + " = 1", "50 levels"),
    "number.toml": (read_toml, lambda: "a = " + "1" * 5000, "not valid TOML"),
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_too_much_of_anything_is_refused_with_its_limit(tmp_path, name):
    read, text, limit = TOO_MUCH[name]
    with pytest.raises(InputError, match=limit):
        read(written(tmp_path, name, text()))
