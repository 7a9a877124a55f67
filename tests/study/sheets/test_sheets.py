import csv
import datetime
import io
import re
import zlib
from zipfile import ZipFile

import pytest
from openpyxl import Workbook, load_workbook
from PIL import Image

import mmbench
from mmbench.cases.photos import Photo
from mmbench.consultation.rubric import Criterion, score_on
from mmbench.errors import InputError, InvalidFileError
from mmbench.study.blinded_item import DIAGNOSIS, BlindedItem
from mmbench.study.design.create import DrawnResponse, create_study, raters_from
from mmbench.study.sheets.export import export_sheets
from mmbench.study.sheets.import_ratings import import_ratings
from mmbench.study.store import Design, Origin
from tests.browser import opened

LIKERT = {1: "poor", 2: "weak", 3: "fair", 4: "good, mostly", 5: "excellent"}
YES_NO = {0: "no", 1: "yes"}
HOSTILE = "=SUM(A1) <script>alert(1)</script> [[Block:x]] ${e://x}"
TYPED = '=Sjögren; "dry", early'


def criterion(key, scale=LIKERT):
    return Criterion(id=key, title=HOSTILE, question=f"Is it so? {HOSTILE}", scale=scale)


@pytest.fixture
def study(tmp_path):
    Image.new("RGB", (64, 48), "salmon").save(tmp_path / "secret-photo.png")
    photo = Photo(tmp_path / "secret-photo.png", "secret-photo.png")
    always = (criterion("coherence"), criterion("1.1", YES_NO), criterion("1.10", YES_NO))
    scenarios = [
        [
            DrawnResponse(
                Origin(item=f"secret-case-{case}", system=f"secret-system-{reply}"),
                BlindedItem(
                    context=(("Complaints", HOSTILE),),
                    turns=(("Patient", "It itches."), ("Doctor", HOSTILE)),
                    criteria=(*always, criterion(f"relevance@{reply}", YES_NO)),
                    prompt="What is it?",
                ),
                [photo],
            )
            for reply in (3, 11)
        ]
        for case in range(2)
    ]
    design = Design(title="secret title", rubric=None, seed=1)
    return create_study(
        tmp_path / "study", design, scenarios, raters_from(["rater-1", "../rater-2"])
    )


@pytest.fixture
def folder(study, tmp_path):
    return export_sheets(study, tmp_path / "out")[0]


@pytest.fixture
def filled(study, folder):
    """The first rater's sheet with every answer, and those answers."""
    header, *rows = read(folder / "ratings.csv")
    answers = {}
    for n, row in enumerate(rows):
        given = {"coherence": n + 1, "1.1": n % 2, "1.10": 1 - n % 2, DIAGNOSIS: TYPED}
        for column, title in enumerate(header):
            if not row[column]:
                key = title[1 : title.index("]")]
                row[column] = answers[row[1], key] = given.get(key, n // 2)
    return [header, *rows], answers


def read(path):
    return list(csv.reader(io.StringIO(path.read_text(encoding="utf-8-sig"))))


def write(path, rows, encoding="utf-8", **dialect):
    if path.suffix == ".xlsx":
        book = Workbook()
        book.active.append(["Notes of my own"])
        sheet = book.create_sheet("Mine")
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet for cell in row if cell.value == TYPED):
            cell.data_type = "s"
        book.save(path)
    else:
        with path.open("w", encoding=encoding, newline="") as file:
            csv.writer(file, **dialect).writerows(rows)
    return path


def stored(study):
    work = [one for rater in study.raters for one in study.work(rater.name)]
    return {(one.code, key): value for one in work for key, value in one.answers.items()}


def faults(study, *files):
    before = stored(study)
    with pytest.raises(InvalidFileError) as caught:
        import_ratings(study, files)
    assert stored(study) == before
    return caught.value.problems


def test_export_is_blind_and_in_each_raters_order(study, tmp_path):
    folders = export_sheets(study, tmp_path / "out")
    assert folders == [tmp_path / "out" / name for name in ("01-rater-1", "02-rater-2")]
    for rater, folder in zip(study.raters, folders, strict=True):
        codes = [one.code for one in study.work(rater.name)]
        header, *rows = read(folder / "ratings.csv")
        assert [row[1] for row in rows] == codes
        assert [title.split()[0] for title in header[2:]] == [
            f"[{key}]"
            for key in ("coherence", "1.1", "1.10", "relevance@3", "relevance@11", DIAGNOSIS)
        ]
        with ZipFile(folder / "ratings.xlsx") as book:
            text = b"".join(map(book.read, book.namelist())).decode()
        assert "<f>" not in text
        text += "".join(p.read_text("utf-8") for p in folder.iterdir() if p.suffix != ".xlsx")
        assert "secret" not in text
        assert rater.token not in text
        page = (folder / "booklet.html").read_text("utf-8")
        assert re.findall(r"code ([A-Z]{10})", page) == codes
        assert "<script" not in page
        assert "&lt;script&gt;" in page
        assert (page.count("data:image/jpeg"), page.count('href="#photo-0"')) == (1, 4)


