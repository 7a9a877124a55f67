"""The scores of MediQ: the chosen option against the right one."""

import re
from collections.abc import Sequence

from mmbench.cases.medical_record import MedicalRecord
from mmbench.scoring.measure import Measure, Status, missed_unless, status_of
from mmbench.scoring.measure_info import Label, MeasureInfo
from mmbench.scoring.record import Record
from mmbench.stats.scores import mean

ABOUT = MeasureInfo(
    "Multiple choice",
    {"accuracy": Label("Accuracy")},
    "accuracy",
    "No answer, or one that is none of the options, is a miss.",
    {"outside_options": "Not an option"},
)
_LETTER = re.compile(r"\(?([a-z])[.):]?")
_FORMS = ("{0}. {1}", "{0}", "{1}", "{0}) {1}", "({0}) {1}", "{0}: {1}")  # letter, text


def filed(records: Sequence[Record]) -> Measure:
    medical_records = [record.case.record or MedicalRecord() for record in records]
    chosen = [
        letters_meant(record.filed[0], medical) if record.filed else []
        for record, medical in zip(records, medical_records, strict=True)
    ]
    return choice_measure(
        [record.case.id for record in records],
        [missed_unless(record.filed, status_of(record)) for record in records],
        [
            medical.answer in letters
            for medical, letters in zip(medical_records, chosen, strict=True)
        ],
        [bool(r.filed) and not letters for r, letters in zip(records, chosen, strict=True)],
    )


def choice_measure(
    case_ids: Sequence[str],
    statuses: Sequence[Status],
    right: Sequence[bool],
    outside: Sequence[bool],
) -> Measure:
    tallies = {"outside_options": outside}
    return Measure(case_ids, statuses, {"accuracy": mean(right)}, about=ABOUT, tallies=tallies)


def plain(text: str) -> str:
    """An option, or its letter, without the differences that typing makes."""
    words = " ".join(text.casefold().split())
    return found[1] if (found := _LETTER.fullmatch(words)) else words.rstrip(".")


def letters_meant(answer: str, medical: MedicalRecord) -> list[str]:
    """The letters of the options that an answer names, by letter, by text or by both."""
    for form in _FORMS:
        # Case counts first, as it alone may tell options apart: the genotypes Aa and aa.
        for spelling in (str.strip, plain):
            if letters := [
                letter
                for letter, text in medical.options.items()
                if spelling(form.format(letter, text)) == spelling(answer)
            ]:
                return letters
    return []
