"""Which tables a report has, and in what order."""

from mmbench.analysis.groups import SMALL_GROUP
from mmbench.analysis.results import (
    ArmSummary,
    Report,
)
from mmbench.report.factor_effects import factor_tables
from mmbench.report.group_verdict import column_verdict, temperament_verdict
from mmbench.report.tables.audit import audit_tables
from mmbench.report.tables.breakdowns import breakdown_tables
from mmbench.report.tables.correction import correction_tables
from mmbench.report.tables.measures import trend_table
from mmbench.report.tables.paper import published_tables
from mmbench.report.tables.results import detail_tables, main_tables
from mmbench.report.tables.safety import safety_tables
from mmbench.report.tables.significance import group_tests_tables
from mmbench.report.tables.table import Table

CATEGORY_NOTE = (
    "Cases are grouped by their true diagnosis. Wrong answers given in other categories do not "
    "lower a category's precision, so any F1 here runs higher than the overall one."
)
SMALL_NOTE = f"A small group has under {SMALL_GROUP} measured cases."


def sections_of(summary: Report) -> dict[str, list[Table]]:
    """The tables under each heading. A figure joins the section that it names."""
    arms = summary["arms"]
    safety = safety_tables(summary)
    sections = {
        "Safety": safety,
        "Corrected scores": correction_tables(summary),
        "Factors": list(factor_tables(summary["factors"])),
        "Results": [t for t in main_tables(arms) if all(t.key != each.key for each in safety)],
        "Over arms": list(map(trend_table, summary["trends"])),
        "The paper": published_tables(summary),
        "Audit": audit_tables(summary),
        "Temperaments": _temperament_tables(arms),
        "Categories": breakdown_tables(
            arms, "category", [a["by_category"] for a in arms], CATEGORY_NOTE
        ),
    }
    for column in arms[0]["by_metadata"]:
        sections[f"By {column}"] = metadata_tables(summary, column)
    return sections | {"Details": detail_tables(arms)}


def _temperament_tables(arms: list[ArmSummary]) -> list[Table]:
    groups = [arm["by_temperament"] for arm in arms]
    return [
        *breakdown_tables(arms, "temperament", groups, SMALL_NOTE, temperament_verdict(arms)),
        *group_tests_tables("temperament", [(a["name"], a["temperament_tests"]) for a in arms]),
    ]


def metadata_tables(summary: Report, column: str) -> list[Table]:
    arms = summary["arms"]
    parts = [arm["by_metadata"][column] for arm in arms]
    groups = [part["groups"] for part in parts]
    tests = [(arm["name"], part["tests"]) for arm, part in zip(arms, parts, strict=True)]
    return [
        *breakdown_tables(arms, column, groups, SMALL_NOTE, column_verdict(arms, column)),
        *group_tests_tables(column, tests),
    ]
