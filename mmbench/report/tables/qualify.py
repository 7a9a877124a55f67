"""The paper's Tables 3 and 4, for the user's candidates."""

from collections.abc import Sequence

from mmbench.analysis.measure_kinds import Summary
from mmbench.report.tables.table import Cell, Number, Table, counts, figure

VERDICTS = {True: "passed", False: "failed", None: "too little to say"}


def patients_table(patients: Sequence[Summary]) -> Table:
    scores = ("instruction_following", "relevance", "factuality", "factuality_paper")
    return Table(
        "patients",
        "Patients",
        [
            "Patient",
            "Instruction following",
            "Relevance",
            "Factuality",
            "By the paper's rule",
            "Mean rank",
            "Not measured",
            "Patient failed",
        ],
        [
            [
                each["name"],
                *(figure(each[name], "share", "score") for name in scores),
                Number(each["mean_rank"], unit="score"),
                each["relevance"]["not_measured"],
                each["patient_failed"],
            ]
            for each in patients
        ],
        "Instruction following runs from 1 to 5, the rest from 0 to 1. The rank is the mean over "
        "the first three, and the lowest is best. Where the patient failed, it scores lowest on "
        "the first two.",
    )


def assessors_table(verdicts: Sequence[Summary]) -> Table:
    def cells(each: Summary) -> list[Cell]:
        if each["method"] == "pairs":
            return [each["pairs"], Number(each["share_right"]), counts(each["by_criterion"])]
        kappas = [Number(each[name], unit="score") for name in ("kappa", "kappa_between_people")]
        return [
            each["consultations"],
            each["unscored"],
            len(each["criteria"]),
            *kappas,
            Number(each["f1"]),
        ]

    header = {
        "pairs": ["Pairs", "Right, %", "Right by criterion"],
        "ratings": [
            "Consultations",
            "Unscored",
            "Criteria",
            "Kappa with people",
            "Between people",
            "F1 of diagnoses, %",
        ],
    }[verdicts[0]["method"]]
    rows = [[each["assessor"], VERDICTS[each["passed"]], *cells(each)] for each in verdicts]
    return Table("assessors", "Assessors", ["Assessor", "Verdict", *header], rows)
