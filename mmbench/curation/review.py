"""What the user reviews, and what the user then decides."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from mmbench.curation.candidate import Candidate, Reason
from mmbench.errors import InvalidFileError
from mmbench.files import atomic_write, read_text
from mmbench.tables.parse_values import keyword, yes_or_no
from mmbench.tables.read import cell_text, read_table
from mmbench.tables.write import without_controls, write_table

REJECTIONS, SHEET = "rejections.csv", "contact-sheet.html"
MAX_SHOWN = 500  # in one section, so that a browser can open the page
_COLUMNS = ("photo", "label", "reason", "detail", "keep", "pardoned")


def read_decisions(entries: Sequence[Candidate], out: Path) -> None:
    """Take up the `keep` column of an earlier build's rejections."""
    if not (path := out / REJECTIONS).exists():
        return
    by_name = defaultdict(list)
    for entry in entries:
        by_name[cell_text(without_controls(entry.name))].append(entry)
    faults = []
    for row in read_table(path, dict.fromkeys(_COLUMNS, ()), required=("photo", "keep")):
        name, word, label = row.text("photo"), row.text("keep"), row.text("label")
        if not word:
            continue
        # A table may list one photo under two labels.
        meant = [e for e in by_name[name] if cell_text(e.source_label) == label] or by_name[name]
        if (keep := keyword(word) == "keep" or yes_or_no(word)) is None:
            faults.append(f"{row.place}: keep is '{word[:40]}'; write yes, no or nothing")
        elif not meant:
            faults.append(
                f"{row.place}: the source has no photo '{name}'; correct or delete the row"
            )
        for entry in meant:
            seen = [row.text("reason"), *row.text("pardoned").split(";")]
            entry.keep, entry.reviewed_as = keep, frozenset(map(keyword, seen))
    if faults:
        raise InvalidFileError(path, faults)


def write_review(entries: Sequence[Candidate], out: Path) -> None:
    order = {reason.value: place for place, reason in enumerate(Reason)}
    listed = [entry for entry in entries if entry.reason or entry.keep]
    listed.sort(key=lambda entry: order.get(entry.reason, len(order)))
    words = {True: "yes", False: "no", None: ""}
    cells = [
        (e.name, e.source_label, e.reason, e.detail, words[e.keep], "; ".join(e.pardoned))
        for e in listed
    ]
    if cells:
        write_table(
            (dict(zip(_COLUMNS, row, strict=True)) for row in cells), out / REJECTIONS, "csv"
        )
    else:
        with atomic_write(out / REJECTIONS) as draft:
            draft.write_text(",".join(_COLUMNS) + "\n")

    sections = defaultdict(list)
    for entry in listed:
        sections[f"Rejected: {entry.reason}" if entry.rejected else "Kept after review"].append(
            entry
        )
    for entry in sorted(entries, key=lambda entry: entry.diagnosis):
        if not entry.rejected and not entry.keep:
            sections[f"Kept: {entry.diagnosis}"].append(entry)
    jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    jinja.filters["base64"] = lambda content: b64encode(content).decode()
    template = jinja.from_string(read_text(Path(__file__).with_name("templates") / SHEET))
    with atomic_write(out / SHEET) as draft:
        page = template.render(sections=sections, most=MAX_SHOWN)
        draft.write_text(without_controls(page), encoding="utf-8")
