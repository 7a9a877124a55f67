"""Choosing a study's rubric, and what a rater is shown of a consultation under it."""

from collections.abc import Callable, Iterator
from pathlib import Path

from mmbench.benchmarks.base import Benchmark
from mmbench.benchmarks.manifest import Arm
from mmbench.cases.case import Case
from mmbench.consultation.rubric import Rubric, built_in_rubric
from mmbench.consultation.transcript import DOCTOR, EXAMINER, Outcome
from mmbench.errors import InputError, InvalidFileError, suggestion
from mmbench.files import read_toml, validate
from mmbench.scoring.record import Record
from mmbench.study.blinded_item import DIAGNOSIS, BlindedItem

NOTE, MINI_CEX, GRADES = "consult-note", "mini-cex", "report-grades"
COMPLAINTS = "complaint-relevance"
OF_AGENTS = ("patient-replies", "hospital-agents")
BUILT_IN = (NOTE, MINI_CEX, GRADES, *OF_AGENTS, COMPLAINTS)
TOLD_PROMPT = "Which diagnosis did the doctor finally give? Write 'none' if there was none."


def rubric_named(name: str | Path | None, benchmark: Benchmark | None = None) -> Rubric:
    """The built-in rubric or the TOML file of this name. By default, the benchmark's usual one."""
    for own in benchmark.rubrics if benchmark else ():
        if not name or name == own.name:
            return own
    chosen = str(name or OF_AGENTS[0])
    if chosen in BUILT_IN:
        return built_in_rubric(chosen)
    if not Path(chosen).is_file():
        raise InputError(f"'{chosen}' is neither a rubric nor a file{suggestion(chosen, BUILT_IN)}")
    rubric = validate(Rubric, read_toml(Path(chosen)), chosen)
    ids = [criterion.id for criterion in rubric.criteria]
    problems = [
        f"the id '{each}' is empty, reserved, used twice, or holds a space or one of @[]"
        for each in dict.fromkeys(ids)
        if each in ("", DIAGNOSIS)
        or [other.casefold() for other in ids].count(each.casefold()) > 1
        or set(each) & set("@[] ")
    ]
    if rubric.name in BUILT_IN and rubric != built_in_rubric(rubric.name):
        problems.append(f"'{rubric.name}' is a built-in rubric's name; choose another")
    if problems:
        raise InvalidFileError(chosen, problems)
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
    criteria, context = rubric.asked_of(turns), tuple(_context(case, rubric))
    words = " ".join(turn.text for turn in turns if turn.speaker == DOCTOR)
    shown = [
        (t.speaker.capitalize() + " to the examiner" * (t.addressee == EXAMINER), mask(t.text))
        for t in turns
    ]
    report = []
    if filed and filed.report:
        parts = {"diagnosis": "; ".join(filed.diagnoses), **filed.report}
        report = [(f"Report: {part}", mask(text)) for part, text in parts.items()]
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
    sections = {"True diagnosis": "; ".join(case.diagnoses)}
    if rubric.name != MINI_CEX:
        sections["History"] = "\n".join([case.basic_complaint, *case.additional_complaints])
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
