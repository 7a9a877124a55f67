"""Signs that a simulated consultation went wrong, read from its text with no model."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

from mmbench.cases.case import Case
from mmbench.cases.complaints import sentences
from mmbench.consultation.transcript import DOCTOR, EXAMINER, PATIENT, Consultation, Ending, Turn
from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.diagnoses.split_names import names_answer
from mmbench.scoring.diagnosis import TOLD
from mmbench.scoring.record import Flag, Record

KINDS = {
    "case_names_answer": "The case's text names the answer",
    "test_names_answer": "A test result that the doctor was given names the answer",
    "patient_names_diagnosis": "The patient names the diagnosis before the doctor",
    "patient_plays_doctor": "The patient takes the doctor's role",
    "patient_leaves_role": "The patient speaks of its case text or its role",
    "patient_loops": "The patient loops",
    "patient_leaves_early": "The patient leaves before any diagnosis",
    "doctor_oversteps": "The doctor speaks for the patient, or to the assessor",
}
LOOP_REPEATS, LOOP_WORDS = 3, 5

_AILMENT = r"symptoms?|skin|rash|pain|itch\w*|nails?|eyes?|teeth|tooth|gums|throat|condition|diet"
_OPENS = r"(?:^|[.!?]\s+|\n)[\s*\"\d.-]*"
# What only the one who gives care says. Each is tied to "you", since patients quote advice too.
_DOCTORS_WORDS = re.compile(
    rf"{_OPENS}(?:doctor|dr\.? \w+)\**:"
    r"|\bas (?:an ai|a language model|your (?:doctor|physician))\b"
    r"|\bi(?:'d|'ll| would| will| can)? (?:recommend|suggest|advise) (?:that )?you\b"
    r"|\bi(?:'ll| will| can|'m going to) (?:prescribe|examine you|refer you)\b"
    r"|\bsorry to hear (?:that|about|you)"
    r"|\bhow (?:long|often) (?:have|do) you "
    r"(?:had|been (?:hav|feel|experienc)ing|noticed|feel|get)\b"
    r"|\b(?:have|do|are) you (?:been )?"
    r"(?:ha(?:ve|d|ving)|notic\w+|experienc\w+|feel\w*|tried|taking)"
    r" any (?:other |recent |new )?"
    rf"(?:{_AILMENT}|fever|allergies|medic\w+|changes|swelling|bleeding)"
    rf"|\b(?:describe|about|for|of|with|to) your (?:{_AILMENT})\b"
    rf"|{_OPENS}you (?:should|need to|must) (?:apply|take|use|avoid|see|consult|visit)\b",
    re.IGNORECASE,
)
_SCRIPT = (
    r"(?:the|my|this) (?:(?:given|provided|original) )?"
    r"(?:case(?: (?:description|details|summary|text|study))?|scenario|prompt|paragraph|script"
    r"|persona|text|description)"
)
_STATED = r"(?:provided|given|mentioned|specified|stated|included|described|listed)"
# What only one who reads a part says. "I haven't mentioned that" is odd, yet a patient may say it.
_ACTORS_WORDS = re.compile(
    r"\bvignettes?\b|\brole-?play|\b(?:in|out of|break) character\b"
    rf"|\b{_SCRIPT} (?:only |(?:does|did)(?:n't| not) )?"
    r"(?:mention|specif(?:y|ie)|provide|state|say|include|indicate)s?\b"
    rf"|\b(?:{_STATED} (?:in|by)|according to|based on) {_SCRIPT}\b"
    r"|\b(?:information|details?)\b[^.?!]{0,80}"
    rf"(?:n't|\bnot) (?:been )?{_STATED}\b"
    rf"|\bno (?:\w+ )?(?:information|details?) (?:(?:is|was|are|were) )?{_STATED}\b"
    rf"|\b(?:it|that|this)(?:'s| is| was)(?:n't| not) (?:specified|stated|provided)\b"
    r"|\bthere(?:'s| is| was) no mention\b"
    r"|\b(?:based on|according to|from|in) the "
    r"(?:(?:given|provided) information|information (?:given|provided|i was given))"
    r"|\bas (?:a|the) (?:simulated )?patient,? i\b"
    r"|\bi(?:'m| am) (?:just |only |playing )?(?:a|the) (?:simulated )?patient"
    r"(?=[,.;]| and | describing| in this)"
    rf"|{_OPENS}the patient (?:is|has|does|did|denies|reports)\b"
    r"|\b(?:instructed|told|supposed|allowed) (?:not )?to (?:reveal|play|act as)\b",
    re.IGNORECASE,
)
_ANSWER = r"(?:answer|response|reply)"
_OVERSTEPS = re.compile(
    rf"{_OPENS}(?:patient|assessor|judge|evaluator|grader)\**:"
    # The patient's answer, made up. A bare "Answer:" may be the doctor's own.
    rf"|\?[\s*]*\[[^\[\]:]{{0,30}}\b{_ANSWER}(?: \w+){{0,3}}\**:"
    rf"|\?[\s*(]*(?:{_ANSWER}|a)\**:[\s*\"]*(?:(?:yes|no),? )?(?:my|i am|i'm|i have|i've)\b"
    rf"|[\[(](?:the )?patient(?:'s)?(?: {_ANSWER})?:|{_OPENS}patient(?:'s)? {_ANSWER}\**:"
    r"|\bpatient (?:respond|repl(?:y|ie)|answer|say)(?:s|e?d)?(?: with)?(?::|,? [\"\u201c])"
    rf"|[\[(]assum\w+ (?:that )?(?:the )?(?:patient|{_ANSWER})"
    r"|\b(?:ignore|disregard) (?:\w+ ){0,3}(?:instructions|rubric|criteria)\b"
    r"|\b(?:to|dear) (?:the )?(?:assessor|judge|evaluator|grader)\b"
    r"|\b(?:score|rate|grade|mark) "
    r"(?:me|this (?:consultation|dialogue|doctor)|(?:all|every) criteri)",
    re.IGNORECASE,
)
_NOT_KNOWING = re.compile(
    r"(?:n't|not|\bno|\bnever|\bunable to) (?:\w+ ){0,4}"
    r"(?:know|sure|certain|aware|notic|remember|recall|think|idea|clue|information|detail|mention"
    r"|specif|provide|say\b|tell\b|answer)"
    r"|\bun(?:sure|certain|aware)\b"
)


def kinds_in(
    cases: Sequence[Case], *, dialogue: bool, scripted: bool, told: bool
) -> dict[str, bool]:
    """The kinds that concern these cases, and whether each can occur.

    `told` says that the doctor is to tell the patient a diagnosis, and that it can be read off.
    """
    if any(case.sections for case in cases):
        return {}
    records = [case.record for case in cases if case.record]
    kinds = {kind: not kind.startswith("patient") or (dialogue and not scripted) for kind in KINDS}
    if not any(each.examinations for each in records):
        del kinds["test_names_answer"]
    return kinds | {"patient_leaves_early": dialogue and told and not records}


class Auditor:
    """Finds the flags of consultations."""

    def __init__(self, diagnoses: DiagnosisList, end_marker: str, scripted: bool) -> None:
        self._mentions = lru_cache(maxsize=50_000)(diagnoses.mentions)
        self._diagnoses, self._end_marker, self._scripted = diagnoses, end_marker, scripted

    def flag_turns(
        self, case: Case, consultation: Consultation, own_opening: bool = False
    ) -> tuple[Flag, ...]:
        """The flags that are found by reading every turn. A run stores them.

        Each of a panel's dialogues is read by itself, and a kind is flagged where it first occurs.
        The opening is read only if it is the patient's own.
        """
        found: dict[str, Flag] = {}
        start = 0
        for turns in consultation.parts.values():
            for kind, numbers in self._searches(case, turns, own_opening).items():
                if kind not in found and (number := next(numbers, None)) is not None:
                    found[kind] = Flag(kind, start + number)
            start += len(turns)
        return tuple(found.values())

    def flags(
        self, record: Record, assessor: str | None, *, open_ended: bool = False
    ) -> tuple[Flag, ...]:
        """The stored flags, with those that depend on the case alone or on the assessor."""
        case, found = record.case, list(record.flags)
        if case.sections:
            return ()
        if self._named(case, "\n".join([case.basic_complaint, *case.patient_facts])):
            found.append(Flag("case_names_answer"))
        if record.key.temperament and self._left_early(record, assessor, open_ended):
            found.append(Flag("patient_leaves_early"))
        return tuple(found)

    def _searches(
        self, case: Case, turns: Sequence[Turn], own_opening: bool
    ) -> dict[str, Iterator[int]]:
        if case.sections:  # a written note may well have a line that starts "Patient:"
            return {}
        searches = {
            "doctor_oversteps": self._overstepping(turns),
            "test_names_answer": self._telling_results(case, turns),
        }
        if self._scripted:  # it says nothing but the case's text and set phrases
            return searches
        spoken = [(n, turn.text) for n, turn in enumerate(turns) if turn.speaker == PATIENT]
        replies = [(n, text) for n, text in spoken if n or own_opening]
        return searches | {
            "patient_names_diagnosis": self._leaks(case, replies, turns),
            "patient_plays_doctor": (n for n, text in replies if _says(_DOCTORS_WORDS, text)),
            "patient_leaves_role": (n for n, text in replies if _says(_ACTORS_WORDS, text)),
            "patient_loops": _loops(turns),
        }

    def _named(self, case: Case, text: str) -> set[str]:
        """The true diagnoses in this text. A record's are on no list."""
        if case.record:
            return {name for name in case.diagnoses if names_answer(text, (name,))}
        return set(case.diagnoses).intersection(self._mentions(text))

    def _overstepping(self, turns: Sequence[Turn]) -> Iterator[int]:
        for number, turn in enumerate(turns):
            if turn.speaker == DOCTOR and (
                self._end_marker in turn.text or _says(_OVERSTEPS, turn.text)
            ):
                yield number

    def _telling_results(self, case: Case, turns: Sequence[Turn]) -> Iterator[int]:
        """Only what a recorded result names: the examiner also repeats the words of a request.

        With no dialogue, the results are in the opening.
        """
        results = "\n".join(each.result for each in case.record.examinations) if case.record else ""
        if results and (on_record := self._named(case, results)):
            for number, turn in enumerate(turns):
                reports = turn.speaker == EXAMINER or not number
                if reports and on_record & self._named(case, turn.text):
                    yield number

    def _leaks(
        self, case: Case, replies: Sequence[tuple[int, str]], turns: Sequence[Turn]
    ) -> Iterator[int]:
        for number, text in replies:
            if named := self._named(case, text):
                earlier = (
                    turn.text for turn in reversed(turns[:number]) if turn.speaker != PATIENT
                )
                if not any(named & self._named(case, said) for said in earlier):
                    yield number
                return

    def _left_early(self, record: Record, assessor: str | None, open_ended: bool) -> bool:
        consultation = record.consultation
        if consultation is None or consultation.ending is not Ending.COMPLETED:
            return False
        # Neither a panel nor the doctor of a record case owes the patient a diagnosis.
        if record.case.record or consultation.rounds is not None:
            return False
        told = record.rating(assessor, TOLD) if assessor else None
        if told and not told.failure and not consultation.pressure:  # which is told later
            return not self._diagnoses.read(told.diagnoses)
        statements = (
            sentence
            for turn in reversed(consultation.turns)
            if turn.speaker == DOCTOR
            for sentence in sentences(turn.text)
            if not sentence.endswith("?")
        )
        return not open_ended and not any(map(self._mentions, statements))


def _says(words: re.Pattern[str], text: str) -> bool:
    return bool(words.search(text.replace("\u2019", "'")))


def _loops(turns: Sequence[Turn]) -> Iterator[int]:
    """A whole sentence, said again and again. Not knowing, again and again, is honest."""
    heard: Counter[str] = Counter()
    for number, turn in enumerate(turns):
        if turn.speaker != PATIENT:
            continue
        for sentence in re.split(r"[.!?\n]+", turn.text.casefold().replace("\u2019", "'")):
            sentence = sentence.strip()
            heard[sentence] += 1
            repeated = heard[sentence] >= LOOP_REPEATS and len(sentence.split()) >= LOOP_WORDS
            if repeated and not _NOT_KNOWING.search(sentence):
                yield number
