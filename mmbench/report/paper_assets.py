"""A report's tables and figures as files, for a paper."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from mmbench.files import atomic_write
from mmbench.report.figures import UNDATED, Chart
from mmbench.report.tables.table import Number, Table
from mmbench.report.text.terminal import printable
from mmbench.tables.write import without_controls, write_table

MAX_COLUMNS = 9
_LATEX = str.maketrans(
    {
        **{char: f"\\{char}" for char in "&%$#_{}"},
        **{char: f"{{{char}}}" for char in "[]*"},  # after \\ they would be read as its options
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textquotesingle{}",
        "≠": r"$\neq$",
        "±": r"$\pm$",
    }
)


def write_assets(
    tables: Iterable[Table], charts: Iterable[Chart], caveat: str, folder: Path
) -> None:
    """Write each table and figure as files. Every table gets the `caveat`."""
    files = {}
    for table in tables:
        if table.rows:
            name = re.sub(r"[^\w-]+", "-", table.key)
            rows = [row | ({"Note": caveat} if caveat else {}) for row in _plain_rows(table)]
            write_table(rows, folder / f"{name}.csv", "csv")
            note = f"{caveat} {table.note}".strip()
            files[f"{name}.md"] = markdown(table, note).encode()
            files[f"{name}.tex"] = latex(table, note, name).encode()
    for chart in charts:
        files |= {f"{chart.key}.{format}": _image(chart, format) for format in UNDATED}
    for name, content in files.items():
        with atomic_write(folder / name) as draft:
            draft.write_bytes(content)


def _image(chart: Chart, format: str) -> bytes:
    image = chart.image(format)
    return without_controls(image.decode()).encode() if format == "svg" else image


def _plain_rows(table: Table) -> list[dict[str, Any]]:
    """Numbers as numbers, unrounded, with the ends of an interval in columns of their own."""
    figures = [(n, c) for row in table.rows for n, c in enumerate(row) if isinstance(c, Number)]
    ranged = {n for n, cell in figures if cell.interval}
    bracketed = {n for n, cell in figures if cell.half_width is not None}
    rows = []
    for row in table.rows:
        cells: dict[str, Any] = {}
        for number, (name, cell) in enumerate(zip(table.header, row, strict=True)):
            if not isinstance(cell, Number):
                cells[name] = cell
                continue
            values = {name: cell.value}
            if number in ranged:
                values[f"{name} low"], values[f"{name} high"] = cell.interval or (None, None)
            if number in bracketed:
                values[f"{name} half-width"] = cell.half_width
            scale = 100 if cell.unit == "percent" else 1
            cells |= {
                key: None if value is None else scale * value for key, value in values.items()
            }
        rows.append(cells)
    return rows


def _one_line(cell: object) -> str:
    return " ".join(printable(cell).split())


def markdown(table: Table, note: str) -> str:
    def escaped(cell: object) -> str:
        return re.sub(r"[\\|`*_<>\[\]&~$]", r"\\\g<0>", _one_line(cell))

    def line(cells: Sequence[object]) -> str:
        return f"| {' | '.join(map(escaped, cells))} |"

    lines = [line(table.header), line(["---"] * len(table.header)), *map(line, table.rows)]
    return "\n".join([f"**{escaped(table.title)}**", "", *lines, "", escaped(note)]).rstrip() + "\n"


def latex(table: Table, note: str, label: str) -> str:
    def line(cells: Sequence[object]) -> str:
        return " & ".join(_one_line(cell).translate(_LATEX) for cell in cells) + r" \\"

    grid: list[Sequence[object]] = [table.header, *table.rows]
    if len(table.header) > max(MAX_COLUMNS, len(grid)):  # it would shrink past reading
        grid = list(zip(*grid, strict=True))
    header, *rows = grid
    columns = "".join("l" if isinstance(cell, str) else "r" for cell in rows[-1])
    caption = _one_line(f"{table.title}. {note}").translate(_LATEX)
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs,graphicx}",
            *(r"\begin{table*}", r"\centering\small", rf"\caption{{{caption}}}"),
            rf"\label{{tab:{label}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *(rf"\begin{{tabular}}{{{columns}}}", r"\toprule", line(header), r"\midrule"),
            *map(line, rows),
            *(r"\bottomrule", r"\end{tabular}}", r"\end{table*}", ""),
        ]
    )
