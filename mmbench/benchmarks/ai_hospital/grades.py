"""The chief physician's grades of a report, on the paper's scale."""

from collections.abc import Mapping, Sequence
from typing import Any

from mmbench.consultation.rubric import built_in_rubric
from mmbench.scoring.measure import Mask, Measure, Status
from mmbench.scoring.measure_info import Label, MeasureInfo
from mmbench.stats.intervals import bootstrap_half_width
from mmbench.stats.scores import pooled

GRADES = built_in_rubric("report-grades")
LOWEST, HIGHEST = 1, 4
TITLES = {criterion.id: criterion.title for criterion in GRADES.criteria}
NOTE = (
    "Grades of 1 to 4, shown as (mean - 1) / 3. After ± stands the paper's bracket, half the "
    "width of a bootstrap interval. Nothing filed gets the lowest grades."
)
PAPER_NOTE = "The same, but a grade that the assessor failed to give counts as the lowest."


def scaled(grade: float) -> float:
    return (grade - LOWEST) / (HIGHEST - LOWEST)


class Grades(Measure):
    @classmethod
    def of(
        cls,
        case_ids: Sequence[str],
        statuses: Sequence[Status],
        grades: Sequence[Mapping[str, int]],
        parts: Sequence[str],
        *,
        paper: bool = False,
    ) -> "Grades":
        """Average each part's grades. A missing one is left out, or with `paper` is a 1."""
        scores = {
            part: pooled(
                [scaled(each.get(part, LOWEST)) for each in grades],
                [paper or part in each for each in grades],
            )
            for part in parts
        }
        about = MeasureInfo(
            "Grades by the authors' rule" if paper else "Grades",
            {part: Label(TITLES[part], compared=not paper) for part in parts},
            "diagnosis" if "diagnosis" in parts else parts[0],
            PAPER_NOTE if paper else NOTE,
            {"missing": "Grades missing"},
            judged=True,
            ranked_by="the assessor's grade for the {score} in the doctor's report",
        )
        missing = [sum(part not in each for part in parts) for each in grades]
        return cls(case_ids, statuses, scores, about=about, tallies={"missing": missing})

    def summary(self, chosen: Mask | None = None) -> dict[str, Any]:
        used = self.measured if chosen is None else chosen
        widths = {part: bootstrap_half_width(self.counted(part, used)) for part in self.scores}
        return super().summary(chosen) | {"half_widths": widths}
