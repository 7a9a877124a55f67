"""The tables of the audit, which shows whether the simulation can be trusted."""

from dataclasses import replace

from mmbench.analysis.results import Report, measures_in
from mmbench.report.tables.measures import measure_tables
from mmbench.report.tables.results import arm_rows
from mmbench.report.tables.table import MISSING, Number, Table, score_cell
from mmbench.scoring.audit.flags import KINDS

FACTS = ("drawn_out", "factuality", "factuality_paper")


def _without_flagged(summary: Report) -> list[Table]:
    flagged = summary["audit"]["flagged_cases"]
    note = (
        f"A check of sensitivity: the {flagged} cases flagged in any arm are left out of all. "
        "Flags follow from how a consultation went, so this is no better estimate."
    )
    rows = [
        row._replace(scores=row.arm["without_flagged"])
        for row in arm_rows(summary["arms"])
        if flagged and row.measure == row.arm["headline"]
    ]
    released = {"diagnosis-without-flagged-cases": "without-flagged"}  # this file keeps its name
    tables = measure_tables(["Arm"], rows, "without flagged cases")
    return [replace(each, key=released.get(each.key, each.key), note=note) for each in tables]


def audit_tables(summary: Report) -> list[Table]:
    arms, audit = summary["arms"], summary["audit"]
    checked = {run["folder"] for run in summary["runs"] if run["settings"]["fact_checker"]}
    return [
        Table(
            "audit",
            "Flags",
            ["Consultations in which", *(arm["name"] for arm in arms)],
            [
                [title, *(MISSING if (n := a["flags"].get(kind)) is None else n for a in arms)]
                for kind, title in KINDS.items()
                if any(kind in arm["flags"] for arm in arms)
            ],
            "Found by reading the text with rules, which miss what is oddly worded.",
        ),
        Table(
            "facts",
            "The patient's facts",
            ["Arm", "Drawn out", "Factuality", "By the paper's rule", "Not measured"],
            [
                [
                    arm["name"],
                    *(score_cell(found.get(n), "share") for n in FACTS),
                    found["drawn_out"]["not_measured"],
                ]
                for arm in arms
                if arm["run"] in checked and "drawn_out" in (found := measures_in(arm))
            ],
            "Percent. Drawn out is the share of additional complaints that the patient told. "
            "Factuality is the share of replies that keep to the facts, small talk aside. The "
            "paper's rule asks for a cosine of 0.8, which suits only its own embedder.",
        ),
        *_without_flagged(summary),
        Table(
            "basic-complaint",
            "The basic complaint alone",
            ["Run", "Cases", "Accuracy", "Always guessing the commonest"],
            [
                [run, int(found["cases"]), Number(found["accuracy"]), Number(found["commonest"])]
                for run, found in audit["basic_complaint"].items()
                if found
            ],
            "A classifier of words, on cases that it has not seen. Near 100, the opening line "
            "encodes the label.",
        ),
    ]
