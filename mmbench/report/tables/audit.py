"""The tables that say whether the simulation deserved belief."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mmbench.analysis.measure_kinds import Summary, described_in
from mmbench.report.tables.measures import Line, measure_table
from mmbench.report.tables.results import RULES, diagnosis_cells, from_list
from mmbench.report.tables.table import MISSING, Number, Table, figure
from mmbench.scoring.audit.flags import KINDS


def _unflagged(arms: Sequence[Summary]) -> Iterator[Table]:
    for name, about, having in described_in(arms):
        lines = [
            Line([a["name"]], a["without_flagged"], a) for a in having if a["headline"] == name
        ]
        yield measure_table(about, ["Arm"], lines, suffix="without flagged cases")


def audit_tables(summary: Summary) -> list[Table]:
    arms, audit = summary["arms"], summary["audit"]
    checked = {run["folder"] for run in summary["runs"] if run["settings"]["fact_checker"]}
    sensitivity = (
        f"A check of sensitivity: the {audit['flagged_cases']} cases flagged in any arm are "
        "left out of all. Flags follow from how a talk went, so this is no better estimate."
    )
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
                    *(
                        figure(arm[n], "share")
                        for n in ("drawn_out", "factuality", "factuality_paper")
                    ),
                    arm["drawn_out"]["not_measured"],
                ]
                for arm in arms
                if "drawn_out" in arm and arm["run"] in checked
            ],
            "Percent. Drawn out is the share of additional complaints that the patient told. "
            "Factuality is the share of replies that keep to the facts, small talk aside. The "
            "paper's rule asks for a cosine of 0.8, which suits only its own embedder.",
        ),
        Table(
            "without-flagged",
            "Diagnosis without flagged cases",
            ["Arm", "Diagnosis", "Cases", *RULES.values()],
            [
                [arm["name"], arm["headline"], *diagnosis_cells(arm["without_flagged"])]
                for arm in arms
                if audit["flagged_cases"] and from_list(arm)
            ],
            sensitivity,
        ),
        *(replace(table, note=sensitivity) for table in _unflagged(arms) if audit["flagged_cases"]),
        Table(
            "basic-complaint",
            "The basic complaint alone",
            ["Run", "Cases", "Accuracy", "Always guessing the commonest"],
            [
                [run, found["cases"], Number(found["accuracy"]), Number(found["commonest"])]
                for run, found in audit["basic_complaint"].items()
                if found
            ],
            "A classifier of words, on cases that it has not seen. Near 100, the opening line "
            "encodes the label.",
        ),
    ]
