"""The tables of a run's results."""

from collections.abc import Iterator, Sequence

from mmbench.analysis.measure_kinds import Summary
from mmbench.benchmarks.three_md.benchmark import MINI_CEX
from mmbench.report.tables.measures import (
    measure_tables,
)
from mmbench.report.tables.table import JUDGE, MISSING, Cell, Number, Table, counts, figure
from mmbench.scoring.diagnosis import FILED, TOLD

RULES = {
    "f1_weighted": "F1 weighted",
    "f1_macro": "F1 macro",
    "f1_paper": "F1 paper's rule",
    "accuracy": "Accuracy",
}
CRITERIA = [f"{criterion.id} {criterion.title}" for criterion in MINI_CEX.criteria]
DIAGNOSIS_NOTE = (
    "Percent, with 95% intervals; ~ marks one that is approximate, for want of cases. "
    "Told is what the assessor read in the doctor's words; filed is the doctor's private "
    "conclusion. No diagnosis, several, or one outside the list is a miss. The paper's rule "
    "drops cases with no diagnosis, which rewards silence."
)
LINK_NOTE = (
    " A name is not_linked until a run links it, which for Chinese needs your own table of codes. "
    "With truth_unlinked, no code fits the true diagnosis."
)
COSTS = ["Doctor's cost", "Per consultation"]
COST_NOTE = "Costs are in the currency of your prices, and cover told and filed together."
MINI_CEX_NOTE = (
    "Means, with 95% intervals. Overall runs from 0 to 2, the rest from 0 to 1. Believe them only "
    "of a judge that has passed `mmbench qualify assessors`."
)


def diagnosis_cells(measure: Summary) -> list[Cell]:
    return [measure["cases"], *(figure(measure, rule) for rule in RULES)]


def from_list(arm: Summary) -> bool:
    """Whether its doctor picked from the list of diagnoses, and so has the tables of F1."""
    return arm["headline"] not in arm["measures"]


def diagnosis_rows(arm: Summary, figures: Summary) -> Iterator[list[Cell]]:
    for kind in (TOLD, FILED) if from_list(arm) else ():
        if measure := figures[kind]:
            yield [kind, *diagnosis_cells(measure), measure["not_measured"]]


def conduct_cells(figures: Summary) -> list[Cell]:
    rated = figures["mini_cex"]
    scores = [figure(rated, criterion.id, "score") for criterion in MINI_CEX.criteria]
    return [rated["cases"], *scores, rated["not_measured"]]


def utterances_cell(figures: Summary) -> Number:
    return figure(figures.get("utterances"), "mean", "count")


def _lengths(arm: Summary) -> list[Cell]:
    return [utterances_cell(arm), Number((arm.get("utterances") or {}).get("sd"), unit="count")]


def main_tables(arms: Sequence[Summary]) -> list[Table]:
    differ = ["Told ≠ filed, %"] * any(arm.get("disagreement") for arm in arms)
    talked = ["Utterances", "SD"] * any(arm.get("utterances") for arm in arms)
    return [
        _headline(arms),
        *measure_tables(arms),
        _costs([arm for arm in arms if not from_list(arm)]),
        Table(
            "mini-cex",
            "Mini-CEX",
            ["Arm", "Judge", "Cases", *CRITERIA, "Not measured"],
            [
                [arm["name"], JUDGE[arm["judge_passed"]], *conduct_cells(arm)]
                for arm in arms
                if arm.get("mini_cex")
            ],
            MINI_CEX_NOTE,
        ),
        Table(
            "dialogues",
            "Dialogues",
            ["Arm", "Variant", "Consultations", *talked, *differ, "Endings"],
            [
                [
                    *(arm["name"], arm["variant"], arm["consultations"]),
                    *(_lengths(arm) if talked else ()),
                    *(figure(arm.get("disagreement"), "share") for _ in differ),
                    counts(arm["endings"]),
                ]
                for arm in arms
            ],
        ),
        _cue_use(arms),
        _not_measured(arms),
    ]


