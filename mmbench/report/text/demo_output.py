"""What the demo prints: its ranked table, then what the model patient's run showed."""

from mmbench.analysis.results import Report, infos_of, measures_in
from mmbench.report.tables.table import score_cell
from mmbench.report.text.command_output import summary_text
from mmbench.report.text.terminal import folded, printable


class Demo(Report):
    model_patient: Report


def demo_text(summary: Demo) -> str:
    second = summary["model_patient"]
    [arm] = second["arms"]
    scores, overall = measures_in(arm), infos_of(arm)["mini_cex"].primary_score
    factuality = score_cell(scores.get("factuality"), "share").main
    competence = score_cell(scores["mini_cex"], overall, "score").main
    found = (
        f"With a small language model as the patient, in {arm['consultations']} consultations of "
        f"the reference doctor: factuality, the percentage of the patient's replies that kept to "
        f"its facts, was {factuality}. A small assessor rated "
        f"overall competence in Mini-CEX {competence} of 2. "
        "That shows only that rating works: a model this small cannot assess a doctor."
    )
    pointer = printable(f"Their transcripts: {second['report']}")
    return "\n".join([summary_text(summary), "", *folded(found), pointer])
