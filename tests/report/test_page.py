import csv

import pytest
from PIL import Image

import mmbench
from mmbench.report.tables.paper import published_tables

pytestmark = pytest.mark.figures


def test_photos_stay_out_of_the_page_unless_asked_for(clinic):
    clinic.run(limit=1)
    for asked in (False, True):
        mmbench.write_report(clinic.out, photos=asked)
        assert ("data:image/jpeg" in (clinic.out / "report.html").read_text()) is asked


def test_tables_and_figures_go_out_as_files_with_names_as_text(clinic):
    name = r"@a_$\input{x}$|<b>"
    clinic.run(doctors=[f"{name}={clinic.spec('doctor')}"])
    folder = clinic.folder / "assets"
    mmbench.write_report(clinic.out, assets=folder)
    with (folder / "diagnosis.csv").open() as file:
        told = next(csv.DictReader(file))
    assert (told["Arm"], float(told["F1 weighted"])) == (f"'{name}", pytest.approx(250 / 3))
    assert float(told["Accuracy low"]) < float(told["Accuracy"]) == 75
    latex = (folder / "diagnosis.tex").read_text()
    assert r"@a\_\$\textbackslash{}input\{x\}\$\textbar{}\textless{}b\textgreater{} & told" in latex
    assert r"\|\<b\> | told | 4 | 83.3" in (folder / "diagnosis.md").read_text()
    assert r"$\input{x}$|&lt;b&gt;" in (folder / "f1-by-temperament.svg").read_text()
    assert Image.open(folder / "confusion-1.png").width == 1300


def test_the_papers_rows_stand_only_beside_runs_on_its_cases(clinic):
    clinic.run()
    summary = mmbench.write_report(clinic.out)
    assert summary["arms"][0]["confusion"]["eczema"] == {"eczema": 1, "psoriasis": 1}
    assert published_tables(summary) == []
    summary["runs"][0]["settings"]["source"]["store"] = "hf:univanxx/3mdbench"
    scores, conduct = published_tables(summary)
    assert [str(cell) for cell in scores.rows[7]] == [
        "paper",
        "GPT-4o-mini",
        "rationale-cues",
        "70.3",
        "14.5",
    ]
    assert "not comparable" in conduct.note and "The patient is openai:patient" in conduct.note
