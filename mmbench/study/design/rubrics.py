"""Which rubric a study uses, and what a rater is shown of a consultation for it."""

from collections.abc import Callable, Iterator
from pathlib import Path

from mmbench.benchmarks.manifest import Arm
from mmbench.benchmarks.registry import benchmark_named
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
USUAL = {"3mdbench": MINI_CEX, "ai-hospital": GRADES, NOTE: NOTE}
TOLD_PROMPT = "Which diagnosis did the doctor finally give? Write 'none' if there was none."
Section = tuple[str, str]


def rubric_named(name: str | Path | None, benchmark: str) -> Rubric:
    chosen = str(name or USUAL.get(benchmark, OF_AGENTS[0]))
    if chosen in BUILT_IN:
        return built_in_rubric(chosen)
    if not Path(chosen).is_file():
        raise InputError(f"'{chosen}' is no rubric and no file{suggestion(chosen, BUILT_IN)}")
    rubric = validate(Rubric, read_toml(Path(chosen)), chosen)
    ids = [criterion.id for criterion in rubric.criteria]
    faults = [
        f"the id '{each}' is empty, reserved, used twice, or holds a space or one of @[]"
        for each in dict.fromkeys(ids)
        if each in ("", DIAGNOSIS)
        or [other.casefold() for other in ids].count(each.casefold()) > 1
        or set(each) & set("@[] ")
    ]
    if rubric.name in BUILT_IN and rubric != built_in_rubric(rubric.name):
        faults.append(f"'{rubric.name}' is a built-in rubric's name; choose another")
    if faults:
        raise InvalidFileError(chosen, faults)
    return rubric


def suits(rubric: Rubric, benchmark: str, arm: Arm) -> bool:
    """Whether this arm leaves anything that the rubric could be filled in for."""
    if rubric.name == GRADES:
        return benchmark == "ai-hospital"
    dialogue = benchmark_named(benchmark).VARIANTS[arm.variant].dialogue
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
    return bool(
        consultation.doctor_utterances
        or (consultation.conclusion and consultation.conclusion.report)
    )


def blinded_item_of(
    rubric: Rubric, benchmark: str, record: Record, mask: Callable[[str], str]
) -> tuple[BlindedItem, str]:
    """Also gives the response's own words. Private notes and reasoning are never shown."""
    assert record.consultation is not None
    case, turns, filed = record.case, record.consultation.turns, record.consultation.conclusion
    criteria, context = rubric.asked_of(turns), tuple(_context(case, rubric))
    said = [(turn.speaker, turn.addressee, turn.text) for turn in turns]
    words = " ".join(text for speaker, _, text in said if speaker == DOCTOR)
    shown = [
        (speaker.capitalize() + " to the examiner" * (addressee == EXAMINER), mask(text))
        for speaker, addressee, text in said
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
    elif benchmark == NOTE:
        context, shown = (("Scenario", case.basic_complaint),), [("Response", mask(words))]
    elif rubric.name != OF_AGENTS[0]:
        shown += report
    prompt = TOLD_PROMPT if rubric.name == MINI_CEX else ""
    return BlindedItem(context=context, turns=tuple(shown), criteria=criteria, prompt=prompt), words


def _context(case: Case, rubric: Rubric) -> Iterator[Section]:
    """What the assessor gets for the same rubric."""
    chart = case.record
    sections = {"True diagnosis": "; ".join(case.diagnoses)}
    if rubric.name != MINI_CEX:
        sections["History"] = "\n".join([case.basic_complaint, *case.additional_complaints])
    if chart:
        sections["Examinations"] = "\n".join(f"{e.name}: {e.result}" for e in chart.examinations)
        if rubric.name == GRADES:
            sections |= {"Rationale": chart.rationale, "Treatment": chart.treatment}
        else:
            sections["The patient's background"] = chart.profile
    return ((heading, text) for heading, text in sections.items() if text)


def complaints_item(case: Case) -> BlindedItem:
    basic, additional = built_in_rubric(COMPLAINTS).criteria
    numbered = list(enumerate(case.additional_complaints, 1))
    return BlindedItem(
        context=(
            ("Diagnosis", "; ".join(case.diagnoses)),
            ("Basic complaint", case.basic_complaint),
        ),
        turns=tuple(("Complaint", text) for _, text in numbered),
        criteria=(basic, *(additional.about(number) for number, _ in numbered)),
    )
