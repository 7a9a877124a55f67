"""The report as one HTML file that needs nothing else."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from mmbench.errors import InputError
from mmbench.report.sections import sections_of
from mmbench.report.tables import Figure

_pages = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_pages.tests["figure"] = lambda cell: isinstance(cell, Figure)


def write_page(summary: Mapping[str, Any], path: Path) -> None:
    page = _pages.get_template("report.html").render(summary=summary, sections=sections_of(summary))
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(
            f"cannot write {path}: {error.strerror}; choose a place with --out"
        ) from None
