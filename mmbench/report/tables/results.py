"""The tables of a run's results."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mmbench.analysis.results import ArmSummary, infos_of, measures_in
from mmbench.analysis.scored_arms import CUES_ALONE
from mmbench.report.tables.measures import Row, dialogue_table, measure_tables, rows_of
from mmbench.report.tables.table import MISSING, Cell, Number, Table, counts
from mmbench.scoring.diagnosis import DIAGNOSIS

LINK_NOTE = (
    " A name is not_linked until a run links it, which for Chinese needs your own table of codes. "
    "With truth_unlinked, no code fits the true diagnosis."
)


def arm_rows(arms: Sequence[ArmSummary]) -> list[Row]:
    """Every measure of every arm."""
    return [row for arm in arms for row in rows_of([arm["name"]], arm, arm)]


def main_tables(arms: Sequence[ArmSummary]) -> list[Table]:
    classifiers = [
        Row([name], arm, "first cue", infos_of(arm)[CUES_ALONE], measures_in(arm)[CUES_ALONE])
        for arm in arms
        if (name := arm["cues_alone_name"])
    ]
    tables, costs = measure_tables(["Arm"], arm_rows(arms) + classifiers), _costs(arms)
    return [
        *(
            _with_costs(t, costs) if costs.rows and t.key == DIAGNOSIS.table_file else t
            for t in tables
        ),
        costs,
        dialogue_table(
            ["Arm", "Variant", "Consultations"],
            [([arm["name"], arm["variant"], arm["consultations"]], arm, arm) for arm in arms],
        ),
        _not_measured(arms),
    ]


def currency(arms: Sequence[ArmSummary]) -> str:
    listed = {arm["cost"]["default_prices"] for arm in arms if arm["cost"]["doctor_priced"]}
    if listed == {True, False}:
        return "US dollars for runs at default prices, and in your currency for the others"
    return "US dollars, at default prices" if True in listed else "the currency of your prices"


def _costs(arms: Sequence[ArmSummary]) -> Table:
    rows: list[list[Cell]] = []
    for arm in arms if any(arm["cost"]["doctor_priced"] for arm in arms) else ():
        amounts = arm["doctor_cost"], arm["cost"]["doctor_per_consultation"]
        rows.append([arm["name"], *(Number(amount, unit="money") for amount in amounts)])
    header = ["Arm", "Doctor's cost", "Per consultation"]
    return Table("costs", "Costs", header, rows, f"Costs are in {currency(arms)}.")


def _with_costs(table: Table, costs: Table) -> Table:
    """The table with each arm's costs before its last column. A CNN has none."""
    amounts, none = {name: rest for name, *rest in costs.rows}, [Number(None)] * 2
    return replace(
        table,
        header=[*table.header[:-1], *costs.header[1:], table.header[-1]],
        rows=[[*row[:-1], *amounts.get(row[0], none), row[-1]] for row in table.rows],
        note=f"{table.note} {costs.note.removesuffix('.')}, for told and filed together.",
    )


def measure_titles(arm: ArmSummary) -> dict[str, str]:
    """The title of each measure that has a row in a table, by the measure's name."""
    return {
        name: f"{about.title}, {about.row or name}" if about.row_header else about.title
        for name, about in infos_of(arm).items()
        if not about.brief and name in measures_in(arm)
    }


def _not_measured(arms: Sequence[ArmSummary]) -> Table:
    lacking = [
        (arm["name"], title, measure)
        for arm in arms
        for name, title in measure_titles(arm).items()
        if (measure := measures_in(arm)[name])["not_measured"]
    ]
    bounded = any("accuracy_bounds" in measure for *_, measure in lacking)
    guesses = ["Accuracy if all wrong", "Accuracy if all right"] * bounded
    rows: list[list[Cell]] = []
    for name, title, measure in lacking:
        bounds: Sequence[float | None] = measure.get("accuracy_bounds") or [None for _ in guesses]
        rows.append([name, title, counts(measure["not_measured_reasons"]), *map(Number, bounds)])
    return Table(
        "not-measured",
        "Not measured",
        ["Arm", "Score", "Why", *guesses],
        rows,
        "A server, the patient or the assessor failed, or the run has not got this far. These "
        "consultations are in no score. `run` and `assess` try them again, unless filtered."
        + LINK_NOTE
        * any("linked" in str(row[2]) for row in rows),
    )


def detail_tables(arms: Sequence[ArmSummary]) -> list[Table]:
    return [
        Table(
            "misses",
            "Misses that name no single diagnosis of the list",
            ["Arm", "Diagnosis", "None given", "Several given", "Names outside the list"],
            [
                [*names, kind, m["not_answered"], m["several"], counts(m["outside_list"])]
                for names, _, kind, _, m in arm_rows(arms)
                if "outside_list" in m
            ],
            "Read these names: a synonym that the list lacks is scored as a miss.",
        ),
        Table(
            "filtered",
            "Refused by a content filter",
            ["Arm", "Diagnosis", "Consultations"],
            [[a["name"], *pair] for a in arms for pair in a["filtered_by_diagnosis"].items()],
        ),
        Table(
            "tokens",
            "Tokens and cost",
            ["Arm", "Role", "Calls", "Input", "Of these cached", "Output", "Cost"],
            [row for arm in arms for row in _token_rows(arm)],
            "All replies that were paid for, those of failed attempts too. A cost is unknown "
            "without a price, or where a server gave no count of tokens.",
        ),
    ]


def _token_rows(arm: ArmSummary) -> Iterator[list[Cell]]:
    for role, spent in arm["tokens"].items():
        counted = spent["calls"], spent["input"], arm["cached_tokens"][role], spent["output"]
        cost = Number(arm["cost"]["by_role"][role], unit="money")
        yield [arm["name"], role, *(MISSING if n is None else n for n in counted), cost]
