"""Mini-CEX, the rubric on which 3MDBench rates a dialogue."""

from dataclasses import replace

from mmbench.consultation.rubric import built_in_rubric
from mmbench.scoring.measure_info import Label, MeasureInfo

MINI_CEX = built_in_rubric("mini-cex")
_LABELS = {c.id: Label(f"{c.id} {c.title}", "score", test_name=c.id) for c in MINI_CEX.criteria}
MINI_CEX_INFO = MeasureInfo(
    MINI_CEX.title,
    _LABELS | {"4.1": replace(_LABELS["4.1"], long_title="Overall competence (0 to 2)")},
    "4.1",
    "Overall runs from 0 to 2, the rest from 0 to 1.",
    judged=True,
    table_file="mini-cex",
    figure_file="competence",
)
