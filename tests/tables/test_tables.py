import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mmbench.errors import InputError
from mmbench.tables.read import read_table
from mmbench.tables.write import write_table

COLUMNS = {"id": ["case_id"], "diagnosis": ["label"]}
CLEAN = 'id,diagnosis,my_note\n007,NA,"a, b; c"\n8,None,x\n'
CELLS = [
    {"id": "007", "diagnosis": "NA", "my_note": "a, b; c"},
    {"id": "8", "diagnosis": "None", "my_note": "x"},
]


def read(folder, content, name="t.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_table(folder / name, COLUMNS, ["id", "diagnosis"]))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("\n", ",,\n"),
        '"Our" cases, by diagnosis\n\nid\n' + CLEAN,
        CLEAN.replace("8,", "\ufeffID,Diagnosis,My note\n8,"),
        CLEAN.replace("id,diagnosis,my_note", ' Case ID ,LABEL,"My\nNote"'),
        CLEAN.replace("id,", "caseId,"),
        'sep=;\nid;diagnosis;my_note\n007;NA;"a, b; c"\n8;None;x',
        "id\tdiagnosis\tmy_note\n007\tNA\ta, b; c\n8\tNone\tx\n",
        "id|diagnosis|my_note\n007|NA|a, b; c\n8|None|x\n",
        'id, diagnosis, my_note\n007, NA, "a, b; c"\n8, None, x\n',
        f"```csv\n{CLEAN}```\n",
        CLEAN.replace("007", '="007"'),
        CLEAN.replace("id,", "\uff29\uff24,"),
        ',id,,diagnosis,my_note\n0,007,,NA,"a, b; c"\n1,8,,None,x\n',
    ],
)
def test_a_csv_reads_the_same_however_it_was_saved(tmp_path, text):
    assert [row.cells for row in read(tmp_path, text)] == CELLS


def test_rows_are_numbered_as_in_a_spreadsheet(tmp_path):
    rows = read(tmp_path, 'sep=,\nTitle\nid,diagnosis\n1,"two\nlines"\n\n2,acne\n')
    assert [row.place for row in rows] == ["row 3", "row 5"]


def test_json_values_become_text(tmp_path):
    text = '{"ID": 7, "label": " a\u2028b "}\n\n{"id": 8.0, "label": null, "x": NaN}\n'
    rows = read(tmp_path, text, "t.jsonl")
    assert [(r.place, r.text("id"), r.text("diagnosis"), r.text("x")) for r in rows] == [
        ("line 1", "7", "a\u2028b", ""),
        ("line 3", "8", "", ""),
    ]


@pytest.mark.parametrize("text", [json.dumps(CELLS, indent=2), "\n".join(map(json.dumps, CELLS))])
def test_json_is_an_array_or_lines(tmp_path, text):
    assert [row.cells for row in read(tmp_path, text, "t.json")] == CELLS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", 'id,diagnosis\n1,"acne\n2,hives\n', "row 2: a quote is not closed"),
        ("t.csv", 'id,diagnosis\n1,"acne\n2,"hives"\n', "row 2: a quote is not closed"),
        ("t.csv", "id,diagnosis\n1,acne,hives\n", "row 2: more cells than the header"),
        ("t.csv", "id,diagnosis,\n1,acne,hives\n", "row 2: more cells than the header"),
        ("t.csv", "id,diagnosis,Note,note\n", "'Note' and 'note' both mean"),
        ("t.csv", "id,diagnosis,label\n", "'diagnosis' and 'label' both mean"),
        ("t.csv", "id;diagnosys\n1;a\n", "no column 'diagnosis'.*did you mean 'diagnosys'"),
        ("t.csv", "1,a,b\nid,diagnosis,x\n2,a,b\n", "row 2: there is data above the header"),
        ("t.csv", "id,diagnosis\n1,a\ndiagnosis,id\nb,2\n", "row 3: a second header"),
        ("t.csv", "id,diagnosis\n1,caf\xe9\n".encode("cp1252"), "not UTF-8.*'CSV UTF-8'"),
        ("t.csv", CLEAN.encode("utf-16-le"), "Save it again as UTF-8"),
        ("t.csv", " \n", "is empty"),
        ("t.csv", ",,\n", "no column 'id'"),
        ("t.xlsx", b"PK", "cannot read .* as a workbook"),
        ("t.ods", b"PK", "Save it as .xlsx"),
        ("t.doc", b"", "must end in .csv"),
        ("t.jsonl", '{"id": 1, "label": "a"}\n{"id": 2, "la', "line 2 is not valid JSON"),
        ("t.jsonl", '{"id": 1, "label": "a"}\n{"id": 2}', "line 2: no column 'diagnosis'"),
        ("t.jsonl", '{"id": 1, "id": 2, "label": "a"}', "'id' is given twice"),
        ("t.jsonl", '{"id": 1, "label": "\\ud83d"}', "line 1 is not valid JSON"),
        ("t.json", "[1]", "item 1 is not a JSON object"),
        ("t.json", '{\n"id": 1,\n"label": "a",\n}', "not valid JSON .*line [34]"),
        ("t.json", '{"id": {"0": 1, "1": 2}, "label": {"0": "a", "1": "b"}}', "whole columns"),
        ("t.json", '{"id": [1, 2], "label": ["a", "b"]}', "whole columns"),
        ("t.csv", "id,diagnosis\n1,#NAME?\n2,a\n3,#WERT!\n", "(?s)row 2: .*formula.*row 4"),
        ("t.csv", "id,diagnosis;\n1,;acne\n", "mixes commas and semicolons"),
        ("t.parquet", b"<html>", "cannot read .* as Parquet"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_faulty_table_is_refused_with_its_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content, name)


