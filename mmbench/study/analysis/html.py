"""The analysis of ratings as one HTML file that needs nothing else."""

from pathlib import Path

from jinja2 import ChoiceLoader, FileSystemLoader

from mmbench.analysis.measure_kinds import Summary
from mmbench.files import atomic_write
from mmbench.report.html import LONG_TABLE, pages
from mmbench.study.analysis.figures import charts_of
from mmbench.study.analysis.tables import sections_of
from mmbench.tables.write import without_controls


def write_analysis(result: Summary, path: Path) -> None:
    charts = charts_of(result)
    sections = {
        heading: ([t for t in tables if t.rows], [c for c in charts if c.section == heading])
        for heading, tables in sections_of(result).items()
    }
    assert pages.loader
    loader = ChoiceLoader([FileSystemLoader(Path(__file__).with_name("templates")), pages.loader])
    page = (
        pages.overlay(loader=loader)
        .get_template("analysis.html")
        .render(
            result=result,
            sections={heading: parts for heading, parts in sections.items() if any(parts)},
            long_table=LONG_TABLE,
        )
    )
    with atomic_write(path) as draft:
        draft.write_text(without_controls(page), encoding="utf-8")
