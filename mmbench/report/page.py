"""The report as one HTML file that needs nothing else."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from mmbench.errors import InputError
from mmbench.report.results import breakdown_tables, detail_tables, main_tables
from mmbench.report.tables import Figure

CATEGORY_NOTE = (
    "Cases are grouped by their true diagnosis. Wrong answers given in other categories do not "
    "lower a category's precision, so these F1 scores run higher than the overall one."
)

_pages = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_pages.tests["figure"] = lambda cell: isinstance(cell, Figure)


def write_page(summary: Mapping[str, Any], path: Path) -> None:
    arms = summary["arms"]
    sections = {
        "Results": main_tables(arms),
        "Temperaments": breakdown_tables(arms, "temperament"),
        "Categories": breakdown_tables(arms, "category", CATEGORY_NOTE),
        "Details": detail_tables(arms),
    }
    page = _pages.get_template("report.html").render(summary=summary, sections=sections)
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(
            f"cannot write {path}: {error.strerror}; choose a place with --out"
        ) from None
