"""What the demo prints: its ranked table, then what the model patient's run showed."""

from mmbench.analysis.measure_kinds import Summary
from mmbench.report.tables.table import figure
from mmbench.report.text.command_output import summary_text
from mmbench.report.text.terminal import folded, printable

OVERALL = "4.1"  # Mini-CEX's criterion of overall competence


def demo_text(summary: Summary) -> str:
    second = summary["model_patient"]
    [arm] = second["arms"]
    found = (
        f"With a small language model as the patient, in {arm['consultations']} consultations of "
        f"the reference doctor: factuality, the percentage of the patient's replies that kept to "
        f"its facts, was {figure(arm['factuality'], 'share').main}. A small assessor rated "
        f"overall competence in Mini-CEX {figure(arm['mini_cex'], OVERALL, 'score').main} of 2. "
        "That shows only that rating works: a model this small cannot judge."
    )
    pointer = printable(f"Their transcripts: {second['report']}")
    return "\n".join([summary_text(summary), "", *folded(found), pointer])