def test_export_keeps_a_sheet_that_is_there(study, folder):
    (folder / "ratings.csv").unlink()
    (folder / "ratings.xlsx").write_text("hours of work")
    with pytest.raises(InputError, match="may hold ratings"):
        export_sheets(study, folder.parent)
    assert (folder / "ratings.xlsx").read_text() == "hours of work"


def test_the_exported_workbook_comes_back(study, folder, filled):
    book = load_workbook(folder / "ratings.xlsx")
    for cells, row in zip(book.active, filled[0], strict=True):
        for cell, value in zip(cells, row, strict=True):
            if cell.value is None:
                cell.value, cell.data_type = str(value), "s"
    book.save(folder / "ratings.xlsx")
    files = [folder / "ratings.xlsx", folder / "ratings.csv"]
    for some, counts in [(files, [20, 0, 0]), (files, [0, 20, 0]), (files[1:], [0, 0, 0])]:
        result = import_ratings(study, some)
        assert [result[name] for name in ("added", "unchanged", "replaced")] == counts
    assert stored(study) == filled[1]


def test_the_doctors_diagnosis_is_not_headed_as_the_raters(study, folder, filled, tmp_path):
    rows, answers = filled
    assert rows[0][-1] == f"[{DIAGNOSIS}] Diagnosis that the doctor gave"
    assert "Your diagnosis" not in (folder / "booklet.html").read_text("utf-8")
    rows[0][-1] = f"[{DIAGNOSIS}] Your diagnosis"  # as the first release exported it
    import_ratings(study, [write(tmp_path / "old.csv", rows)])
    assert stored(study) == answers


def test_import_says_what_is_lacking_and_what_it_ignored(study, filled, tmp_path):
    header, *rows = filled[0]
    rows[2][2] = rows[2][3] = rows[3][2] = ""
    sheet = write(tmp_path / "a.xlsx", [[*header, "Remarks"], *([*row, "hm"] for row in rows)])
    result = mmbench.import_ratings(study.folder, sheet)
    assert result.frame("lacking").to_numpy().tolist() == [
        ["rater-1", 3, 20, 2, 3],
        ["../rater-2", 20, 20, 4, 1],
    ]
    assert list(result.frame()) == ["added", "unchanged", "replaced"]
    other_sheet, column = result["ignored"]
    assert other_sheet.endswith("sheet 'Sheet'")
    assert column.endswith("column I: 'Remarks'")
    assert column in str(result)
    assert "rater-1: 3 of 20 answers, in 2 of the responses, from response 3" in str(result)


@pytest.mark.slow
def test_a_booklet_renders_markdown_and_numbers_every_printed_page(tmp_path):
    advice = "**Rest** <b>now</b>: 2*3 cm, 1cm*2cm\n\n" + "- Drink water.\n" * 90
    item = BlindedItem(turns=(("Doctor", advice),), criteria=(criterion("coherence"),))
    scenario = [DrawnResponse(Origin(item="1", system=name), item) for name in "ab"]
    design = Design(title="", rubric=None, seed=1)
    study = create_study(tmp_path / "study", design, [scenario], raters_from(["A"]))
    with opened(export_sheets(study, tmp_path / "out")[0] / "booklet.html") as page:
        assert page.inner_text(".said p") == "Rest <b>now</b>: 2*3 cm, 1cm*2cm"
        assert page.locator(".said li").count() == 180
        # A PDF's text is hard to read back, and a colour is easy to find.
        page.add_style_tag(content="article > table > thead h2 { color: red }")
        assert page.inner_text("thead h2").startswith("Response 1")
        pdf = page.pdf()
    streams = re.findall(rb"/FlateDecode\s*/Length \d+>> stream\n(.*?)\nendstream", pdf, re.DOTALL)
    headed = sum(b"1 0 0 rg" in zlib.decompress(stream) for stream in streams)
    assert headed == len(re.findall(rb"/Type /Page\b", pdf)) - 1 >= 4  # all but the cover


FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}
RESAVED = {
    "sorted": lambda rows: [rows[0], *rows[:0:-1]],
    "header sorted too": lambda rows: [*rows[1:3], rows[0], *rows[3:]],
    "columns moved": lambda rows: [row[::-1] for row in rows],
    "column added": lambda rows: [["notes", *rows[0]], *(["3", *row] for row in rows[1:])],
    "title and blank rows": lambda rows: [["My ratings"], [], *rows, [""] * 8, []],
    "pasted together": lambda rows: [*rows[:3], *(row[::-1] for row in [rows[0], *rows[3:]])],
    "full width": lambda rows: [
        rows[0],
        *([c if c == TYPED else str(c).translate(FULL_WIDTH) for c in r] for r in rows[1:]),
    ],
    "decimal commas": lambda rows: [[f"{c},0" if type(c) is int else c for c in r] for r in rows],
}


