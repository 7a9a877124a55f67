"""What the commands say of a wrong file, a repeated flag, or a store that cannot be played."""

import gzip
import random
import sqlite3
from contextlib import closing

import pytest
from typer.testing import CliRunner

import mmbench
from mmbench.cli.main import app
from mmbench.errors import InputError, InvalidFileError


def test_check_says_what_run_refuses_and_like_faults_are_one_line(clinic):
    table = clinic.folder / "bare.csv"
    rows = "".join(f"c{n},My molar hurts.,It aches.,caries\n" for n in range(25))
    table.write_text(f"id,basic_complaint,complaints,diagnosis\n{rows}")
    with pytest.raises(InvalidFileError) as refused:
        clinic.run(cases=table)
    photo, temperament = refused.value.problems
    assert "25 cases has no photo" in photo and "25 cases has no temperament" in temperament
    found = mmbench.check_cases(table)
    assert not found.ok and len(found["faults"]) == 2
    assert "25 cases has no photo" in str(found) and "25 cases has no temperament" in str(found)
    assert mmbench.check_cases(table, variants="dialogue", temperament="all").ok
    assert mmbench.check_cases("starter-records").ok
    assert not mmbench.check_cases("starter-records", benchmark="consult-note").ok


def test_check_asks_nothing_of_splits_that_run_leaves_out(tmp_path):
    (tmp_path / "cases.csv").write_text(
        "basic_complaint,complaints,diagnosis,split,temperament\n"
        "Ouch.,,caries,train,\nOuch.,,caries,test,sanguine\n"
    )
    assert mmbench.check_cases(tmp_path, variants="dialogue").ok
    assert not mmbench.check_cases(tmp_path, variants="dialogue", split="train").ok


@pytest.mark.parametrize("name", ["a.csv", "a.bin"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"SQLite format 3\0" + bytes(2_000_000), "SQLite database"),
        (b"PK\x03\x04\xff", "ZIP archive"),
        (gzip.compress(b"id"), "compressed"),
        (b"%PDF-1.4\n", "PDF"),
        (random.Random(0).randbytes(600), "binary file"),
    ],
    ids=["sqlite", "zip", "gzip", "pdf", "other"],
)
def test_a_binary_file_is_named_for_what_it_is(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    for use in (mmbench.fetch, mmbench.read_cases):
        with pytest.raises(InputError, match=cause) as refused:
            use(tmp_path / name)
        assert "UTF-8" not in str(refused.value)


def test_a_runs_database_leads_to_its_folder(tmp_path):
    file = tmp_path / "run.sqlite"
    with closing(sqlite3.connect(file)) as db:
        db.execute("CREATE TABLE a (b)")
    for use in (
        mmbench.write_report,
        mmbench.compare,
        mmbench.export,
        lambda run: mmbench.export(run, calls=True),
        lambda run: mmbench.assess(run, assessor="py:a:b"),
        lambda run: mmbench.qualify_assessors("py:a:b", run=run),
        lambda run: mmbench.new_study(run, out=tmp_path / "study", raters="a"),
        lambda run: mmbench.run(run, out=tmp_path / "new"),
        lambda run: mmbench.run(out=run, cases="starter", doctors="py:a:b"),
        mmbench.export_study,
    ):
        with pytest.raises(InputError, match=r"SQLite database.*by its folder"):
            use(file)


def test_a_single_value_given_twice_keeps_the_last_and_warns():
    words = ["cases", "export", "starter-records", "--format", "jsonl", "--format=csv"]
    done = CliRunner().invoke(app, words)
    assert done.stdout.startswith("id,") and "--format is given 2 times" in done.stderr
    words = ["report", "absent", "--by", "a", "--by", "b", "--out", "a", "--out", "b"]
    warned = CliRunner().invoke(app, words).stderr
    assert "--out is given 2 times" in warned and "--by" not in warned
