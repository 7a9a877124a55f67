"""The review of a build: writing rejections.csv and the contact sheet, and reading decisions."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from jinja2 import StrictUndefined, Template

from mmbench.curation.candidate import Candidate, Reason
from mmbench.errors import InvalidFileError
from mmbench.files import atomic_write, read_text
from mmbench.tables.parse_values import keyword, yes_or_no
from mmbench.tables.read import cell_text, read_table
from mmbench.tables.write import without_controls, write_table

REJECTIONS, SHEET = "rejections.csv", "contact-sheet.html"
MAX_SHOWN = 500  # in one section, so that a browser can open the page
_COLUMNS = ("photo", "label", "reason", "detail", "keep", "pardoned")


def read_decisions(candidates: Sequence[Candidate], out: Path) -> None:
    """Apply the `keep` column of an earlier build's rejections.csv to the candidates."""
    if not (path := out / REJECTIONS).exists():
        return
    by_name = defaultdict(list)
    for candidate in candidates:
        by_name[cell_text(without_controls(candidate.name))].append(candidate)
    problems = []
    for row in read_table(path, dict.fromkeys(_COLUMNS, ()), required=("photo", "keep")):
        name, word, label = row.text("photo"), row.text("keep"), row.text("label")
        if not word:
            continue
        # A table may list one photo under two labels.
        meant = [c for c in by_name[name] if cell_text(c.source_label) == label] or by_name[name]
        if (keep := keyword(word) == "keep" or yes_or_no(word)) is None:
            problems.append(f"{row.place}: keep is '{word[:40]}'; write yes, no or nothing")
        elif not meant:
            problems.append(f"{row.place}: the source has no photo '{name}'; fix or delete the row")
        for candidate in meant:
            seen = [row.text("reason"), *row.text("pardoned").split(";")]
            candidate.keep, candidate.reviewed_as = keep, frozenset(map(keyword, seen))
    if problems:
        raise InvalidFileError(path, problems)


def write_review(candidates: Sequence[Candidate], out: Path) -> None:
    order = {reason.value: place for place, reason in enumerate(Reason)}
    listed = [each for each in candidates if each.reason or each.keep]
    listed.sort(key=lambda each: order.get(each.reason, len(order)))
    words = {True: "yes", False: "no", None: ""}
    cells = [
        (c.name, c.source_label, c.reason, c.detail, words[c.keep], "; ".join(c.pardoned))
        for c in listed
    ]
    if rows := [dict(zip(_COLUMNS, row, strict=True)) for row in cells]:
        write_table(rows, out / REJECTIONS, "csv")
    else:
        with atomic_write(out / REJECTIONS) as draft:
            draft.write_text(",".join(_COLUMNS) + "\n")

    sections = defaultdict(list)
    for candidate in listed:
        title = f"Rejected: {candidate.reason}" if candidate.rejected else "Kept after review"
        sections[title].append(candidate)
    for candidate in sorted(candidates, key=lambda each: each.diagnosis):
        if not candidate.rejected and not candidate.keep:
            sections[f"Kept: {candidate.diagnosis}"].append(candidate)
    source = read_text(Path(__file__).with_name("templates") / SHEET)
    template = Template(source, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    with atomic_write(out / SHEET) as draft:
        page = template.render(sections=sections, most=MAX_SHOWN)
        draft.write_text(without_controls(page), encoding="utf-8")
