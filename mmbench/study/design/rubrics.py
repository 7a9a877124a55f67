"""Choosing a study's rubric, and what a rater is shown of a consultation under it."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from mmbench.benchmarks.added_rubrics import all_turns, columns_of, facts_of, questions, report_of
from mmbench.benchmarks.base import Benchmark
from mmbench.benchmarks.manifest import Arm
from mmbench.benchmarks.registry import require
from mmbench.cases.case import Case
from mmbench.consultation.rubric import Rubric, built_in_rubric
from mmbench.consultation.rubric_files import check_columns, read_rubric
from mmbench.consultation.transcript import DOCTOR, EXAMINER, Outcome
from mmbench.errors import InputError
from mmbench.runs.storage.read import StoredRun
from mmbench.scoring.record import Record
from mmbench.study.blinded_item import BlindedItem

NOTE, MINI_CEX, GRADES = "consult-note", "mini-cex", "report-grades"
COMPLAINTS = "complaint-relevance"
OF_AGENTS = ("patient-replies", "hospital-agents")
BUILT_IN = (NOTE, MINI_CEX, GRADES, *OF_AGENTS, COMPLAINTS)
TOLD_PROMPT = "Which diagnosis did the doctor finally give? Write 'none' if there was none."


def rubric_named(name: str | Path | None, runs: Sequence[StoredRun] = ()) -> Rubric:
    """The runs' rubric, built-in one or file of this name. By default, the benchmark's usual."""
    own = {each.name: each for run in runs[:1] for each in require(run.benchmark).rubrics}
    stored = {n: each for run in runs for n, each in run.manifest.added_rubrics.items()}
    rubric = read_rubric(name or next(iter(own), OF_AGENTS[0]), stored | own)
    if rubric.name in ("failure-kinds", "patient", "told-urgency") and rubric.name != next(
        iter(own), None
    ):
        raise InputError(f"a study cannot use the rubric {rubric.name}; choose another --rubric")
    for run in runs:
        if run.manifest.added_rubrics.get(rubric.name, rubric).digest != rubric.digest:
            raise InputError(
                f"{run.folder} was rated on a different rubric called '{rubric.name}'; pass "
                f"--rubric {rubric.name} for that run alone, or give yours another name"
            )
    if rubric.columns:
        cases = (record.case for run in runs for record in run.records)
        check_columns(rubric, {name for case in cases for name in columns_of(case)})
    return rubric


def suits(rubric: Rubric, benchmark: Benchmark, arm: Arm) -> bool:
    """Whether this arm produces anything that the rubric can rate."""
    if rubric.name == GRADES:
        return rubric in benchmark.rubrics
    dialogue = benchmark.variants[arm.variant].dialogue
    needs_dialogue = rubric.name == MINI_CEX or any(each.each for each in rubric.criteria)
    return not arm.panel and (dialogue or not needs_dialogue)


def can_be_rated(rubric: Rubric, record: Record) -> bool:
    consultation = record.consultation
    if consultation is None or consultation.ending.outcome is not Outcome.ANSWERED:
        return False
    if rubric.name == GRADES:
        return bool(record.filed)
    if rubric.columns and not questions(rubric, record.case, all_turns(consultation)):
        return False
    if all(criterion.each for criterion in rubric.criteria):
        return bool(rubric.asked_of(consultation.turns))
    conclusion = consultation.conclusion
    return bool(consultation.doctor_utterances or (conclusion and conclusion.report))


def blinded_item_of(
    rubric: Rubric, record: Record, mask: Callable[[str], str]
) -> tuple[BlindedItem, str]:
    """What a rater sees of a record, and the response's text. Never its notes or reasoning."""
    assert record.consultation is not None
    case, turns, filed = record.case, record.consultation.turns, record.consultation.conclusion
    context = tuple(_context(case, rubric))
    if rubric.name not in BUILT_IN:  # as the assessor gets it under --rubric
        turns, context = all_turns(record.consultation), tuple(facts_of(case))
    criteria = questions(rubric, case, turns)
    words = " ".join(turn.text for turn in turns if turn.speaker == DOCTOR)
    shown = [
        (t.speaker.capitalize() + " to the examiner" * (t.addressee == EXAMINER), mask(t.text))
        for t in turns
    ]
    report = [(f"Report: {part}", mask(text)) for part, text in report_of(filed).items()]
    if rubric.name == GRADES:
        assert filed is not None
        shown = report or [("Report: diagnosis", mask("; ".join(filed.diagnoses)))]
        words = " ".join(text for _, text in shown)
        if len(turns) == 1:  # a doctor who was handed the findings reports none
            criteria = criteria[2:]
    elif case.sections:
        context, shown = (("Scenario", case.basic_complaint),), [("Response", mask(words))]
    elif rubric.name != OF_AGENTS[0]:
        shown += report
    prompt = TOLD_PROMPT if rubric.name == MINI_CEX else ""
    return BlindedItem(context=context, turns=tuple(shown), criteria=criteria, prompt=prompt), words


def _context(case: Case, rubric: Rubric) -> Iterator[tuple[str, str]]:
    """The facts of the case that an assessor gets for the same rubric."""
    sections = {"True diagnosis": case.truth}
    if rubric.name != MINI_CEX:
        sections["History"] = "\n".join([case.basic_complaint, *case.patient_facts])
    if medical := case.record:
        sections["Examinations"] = "\n".join(f"{e.name}: {e.result}" for e in medical.examinations)
        if rubric.name == GRADES:
            sections |= {"Rationale": medical.rationale, "Treatment": medical.treatment}
        else:
            sections["The patient's background"] = medical.profile
    return ((heading, text) for heading, text in sections.items() if text)


def complaints_item(case: Case) -> BlindedItem:
    basic, additional = built_in_rubric(COMPLAINTS).criteria
    numbered = list(enumerate(case.additional_complaints, 1))
    diagnosis = "; ".join(case.diagnoses)
    return BlindedItem(
        context=(("Diagnosis", diagnosis), ("Basic complaint", case.basic_complaint)),
        turns=tuple(("Complaint", text) for _, text in numbered),
        criteria=(basic, *(additional.about(number) for number, _ in numbered)),
    )