def test_a_cell_is_text_in_one_form(tmp_path):
    [row] = read(tmp_path, "id,diagnosis\n\u200b7\xa0,Sjo\u0308gren\n")
    assert (row.text("id"), row.text("diagnosis")) == ("7", "Sj\xf6gren")


def test_a_mistyped_optional_column_is_not_passed_over(tmp_path):
    (tmp_path / "t.csv").write_text("id,temperment\n1,choleric\n")
    with pytest.raises(InputError, match="'temperment'; did you mean 'temperament'"):
        list(read_table(tmp_path / "t.csv", {"temperament": ()}, ["id"]))


def test_one_big_row_group_is_streamed(tmp_path):
    photos = [random.Random(n).randbytes(100_000) for n in range(600)]
    pq.write_table(pa.table({"image": photos}), tmp_path / "t.parquet", write_batch_size=8)
    before = pa.total_allocated_bytes()
    held = [pa.total_allocated_bytes() - before for _ in read_table(tmp_path / "t.parquet", {}, [])]
    assert len(held) == 600
    assert max(held) < 15_000_000


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_text_survives_writing_and_reading(tmp_path, format):
    texts = ["=SUM(A1)", "+1", "- a", "@x", "\tx", "'=x", "'tis", "<script>", '"a"\nb', "\u75db"]
    write_table([{"a": text, "n": 1} for text in texts], tmp_path / f"t.{format}", format)
    assert [row.cells["a"] for row in read_table(tmp_path / f"t.{format}", {}, ["a"])] == texts


def test_a_csv_holds_no_formulas_but_keeps_numbers(capsys):
    rows = [{"a": "=SUM(A1)", "b": -1.5}, {"a": "-1", "b": float("nan"), "=c": ("x", {"y": 1})}]
    write_table(rows, None, "csv")
    assert capsys.readouterr().out.splitlines() == [
        "a,b,'=c",
        "'=SUM(A1),-1.5,",
        '\'-1,,"[""x"", {""y"": 1}]"',
    ]


def test_parquet_keeps_late_columns_and_untypable_ones(tmp_path):
    write_table([{"a": 1, "b": {}}, {"a": "x", "c": [2]}], tmp_path / "t.parquet", "parquet")
    assert pq.read_table(tmp_path / "t.parquet").to_pydict() == {
        "a": ["1", "x"],
        "b": ["{}", None],
        "c": [None, [2]],
    }


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def rows():
        yield {"a": 1}
        raise KeyboardInterrupt

    (tmp_path / "t.jsonl").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(rows(), tmp_path / "t.jsonl", "jsonl")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
