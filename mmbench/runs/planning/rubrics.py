"""The rubrics that `--rubric` adds to a run, and the columns of the cases that they quote."""

import json
import logging
import re
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping

from mmbench.benchmarks.added_rubrics import columns_of
from mmbench.benchmarks.base import Benchmark
from mmbench.benchmarks.manifest import Arm, RunManifest
from mmbench.cases.case import Case
from mmbench.consultation.rubric import Rubric
from mmbench.consultation.rubric_files import check_columns, read_rubric
from mmbench.consultation.transcript import Outcome
from mmbench.errors import InputError
from mmbench.runs.planning.config import Experiment

# Built-in rubrics of something other than the doctor's conduct, or with a prompt of their own.
NOT_FOR_ANY_RUN = (
    "complaint-relevance",
    "failure-kinds",
    "patient",
    "report-grades",
    "told-urgency",
)
# Keys that a report's JSON holds beside the measures, and beside each measure's scores.
RESERVED_NAMES = frozenset(
    """told filed criteria endings tokens cached_tokens doctor_cost cost name run benchmark
    benchmark_title variant levels collaboration members open_ended doctor cues cues_alone_name
    judge_passed scripted_patient cases consultations headline not_measured measures
    filtered_by_diagnosis confusion flags without_flagged by_temperament temperament_tests
    by_category by_metadata factuality factuality_paper drawn_out
    judge_passed_safety referral triage_told triage_filed""".split()  # noqa: SIM905
)
RESERVED_IDS = frozenset(
    {"cases", "intervals", "not_measured_reasons", "several", "outside_list", "accuracy_bounds"}
).union(Outcome)
log = logging.getLogger("mmbench")


def rubrics_to_add(
    experiment: Experiment, benchmark: Benchmark, arms: Iterable[Arm], earlier: RunManifest | None
) -> dict[str, Rubric]:
    """The rubrics that the experiment names, by their own names."""
    if experiment.rubrics and experiment.assessor_name is None:
        raise InputError("--rubric needs a model to rate with; name one with --assessor MODEL")
    own = {rubric.name: rubric for rubric in benchmark.rubrics}
    taken = RESERVED_NAMES.union(own, *map(benchmark.assessor_tasks, arms))
    added: dict[str, Rubric] = {}
    for given in experiment.rubrics:
        rubric = read_rubric(given, (earlier.added_rubrics if earlier else {}) | own)
        name = rubric.name
        if own.get(name) == rubric:
            log.info(f"{benchmark.title} rates {name} by itself, so --rubric adds nothing to it.")
            continue
        if name in NOT_FOR_ANY_RUN:
            raise InputError(f"the rubric {name} cannot be added to a run; write your own file")
        if name in taken or not re.fullmatch(r"\w[\w .-]{0,79}", name):
            raise InputError(
                f"{given}: the name '{name}' is reserved, or is not up to 80 letters, digits, "
                "spaces and marks of ._-; choose another"
            )
        for criterion in rubric.criteria:
            if criterion.id in RESERVED_IDS:
                raise InputError(f"{given}: a report uses the id '{criterion.id}'; choose another")
        if added.setdefault(name, rubric) != rubric:
            raise InputError(f"two different rubrics are called '{name}'; rename one")
    return added


def check_quoted(rubrics: Iterable[Rubric], cases: Collection[Case]) -> None:
    """Refuse a rubric that quotes a column which no case has filled in."""
    for rubric in rubrics:
        if rubric.columns:
            filled = (name for c in cases for name, text in columns_of(c).items() if text.strip())
            check_columns(rubric, filled)


def column_changes(
    db: sqlite3.Connection, manifest: RunManifest, cases: Mapping[str, Case]
) -> Iterator[str]:
    """The quoted columns that now differ from what a case was rated with."""
    for name, rubric in manifest.added_rubrics.items():
        if not rubric.columns:
            continue
        rated = db.execute(
            """SELECT id, body FROM cases WHERE id IN (
                   SELECT case_id FROM consultations JOIN ratings ON id = consultation
                   WHERE task = ? AND final)""",
            (name,),
        )
        for case_id, body in rated.fetchall():
            if case_id in cases:
                before, now = json.loads(body)["metadata"], cases[case_id].metadata
                yield from (
                    f"case {case_id}: its column '{column}', which the rubric {name} quotes, has "
                    "changed since it was rated"
                    for column in rubric.columns
                    if before.get(column, "").split() != now.get(column, "").split()
                )


def save_quoted(db: sqlite3.Connection, manifest: RunManifest, cases: Mapping[str, Case]) -> None:
    """Bring the stored cases' quoted columns up to date, so that raters get the same questions."""
    quoted = {column for rubric in manifest.added_rubrics.values() for column in rubric.columns}
    for case_id, body in db.execute("SELECT id, body FROM cases").fetchall() if quoted else ():
        if case_id in cases:
            stored = json.loads(body)
            kept = {k: text for k, text in stored["metadata"].items() if k not in quoted}
            fresh = {k: text for k, text in cases[case_id].metadata.items() if k in quoted}
            stored["metadata"] = kept | fresh
            db.execute("UPDATE cases SET body = ? WHERE id = ?", (json.dumps(stored), case_id))
