"""The analysis of ratings as one self-contained HTML page."""

from pathlib import Path

from mmbench.files import atomic_write, read_text
from mmbench.report.html import LONG_TABLE, pages
from mmbench.study.analysis.figures import charts_of
from mmbench.study.analysis.input import Stats
from mmbench.study.analysis.tables import sections_of
from mmbench.tables.write import without_controls


def write_analysis(result: Stats, path: Path) -> None:
    charts = charts_of(result)
    sections = {
        heading: ([t for t in tables if t.rows], [c for c in charts if c.section == heading])
        for heading, tables in sections_of(result).items()
    }
    filled = {heading: parts for heading, parts in sections.items() if any(parts)}
    template = pages.from_string(read_text(Path(__file__).with_name("templates") / "analysis.html"))
    page = template.render(result=result, sections=filled, long_table=LONG_TABLE)
    with atomic_write(path) as draft:
        draft.write_text(without_controls(page), encoding="utf-8")
