"""Each result as the text that its command prints."""

from mmbench.analysis.results import Comparison, JsonResult, Report
from mmbench.report.factor_effects import effect_verdict, factor_tables
from mmbench.report.group_verdict import column_verdict
from mmbench.report.sections import metadata_tables
from mmbench.report.tables.audit import audit_tables
from mmbench.report.tables.cnn import classifier_tables
from mmbench.report.tables.correction import correction_tables, correction_verdict
from mmbench.report.tables.measures import measure_tables, rows_of, trend_table
from mmbench.report.tables.predictions import predictions_tables
from mmbench.report.tables.qualify import assessors_table, patients_table
from mmbench.report.tables.results import main_tables
from mmbench.report.tables.safety import triage_by_level
from mmbench.report.tables.significance import comparison_tables
from mmbench.report.tables.table import Table
from mmbench.report.text.card_output import card_lines
from mmbench.report.text.ranking import ranking_lines
from mmbench.report.text.short_warnings import warning_lines
from mmbench.report.text.terminal import folded, printable, table_text, text_of, wrapped
from mmbench.report.verdict import verdict

SUMMARY_LINES = 25  # for up to SUMMARY_ARMS arms; each further one may add two
SUMMARY_ARMS = 4
WARNING_LINES = 8


def summary_text(summary: Report) -> str:
    """One ranked table, its verdict if it fits, the warnings that matter, and where the rest is."""
    lines = [*ranking_lines(summary), ""]
    most = SUMMARY_LINES + 2 * max(0, len(summary["arms"]) - SUMMARY_ARMS)
    warnings, left = warning_lines(summary, min(WARNING_LINES, most - len(lines) - 2))
    first, *others = summary["leaderboard"]
    if first["pairs"] and not others:
        answer = [*folded(verdict(first)), ""]
        lines += answer if len(lines) + len(answer) + len(warnings) + 2 <= most else []
    rows = (row for arm in summary["arms"] for row in rows_of([arm["name"]], arm, arm))
    for table in measure_tables(["Arm"], (row for row in rows if row.about.in_summary)):
        lines += [table_text(table), ""]
    for factor in summary["factors"]:
        lines += [*folded(effect_verdict(factor)), ""]
    for column in summary["arms"][0]["by_metadata"]:
        lines += [*folded(printable(column_verdict(summary["arms"], column))), ""]
    if correction := summary.get("correction"):
        lines += [*folded(correction_verdict(correction)), ""]
    more = f"{left} more warning{'s' * (left > 1)} and all tables" if left else "All tables"
    pointer = f"{more} are in the page, and in `mmbench report RUN --details`."
    lines[:0] = card_lines(summary)
    return "\n".join([*lines, *warnings, pointer, printable(f"Report: {summary['report']}")])


def details_text(summary: Report) -> str:
    """All the warnings, the main tables and the differences from the paper, then the summary."""
    tables = main_tables(summary["arms"]) + list(map(trend_table, summary["trends"]))
    tables.append(triage_by_level(summary["arms"]))
    tables += [*factor_tables(summary["factors"]), *audit_tables(summary)]
    for column in summary["arms"][0]["by_metadata"]:
        tables += metadata_tables(summary, column)
    blocks = [text_of(summary["warnings"], tables + correction_tables(summary))]
    for run in summary["runs"]:
        title = printable(f"HOW {run['folder']} DIFFERS FROM THE PAPER")
        lines = [wrapped(f"- {line}") for line in run["differences"]]
        blocks.append("\n".join([title, *lines]))
    return "\n\n".join([*blocks, summary_text(summary)])


def comparison_text(result: Comparison) -> str:
    return text_of(result["warnings"], comparison_tables(result))


def predictions_text(scores: JsonResult) -> str:
    return text_of([], predictions_tables(scores))


def training_text(kept: JsonResult) -> str:
    if not kept:
        return ""
    return (
        f"Kept epoch {kept['epoch']}, with validation macro F1 "
        f"{100 * kept['validation_f1_macro']:.1f}.\nCheckpoint: {kept['checkpoint']}"
    )


def classifiers_text(result: JsonResult) -> str:
    return text_of([], classifier_tables(result.get("checkpoints", [result])))


def cues_text(result: JsonResult) -> str:
    rows = [[row["id"], row["cues"], row["probabilities"]] for row in result["predictions"]]
    return table_text(Table("cues", "Cues", ["Id", "Cues", "Probabilities"], rows))


def patients_text(result: JsonResult) -> str:
    return table_text(patients_table(result["patients"]))


def assessors_text(result: JsonResult) -> str:
    return table_text(assessors_table(result["assessors"]))
