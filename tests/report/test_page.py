import csv

import pytest
from PIL import Image

import mmbench
from mmbench.report.tables.paper import published_tables
from tests import mock_run as play
from tests.browser import opened

MARKUP = "</script><img src=x onerror=alert(1)>"

pytestmark = pytest.mark.figures


@pytest.mark.slow
def test_the_filters_narrow_the_list_and_a_transcript_shows_everything(clinic):
    cues = clinic.folder / "cues.csv"
    cues.write_text("id,cues\n" + "".join(f"{case[0]},warts\n" for case in play.CASES))
    clinic.players["patient"] = lambda body: play.patient(body).replace(
        "Nine days.", f"Is it eczema? {MARKUP}" if "wrist" in play.text_of(body) else "Days."
    )
    clinic.run(variants=["dialogue", "rationale-cues"], cues=cues, temperament="all")
    mmbench.write_report(clinic.out, photos=True)
    with opened(clinic.out / "report.html") as page:
        count = page.locator("#count").inner_text
        assert count() == "1 to 25 of 32"
        page.get_by_role("button", name="Next").click()
        assert (count(), page.locator("#list > details").count()) == ("26 to 32 of 32", 7)
        page.select_option("[name=arm]", "doctor/rationale-cues")
        assert count() == "1 to 16 of 16"
        page.select_option("[name=truth]", "eczema")
        assert count() == "1 to 8 of 8"
        for box in ("wrong", "flagged"):
            page.check(f"[name={box}]")
            assert count() == "1 to 4 of 4"
            page.uncheck(f"[name={box}]")
        page.check("[name=wrong]")
        page.select_option("[name=temperament]", "choleric")
        page.click("#list summary")
        shown = page.locator(".talk").inner_text()
        for text in ["Cues: warts", "RATIONALE", MARKUP, "Overall 2", "names the diagnosis before"]:
            assert text in shown
        assert page.locator(".talk img").count() == 1
        page.set_viewport_size({"width": 380, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 380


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
