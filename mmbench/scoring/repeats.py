"""How consistent a doctor is when a case is played several times."""

from collections.abc import Sequence

from mmbench.scoring.diagnosis import Answers
from mmbench.scoring.measure import Measure
from mmbench.scoring.measure_info import Label, MeasureInfo
from mmbench.scoring.record import Record
from mmbench.stats.repeats import pass_k

NOTE = (
    "pass^k is the chance that k repeats of a case are all right, by the headline score. A repeat "
    "that was not measured is no failure, and a case with fewer than k measured ones is left out."
)
_RIGHT = {"right": True, "wrong": False, "not measured": None}


def consistency(records: Sequence[Record], headline: Measure) -> Measure | None:
    """pass^k for each k. None without repeats, or if the headline is not right or wrong."""
    if not any(record.key.repeat for record in records) or len(headline.statuses) != len(records):
        return None
    score, verdicts = headline.scores[headline.primary_score], headline.verdicts()
    is_share = score.is_mean and (score.lowest, score.highest) == (0, 1)
    ranks = headline.about and headline.about.ranked_by is not None
    if not (isinstance(headline, Answers) or (is_share and ranks)) or {*verdicts} - {*_RIGHT}:
        return None
    tasks = [(record.key.case_id, record.key.temperament) for record in records]
    by_k = pass_k(tasks, [_RIGHT[verdict] for verdict in verdicts])
    scores = {str(k): each for k, each in by_k.items()}
    labels = {k: Label(f"pass^{k}", compared=False, long_title=f"pass^{k}") for k in scores}
    about = MeasureInfo("Consistency over repeats", labels, str(len(scores)), NOTE)
    return Measure(headline.case_ids, headline.statuses, scores, about=about)
