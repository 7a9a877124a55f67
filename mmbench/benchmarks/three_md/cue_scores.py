"""How good the cues were, and what the doctor made of them."""

from collections.abc import Sequence

from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.scoring.diagnosis import Answers
from mmbench.scoring.measure import ANSWERED, NOT_APPLICABLE, Measure
from mmbench.scoring.measure_info import Label, MeasureInfo
from mmbench.scoring.record import Record
from mmbench.stats.scores import mean


def cues_alone(records: Sequence[Record], diagnoses: DiagnosisList) -> Answers:
    """The first cue as if it were the answer, whatever became of the consultation."""
    return Answers.of(
        [record.key.case_id for record in records],
        [ANSWERED] * len(records),
        [record.case.diagnoses[0] for record in records],
        [(record.cues[0].diagnosis,) for record in records],
        diagnoses.names,
    )


def cue_use(records: Sequence[Record], given: Answers) -> dict[str, Measure]:
    """How the doctor answered where one cue was right, and where all were wrong."""
    cued = [{cue.diagnosis for cue in record.cues} for record in records]
    has_truth = [truth in cues for truth, cues in zip(given.truths, cued, strict=True)]
    answers = [answer[0] if len(answer) == 1 else None for answer in given.answers]
    right = [answer == truth for answer, truth in zip(answers, given.truths, strict=True)]
    misled = [a in cues and not hit for a, cues, hit in zip(answers, cued, right, strict=True)]

    def where(wanted: bool, name_of_right: str) -> Measure:
        statuses = [
            status if holds == wanted else NOT_APPLICABLE
            for status, holds in zip(given.statuses, has_truth, strict=True)
        ]
        scores = {name_of_right: mean(right), "follows_wrong": mean(misled)}
        titles = {name_of_right: "Right answer", "follows_wrong": "Follows a wrong cue"}
        about = MeasureInfo(
            "Use of cues",
            {name: Label(title, compared=False) for name, title in titles.items()},
            name_of_right,
            "By the told diagnosis where there is one. A right answer follows the right cue in "
            "the first row, and recovers from wrong cues in the second.",
            row_header="Cues",
            row="one is right" if wanted else "all are wrong",
            table_file="cues",
        )
        return Measure(given.case_ids, statuses, scores, about=about)

    return {"a_cue_right": where(True, "follows_right"), "all_cues_wrong": where(False, "recovers")}
