"""`study export`: blinded booklets, sheets and survey files for raters who work offline."""

import html
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Template
from openpyxl import Workbook
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter

from mmbench.errors import InputError
from mmbench.files import atomic_write, read_text
from mmbench.markdown import render_markdown
from mmbench.study.blinded_item import DIAGNOSIS
from mmbench.study.sheets.labels import CODE, NOT_ASKED, POSITION, choices, one_line
from mmbench.study.store import Assignment, Study
from mmbench.tables.write import without_controls, write_table

WORKBOOK, SHEET = "ratings.xlsx", "ratings.csv"


def export_sheets(study: Study, out: Path) -> list[Path]:
    """Write a folder for each rater under `out`, and return the folders."""
    # The number keeps apart names that differ only in what a file system cannot hold.
    folders = {
        rater.name: out / "-".join([f"{number:02}", *re.findall(r"\w+", rater.name)])
        for number, rater in enumerate(study.raters, 1)
    }
    for sheet in (folder / name for folder in folders.values() for name in (WORKBOOK, SHEET)):
        if sheet.exists():
            raise InputError(f"{sheet} exists, and may hold ratings. Export to a new folder.")
    for rater, folder in folders.items():
        work = study.work(rater)
        for name, text in {
            "booklet.html": _booklet(study, rater, work),
            "qualtrics.txt": "\n".join(_qualtrics(work)),
            "google-forms.txt": "\n".join(_forms(work)),
        }.items():
            with atomic_write(folder / name) as draft:
                draft.write_text(without_controls(text), encoding="utf-8")
        rows = _rows(work)
        write_table(rows, folder / SHEET, "csv")
        _write_workbook(rows, folder / WORKBOOK)
    return list(folders.values())


def _rows(work: Sequence[Assignment]) -> list[dict[str, Any]]:
    titles = {each.id: each.title for one in work for each in one.blinded.criteria}
    if typed := [one.blinded for one in work if one.blinded.prompt]:
        titles[DIAGNOSIS] = typed[0].prompt_title
    asked = list(dict.fromkeys(key.partition("@")[0] for key in titles))

    def place(key: str) -> tuple[int, str]:
        criterion, _, reply = key.partition("@")
        return asked.index(criterion), reply.zfill(6)

    # In brackets, an id such as 1.1 cannot be taken for a number, a date or a formula.
    headers = {key: one_line(f"[{key}] {titles[key]}") for key in sorted(titles, key=place)}
    return [
        {POSITION: one.position, CODE: one.code}
        | {title: None if key in one.blinded.asks else NOT_ASKED for key, title in headers.items()}
        for one in work
    ]


def _write_workbook(rows: Sequence[Mapping[str, Any]], path: Path) -> None:
    book = Workbook()
    sheet = book.worksheets[0]
    sheet.title, sheet.freeze_panes = "Ratings", "C2"
    for column, header in enumerate(rows[0] if rows else (), 1):
        top = sheet.cell(1, column, without_controls(header))
        top.font, top.alignment = Font(bold=True), Alignment(wrap_text=True, vertical="top")
        typed = header.startswith(f"[{DIAGNOSIS}]")
        sheet.column_dimensions[get_column_letter(column)].width = 50 if typed else 18
        for number, row in enumerate(rows, 2):
            cell = sheet.cell(number, column, row[header])
            if typed:
                cell.number_format = "@"  # what is typed stays text
            if row[header] == NOT_ASKED:
                cell.fill = PatternFill("solid", fgColor="DDDDDD")
    with atomic_write(path) as draft:
        book.save(draft)


def _booklet(study: Study, rater: str, work: Sequence[Assignment]) -> str:
    photos: dict[bytes, int] = {}  # each is held once, however many responses show it
    shown = {
        one.code: [photos.setdefault(jpeg, len(photos)) for jpeg in study.photos(rater, one.code)]
        for one in work
    }
    source = read_text(Path(__file__).with_name("templates") / "booklet.html")
    page: Template = Template(source, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return page.render(
        rater=rater,
        work=work,
        photos=[b64encode(jpeg).decode() for jpeg in photos],
        shown=shown,
        choices=choices,
        markdown=render_markdown,
        diagnosis=DIAGNOSIS,
        not_asked=NOT_ASKED,
    )


def _questions(one: Assignment) -> Iterator[tuple[str, dict[int, str]]]:
    """Each question's title and choices. A typed diagnosis has no choices."""
    for criterion in one.blinded.criteria:
        yield one_line(f"[{one.code} {criterion.id}] {criterion.question}"), choices(criterion)
    if one.blinded.prompt:
        yield one_line(f"[{one.code} {DIAGNOSIS}] {one.blinded.prompt}"), {}


def _heading(one: Assignment) -> str:
    return f"Response {one.position} in your booklet ({one.code})"


def _forms(work: Sequence[Assignment]) -> Iterator[str]:
    for one in work:
        yield f"Section: {_heading(one)}\n"
        for title, scale in _questions(one):
            yield from (title, *(scale.values() or ["(short answer)"]), "")


def _qualtrics(work: Sequence[Assignment]) -> Iterator[str]:
    yield "[[AdvancedFormat]]\n"
    for one in work:
        yield f"[[Block:Response {one.position}]]\n"
        yield from ("[[Question:DB]]", f"[[ID:{one.code}]]", _heading(one), "")
        for number, (title, scale) in enumerate(_questions(one), 1):
            yield f"[[Question:{'MC:SingleAnswer:Vertical' if scale else 'TE:SingleLine'}]]"
            yield from (f"[[ID:{one.code}_{number}]]", _escape(title))
            if scale:
                yield "[[AdvancedChoices]]"
            for score, choice in scale.items():
                yield from (f"[[Choice:{score}]]", _escape(choice))
            yield ""


def _escape(text: str) -> str:
    """Escape what Qualtrics would interpret: HTML, [[tags]] and ${piped text}."""
    return html.escape(text, quote=False).replace("[[", "&#91;&#91;").replace("${", "&#36;{")
