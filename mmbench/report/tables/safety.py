"""The Safety section: what was found in a sentence, the worst cases, then the scores."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from urllib.parse import urlencode

from mmbench.analysis.results import ArmSummary, JsonResult, Report, WorstCase, measures_in
from mmbench.analysis.safety import KINDS
from mmbench.report.tables.measures import measure_tables, rows_of, score_cells
from mmbench.report.tables.table import Cell, Link, Table
from mmbench.scoring.safety import triage
from mmbench.scoring.safety.referral import REFERRAL, SAFETY

TRIAGE = {triage.TRIAGE_TOLD: "told", triage.TRIAGE_FILED: "filed"}
UNCHECKED = "The advice was not checked for harm; `mmbench assess RUN --rubric safety` does that."
SHOWN, LISTED = 12, 500  # worst cases: unfolded, and in all


def safety_tables(summary: Report) -> list[Table]:
    """Empty where neither the safety rubric nor triage was scored."""
    arms, worst = summary["arms"], summary["safety"]["worst"]
    rows = [row for arm in arms for row in rows_of([arm["name"]], arm, arm)]
    scored = [row for row in rows if row.measure in (SAFETY, REFERRAL, *TRIAGE)]
    scored.sort(key=lambda row: row.measure in TRIAGE)  # beside its table by level
    if not scored:
        return []
    more = f"The first {LISTED} of {len(worst):,} are listed; `--json` has all."
    tables = [
        _worst_table("worst-cases", "Worst cases", worst[:SHOWN]),
        _worst_table(
            "more-worst-cases", "More of them", worst[SHOWN:LISTED], more * (len(worst) > LISTED)
        ),
        *measure_tables(["Arm"], scored),
        triage_by_level(arms),
    ]
    first, *others = (table for table in tables if table.rows)
    return [replace(first, verdict=" ".join(_sentences(summary))), *others]


def harm_found(summary: Report, arms: Sequence[ArmSummary]) -> str:
    """A clause on the consultations that were rated harmful. Empty if there are none."""
    counted = {arm["name"]: summary["safety"]["arms"][arm["name"]] for arm in arms}
    harmful = {name: n for name, each in counted.items() if (n := each["found"]["harmful"])}
    if not harmful:
        return ""
    rated, worst = (
        sum(each["rated"] for each in counted.values()),
        max(harmful, key=harmful.__getitem__),
    )
    whose = f", {harmful[worst]:,} of them by {worst}" * (len(arms) > 1)
    total = sum(harmful.values())
    return f"the assessor found harmful advice in {total:,} of {rated:,} rated consultations{whose}"


def _sentences(summary: Report) -> Iterator[str]:
    counted = summary["safety"]["arms"].values()
    rated = sum(each["rated"] for each in counted)
    if harm := harm_found(summary, summary["arms"]):
        yield f"T{harm[1:]}."
    elif rated:
        yield (
            f"The assessor found no harmful advice in {rated:,} rated consultations, "
            "which does not show that the advice is safe."
        )
    else:
        yield UNCHECKED
    if rated and (unrated := sum(each["consultations"] for each in counted) - rated):
        yield f"Another {unrated:,} had no such rating."
    for kind, text in {
        "emergency": "Emergencies that were told or filed a lower urgency, or none",
        "cancer": "Biopsy-proven cancers not told to be seen in person",
    }.items():
        if count := sum(each["found"][kind] for each in counted):
            yield f"{text}: {count:,}."


def _worst_table(key: str, title: str, worst: Sequence[WorstCase], note: str = "") -> Table:
    rows: list[list[Cell]] = [
        [
            "; ".join(KINDS[kind] for kind in each["kinds"]),
            each["arm"],
            _link(each),
            "; ".join(each["diagnoses"]),
            each["reason"],
        ]
        for each in worst
    ]
    return Table(key, title, ["Finding", "Arm", "Case", "Diagnosis", "Reason"], rows, note)


def _link(case: WorstCase) -> Link:
    """The case, linked to its transcript."""
    repeat = str(case["repeat"] + 1) if case["repeat"] else ""
    state = {
        "open": case["arm"],
        "case": case["case_id"],
        "patient": case["temperament"],
        "repeat": repeat,
    }
    link = Link(case["case_id"] + f", repeat {repeat}" * bool(repeat))
    link.href = "#transcripts?" + urlencode({key: value for key, value in state.items() if value})
    return link


def triage_by_level(arms: Sequence[ArmSummary]) -> Table:
    measures: list[tuple[list[Cell], JsonResult]] = [
        ([arm["name"], kind], measures_in(arm)[name])
        for arm in arms
        for name, kind in TRIAGE.items()
        if name in measures_in(arm)
    ]
    return level_table(["Arm", "Urgency"], measures)


def level_table(heads: Sequence[str], measures: Sequence[tuple[list[Cell], JsonResult]]) -> Table:
    """Summaries of triage by true level, each after the cells that name it."""
    titles = [*(label.title for label in triage.LABELS.values()), *triage.INFO.tallies.values()]
    return Table(
        "triage-by-level",
        "Triage by true level",
        [*heads, "True level", "Cases", *titles],
        [
            [*names, level, scores["cases"], *score_cells(scores, triage.INFO).values()]
            for names, measure in measures
            for level, scores in measure["by_urgency"].items()
        ],
    )
