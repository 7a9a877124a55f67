"""No control character of a reply reaches a file as it is."""

import json
import unicodedata
from xml.etree import ElementTree

import pytest
from matplotlib.figure import Figure

from mmbench.report.figures import Chart
from mmbench.report.paper_assets import write_assets
from mmbench.report.tables.table import Table
from mmbench.tables.write import write_table

SAID = "acne\0\x07\x1b[2J\x7f\x9b\u202eé"


def controls(path):
    text = path.read_text("utf-8").replace("\n", "")
    return [char for char in text if unicodedata.category(char) in {"Cc", "Cf"}]


@pytest.mark.filterwarnings("ignore:Glyph")
def test_assets_hold_none(tmp_path):
    figure = Figure(figsize=(1, 1))
    figure.text(0, 0, SAID)
    table = Table("names", SAID, [SAID, "n"], [[SAID, 1]], SAID)
    write_assets([table], [Chart("names", "", "", figure)], SAID, tmp_path)
    for ending in ("tex", "md", "csv", "svg"):
        assert controls(tmp_path / f"names.{ending}") == []
    assert "acne {[}2J é & 1" in (tmp_path / "names.tex").read_text("utf-8")
    assert ElementTree.parse(tmp_path / "names.svg").getroot().tag.endswith("svg")


def test_exports_hold_none_and_json_loses_nothing(tmp_path):
    row = {"said": SAID, "turns": [SAID]}
    for format in ("csv", "jsonl"):
        write_table([row], tmp_path / format, format)
        assert controls(tmp_path / format) == []
    assert json.loads((tmp_path / "jsonl").read_text("utf-8")) == row
