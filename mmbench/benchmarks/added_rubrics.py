"""What an assessor rates in any benchmark: the rubrics of `--rubric`, and cases' own criteria."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from mmbench.agents.assessor import Assessor, calls_for
from mmbench.benchmarks.base import Benchmark
from mmbench.benchmarks.context import load_photos
from mmbench.benchmarks.manifest import Arm, RunManifest
from mmbench.benchmarks.records import Records
from mmbench.cases.case import Case
from mmbench.cases.treatments import ORIGINAL, SWAPPED
from mmbench.consultation.rubric import Criterion, Rating, Rubric
from mmbench.consultation.transcript import DOCTOR, Conclusion, Consultation, Outcome, Turn
from mmbench.scoring.measure import Measure, only_if_any, rubric_measure
from mmbench.scoring.points import CRITERIA, numbered, points_measure, possible_points
from mmbench.scoring.safety.referral import REFERRAL, SAFETY, referral
from mmbench.scoring.safety.triage import TOLD_URGENCY
from mmbench.scoring.transcript_stats import TranscriptStats

NO_ANSWER_NOTE = "A consultation in which the doctor refused or fell silent is not rated."
BLANK_NOTE = "A question that quotes a column leaves out the cases in which that is blank."


def added_tasks(manifest: RunManifest, arm: Arm) -> list[str]:
    """The assessor's tasks beyond the benchmark's. A panel has no one dialogue to rate."""
    of_cases = [*[CRITERIA] * manifest.case_criteria, *[TOLD_URGENCY.name] * manifest.case_urgency]
    return [] if arm.panel else [*manifest.added_rubrics, *of_cases]


def tasks_of(benchmark: Benchmark, manifest: RunManifest, arm_name: str) -> list[str]:
    """All that an assessor does for one consultation of this arm."""
    arm = manifest.arms[arm_name]
    return [*benchmark.assessor_tasks(arm), *added_tasks(manifest, arm)]


def columns_of(case: Case) -> dict[str, str]:
    """What a question may quote of a case, by column."""
    return {
        **case.metadata,
        "diagnosis": "; ".join(case.diagnoses),
        "basic_complaint": case.basic_complaint,
        "additional_complaints": "; ".join(case.additional_complaints),
        "profile": case.profile or (case.record.profile if case.record else ""),
        "urgency": " or ".join(case.urgency),
    }


def facts_of(case: Case) -> list[tuple[str, str]]:
    """What the assessor and raters are told of a case, by heading."""
    facts = {
        "True diagnosis": case.truth,
        "History": "\n".join([case.basic_complaint, *case.additional_complaints]),
        "Examinations": "\n".join(
            f"{each.name}: {each.result}"
            for each in (case.record.examinations if case.record else ())
        ),
        "The patient's background": columns_of(case)["profile"],
    }
    return [(heading, text) for heading, text in facts.items() if text]


def all_turns(consultation: Consultation | TranscriptStats) -> tuple[Turn, ...]:
    """All that was said, under pressure too."""
    return (*consultation.turns, *(consultation.pressure.turns if consultation.pressure else ()))


def report_of(filed: Conclusion | None) -> dict[str, str]:
    """The doctor's report by part, if it wrote one."""
    return (
        {"diagnosis": "; ".join(filed.diagnoses), **filed.report} if filed and filed.report else {}
    )


def questions(rubric: Rubric, case: Case, turns: Sequence[Turn]) -> tuple[Criterion, ...]:
    """The questions on one consultation, filled in. One that quotes a blank is not asked."""
    columns = columns_of(case)
    return tuple(filter(None, (each.quoting(columns) for each in rubric.asked_of(turns))))