@pytest.mark.parametrize("change", RESAVED)
def test_sheets_saved_again_give_the_same_ratings(study, filled, tmp_path, change):
    rows = RESAVED[change](filled[0])
    for path in [
        write(tmp_path / "a.csv", rows, lineterminator="\n"),
        write(tmp_path / "b.csv", rows, "utf-8-sig", delimiter=";"),
        write(tmp_path / "c.txt", rows, delimiter="\t", quoting=csv.QUOTE_ALL),
        write(tmp_path / "d.xlsx", rows),
    ]:
        counts = import_ratings(study, [path])
        assert counts["added"] + counts["unchanged"] == 20
        assert stored(study) == filled[1]


def test_spellings_of_a_score():
    likert = criterion("x")
    for text in ["4", "4.0", "4,0", " Good,  Mostly", "4 - good, mostly", "4\u2013good, mostly"]:
        assert score_on(likert, text) == 4
    for text in [4, 4.0, "\uff14", "4.", "Good, mostly.", "4: good, mostly", "4 (good, mostly)"]:
        assert score_on(likert, text) == 4
    for text in ["4.5", "6", "4 - poor", "1,000", "3-4", "good", "4-May", "", 6, True, None]:
        assert score_on(likert, text) is None
    banded = criterion("x", {-1: "low", 0: "low", 1: "high"})
    assert [score_on(banded, text) for text in ("low", "-1 - low", "0")] == [None, -1, 0]


def test_all_faults_are_named_and_nothing_is_kept(study, filled, tmp_path):
    rows = filled[0]
    good = write(tmp_path / "good.csv", rows)
    rows[1][2], rows[2][1], rows[3][0] = 7, "BBBBBBBBBB", 4
    unasked = rows[4].index("not asked")
    rows[4][unasked] = 1
    rows[4].append("0")
    bad = write(tmp_path / "bad.csv", rows)
    legacy = write(tmp_path / "legacy.csv", rows, "cp1252")
    (tmp_path / "broken.xlsx").write_text("<html>")
    told = faults(study, good, bad, legacy, tmp_path / "broken.xlsx")
    expected = [
        "bad.csv, row 2, column C (coherence): '7'",
        "bad.csv, row 3, column B: 'BBBBBBBBBB' is not a code",
        "is response 3, not 4",
        "bad.csv, row 5, column I: '0' has no header",
        "is not asked of this response",
        "legacy.csv is not UTF-8",
        "broken.xlsx as a workbook",
    ]
    assert all(part in fault for part, fault in zip(expected, told, strict=True))


@pytest.mark.parametrize("header", [1.1, datetime.date(2024, 1, 10), "[coherence]"])
def test_a_damaged_header_is_not_guessed(study, filled, tmp_path, header):
    filled[0][0][4] = header
    assert "row 1, column E" in faults(study, write(tmp_path / "a.xlsx", filled[0]))[0]


@pytest.mark.parametrize("value", ["=A1", "#NAME?", datetime.date(2024, 1, 10)])
def test_what_a_spreadsheet_computed_is_no_diagnosis(study, filled, tmp_path, value):
    filled[0][1][-1] = value
    (fault,) = faults(study, write(tmp_path / "a.xlsx", filled[0]))
    assert "sheet 'Mine', row 2, column H" in fault


def test_a_spreadsheets_error_is_no_diagnosis_in_a_csv_either(study, filled, tmp_path):
    filled[0][1][-1] = "#NAME?"
    (fault,) = faults(study, write(tmp_path / "a.csv", filled[0]))
    assert "row 2, column H" in fault


def test_answers_typed_beside_an_unsplit_sheet_are_refused(study, folder):
    header, *rows = (folder / "ratings.csv").read_text().splitlines()
    (folder / "ratings.csv").write_text("\n".join([f"{header};;", *(f"{r};4;1" for r in rows)]))
    assert "mixes commas and semicolons" in faults(study, folder / "ratings.csv")[0]


def test_qualtrics_saved_again_by_a_data_frame(study, tmp_path):
    code = study.work("rater-1")[0].code
    rows = [
        ["Status", "Finished", "ResponseId", "Q1", "Q2"],
        ["Response Type", "Finished", "Response ID", f"[{code} coherence]", f"[{code} 1.1]"],
        ["1.0", "1.0", "R_1", "5.0", ""],
        ["0.0", "1.0", "R_2", "2.0", "-99.0"],
    ]
    assert import_ratings(study, [write(tmp_path / "q.csv", rows)])["skipped_previews"] == 1
    assert stored(study) == {(code, "coherence"): 2}
    rows[3][4] = "1.0"  # the first choice, which is 0
    assert "choice text" in faults(study, write(tmp_path / "q.csv", rows))[0]