def _headline(arms: Sequence[Summary]) -> Table:
    costs = COSTS if any(arm["cost"]["doctor_priced"] for arm in arms) else []
    rows: list[list[Cell]] = [
        [arm["name"], *scores, *(_doctors_cost(arm) if costs else ()), not_measured]
        for arm in arms
        for *scores, not_measured in diagnosis_rows(arm, arm)
    ]
    rows += [
        [name, "first cue", *diagnosis_cells(arm["cues_alone"]), *[Number(None)] * len(costs), 0]
        for arm in arms
        if (name := arm["cues_alone_name"])
    ]
    return Table(
        "diagnosis",
        "Diagnosis",
        ["Arm", "Diagnosis", "Cases", *RULES.values(), *costs, "Not measured"],
        rows,
        f"{DIAGNOSIS_NOTE} {COST_NOTE}" if costs else DIAGNOSIS_NOTE,
    )


def _doctors_cost(arm: Summary) -> list[Cell]:
    cost = arm["cost"]
    amounts = arm["doctor_cost"], cost["doctor_per_consultation"]
    return [Number(amount, unit="money") for amount in amounts]


def _costs(arms: Sequence[Summary]) -> Table:
    rows = [[arm["name"], *_doctors_cost(arm)] for arm in arms if arm["cost"]["doctor_priced"]]
    return Table("costs", "Costs", ["Arm", *COSTS], rows, "In the currency of your prices.")


def _cue_use(arms: Sequence[Summary]) -> Table:
    return Table(
        "cues",
        "Use of cues",
        ["Arm", "Cues", "Cases", "Right answer", "Follows a wrong cue"],
        [
            [
                arm["name"],
                title,
                arm[key]["cases"],
                figure(arm[key], right),
                figure(arm[key], "follows_wrong"),
            ]
            for arm in arms
            if arm.get("a_cue_right")
            for key, right, title in [
                ("a_cue_right", "follows_right", "one is right"),
                ("all_cues_wrong", "recovers", "all are wrong"),
            ]
        ],
        "Percent of consultations, by the told diagnosis where there is one. A right answer "
        "follows the right cue in the first row, and recovers from wrong cues in the second.",
    )


def measure_titles(arm: Summary) -> dict[str, str]:
    """The measures of an arm in which every consultation ought to be counted."""
    titles = {TOLD: TOLD, FILED: FILED, "mini_cex": "Mini-CEX"}
    titles |= {name: about["title"] for name, about in arm["measures"].items()}
    return {name: title for name, title in titles.items() if arm.get(name)}


def _not_measured(arms: Sequence[Summary]) -> Table:
    guesses = ["Accuracy if all wrong", "Accuracy if all right"] * any(map(from_list, arms))
    rows: list[list[Cell]] = []
    for arm in arms:
        for kind, title in measure_titles(arm).items():
            if (measure := arm[kind])["not_measured"]:
                bounds = measure.get("accuracy_bounds") or [None] * len(guesses)
                reasons = counts(measure["not_measured_reasons"])
                rows.append([arm["name"], title, reasons, *map(Number, bounds)])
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


def detail_tables(arms: Sequence[Summary]) -> list[Table]:
    return [
        Table(
            "misses",
            "Misses that name no single diagnosis of the list",
            ["Arm", "Diagnosis", "None given", "Several given", "Names outside the list"],
            [
                [arm["name"], kind, m["not_answered"], m["several"], counts(m["outside_list"])]
                for arm in filter(from_list, arms)
                for kind in (TOLD, FILED)
                if (m := arm[kind])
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


def _token_rows(arm: Summary) -> Iterator[list[Cell]]:
    for role, spent in arm["tokens"].items():
        counted = spent["calls"], spent["input"], arm["cached_tokens"][role], spent["output"]
        cost = Number(arm["cost"]["by_role"][role], unit="money")
        yield [arm["name"], role, *(MISSING if n is None else n for n in counted), cost]