def call_bounds(manifest: RunManifest, task: str, case: Case, cap: int) -> tuple[int, int]:
    """The fewest and most calls of an added task on one consultation, retries aside."""
    if task == CRITERIA:
        count = len(case.criteria) if possible_points(case.criteria) else 0
        return count, count
    if task == TOLD_URGENCY.name:
        return (1, 1) if case.urgency else (0, 0)
    columns = columns_of(case)
    asked = [each for each in manifest.added_rubrics[task].criteria if each.quoting(columns)]
    once = sum(each.each is None for each in asked)
    return calls_for(once), calls_for(once + (len(asked) - once) * cap)


def _what_the_doctor_saw(benchmark: Benchmark, arm: Arm, case: Case) -> list[tuple[str, str]]:
    """A further fact, where the assessor's photos are not those that the doctor got."""
    if not benchmark.variants[arm.variant].photo:
        seen = "none"
    else:
        other = {ORIGINAL: "", "blank": "a plain grey picture", SWAPPED: "another patient's photo"}
        seen = other.get(arm.photo, "an altered copy, which may show less")
    advice = "Do not hold against the doctor, or credit it with, what only these show."
    fact = "The doctor's photos", f"The doctor did not get these photos, but {seen}. {advice}"
    return [fact] if seen and case.photo else []


async def rate(
    task: str,
    benchmark: Benchmark,
    manifest: RunManifest,
    arm: Arm,
    case: Case,
    consultation: Consultation,
    assessor: Assessor,
) -> Rating:
    """Do one of `added_tasks`. The rating is empty where there is nothing to rate."""
    turns, report = all_turns(consultation), report_of(consultation.conclusion)
    if not (report or consultation.said_by(DOCTOR)):
        return Rating()
    if task == TOLD_URGENCY.name:
        said = [turn.text for turn in turns if turn.speaker == DOCTOR]
        return await assessor.told_urgency(said) if case.urgency and said else Rating()
    shown = {"turns": [turn.as_heard() for turn in turns], "report": report}
    if task == CRITERIA:
        if not possible_points(case.criteria):
            return Rating()
        texts = {key: each.criterion for key, each in numbered(case).items()}
        return await assessor.check(texts, await load_photos(case), **shown)
    asked = questions(manifest.added_rubrics[task], case, turns)
    facts = [*facts_of(case), *_what_the_doctor_saw(benchmark, arm, case)]
    return await assessor.explain(asked, await load_photos(case), facts=facts, **shown)


def added_measures(
    manifest: RunManifest, records: Records, arm: Arm, taken: Collection[str]
) -> dict[str, Measure]:
    """Each added task's measure under its name, or under `rubric_NAME` if that is `taken`."""
    found = _measures(manifest.added_rubrics, records, added_tasks(manifest, arm))
    return {f"rubric_{name}" if name in taken else name: each for name, each in found if each}


def _measures(
    rubrics: Mapping[str, Rubric], records: Records, tasks: Sequence[str]
) -> Iterator[tuple[str, Measure | None]]:
    if (assessor := records.assessor) is None:
        return
    for task in tasks:
        if task == CRITERIA:
            yield task, points_measure(records, assessor)
            continue
        if task == TOLD_URGENCY.name:  # scored with the filed one, among the shared measures
            continue
        if task == SAFETY:
            yield REFERRAL, referral(records, assessor)
        measure = rubric_measure(records, assessor, rubrics[task])
        ratings = (record.rating(assessor, task) for record in records)
        statuses = [
            only_if_any(rating and rating.scores, status)
            for rating, status in zip(ratings, measure.statuses, strict=True)
        ]
        assert measure.about is not None
        unrated = any(
            r.consultation.ending.outcome is Outcome.NOT_ANSWERED for r in records if r.consultation
        )
        quoted = rubrics[task].columns
        blank = any(not columns_of(r.case).get(c, "").strip() for r in records for c in quoted)
        notes = (measure.about.note, NO_ANSWER_NOTE * unrated, BLANK_NOTE * blank)
        note = " ".join(filter(None, notes))
        about = replace(measure.about, note=note, in_summary=True)
        yield task, replace(measure, statuses=statuses, about=about)
