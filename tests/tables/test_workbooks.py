"""Tables saved as workbooks, and text saved as UTF-16."""

import csv
from datetime import date
from zipfile import ZipFile

import pytest
from openpyxl import Workbook

import mmbench
from mmbench.errors import InputError
from mmbench.files import read_toml
from mmbench.tables import read as tables

HEADER = ["ID", "Diagnosis", "note"]


def save(path, *rows, formats=None, **other_sheets):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    for place, shown in (formats or {}).items():
        book.active[place].number_format = shown
    for title, others in other_sheets.items():
        sheet = book.create_sheet(title, 0)
        for row in others:
            sheet.append(row)
    book.save(path)
    return path


def read(path, **options):
    return list(tables.read_table(path, {}, ["id", "diagnosis"], **options))


def test_a_workbook_holds_the_same_cases_as_its_csv(clinic):
    expected = mmbench.read_cases(clinic.store)
    table = clinic.store / "cases.csv"
    rows = list(csv.reader(table.read_text().splitlines()))
    save(clinic.store / "cases.xlsx", ["Our cases"], [], *rows[:-1], notes=[["Ask before use"]])
    assert mmbench.read_cases(clinic.store).equals(expected)  # beside it, the CSV is the store
    table.rename(clinic.store / "old.csv")
    assert mmbench.read_cases(clinic.store).equals(expected[:-1])


@pytest.mark.parametrize(
    ("value", "shown", "text"),
    [
        ("007", "@", "007"),
        ("NA", "General", "NA"),
        (7, "General", "7"),
        (7, "000", "007"),
        (7, '"P"000', "P007"),
        (1234567, "000\\-0000", "123-4567"),
        (38.9, "000.0", "038.9"),
        (250, "0.00", "250.00"),
        (0.12345, "0.0", "0.12345"),
        (0.07, "0%", "7%"),
        (1234, "#,##0", "1234"),
        (123456789012345, "General", "123456789012345"),
        (1e20, "General", "100000000000000000000"),
        ("a_x000D_\nb", "General", "a\nb"),
    ],
)
def test_a_cell_stays_as_typed(tmp_path, value, shown, text):
    [row] = read(save(tmp_path / "t.xlsx", HEADER, [value, "acne"], formats={"A2": shown}))
    assert (row.place, row.text("id"), row.text("note")) == ("row 2", text, "")


def test_what_a_spreadsheet_changed_is_refused_where_it_is_read(tmp_path):
    day = date(2024, 1, 2)
    assert read(save(tmp_path / "t.xlsx", HEADER, [1, "a", day]))[0].text("note") == "2024-01-02"
    with pytest.raises(InputError, match=r"(?s)row 2: .*date.*row 3: .*formula.*row 4"):
        read(save(tmp_path / "t.xlsx", HEADER, [day, "a"], [2, "=B2"], [3, "#N/A"]))


def test_a_formula_gives_its_saved_result(tmp_path):
    draft = save(tmp_path / "draft.xlsx", HEADER, ["=1+1", "acne"])
    with ZipFile(draft) as old, ZipFile(tmp_path / "t.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"<f>1+1</f>", b"<f>1+1</f><v>2</v>"))
    assert read(tmp_path / "t.xlsx")[0].text("id") == "2"


def test_no_sheet_of_cases_is_passed_over(tmp_path):
    with pytest.raises(InputError, match=r"several sheets.*'more', 'Sheet'"):
        read(save(tmp_path / "t.xlsx", HEADER, [1, "a"], more=[HEADER, [2, "b"]]))


def test_a_workbook_has_the_limits_of_any_table(tmp_path, monkeypatch):
    path = save(tmp_path / "t.xlsx", HEADER, [1, "a"], [], [2, "b"])
    assert len(read(path, max_rows=2)) == 2
    with pytest.raises(InputError, match="limit of 1 rows"):
        read(path, max_rows=1)
    monkeypatch.setattr(tables, "MAX_MEGABYTES", 0)
    with pytest.raises(InputError, match="unpacks to more"):
        read(path)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_with_its_mark_is_text(tmp_path, encoding):
    texts = {
        "t.txt": "id\tdiagnosis\r\n007\t湿疹\r\n",
        "t.jsonl": '{"id": "007", "diagnosis": "湿疹"}\r\n',
        "t.toml": 'id = "007"\r\ndiagnosis = "湿疹"\r\n',
    }
    for name, text in texts.items():
        (path := tmp_path / name).write_bytes(f"\ufeff{text}".encode(encoding))
        found = read_toml(path) if name == "t.toml" else read(path)[0].cells
        assert found == {"id": "007", "diagnosis": "湿疹"}
