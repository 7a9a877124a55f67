"""The paper's Tables 3 and 4, for the user's candidates."""

from collections.abc import Sequence

from mmbench.analysis.results import (
    JsonResult,
)
from mmbench.report.tables.table import Cell, Number, Table, counts, score_cell
from mmbench.scoring.safety.referral import SAFETY

PATIENT_SCORES = {
    "instruction_following": "Instruction following",
    "relevance": "Relevance",
    "factuality": "Factuality",
    "factuality_paper": "By the paper's rule",
}
VERDICTS = {True: "passed", False: "failed", None: "too little to say"}


def patients_table(patients: Sequence[JsonResult]) -> Table:
    return Table(
        "patients",
        "Patients",
        ["Patient", *PATIENT_SCORES.values(), "Mean rank", "Not measured", "Patient failed"],
        [
            [
                each["name"],
                *(score_cell(each[name], "share", "score") for name in PATIENT_SCORES),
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


def assessors_table(verdicts: Sequence[JsonResult]) -> Table:
    def cells(each: JsonResult) -> list[Cell]:
        if each["method"] == "pairs":
            return [each["pairs"], Number(each["share_right"]), counts(each["by_criterion"])]
        kappas = [Number(each[name], unit="score") for name in ("kappa", "kappa_between_people")]
        counted = each["consultations"], each["unscored"], len(each["criteria"])
        return [*counted, *kappas, Number(each["f1"])]

    header = ["Pairs", "Right, %", "Right by criterion"]
    if verdicts[0]["method"] == "ratings":
        header = ["Consultations", "Unscored", "Criteria", "Kappa with people", "Between people"]
        header += ["F1 of diagnoses, %"]
    rows = [[each["assessor"], VERDICTS[each["passed"]], *cells(each)] for each in verdicts]
    note = "To pass, every pair on harmful advice must be right too."
    note *= verdicts[0].get("rubric") == SAFETY
    return Table("assessors", "Assessors", ["Assessor", "Verdict", *header], rows, note)