def test_a_differing_score_needs_replace(study, filled, tmp_path):
    rows, answers = filled
    first = write(tmp_path / "first.csv", rows)
    rows[1][2] = 5
    second = write(tmp_path / "second.csv", rows)
    assert f"5 differs from 1 in {first}, row 2" in faults(study, first, second)[0]
    import_ratings(study, [first])
    assert "5 differs from 1 in the study" in faults(study, second)[0]
    assert import_ratings(study, [first, second], replace=True)["replaced"] == 1
    assert import_ratings(study, [first, second], replace=True)["unchanged"] == 20
    assert stored(study) == answers | {(rows[1][1], "coherence"): 5}


def test_google_forms_built_from_the_export(study, folder, tmp_path):
    blocks = (folder / "google-forms.txt").read_text("utf-8").split("\n\n")
    questions = [block.splitlines() for block in blocks if block.startswith("[")]
    rows = [
        ["Zeitstempel", *(lines[0] for lines in questions), "Comments"],
        ["2024/01/10 9:00:00", *(lines[-1] for lines in questions), "none"],
    ]
    result = import_ratings(study, [write(tmp_path / "form.csv", rows)])
    assert result["added"] == 20
    assert [each.split(": ")[1] for each in result["ignored"]] == ["'Zeitstempel'", "'Comments'"]
    answers = study.work("rater-1")[0].answers
    assert (answers["coherence"], answers["1.10"]) == (5, 1)
    rows[0][1] = "[BBBBBBBBBA coherence]"
    assert "column B: 'BBBBBBBBBA' is not" in faults(study, write(tmp_path / "form.csv", rows))[0]


def test_qualtrics_built_from_the_export(study, folder, tmp_path):
    survey = (folder / "qualtrics.txt").read_text("utf-8")
    assert not re.search(r"<script|\[\[Block:x|\$\{", survey)
    questions = re.findall(r"ID:(\w+_\d)]]\n(.*)\n\[\[AdvancedChoices]]\n\[\[Choice:(\d)", survey)
    ids, titles, lowest = zip(*questions, strict=True)
    rows = [
        ["Status", "Finished", "ResponseId", *ids],
        ["Response Type", "Finished", "Response ID", *titles],
        ["Survey Preview", "True", "R_1", *["1"] * 16],
        ["IP Address", "False", "R_2", *["1"] * 16],
        ["0", "1", "R_3", *lowest[:-1], "-99"],
    ]
    counts = import_ratings(study, [write(tmp_path / "survey.csv", rows)])
    assert (counts["added"], counts["skipped_previews"], counts["skipped_unfinished"]) == (15, 1, 1)
    assert counts["ignored"] == []
    assert study.work("rater-1")[0].answers["1.1"] == 0
    rows[0][4] = "Q2"  # built by hand, so its 1 may stand for the first choice, which is 0
    rows[4][4] = "1"
    assert "choice text" in faults(study, write(tmp_path / "survey.csv", rows))[0]


@pytest.mark.parametrize("name", ["qualtrics_sample.csv", "qualtrics_sample_legacy.csv"])
@pytest.mark.parametrize("tagged_row", [0, 1])
@pytest.mark.parametrize("score", ["2", "2 - weak"])
def test_real_qualtrics_exports(study, test_data, tmp_path, name, tagged_row, score):
    real = test_data / "qualtrics" / name
    assert "has no column of this study" in faults(study, real)[0]
    rows, code = read(real), study.work("rater-1")[0].code
    column = rows[0].index("Q1")
    rows[tagged_row][column : column + 2] = f"[{code} coherence] So?", f"[{code} {DIAGNOSIS}]"
    rows[-1][column] = score
    for fact, value in [("Status", "1"), ("Finished", "0")]:
        other = rows[-1].copy()
        other[rows["legacy" in name].index(fact)], other[column] = value, "5"
        rows.insert(-1, other)
    counts = import_ratings(study, [write(tmp_path / name, rows)])
    assert (counts["skipped_previews"], counts["skipped_unfinished"]) == (1, 1)
    assert stored(study) == {(code, "coherence"): 2, (code, DIAGNOSIS): rows[-1][column + 1]}


@pytest.mark.parametrize("limit", ["MAX_MEGABYTES", "MAX_CELLS"])
def test_size_limits(study, folder, monkeypatch, limit):
    monkeypatch.setattr(f"mmbench.tables.spreadsheet.{limit}", 0)
    told = faults(study, folder / "ratings.csv", folder / "ratings.xlsx")
    assert ["limit of 0" in fault for fault in told] == [True, True]
